// Package canonical is the one form in which tool definitions are compared. Its hashes are stored, so they never change.
package canonical

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/internal/redact"
)

// Definition writes a definition as lines of "path: sentence", so that a change
// shows as a few lines, and key order and white space count for nothing.
func Definition(definition string) []string {
	decoder := jsontext.NewDecoder(strings.NewReader(redact.Blank(definition)), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var lines, outer []string
	path, last := "", jsontext.Kind(0)
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return lines
		}
		kind := token.Kind()
		switch inside, n := decoder.StackIndex(decoder.StackDepth()); {
		case kind == '{' || kind == '[':
			outer = append(outer, path)
		case kind == '}' || kind == ']':
			if path, outer = outer[len(outer)-1], outer[:len(outer)-1]; last == '{' {
				lines = append(lines, path+": {}")
			}
		case inside == '{' && n%2 == 1:
			key := strings.ReplaceAll(token.String(), ": ", ":")
			path = clip(strings.TrimPrefix(outer[len(outer)-1]+"."+key, "."))
		default:
			lines = sentences(lines, path, token.String())
		}
		last = kind
	}
}

// Instructions writes a server's instructions as lines of the same kind.
func Instructions(text string) []string { return sentences(nil, "instructions", redact.Blank(text)) }

func sentences(lines []string, path, text string) []string {
	for sentence := range strings.SplitAfterSeq(strings.Join(strings.Fields(text), " "), ". ") {
		lines = append(lines, path+": "+strings.TrimSpace(sentence))
	}
	return lines
}

func clip(path string) string {
	const maxPath, mark = 200, "…"
	if len(path) <= maxPath {
		return path
	}
	end := maxPath - len(mark)
	for end > 0 && !utf8.RuneStart(path[end]) {
		end--
	}
	return path[:end] + mark
}

// Hash is the same for the same lines in any order.
func Hash(lines []string) uint64 {
	var hash uint64
	for _, line := range slices.Compact(slices.Sorted(slices.Values(lines))) {
		hash = xxh3.HashStringSeed(line, hash)
	}
	return hash
}
