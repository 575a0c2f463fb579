package model

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// Question is one turn of chat.
type Question struct {
	// System holds the instructions. Untrusted text belongs in User.
	System, User string
	Schema       *Schema
	// Temperature and Seed are left out for a model that refuses them.
	Temperature float64
	Seed        int
	// MaxTokens bounds the answer, apart from any reasoning. The default is 512.
	MaxTokens int
}

// Chat asks a question and decodes the answer, which fits the question's schema, into answer.
func (c *Client) Chat(ctx context.Context, q Question, answer any) error {
	if c.config.ChatModel == "" {
		return errors.New("no chat model is configured")
	}
	f, r, err := c.negotiate(ctx, q)
	if err != nil {
		return err
	}
	if f.reasoning == 0 && r.onlyReasoned() {
		f.reasoning = localReasoning
		if r, err = c.send(ctx, q, f); err != nil {
			return fmt.Errorf("the model gave no answer, and was asked again with room to reason: %w", err)
		}
	}
	if fault := r.fault(f.limit(q)); fault != "" {
		return fmt.Errorf("%w: %s", ErrBadAnswer, fault)
	}
	c.accepted.Store(&f)
	// The cause is left out, because it would quote the answer, which an attacker may have steered.
	if q.Schema.Check(r.text) != nil || json.Unmarshal([]byte(r.text), answer) != nil {
		return fmt.Errorf("%w: it does not fit the schema", ErrBadAnswer)
	}
	return nil
}

// reply is a server's response, in either API.
type reply struct {
	text, stop         string
	reasoned, declined bool
}

func (c *Client) send(ctx context.Context, q Question, f form) (reply, error) {
	path, body := c.chatRequest(q, f)
	response, err := c.post(ctx, path, body)
	message, stop := response.Get("message"), response.Get("done_reason")
	if c.config.API == OpenAI {
		message, stop = response.Get("choices.0.message"), response.Get("choices.0.finish_reason")
	}
	has := func(key string) bool { return message.Get(key).Str != "" }
	return reply{
		text: strings.TrimSpace(message.Get("content").Str), stop: stop.Str, declined: has("refusal"),
		reasoned: has("thinking") || has("reasoning") || has("reasoning_content") || response.Get("usage.completion_tokens_details.reasoning_tokens").Int() > 0,
	}, err
}

// onlyReasoned reports whether reasoning may have taken the answer's place. Not every server says that its model reasons.
func (r reply) onlyReasoned() bool {
	return r.stop == "length" && r.reasoned || r.text == "" && !r.declined && r.stop != "content_filter"
}

// fault says why the reply holds no whole answer, if it does not.
func (r reply) fault(limit int) string {
	switch {
	case r.stop == "content_filter":
		return "the server's content filter stopped it"
	case r.declined:
		return "the model declined to answer"
	case r.stop == "length" && r.onlyReasoned():
		return fmt.Sprintf("the model was still reasoning at the limit of %d tokens, or at the end of its context", limit)
	case r.stop == "length":
		return fmt.Sprintf("it was cut at the limit of %d tokens, or at the end of the model's context", limit)
	case r.text == "" && r.reasoned:
		return "the model reasoned, and then gave an empty answer"
	case r.text == "":
		return "it is empty"
	}
	return ""
}
