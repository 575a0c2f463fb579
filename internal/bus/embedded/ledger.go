package embedded

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/broker"
	"github.com/chainwatch/chainwatch/internal/disk"
)

// ledger notes, outside the broker's own files, what those should hold. The next start compares.
type ledger struct {
	path, streamsDir, prefix string

	mu      sync.Mutex
	written []byte
	page
}

// page is the ledger's file.
type page struct {
	// Stopped says that the broker was, so that the sizes of its blocks are final.
	Stopped bool             `json:"stopped"`
	Streams map[string]entry `json:"streams"`
	// Cut holds what checkFiles found, until checkStreams has made losses of it.
	Cut map[string]bool `json:"cut,omitempty"`
	// Lost holds the last sequence of each damaged stream, until it is repaired.
	Lost map[string]uint64 `json:"lost"`
	// Blind says that the ledger was damaged itself. It too stays until the repair.
	Blind bool `json:"blind,omitzero"`
}

type entry struct {
	Last     uint64 `json:"last"`
	Messages uint64 `json:"messages"`
	// Holes counts the sequences that a log skips. Streams with a message for each key skip many, and have 0.
	Holes int `json:"holes,omitzero"`
	// Expires is when retention takes the last message, if it ever does.
	Expires time.Time     `json:"expires,omitzero"`
	Blocks  map[int]int64 `json:"blocks,omitzero"`
}

func (e entry) expired() bool { return !e.Expires.IsZero() && time.Until(e.Expires) < time.Minute }

func openLedger(dataDir, storeDir, prefix string) *ledger {
	l := &ledger{
		path: filepath.Join(dataDir, "ledger.json"), prefix: prefix + "-",
		streamsDir: filepath.Join(storeDir, server.JetStreamStoreDir, server.DEFAULT_GLOBAL_ACCOUNT, "streams"),
	}
	text, err := os.ReadFile(l.path)
	if !errors.Is(err, fs.ErrNotExist) && (err != nil || json.Unmarshal(text, &l.page) != nil) {
		l.page = page{Blind: true}
	}
	if l.Lost == nil {
		l.Lost = map[string]uint64{}
	}
	// The reports of processes that have ended are of no use, whole or not.
	_ = os.RemoveAll(l.dir(l.prefix + "health-0"))
	return l
}

func (l *ledger) dir(stream string) string { return filepath.Join(l.streamsDir, stream) }

// streams lists those on disk and those that should be.
func (l *ledger) streams() []string {
	names := slices.Collect(maps.Keys(l.Streams))
	dirs, _ := os.ReadDir(l.streamsDir)
	for _, dir := range dirs {
		if _, listed := l.Streams[dir.Name()]; !listed {
			names = append(names, dir.Name())
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, l.prefix) })
}

func (l *ledger) is(stream string, kinds ...string) bool {
	return slices.ContainsFunc(kinds, func(kind string) bool { return strings.HasPrefix(stream, l.prefix+kind) })
}

// checkFiles runs before NATS starts, since its recovery removes the evidence. It saves what it finds, and that the
// broker runs: recovery also removes expired blocks, which after a kill must not be held against the old sizes.
func (l *ledger) checkFiles() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.Cut == nil {
		l.Cut = map[string]bool{}
	}
	for _, stream := range l.streams() {
		blocks := blocksOf(l.dir(stream))
		cut := l.cutBlocks(stream, blocks)
		if len(cut) == 0 {
			continue
		}
		if l.Cut[stream] = true; len(blocks) > 0 && slices.Min(cut) < blocks[len(blocks)-1].number {
			// NATS believes its index if the last block fits it.
			_ = os.Remove(filepath.Join(l.dir(stream), "msgs", "index.db"))
		}
	}
	l.Stopped = false
	return l.save()
}

// cutBlocks returns the numbers of the blocks that have lost something.
func (l *ledger) cutBlocks(stream string, blocks []block) (cut []int) {
	e, known := l.Streams[stream]
	if known && l.Stopped {
		sizes := map[int]int64{}
		for _, b := range blocks {
			sizes[b.number] = b.size
		}
		for number, size := range e.Blocks {
			if sizes[number] < size {
				cut = append(cut, number)
			}
		}
		return cut
	}
	var last uint64
	sawEnd := false
	for i, b := range slices.Backward(blocks) {
		// A log can be terabytes, so before its end only the blocks that look short are read.
		if sawEnd && b.size >= fullBlock {
			continue
		}
		highest, hasMessage, whole := b.scan()
		// A kill can tear the last record, which nobody was told is stored. For control data, doubt is damage.
		if last = max(last, highest); !whole && (i < len(blocks)-1 || l.Streams == nil || l.is(stream, "table-")) {
			cut = append(cut, b.number)
		}
		sawEnd = sawEnd || hasMessage && !l.is(stream, "table-", "state-", "commits")
	}
	if last < e.Last && e.Messages > 0 && !e.expired() {
		cut = append(cut, 1<<31-1)
	}
	return cut
}

// checkStreams adds what the recovered streams show to what checkFiles found, and notes all of it as lost.
func (l *ledger) checkStreams(now map[string]entry) {
	damaged := l.Cut
	l.Cut = nil
	for _, stream := range l.streams() {
		was, known := l.Streams[stream]
		is, loaded := now[stream]
		switch {
		case !loaded:
			hasData := slices.ContainsFunc(blocksOf(l.dir(stream)), func(b block) bool { return b.size > 0 })
			damaged[stream] = was.Last > 0 || hasData || l.Blind
			l.clear(stream)
		case is.Last < was.Last, is.Holes > was.Holes && known,
			is.Messages < was.Messages && l.is(stream, "table-", "commits"),
			l.Streams == nil && is.Last > 0 && is.Messages == 0 && !is.expired():
			damaged[stream] = true
		}
		if _, pending := l.Lost[stream]; damaged[stream] && !pending {
			l.Lost[stream] = max(was.Last, is.Last)
			if !known && !l.is(stream, "table-") {
				l.Lost[stream]++ // Nothing says where it ended, so a record after the last counts as missing.
			}
		}
	}
}

// clear lets a stream that NATS could not open be created again. That takes up the blocks that are left.
func (l *ledger) clear(stream string) {
	if l.is(stream, "state-", "commits") {
		_ = os.RemoveAll(l.dir(stream)) // These are made by replay.
		return
	}
	for _, name := range []string{server.JetStreamMetaFile, server.JetStreamMetaFileSum} {
		_ = os.Remove(filepath.Join(l.dir(stream), name))
	}
}

// entriesOf returns how the streams on disk stand, or nil if the server cannot say.
func entriesOf(nats *server.Server) map[string]entry {
	info, err := nats.Jsz(&server.JSzOptions{Accounts: true, Streams: true, Config: true})
	if err != nil || info.Disabled {
		return nil
	}
	entries := map[string]entry{}
	for _, account := range info.AccountDetails {
		for _, stream := range account.Streams {
			if stream.Config.Storage != server.FileStorage || strings.HasSuffix(stream.Name, "-health-0") {
				continue
			}
			e := entry{Last: stream.State.LastSeq, Messages: stream.State.Msgs}
			if stream.Config.MaxMsgsPer <= 0 {
				e.Holes = stream.State.NumDeleted
			}
			if stream.Config.MaxAge > 0 {
				e.Expires = stream.State.LastTime.Add(stream.Config.MaxAge).UTC()
			}
			entries[stream.Name] = e
		}
	}
	return entries
}

// write replaces the file if it would differ. With stopped, the broker must have been since the entries were taken.
func (l *ledger) write(entries map[string]entry, stopped bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if entries == nil {
		return nil
	}
	for name, e := range entries {
		if !stopped {
			break
		}
		e.Blocks = map[int]int64{}
		for _, b := range blocksOf(l.dir(name)) {
			e.Blocks[b.number] = b.size
		}
		entries[name] = e
	}
	l.Streams, l.Stopped = entries, stopped
	return l.save()
}

// save needs mu.
func (l *ledger) save() error {
	text, err := json.Marshal(l.page)
	if err != nil || bytes.Equal(text, l.written) {
		return err
	}
	if err = disk.WriteFile(l.path, text); err == nil {
		l.written = text
	}
	return err
}

// Losses returns the streams that were found damaged, at this start or at one that did not get to Repaired.
// With blind, the ledger was damaged too, so the list may be short.
func (s *Server) Losses() (losses []bus.Loss, blind bool) {
	l := s.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, stream := range slices.Sorted(maps.Keys(l.Lost)) {
		name, ours := strings.CutPrefix(stream, l.prefix)
		loss := bus.Loss{Log: name, End: int64(l.Lost[stream]+1) * broker.MaxEntries}
		if at := strings.LastIndexByte(name, '-'); at >= 0 {
			loss.Log = name[:at]
			loss.Partition, _ = strconv.Atoi(name[at+1:])
		}
		if ours {
			losses = append(losses, loss)
		}
	}
	return losses, l.Blind
}

// Repaired forgets the losses.
func (s *Server) Repaired() error {
	l := s.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.Lost)
	l.Blind = false
	return l.save()
}
