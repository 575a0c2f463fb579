package releasetest

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
)

// Commands lists a command and those under it, with their aliases, fixed arguments and flags.
// Each fact has its own line, so that adding a shorthand or moving a flag to a parent takes none away.
func Commands(cmd *cobra.Command) []string {
	path := cmd.CommandPath()
	lines := []string{path}
	for _, alias := range cmd.Aliases {
		lines = append(lines, path+" alias "+alias)
	}
	for _, argument := range cmd.ValidArgs {
		lines = append(lines, path+" argument "+argument)
	}
	cmd.InitDefaultVersionFlag()
	for _, flags := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
		flags.VisitAll(func(f *pflag.Flag) {
			lines = append(lines, fmt.Sprintf("%s --%s %s", path, f.Name, f.Value.Type()))
			if f.Shorthand != "" {
				lines = append(lines, fmt.Sprintf("%s -%s is --%s", path, f.Shorthand, f.Name))
			}
		})
	}
	for _, child := range cmd.Commands() {
		lines = append(lines, Commands(child)...)
	}
	return lines
}

// Keys lists the config keys of a struct with the kind of their values, also inside lists and maps.
func Keys[Settings any]() []string { return keysOf("", reflect.TypeFor[Settings]()) }

func keysOf(key string, t reflect.Type) []string {
	switch pointer := reflect.PointerTo(t); {
	case t == reflect.TypeFor[time.Duration]():
		return []string{key + " duration"}
	case pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return []string{key + " string"}
	case pointer.Implements(reflect.TypeFor[yaml.Unmarshaler]()) || t == reflect.TypeFor[yaml.Node]():
		return []string{key + " any"}
	case t.Kind() == reflect.Pointer:
		return keysOf(key, t.Elem())
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Array:
		return keysOf(key+"[]", t.Elem())
	case t.Kind() == reflect.Map:
		return keysOf(key+".*", t.Elem())
	case t.Kind() != reflect.Struct:
		// A file does not say how many bits a number has.
		return []string{key + " " + strings.TrimRight(t.Kind().String(), "0123456789")}
	}
	var lines []string
	for field := range t.Fields() {
		tag := strings.Split(field.Tag.Get("yaml"), ",")
		if tag[0] == "" {
			tag[0] = strings.ToLower(field.Name)
		}
		if slices.Contains(tag[1:], "inline") {
			lines = append(lines, keysOf(key, field.Type)...)
		} else if field.IsExported() && tag[0] != "-" {
			lines = append(lines, keysOf(strings.TrimPrefix(key+"."+tag[0], "."), field.Type)...)
		}
	}
	return lines
}
