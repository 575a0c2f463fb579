// Package yamlvalue lets settings and rules accept the same spellings of a value.
package yamlvalue

import (
	"reflect"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/chainwatch/chainwatch/schemas"
)

// Loosen rewrites a scalar whose intent is plain, so that it decodes into a t: a quoted
// number or boolean, as templates write them, or a severity or category in another case.
func Loosen(node *yaml.Node, t reflect.Type) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	value := reflect.Zero(t)
	switch {
	case node.Kind != yaml.ScalarNode || t == reflect.TypeFor[time.Duration]():
	case t == reflect.TypeFor[schemas.Severity]() || t == reflect.TypeFor[schemas.Category]():
		Lower(node)
	case t.Kind() == reflect.Bool || value.CanInt() || value.CanUint() || value.CanFloat():
		// An empty text is not taken for null, which would keep the default in silence.
		if plain := (yaml.Node{Kind: yaml.ScalarNode, Value: strings.ToLower(strings.TrimSpace(node.Value))}); node.ShortTag() == "!!str" && plain.ShortTag() != "!!null" {
			node.Value, node.Tag, node.Style = plain.Value, plain.ShortTag(), 0
		}
	}
}

// Lower puts a word, or a list of words, in lower case.
func Lower(node *yaml.Node) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	for _, word := range append([]*yaml.Node{node}, node.Content...) {
		if word.Kind == yaml.ScalarNode {
			word.Value = strings.ToLower(strings.TrimSpace(word.Value))
		}
	}
}
