package config

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/chainwatch/chainwatch/internal/yamlvalue"
)

// field is one key of a settings struct.
type field struct {
	key   string
	index []int
	typ   reflect.Type
	// enum is set by the tag config:"enum", for a setting that takes words from a fixed list, in any case.
	enum bool
}

// fieldsOf lists a struct's keys as the YAML decoder sees them, with inline structs flattened.
func fieldsOf(t reflect.Type) []field {
	var fields []field
	for i := range t.NumField() {
		f := t.Field(i)
		key, options, _ := strings.Cut(f.Tag.Get("yaml"), ",")
		switch {
		case strings.Contains(options, "inline") && f.Type.Kind() == reflect.Struct:
			for _, inner := range fieldsOf(f.Type) {
				inner.index = append([]int{i}, inner.index...)
				fields = append(fields, inner)
			}
		case key == "-" || !f.IsExported():
		default:
			fields = append(fields, field{cmp.Or(key, strings.ToLower(f.Name)), f.Index, f.Type, f.Tag.Get("config") == "enum"})
		}
	}
	return fields
}

// decodesItself reports whether a type reads its own YAML, so that its fields are not keys.
func decodesItself(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return t == reflect.TypeFor[yaml.Node]() ||
		pointer.Implements(reflect.TypeFor[yaml.Unmarshaler]()) ||
		pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// leaves lists the settings under a struct, by dotted key.
func leaves(t reflect.Type) []field {
	var all []field
	for _, f := range fieldsOf(t) {
		if f.typ.Kind() != reflect.Struct || decodesItself(f.typ) {
			all = append(all, f)
			continue
		}
		for _, inner := range leaves(f.typ) {
			all = append(all, field{f.key + "." + inner.key, slices.Concat(f.index, inner.index), inner.typ, inner.enum})
		}
	}
	return all
}

// Keys lists the dotted key of every setting in a struct of sections.
func Keys(settings any) []string {
	return keysOf(leaves(reflect.TypeOf(settings).Elem()))
}

func keysOf(fields []field) []string {
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.key
	}
	return keys
}

// keyChecker finds unknown keys, and loosens values. It remembers where it has been, so nested aliases cost no more than their text.
type keyChecker map[visit]bool

type visit struct {
	node *yaml.Node
	typ  reflect.Type
}

func (c keyChecker) check(node *yaml.Node, t reflect.Type, path string) error {
	if c[visit{node, t}] || decodesItself(t) {
		return nil
	}
	c[visit{node, t}] = true
	switch {
	case node.Kind == yaml.AliasNode:
		return c.check(node.Alias, t, path)
	case t.Kind() == reflect.Pointer:
		return c.check(node, t.Elem(), path)
	case node.Kind == yaml.SequenceNode && t.Kind() == reflect.Slice:
		for i, item := range node.Content {
			if err := c.check(item, t.Elem(), fmt.Sprintf("%s[%d]", path, i)); err != nil {
				return err
			}
		}
	case node.Kind == yaml.MappingNode && (t.Kind() == reflect.Struct || t.Kind() == reflect.Map):
		for pair := range slices.Chunk(node.Content, 2) {
			if err := c.checkEntry(pair[0], pair[1], t, path); err != nil {
				return err
			}
		}
	case t.Kind() != reflect.Interface:
		yamlvalue.Loosen(node, t)
		// The decoder's own message would name a Go type and quote the value, which may be a secret.
		if node.Decode(reflect.New(t).Interface()) != nil {
			return fmt.Errorf("line %d: %s must be %s", node.Line, cmp.Or(path, "the value"), describe(t))
		}
	}
	return nil
}

func (c keyChecker) checkEntry(key, value *yaml.Node, parent reflect.Type, path string) error {
	if key.Tag == "!!merge" {
		if value.Kind == yaml.SequenceNode {
			return c.check(value, reflect.SliceOf(parent), path)
		}
		return c.check(value, parent, path)
	}
	full := strings.TrimPrefix(path+"."+key.Value, ".")
	if parent.Kind() == reflect.Map {
		return c.check(value, parent.Elem(), full)
	}
	fields := fieldsOf(parent)
	for _, f := range fields {
		if f.key == key.Value {
			if f.enum {
				yamlvalue.Lower(value)
			}
			return c.check(value, f.typ, full)
		}
	}
	return fmt.Errorf("line %d: unknown key %q (known here: %s)", key.Line, full, strings.Join(keysOf(fields), ", "))
}

func describe(t reflect.Type) string {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Duration]():
		return "a duration such as 30s or 24h"
	case kind == reflect.Bool:
		return "true or false"
	case kind == reflect.String:
		return "text"
	case kind == reflect.Slice || kind == reflect.Array:
		return "a list"
	case kind == reflect.Map || kind == reflect.Struct:
		return "a mapping of keys to values"
	case kind == reflect.Float32 || kind == reflect.Float64:
		return "a number"
	}
	return "a whole number"
}
