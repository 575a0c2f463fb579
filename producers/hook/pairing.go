package hook

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/producers/internal/callid"
	"github.com/chainwatch/chainwatch/producers/internal/convert"
	"github.com/chainwatch/chainwatch/schemas"
)

const ledgerCalls = 64

// entry is what a session's ledger keeps of a recent call. Gemini's hooks, and some of Cursor's, come without a call id.
type entry struct {
	// ID is the call id in events, and AgentID the agent's own, once it is known.
	ID      string `json:"id"`
	AgentID string `json:"agent_id,omitempty"`
	Tool    string `json:"tool"`
	// Args is a digest.
	Args string `json:"args"`
	Seen phase  `json:"seen"`
	// Names are those of server and tool, for a result that comes without them.
	Names [2]string `json:"names,omitzero"`
}

func (e entry) open() bool { return e.Seen&(after|narrowAfter|blocked) == 0 }

func entryOf(call schemas.Event) entry {
	return entry{
		AgentID: call.CallID, Tool: digest(call.Server + "\x00" + call.Tool), Args: argsDigest(call),
		Names: [2]string{convert.Name(call.Server), convert.Name(call.Tool)},
	}
}

// expand returns the events that a step adds to the record.
func (s *session) expand(at step) []schemas.Event {
	if at.phase == single {
		return []schemas.Event{at.event}
	}
	now := entryOf(at.event)
	known := s.record(now, at.phase)
	call, result := at.event, at.event
	call.Kind, call.ID, call.CallID = schemas.KindCall, "call:"+known.ID, known.ID
	call.Result, call.IsError, call.Outcome = nil, false, ""
	result.Kind, result.ID, result.CallID = schemas.KindResult, "result:"+known.ID, known.ID
	if known.Args == now.Args {
		result.Args = nil // They stay only where another hook rewrote them, to show what really ran.
	}
	if at.event.Agent == cursor {
		return cursorEvents(at.phase, known.Seen, call, result)
	}
	if at.phase == before {
		return []schemas.Event{call}
	}
	if known.Seen&transcribed != 0 {
		result.ID += ":output"
	}
	return []schemas.Event{result}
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
func (s *session) record(now entry, at phase) entry {
	i := find(s.calls, now, at)
	if i < 0 {
		if now.ID = strings.ToLower(rand.Text()); now.AgentID != "" {
			now.ID = callid.Nth(now.AgentID, countUse(s.ledgerFile, s.calls, now.AgentID))
		}
		i, s.calls = len(s.calls), append(s.calls, now)
	}
	known := s.calls[i]
	s.calls[i].Seen |= at
	if now.AgentID != "" {
		s.calls[i].AgentID = now.AgentID
	}
	return known
}

// enter notes a call that no hook was told of.
func (s *session) enter(call schemas.Event, seen phase) {
	e := entryOf(call)
	e.ID, e.Seen = call.CallID, seen
	s.calls = append(s.calls[max(0, len(s.calls)-2*ledgerCalls):], e)
}

// byID finds the latest call that the agent gave an id.
func (s *session) byID(id string) int {
	for i, e := range slices.Backward(s.calls) {
		if e.AgentID == id && id != "" {
			return i
		}
	}
	return -1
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
