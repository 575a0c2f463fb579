package config

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/chainwatch/chainwatch/schemas"
)

var (
	envReference = regexp.MustCompile(`\$\{env:(\w+)\}`)
	// Kubernetes sets such variables for a service named, say, chainwatch-collector.
	serviceLink = regexp.MustCompile(`_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT(_\d+_\w+)?)$`)
)

func parseEnviron(environ []string) map[string]string {
	env := make(map[string]string, len(environ))
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return env
}

// envName turns the key bus.url into CHAINWATCH_BUS_URL.
func envName(key string) string {
	return "CHAINWATCH_" + strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(key))
}

// applyEnv sets each setting that has a variable. Within a section an unknown variable is an error.
// Other CHAINWATCH_ variables belong to the commands and the emitters.
func applyEnv(root reflect.Value, env map[string]string) error {
	settings := map[string]field{}
	for _, leaf := range leaves(root.Type()) {
		settings[envName(leaf.key)] = leaf
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if leaf, ok := settings[name]; ok {
			text := env[name]
			if leaf.enum || leaf.typ == reflect.TypeFor[schemas.Severity]() {
				text = strings.ToLower(text)
			}
			if err := setFromText(root.FieldByIndex(leaf.index), text); err != nil {
				return fmt.Errorf("environment variable %s: %w", name, err)
			}
			continue
		}
		for _, section := range fieldsOf(root.Type()) {
			if strings.HasPrefix(name, envName(section.key)+"_") && !serviceLink.MatchString(name) {
				return fmt.Errorf("environment variable %s names no key of the section %s", name, section.key)
			}
		}
	}
	return nil
}

// setFromText takes text as it is, a list of texts as comma-separated, and anything else as YAML.
func setFromText(target reflect.Value, text string) error {
	t := target.Type()
	switch {
	case text == "":
		return nil
	case t.Kind() == reflect.String && !decodesItself(t):
		target.SetString(text)
		return nil
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.String && !strings.HasPrefix(text, "["):
		items := strings.Split(text, ",")
		target.Set(reflect.MakeSlice(t, len(items), len(items)))
		for i, item := range items {
			target.Index(i).SetString(strings.TrimSpace(item))
		}
		return nil
	}
	return decode(target, []byte(text), nil)
}

// expand replaces ${env:NAME} in values, which keeps secrets out of the file.
func expand(node *yaml.Node, env map[string]string) error {
	if node.Kind == yaml.ScalarNode {
		var err error
		expanded := envReference.ReplaceAllStringFunc(node.Value, func(reference string) string {
			name := envReference.FindStringSubmatch(reference)[1]
			value, ok := env[name]
			if !ok {
				err = fmt.Errorf("line %d: the environment variable %s is not set", node.Line, name)
			}
			return value
		})
		if expanded != node.Value && node.Style == 0 {
			node.Tag = "" // Unquoted, the value may now be a number.
		}
		node.Value = expanded
		return err
	}
	for _, child := range node.Content {
		if err := expand(child, env); err != nil {
			return err
		}
	}
	return nil
}
