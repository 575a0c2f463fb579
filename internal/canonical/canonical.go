// Package canonical is the one form in which tool definitions are compared. Its hashes are stored, so they never change.
package canonical

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/internal/textcut"
)

const maxPath = 200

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
			path = textcut.Clip(strings.TrimPrefix(outer[len(outer)-1]+"."+key, "."), maxPath)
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

// Hash is the same for the same lines in any order.
func Hash(lines []string) uint64 {
	var hash uint64
	for _, line := range slices.Compact(slices.Sorted(slices.Values(lines))) {
		hash = xxh3.HashStringSeed(line, hash)
	}
	return hash
}
