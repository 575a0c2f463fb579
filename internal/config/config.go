// Package config fills a settings struct from one YAML file and the environment.
// Each package owns its own section, with its defaults and its Validate method.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"

	"go.yaml.in/yaml/v3"
)

// MaxFileBytes is the size of the largest config file that is read.
const MaxFileBytes = 4 << 20

// Load overlays the file at path, if there is one, and then the CHAINWATCH_ variables of environ
// on the defaults in settings, a pointer to a struct of sections. Then it validates each section.
func Load(settings any, path string, environ []string) error {
	root := reflect.ValueOf(settings).Elem()
	env := parseEnviron(environ)
	if path != "" {
		if err := loadFile(root, path, env); err != nil {
			return fmt.Errorf("config %s: %w", path, err)
		}
	}
	if err := applyEnv(root, env); err != nil {
		return err
	}
	for _, section := range fieldsOf(root.Type()) {
		value := root.FieldByIndex(section.index).Addr().Interface()
		if checked, ok := value.(interface{ Validate() error }); ok {
			if err := checked.Validate(); err != nil {
				return fmt.Errorf("config section %s: %w", section.key, err)
			}
		}
	}
	return nil
}

func loadFile(root reflect.Value, path string, env map[string]string) error {
	file, err := os.Open(path)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, MaxFileBytes+1))
	if err != nil {
		return err
	}
	if len(text) > MaxFileBytes {
		return fmt.Errorf("the file is larger than %d MiB", MaxFileBytes>>20)
	}
	return decode(root, text, env)
}

func decode(root reflect.Value, text []byte, env map[string]string) error {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var document yaml.Node
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	var second yaml.Node
	if err := decoder.Decode(&second); err != nil && !errors.Is(err, io.EOF) {
		return err
	} else if err == nil && second.Content[0].Tag != "!!null" {
		return fmt.Errorf("line %d: a second YAML document; keep all settings in one", second.Line)
	}
	if err := expand(&document, env); err != nil {
		return err
	}
	if err := (keyChecker{}).check(document.Content[0], root.Type(), ""); err != nil {
		return err
	}
	return document.Decode(root.Addr().Interface())
}
