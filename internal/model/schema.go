package model

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Schema is a JSON Schema to which answers are held.
type Schema struct {
	source   json.RawMessage
	compiled *jsonschema.Schema
}

// NewSchema compiles a schema. For OpenAI, every object in it must require
// all its properties and set additionalProperties to false.
func NewSchema(source string) (*Schema, error) {
	const name = "urn:chainwatch:answer"
	parsed, err := jsonschema.UnmarshalJSON(strings.NewReader(source))
	if err != nil {
		return nil, fmt.Errorf("read the schema: %w", err)
	}
	compiler := jsonschema.NewCompiler()
	// Without loaders, a $ref cannot reach a file or a host.
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(name, parsed); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(name)
	if err != nil {
		return nil, err
	}
	return &Schema{source: json.RawMessage(source), compiled: compiled}, nil
}

// Check reports whether text is JSON that fits the schema.
func (s *Schema) Check(text string) error {
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		return err
	}
	return s.compiled.Validate(value)
}
