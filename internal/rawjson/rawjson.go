// Package rawjson reads and trims JSON text without decoding it, so that
// numbers, key order and escapes stay as they were. Nothing here recurses.
package rawjson

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
)

// Object holds the members of a JSON object.
type Object map[string]gjson.Result

// Members reads a value as an object, which is empty for any other value. Keys are
// case-sensitive and the last of a repeated key wins, as in the parsers that agents use.
func Members(value gjson.Result) Object {
	members := Object{}
	if value.IsObject() {
		value.ForEach(func(key, member gjson.Result) bool {
			members[key.Str] = member
			return true
		})
	}
	return members
}

// Object reads a member as an object.
func (o Object) Object(key string) Object { return Members(o[key]) }

// Has reports whether a member is there and is not null.
func (o Object) Has(key string) bool { return o[key].Type != gjson.Null }

// First returns the first of these members that is there and is not null.
func (o Object) First(keys ...string) gjson.Result {
	for _, key := range keys {
		if o.Has(key) {
			return o[key]
		}
	}
	return gjson.Result{}
}

// Raw returns a copy of a member's text, or nil when it is absent or null.
func (o Object) Raw(key string) json.RawMessage {
	if !o.Has(key) {
		return nil
	}
	return json.RawMessage(o[key].Raw)
}

// Quote returns text as a JSON string.
func Quote(text string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // A string always encodes.
	return strings.TrimSuffix(quoted.String(), "\n")
}

// Nesting follows the brackets of JSON text that may arrive in pieces.
type Nesting struct {
	// Open counts the brackets not closed yet, and Deepest is the most there have been.
	Open, Deepest int
}

// Add takes the next piece, which must not begin inside a string.
func (n *Nesting) Add(text string) {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = StringEnd(text, i) - 1
		case '{', '[':
			n.Open++
			n.Deepest = max(n.Deepest, n.Open)
		case '}', ']':
			n.Open--
		}
	}
}

// StringEnd returns the index after the string that opens at start.
func StringEnd(text string, start int) int {
	for i := start + 1; i < len(text); i++ {
		next := strings.IndexByte(text[i:], '"')
		if next < 0 {
			break
		}
		i += next
		slashes := 0
		for text[i-1-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 0 {
			return i + 1
		}
	}
	return len(text)
}

// MapStrings replaces each string value of valid JSON with what change returns for it.
// Both are quoted. key is the name of the nearest member before the value, also quoted.
func MapStrings(text string, change func(key, value string) string) string {
	var out strings.Builder
	var key string
	for {
		start := strings.IndexByte(text, '"')
		if start < 0 {
			out.WriteString(text)
			return out.String()
		}
		end := StringEnd(text, start)
		out.WriteString(text[:start])
		literal := text[start:end]
		text = text[end:]
		if strings.HasPrefix(strings.TrimLeft(text, " \t\r\n"), ":") {
			key = literal
		} else {
			literal = change(key, literal)
		}
		out.WriteString(literal)
	}
}
