package analysis

import (
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/read/effect"
	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/internal/work"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// Field is one value of a JSON document, with the nearest key above it.
type Field = effect.Field

const (
	// maxKey bounds a key, which is repeated for each value under it.
	maxKey = 100
	// maxFields is the number of a document's values that are listed whatever they are. As many again are if they could
	// name something, and as many again if they are the first under their key.
	maxFields = 8 << 10
	// maxRepeated bounds the bytes that repeated keys add to a text.
	maxRepeated = 1 << 20
)

// Flatten lists the strings, numbers and booleans of a JSON document. If that is not all of them, it tells the budget.
// It does not validate, so it also reads a document that was cut short.
func Flatten(document string, budget *work.Budget) (fields []Field) {
	walk(document, func(f Field, repeated bool) {
		if n := len(fields); n < maxFields || n < 2*maxFields && len(f.Value) > 4 && strings.ContainsAny(f.Value, " /@") || n < 3*maxFields && !repeated {
			fields = append(fields, f)
		} else {
			budget.Refuse()
		}
	})
	return fields
}

// walk visits a document's values in one pass. repeated says that the key has been given with an earlier value.
// A key that is a text of its own is also visited as a value, unless it comes whole with one.
func walk(document string, visit func(f Field, repeated bool)) {
	type scope struct {
		key  string
		used bool
	}
	var in scope
	var outer []scope
	value := func(text string) {
		visit(Field{Key: in.key, Value: text}, in.used)
		in.used = true
	}
	for i := 0; i < len(document); i++ {
		switch c := document[i]; c {
		case '{', '[':
			outer = append(outer, in)
		case '}', ']':
			if n := len(outer) - 1; n >= 0 {
				used := in.used && in.key == outer[n].key
				in, outer = outer[n], outer[:n]
				in.used = in.used || used
			}
		case ',', ':', ' ', '\t', '\r', '\n':
		case '"':
			end := rawjson.StringEnd(document, i)
			text := unquote(document[i:end])
			i = end - 1
			next, isKey := strings.CutPrefix(trimSpace(document[end:]), ":")
			if !isKey {
				value(text)
				continue
			}
			if next = trimSpace(next); len(text) > maxKey || next != "" && strings.IndexByte("{[n", next[0]) >= 0 && strings.Count(text, " ") > 3 {
				visit(Field{Value: text}, false)
			}
			if in = (scope{key: text}); len(text) > maxKey {
				in.key = Clip(text, maxKey)
			}
		default:
			end := i + 1
			for end < len(document) && !endsScalar(document[end]) {
				end++
			}
			if text := strings.TrimSpace(document[i:end]); text != "null" {
				value(text)
			}
			i = end - 1
		}
	}
}

func endsScalar(c byte) bool { return c == ',' || c == ']' || c == '}' || c == '"' || c == '\n' }

func trimSpace(text string) string {
	for text != "" && text[0] <= ' ' {
		text = text[1:]
	}
	return text
}

func unquote(quoted string) string {
	if !strings.Contains(quoted, `\`) {
		return strings.TrimSuffix(quoted[1:], `"`)
	}
	var text strings.Builder
	text.Grow(len(quoted))
	for rest := quoted[1:]; ; rest = rest[2:] {
		plain := strings.IndexByte(rest, '\\')
		if plain < 0 || plain == len(rest)-1 {
			text.WriteString(strings.TrimSuffix(rest, `"`))
			return text.String()
		}
		text.WriteString(rest[:plain])
		switch rest = rest[plain:]; rest[1] {
		case 'n':
			text.WriteByte('\n')
		case 't':
			text.WriteByte('\t')
		case '"', '\\':
			text.WriteByte(rest[1])
		default:
			return unquoteAny(quoted)
		}
	}
}

// unquoteAny knows every escape, and is slower. Lone surrogates are replaced and reported; the text is still whole.
func unquoteAny(quoted string) string {
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(quoted)), quoted)
	return string(text)
}

// Content returns a result as the agent read it.
func Content(result []byte) string {
	document := strings.TrimSpace(string(result))
	if strings.HasPrefix(document, `"`) {
		return unquote(document)
	}
	blocks := gjson.Parse(document)
	if blocks.IsObject() {
		only := true
		blocks.ForEach(func(key, _ gjson.Result) bool {
			only = key.Str == "content" || key.Str == "isError" || key.Str == "resultType"
			return only
		})
		if blocks = blocks.Get("content"); !only {
			return document
		}
	}
	var text strings.Builder
	count, plain := 0, true
	take := func(_, block gjson.Result) bool {
		var kind, words gjson.Result
		members := 0
		block.ForEach(func(key, member gjson.Result) bool {
			switch members++; key.Str {
			case "type":
				kind = member
			case "text":
				words = member
			}
			return members <= 2
		})
		if plain = block.IsObject() && members == 2 && kind.Str == "text" && words.Type == gjson.String; plain {
			if count++; count > 1 {
				text.WriteByte('\n')
			}
			text.WriteString(words.Str)
		}
		return plain
	}
	if blocks.IsArray() {
		blocks.ForEach(take)
	} else {
		take(blocks, blocks)
	}
	if count == 0 || !plain {
		return document
	}
	return text.String()
}

// Body returns content as plain text. JSON, also inside JSON strings, becomes a line for each value.
func Body(content string) string {
	if !isJSON(content) {
		return content
	}
	return Text(content)
}

// Text is Body for what is known to be JSON.
func Text(document string) string {
	w := lineWriter{room: min(2*len(document)+16<<10, maxRepeated)}
	w.Grow(len(document))
	walk(document, w.write)
	return w.String()
}

// Lines writes fields as Body does.
func Lines(fields []Field) string {
	w := lineWriter{room: maxRepeated}
	for _, f := range fields {
		w.write(f, true)
	}
	return w.String()
}

type lineWriter struct {
	strings.Builder
	// room is what repeated keys may still add. Past it, a value stands alone on its line.
	room  int
	depth int
}

func (w *lineWriter) write(f Field, repeated bool) {
	const deepest = 3
	if w.depth < deepest && isJSON(f.Value) {
		w.depth++
		walk(f.Value, w.write)
		w.depth--
		return
	}
	if repeated {
		w.room -= len(f.Key) + len(": ")
	}
	if f.Key != "" && (!repeated || w.room >= 0) {
		w.WriteString(f.Key)
		w.WriteString(": ")
	}
	w.WriteString(f.Value)
	w.WriteByte('\n')
}

func isJSON(text string) bool {
	text = strings.TrimSpace(text)
	if len(text) <= 2 || text[0] != '{' && text[0] != '[' {
		return false
	}
	// The validator recurses, so brackets by the million would overflow the stack.
	const deepest = 4096
	var nesting rawjson.Nesting
	if len(text) > deepest && strings.Count(text, "[")+strings.Count(text, "{") > deepest {
		nesting.Add(text)
	}
	return nesting.Deepest <= deepest && gjson.Valid(text)
}
