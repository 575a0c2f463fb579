package custom

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/chainwatch/chainwatch/internal/yamlvalue"
)

// MaxFileBytes bounds a rule file, which travels as one record and is saved with each partition.
const MaxFileBytes = 256 << 10

var bareNegation = regexp.MustCompile(`(?m)^[ -]*(\w+: +|- )!`)

// keys says where each key of a mapping is decoded to.
type keys map[string]any

// errorAt places an error in the file.
func errorAt(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %w", node.Line, fmt.Errorf(format, args...))
}

// document parses a file, and replaces its aliases by what they stand for. An empty file gives nil.
func document(text string) (*yaml.Node, error) {
	if len(text) > MaxFileBytes {
		return nil, fmt.Errorf("the file is larger than %d KiB", MaxFileBytes>>10)
	}
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) {
			return nil, fmt.Errorf("line %d: the text is not UTF-8; save the file in that encoding", i+1)
		}
	}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var root *yaml.Node
	for {
		var next yaml.Node
		switch err := decoder.Decode(&next); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(text, err)
		case isNull(next.Content[0]):
			continue
		case root != nil:
			return nil, errorAt(&next, "a second YAML document; keep all rules in one")
		}
		if budget := 8 * MaxFileBytes; !resolve(&next, &budget) {
			return nil, errors.New("the file's aliases loop, or make it too large")
		}
		root = next.Content[0]
	}
}

// syntaxError adds the usual causes to the parser's terse messages.
func syntaxError(text string, err error) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	switch {
	case strings.HasSuffix(message, "cannot start any token"):
		if message += ", such as a tab in the indentation or a backquote"; !strings.HasPrefix(message, "line ") {
			message = "line 1: " + message
		}
	case strings.HasSuffix(message, "not allowed in this context"):
		message += "; check the indentation and the space after each key, and quote a value that holds a colon"
	case bareNegation.MatchString(text):
		message += "; quote an expression that starts with ! and try again"
	}
	return errors.New(message)
}

func resolve(node *yaml.Node, budget *int) bool {
	for i, child := range node.Content {
		if child.Kind == yaml.AliasNode {
			child, node.Content[i] = child.Alias, child.Alias
		}
		if *budget -= 16 + len(child.Value); *budget < 0 || !resolve(child, budget) {
			return false
		}
	}
	return true
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

// decode reads a mapping, and refuses the keys that it is not given.
func (k keys) decode(node *yaml.Node, what string) error {
	known := strings.Join(slices.Sorted(maps.Keys(k)), ", ")
	if node.Kind != yaml.MappingNode {
		return errorAt(node, "%s must be a mapping, with keys from: %s", what, known)
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0].Value, pair[1]
		target, ok := k[key]
		switch {
		case !ok:
			return errorAt(pair[0], "unknown key %q in %s (known here: %s)", key, what, known)
		case seen[key]:
			return errorAt(pair[0], "the key %s is given twice", key)
		}
		seen[key] = true
		if wanted := decodeValue(value, target); wanted != "" {
			return errorAt(value, "%s must be %s", key, wanted)
		}
	}
	return nil
}

// decodeValue returns what the value should have been, if it does not fit.
func decodeValue(value *yaml.Node, target any) (wanted string) {
	yamlvalue.Loosen(value, reflect.TypeOf(target))
	switch target := target.(type) {
	case **yaml.Node:
		*target = value
		return ""
	case *[]*yaml.Node:
		if *target = value.Content; value.Kind == yaml.SequenceNode || isNull(value) {
			return ""
		}
		return "a list"
	case *[]string:
		if wanted = "text, or a list of texts"; value.Kind == yaml.ScalarNode && !isNull(value) {
			*target = []string{value.Value}
			return ""
		}
	case *map[string][]string:
		wanted = "a mapping of names, each given once, to lists of texts"
	case *time.Duration:
		wanted = "a duration such as 30s or 24h"
	case *bool, **bool:
		wanted = "true or false"
	case *int:
		if wanted = "a whole number"; value.Tag == "!!float" {
			return wanted
		}
	default:
		wanted = "text"
	}
	if value.Decode(target) != nil {
		return wanted
	}
	return ""
}
