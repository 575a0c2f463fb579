package model

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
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

// Question is one turn of chat.
type Question struct {
	// System holds the instructions. Untrusted text belongs in User.
	System, User string
	Schema       *Schema
	Temperature  float64
	Seed         int
	// MaxTokens bounds the answer. The default is 512.
	MaxTokens int
}

// Chat asks a question and decodes the answer, which fits the question's schema, into answer.
func (c *Client) Chat(ctx context.Context, q Question, answer any) error {
	if c.config.ChatModel == "" {
		return errors.New("no chat model is configured")
	}
	path, body := c.chatRequest(q)
	response, err := c.post(ctx, path, body)
	if err != nil {
		return err
	}
	text, reason := response.Get("message.content").Str, response.Get("done_reason").Str
	if c.config.API == OpenAI {
		text, reason = response.Get("choices.0.message.content").Str, response.Get("choices.0.finish_reason").Str
	}
	if reason == "length" || reason == "content_filter" {
		return fmt.Errorf("%w: it was stopped (%s)", ErrBadAnswer, reason)
	}
	// The cause is left out, because it would quote the answer, which an attacker may have steered.
	if q.Schema.Check(text) != nil || json.Unmarshal([]byte(text), answer) != nil {
		return fmt.Errorf("%w: it does not fit the schema", ErrBadAnswer)
	}
	return nil
}

func (c *Client) chatRequest(q Question) (path string, body object) {
	limit := cmp.Or(q.MaxTokens, 512)
	body = object{
		"model": c.config.ChatModel, "stream": false,
		"messages": []object{{"role": "system", "content": q.System}, {"role": "user", "content": q.User}},
	}
	if c.config.API == Ollama {
		options := object{"temperature": q.Temperature, "seed": q.Seed, "num_predict": limit}
		if c.config.ContextTokens > 0 {
			options["num_ctx"] = c.config.ContextTokens
		}
		// Left to itself, Ollama drops what does not fit the context and says nothing.
		body["format"], body["options"], body["truncate"], body["think"] = q.Schema.source, options, false, false
		return "api/chat", body
	}
	// Compatible servers read only max_tokens, which OpenAI's own newer models refuse.
	limitKey := "max_tokens"
	if c.base.Hostname() == "api.openai.com" {
		limitKey = "max_completion_tokens"
	}
	body["temperature"], body["seed"], body[limitKey] = q.Temperature, q.Seed, limit
	body["response_format"] = object{"type": "json_schema", "json_schema": object{"name": "answer", "schema": q.Schema.source, "strict": true}}
	return "chat/completions", body
}
