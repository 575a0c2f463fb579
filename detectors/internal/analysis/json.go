package analysis

import (
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/read/effect"
	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// Field is one value of a JSON document, with the nearest key above it.
type Field = effect.Field

// Flatten lists the strings, numbers and booleans of a JSON document in one pass.
// It does not validate, so it also reads a document that was cut short.
func Flatten(document string) []Field {
	var fields []Field
	var key string
	var outer []string
	for i := 0; i < len(document); i++ {
		switch c := document[i]; c {
		case '{', '[':
			outer = append(outer, key)
		case '}', ']':
			if n := len(outer) - 1; n >= 0 {
				key, outer = outer[n], outer[:n]
			}
		case ',', ':', ' ', '\t', '\r', '\n':
		case '"':
			end := rawjson.StringEnd(document, i)
			text := unquote(document[i:end])
			if strings.HasPrefix(strings.TrimLeft(document[end:], " \t\r\n"), ":") {
				key = text
			} else {
				fields = append(fields, Field{Key: key, Value: text})
			}
			i = end - 1
		default:
			end := len(document)
			if n := strings.IndexAny(document[i:], ",]}\"\n"); n >= 0 {
				end = i + n
			}
			if text := strings.TrimSpace(document[i:end]); text != "null" {
				fields = append(fields, Field{Key: key, Value: text})
			}
			i = end - 1
		}
	}
	return fields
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
	var texts []string
	for _, block := range blocks.Array() {
		if block.Get("type").Str != "text" || block.Get("text").Type != gjson.String || len(block.Map()) > 2 {
			return document
		}
		texts = append(texts, block.Get("text").Str)
	}
	if len(texts) == 0 {
		return document
	}
	return strings.Join(texts, "\n")
}

// Body returns content as plain text. JSON, also inside JSON strings, becomes a line for each value.
func Body(content string) string {
	if !isJSON(content) {
		return content
	}
	return Lines(Flatten(content))
}

// Lines writes fields as plain text, a paragraph for each.
func Lines(fields []Field) string {
	var text strings.Builder
	writeLines(&text, fields, 0)
	return text.String()
}

func writeLines(text *strings.Builder, fields []Field, depth int) {
	const deepest = 3
	for _, f := range fields {
		if depth < deepest && isJSON(f.Value) {
			writeLines(text, Flatten(f.Value), depth+1)
			continue
		}
		if f.Key != "" {
			text.WriteString(f.Key)
			text.WriteString(": ")
		}
		text.WriteString(f.Value)
		text.WriteByte('\n')
	}
}

func isJSON(text string) bool {
	text = strings.TrimSpace(text)
	return len(text) > 2 && (text[0] == '{' || text[0] == '[') && gjson.Valid(text)
}
