// Package excerpt turns an event's content into text for a person: with nested names, cut around
// the evidence, and with encoded text decoded. Its cost is linear in the size of the content.
package excerpt

import (
	"bytes"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/internal/textcut"
	"github.com/chainwatch/chainwatch/schemas"
)

// Content returns all that an event carries, whatever its kind.
func Content(e *schemas.Event) string {
	// A tool often answers with JSON in a string. In arguments, such a string is what gets written or sent, and stays as it is.
	const layers = 2
	parts := []string{e.Text, e.Instructions, readable(string(e.Args), 0), readable(string(e.Result), layers), readable(string(e.Tools), 0)}
	if !slices.Contains([]schemas.Kind{schemas.KindCall, schemas.KindResult, schemas.KindPrompt, schemas.KindReply, schemas.KindTools}, e.Kind) {
		for _, name := range slices.Sorted(maps.Keys(e.Attrs)) {
			parts = append(parts, name+": "+e.Attrs[name])
		}
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n")
}

// Summary returns the detectors' summary of a call or, where that drops the outer names of nested arguments, one that keeps them.
func Summary(call *schemas.Event, summary string) string {
	const size = 200
	if bytes.Count(call.Args, []byte("{")) < 2 {
		return summary
	}
	nested := false
	gjson.ParseBytes(call.Args).ForEach(func(_, value gjson.Result) bool {
		nested = value.IsObject() || value.IsArray() && value.Get("0").IsObject()
		return !nested
	})
	if !nested {
		return summary
	}
	return strings.Clone(strings.ReplaceAll(textcut.Clip(readable(string(call.Args), 0), size), "\n", ", "))
}

// readable writes a JSON value as lines such as "items[2].name: text", so that its strings read as the agent read them.
// It also opens so many layers of JSON within strings. Where the names would take several times the room of the value,
// it keeps the JSON's own nesting.
func readable(document string, layers int) string {
	if document == "" || document == "{}" {
		return ""
	}
	if !gjson.Valid(document) {
		return document
	}
	size, room := 0, 4*len(document)+64<<10
	count := walker{leaf: func(name []byte, value string) { size += len(name) + len(": ") + len(value) + len("\n") }}
	if count.value(document, layers); size > room {
		return unescaped(document)
	}
	var text strings.Builder
	text.Grow(size)
	write := walker{leaf: func(name []byte, value string) {
		if len(name) > 0 {
			text.Write(name)
			text.WriteString(": ")
		}
		text.WriteString(value)
		text.WriteByte('\n')
	}}
	write.value(document, layers)
	return strings.TrimSuffix(text.String(), "\n")
}

// walker visits the leaves of valid JSON in one pass, where gjson would read each level again.
type walker struct {
	name []byte
	leaf func(name []byte, value string)
}

// value visits the value that text starts with, and returns what follows it.
func (w *walker) value(text string, layers int) string {
	switch text = skipSpace(text); text[0] {
	case '{', '[':
		return w.members(text, layers)
	case '"':
		value, rest := cutString(text)
		if inner := skipSpace(value); layers > 0 && len(inner) > len("{}") && (inner[0] == '{' || inner[0] == '[') && isShallowJSON(inner) {
			w.value(inner, layers-1)
		} else {
			w.leaf(w.name, value)
		}
		return rest
	}
	end := strings.IndexAny(text, ",]} \t\r\n")
	if end < 0 {
		end = len(text)
	}
	w.leaf(w.name, text[:end])
	return text[end:]
}

func (w *walker) members(text string, layers int) string {
	object, outer := text[0] == '{', len(w.name)
	rest := skipSpace(text[1:])
	if rest[0] == '}' || rest[0] == ']' {
		w.leaf(w.name, text[:len(text)-len(rest)+1])
		return rest[1:]
	}
	for i := 0; ; i++ {
		if object {
			var key string
			key, rest = cutString(skipSpace(rest))
			w.name, rest = appendKey(w.name, key), skipSpace(rest)[len(":"):]
		} else {
			w.name = append(strconv.AppendInt(append(w.name, '['), int64(i), 10), ']')
		}
		rest = skipSpace(w.value(rest, layers))
		if w.name = w.name[:outer]; rest[0] != ',' {
			return rest[1:]
		}
		rest = rest[1:]
	}
}

// appendKey quotes a key that could pass for a nested name.
func appendKey(name []byte, key string) []byte {
	switch {
	case key == "" || strings.ContainsAny(key, ".[:\n"):
		return append(append(append(name, `["`...), key...), `"]`...)
	case len(name) > 0:
		name = append(name, '.')
	}
	return append(name, key...)
}

// isShallowJSON reports whether a string is JSON that is nested no deeper than an event may be.
func isShallowJSON(text string) bool {
	var nesting rawjson.Nesting
	nesting.Add(text)
	return nesting.Deepest <= schemas.MaxDepth && gjson.Valid(text)
}

// unescaped returns JSON with the escapes in its strings undone.
func unescaped(document string) string {
	var text strings.Builder
	text.Grow(len(document))
	for at := strings.IndexByte(document, '"'); at >= 0; at = strings.IndexByte(document, '"') {
		value, rest := cutString(document[at:])
		text.WriteString(document[:at+1])
		text.WriteString(value)
		text.WriteByte('"')
		document = rest
	}
	text.WriteString(document)
	return text.String()
}

func skipSpace(text string) string { return strings.TrimLeft(text, " \t\r\n") }

// cutString returns the value of the JSON string that text starts with, and what follows it.
func cutString(text string) (value, rest string) {
	end := rawjson.StringEnd(text, 0)
	return gjson.Parse(text[:end]).Str, text[end:]
}
