package hook

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/producers/internal/callid"
	"github.com/chainwatch/chainwatch/producers/internal/sharedfile"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	ledgerSuffix = ".v1.json"
	ledgerCalls  = 64
	ledgerLife   = 7 * 24 * time.Hour
	// ledgerPatience outlasts a burst of one session's hooks on a busy machine.
	ledgerPatience = 5 * time.Second
)

// entry is what a session's ledger keeps of a recent call. Each hook is a process
// of its own, and Gemini's and some of Cursor's come without a call id.
type entry struct {
	// ID is the call id in events, and AgentID the agent's own, once it is known.
	ID      string `json:"id"`
	AgentID string `json:"agent_id,omitempty"`
	Tool    string `json:"tool"`
	// Args is a digest.
	Args string `json:"args"`
	Seen phase  `json:"seen"`
}

func (e entry) open() bool { return e.Seen&(after|narrowAfter) == 0 }

// expand returns the events that a step adds to the record. With an error they are still to be sent.
func expand(ctx context.Context, dir string, s step) ([]schemas.Event, error) {
	switch s.phase {
	case 0:
		return nil, nil
	case single:
		return []schemas.Event{s.event}, nil
	}
	ledger := filepath.Join(dir, digest(s.event.Session)+ledgerSuffix)
	now := entry{AgentID: s.event.CallID, Tool: digest(s.event.Server + "\x00" + s.event.Tool), Args: argsDigest(s.event)}
	known, err := record(ctx, ledger, now, s.phase)
	call, result := s.event, s.event
	call.Kind, call.ID, call.CallID = schemas.KindCall, "call:"+known.ID, known.ID
	call.Result, call.IsError, call.Outcome = nil, false, ""
	result.Kind, result.ID, result.CallID = schemas.KindResult, "result:"+known.ID, known.ID
	if known.Args == now.Args {
		result.Args = nil // They stay only where another hook rewrote them, to show what really ran.
	}
	if s.event.Agent == cursor {
		return cursorEvents(s.phase, known.Seen, call, result), err
	}
	if s.phase == before {
		return []schemas.Event{call}, err
	}
	return []schemas.Event{result}, err
}

// cursorEvents counts a call once, whichever of its events are wired and however often they arrive.
func cursorEvents(now, seen phase, call, result schemas.Event) []schemas.Event {
	var events []schemas.Event
	if seen == 0 {
		events = append(events, call)
	}
	switch {
	case now&(after|narrowAfter) == 0 || seen&(now|narrowAfter) != 0:
		return events
	case seen&after != 0:
		result.ID += ":output"
	}
	return append(events, result)
}

// record notes a step in the ledger, and returns its call as it was before.
func record(ctx context.Context, ledger string, now entry, at phase) (entry, error) {
	if now.ID = now.AgentID; now.ID == "" {
		now.ID = strings.ToLower(rand.Text())
	}
	ctx, cancel := context.WithTimeout(ctx, ledgerPatience)
	defer cancel()
	unlock, err := sharedfile.Lock(ctx, ledger+".lock")
	if err != nil {
		return now, err
	}
	defer unlock()
	var entries []entry
	if data, err := os.ReadFile(ledger); err != nil || json.Unmarshal(data, &entries) != nil {
		entries = nil // A new or damaged ledger costs at most one pairing.
		sharedfile.Expire(filepath.Dir(ledger), ledgerLife)
	}
	i := find(entries, now, at)
	if i < 0 {
		if now.AgentID != "" {
			now.ID = callid.Nth(now.AgentID, countUse(ledger, entries, now.AgentID))
		}
		i, entries = len(entries), append(entries, now)
	}
	known := entries[i]
	entries[i].Seen |= at
	if now.AgentID != "" {
		entries[i].AgentID = now.AgentID
	}
	data, err := json.Marshal(entries[max(0, len(entries)-ledgerCalls):])
	return known, errors.Join(err, overwrite(ledger, data))
}

// countUse returns the number of a call among those of its id. The ledger forgets, so a file beside it
// lists the calls that ever began under an id that looks like a counter.
func countUse(ledger string, entries []entry, id string) int {
	use := 1
	for _, e := range entries {
		if e.AgentID == id {
			use = max(use, callid.Use(id, e.ID)+1)
		}
	}
	if !callid.Counted(id) {
		return use
	}
	file, err := os.OpenFile(ledger+".uses", os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return use
	}
	defer file.Close()
	line := []byte(digest(id) + "\n")
	earlier, _ := io.ReadAll(file)
	_, _ = file.Write(line) // Without it, the ledger alone counts.
	return max(use, bytes.Count(earlier, line)+1)
}

// overwrite does not empty or replace the file first, either of which makes ext4 wait for the disk.
func overwrite(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Truncate(int64(len(data))), file.Close())
}

// find pairs by id; then with the oldest call that has the same arguments; then,
// as another hook may have rewritten them, with the newest open call of the tool.
func find(entries []entry, now entry, at phase) int {
	if now.AgentID != "" && slices.ContainsFunc(entries, func(e entry) bool { return e.AgentID == now.AgentID }) {
		return findByID(entries, now, at)
	}
	fits := func(e entry) bool {
		return e.Tool == now.Tool && e.Seen&at == 0 && (e.AgentID == "" || now.AgentID == "")
	}
	if i := slices.IndexFunc(entries, func(e entry) bool { return fits(e) && e.open() && e.Args == now.Args }); i >= 0 {
		return i
	}
	if at&(before|narrowBefore) != 0 {
		return -1 // A rewritten command is judged as a call of its own.
	}
	loose := -1
	for i, e := range slices.Backward(entries) {
		if fits(e) && e.Args == now.Args {
			return i
		}
		if fits(e) && e.open() && loose < 0 {
			loose = i
		}
	}
	return loose
}

// findByID allows for model servers that give one id to many calls. It returns -1 for the start of another such call.
func findByID(entries []entry, now entry, at phase) int {
	best, bestRank := -1, -1
	for i, e := range entries {
		if e.AgentID != now.AgentID {
			continue
		}
		same, open := e.Tool == now.Tool && e.Args == now.Args, e.Seen&after == 0
		var rank int
		switch {
		case same && open:
			rank = 3
		case same && at == before && callid.Counted(now.AgentID):
			continue // The same call once more, and not a copy of its hook.
		case at == before && !same:
			continue
		case open && e.Tool == now.Tool:
			rank = 2 // Another hook rewrote the arguments.
		case same:
			rank = 1
		case !open:
			continue
		}
		if rank >= bestRank {
			best, bestRank = i, rank
		}
	}
	return best
}

// argsDigest ignores the order of arguments, and those that Cursor's narrow events leave out.
func argsDigest(event schemas.Event) string {
	args := rawjson.Members(gjson.ParseBytes(event.Args))
	keys := slices.Sorted(maps.Keys(args))
	if main := map[string]string{"Shell": "command", "Read": "file_path", "Write": "file_path"}[event.Tool]; event.Agent == cursor && main != "" {
		keys = []string{main}
	}
	var text strings.Builder
	for _, key := range keys {
		text.WriteString(key + "\x00" + args[key].String() + "\x00")
	}
	return digest(text.String())
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:8])
}
