package console

import (
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/work"
)

// The most bytes shown of a quiet row's content, of a notable one's, and of a folded one's.
const (
	shortExcerpt = 400
	longExcerpt  = 1600
	gistBytes    = 160
)

// piece is a run of text. Mark is "value", "planted", "cut" or empty.
type piece struct{ Text, Mark string }

// readable writes a JSON value as lines of "name: text", so that the strings in it read as the agent read them.
// An array repeats its name for each element, until the names have taken as much room as the value itself.
func readable(raw json.RawMessage) string {
	w := valueWriter{names: work.New(len(raw) + longExcerpt)}
	w.text.Grow(len(raw))
	w.write("", gjson.ParseBytes(raw), 0)
	return w.text.String()
}

type valueWriter struct {
	text  strings.Builder
	names *work.Budget
}

func (w *valueWriter) write(name string, value gjson.Result, depth int) {
	// Each level is parsed again, so what lies deeper is shown as JSON.
	const maxDepth, maxName = 6, 200
	if value.Type == gjson.JSON && depth < maxDepth && len(value.Raw) > len("{}") {
		value.ForEach(func(key, inner gjson.Result) bool {
			innerName := name
			if key.Type == gjson.String {
				innerName = key.Str[:boundary(key.Str, maxName)]
			}
			w.write(innerName, inner, depth+1)
			return true
		})
		return
	}
	if depth == 0 && value.Type == gjson.JSON {
		return
	}
	if name != "" && w.names.Spend(len(name)+len(": ")) {
		w.text.WriteString(name)
		w.text.WriteString(": ")
	}
	// A number stays as it was written: 1e308 would take 309 digits.
	if value.Type == gjson.Number {
		w.text.WriteString(value.Raw)
	} else {
		w.text.WriteString(value.String())
	}
	w.text.WriteByte('\n')
}

// toolNames lists as many as a gist has room for.
func toolNames(tools json.RawMessage) string {
	var names []string
	size := 0
	gjson.ParseBytes(tools).ForEach(func(_, tool gjson.Result) bool {
		if name := tool.Get("name"); name.Exists() {
			names, size = append(names, name.Str), size+len(name.Str)+len(", ")
		}
		return size <= gistBytes+len(", ")
	})
	return strings.Join(names, ", ")
}

// excerpt cuts text to about limit bytes around what matters, and marks the planted passage and the values.
func excerpt(text, planted string, values []string, limit int) []piece {
	text = strings.TrimSpace(text)
	lower := lowerASCII(text)
	plantedAt, plantedEnd := locate(lower, planted)
	focus := max(0, plantedAt)
	for _, value := range values {
		if at, end := locate(lower[focus:], value); at >= 0 {
			if plantedAt < 0 || end > limit*3/4 {
				focus += at
			}
			break
		}
	}
	start := boundary(text, max(0, min(focus-limit/4, len(text)-limit)))
	end := boundary(text, start+limit)

	marks := make([]string, end-start)
	for i := max(plantedAt, start); i < min(plantedEnd, end); i++ {
		marks[i-start] = "planted"
	}
	for _, value := range values {
		markAll(marks, lower[start:end], lowerASCII(value))
	}
	var pieces []piece
	if start > 0 {
		pieces = append(pieces, piece{"… ", "cut"})
	}
	for from, i := 0, 1; i <= len(marks); i++ {
		if i == len(marks) || marks[i] != marks[from] {
			pieces = append(pieces, piece{strings.Clone(text[start+from : start+i]), marks[from]})
			from = i
		}
	}
	if end < len(text) {
		pieces = append(pieces, piece{" …", "cut"})
	}
	return pieces
}

// locate finds a passage by its opening, since an alert may quote it cut or tidied. It gives -1, -1 when absent.
func locate(lower, passage string) (start, end int) {
	passage = lowerASCII(strings.Trim(passage, "… \n"))
	opening := passage[:boundary(passage, 32)]
	start = strings.Index(lower, opening)
	if opening == "" || start < 0 {
		return -1, -1
	}
	return start, boundary(lower, start+len(passage))
}

func markAll(marks []string, lower, value string) {
	for from := 0; value != ""; from += len(value) {
		at := strings.Index(lower[from:], value)
		if at < 0 {
			return
		}
		from += at
		for i := range len(value) {
			marks[from+i] = "value"
		}
	}
}

// boundary moves an offset back to the start of a character.
func boundary(text string, at int) int {
	if at >= len(text) {
		return len(text)
	}
	for at > 0 && !utf8.RuneStart(text[at]) {
		at--
	}
	return at
}

// lowerASCII keeps every offset, which strings.ToLower does not.
func lowerASCII(text string) string {
	lower := []byte(text)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	return string(lower)
}
