package hook

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// firstTail is how much is read of a transcript that the session's hooks have not seen, such as a resumed one.
	firstTail = 4 << 20
	mostTail  = 64 << 20
	mostSent  = 2 * mostFiles
)

// progress is what a session's hooks have reported beside their own payloads.
type progress struct {
	// Offsets says how far each file was read.
	Offsets map[string]int64 `json:"offsets,omitempty"`
	// Sent has the digests of instructions and tool lists.
	Sent []string `json:"sent,omitempty"`
	// Names has the server and the tool for each name that an agent may have changed.
	Names map[string][2]string `json:"names,omitempty"`
}

// tail returns the whole lines that a file has gained, and whether it is read for the first time.
// Then only its last atFirst bytes are.
func (p *progress) tail(path string, atFirst int64) (lines iter.Seq[[]byte], first bool, err error) {
	none := bytes.Lines(nil)
	info, statErr := os.Stat(path)
	if statErr != nil || !info.Mode().IsRegular() {
		return none, false, nil // Agents make a transcript late, or never.
	}
	key := digest(path)
	offset, known := p.Offsets[key]
	if offset > info.Size() {
		offset, known = 0, false
	}
	start := max(offset, info.Size()-mostTail)
	if !known {
		start = max(0, info.Size()-atFirst)
	} else if start > offset {
		err = fmt.Errorf("%d bytes of %s were skipped", start-offset, path)
	}
	file, openErr := os.Open(path)
	if openErr != nil {
		return none, false, openErr
	}
	defer file.Close()
	data := make([]byte, info.Size()-start)
	n, _ := io.ReadFull(io.NewSectionReader(file, start, int64(len(data))), data) // The next hook reads the rest.
	data = data[:bytes.LastIndexByte(data[:n], '\n')+1]
	if p.Offsets == nil {
		p.Offsets = map[string]int64{}
	}
	p.Offsets[key] = start + int64(len(data))
	if start > offset {
		data = data[bytes.IndexByte(data, '\n')+1:]
	}
	return bytes.Lines(data), !known, err
}

// unsent drops the instructions and tool lists that the session already has, and notes the others.
func (p *progress) unsent(events []schemas.Event) []schemas.Event {
	if len(events) == 0 {
		return nil
	}
	sent := make(map[string]bool, len(p.Sent))
	for _, key := range p.Sent {
		sent[key] = true
	}
	keyOf := func(e schemas.Event, text string) string {
		return digest(strings.Join([]string{strings.TrimSpace(text), e.Server, string(e.Tools), e.Instructions}, "\x00"))
	}
	events = slices.DeleteFunc(events, func(e schemas.Event) bool {
		if e.Kind != schemas.KindPrompt && e.Kind != schemas.KindTools {
			return false
		}
		whole := keyOf(e, e.Text)
		known := sent[whole]
		// A transcript shows the same file without its front matter.
		for _, key := range []string{whole, keyOf(e, frontMatter.ReplaceAllString(e.Text, ""))} {
			if !sent[key] {
				sent[key], p.Sent = true, append(p.Sent, key)
			}
		}
		return known
	})
	p.Sent = p.Sent[max(0, len(p.Sent)-mostSent):]
	return events
}
