package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// Reasoning counts against the limit on tokens, so a model that reasons gets this many more.
const (
	// hostedReasoning is what OpenAI advises.
	hostedReasoning = 25000
	// localReasoning must fit a small context.
	localReasoning = 4096
)

// form is one way to word a chat request.
type form struct {
	// sampling sends the temperature and the seed.
	sampling bool
	// strict has the server enforce the schema. Some then refuse its bounds on strings and lists.
	strict    bool
	limitKey  string
	reasoning int
}

// forms lists those of an API, in the order in which they are tried. The first is for local servers: they
// would sample at random without a temperature, and some pass over max_completion_tokens without a word.
func forms(api string) []form {
	if api == Ollama {
		return []form{{}}
	}
	return []form{
		{sampling: true, strict: true, limitKey: "max_tokens"},
		{strict: true, limitKey: "max_completion_tokens", reasoning: hostedReasoning},
		{limitKey: "max_completion_tokens", reasoning: hostedReasoning},
		{limitKey: "max_tokens"},
	}
}

func (f form) limit(q Question) int { return cmp.Or(q.MaxTokens, 512) + f.reasoning }

// negotiate sends a question in each form until the server takes one. Once it has answered, no other
// is tried: a refusal is then about the question, and a hostile text must not loosen the requests after it.
func (c *Client) negotiate(ctx context.Context, q Question) (form, reply, error) {
	untried := forms(c.config.API)
	if f := c.accepted.Load(); f != nil {
		untried = []form{*f}
	}
	var refusals error
	for _, f := range untried {
		r, err := c.send(ctx, q, f)
		switch {
		case !mayRefuseForm(err):
			return f, r, err
		case refusals == nil:
			refusals = err
		case !strings.Contains(refusals.Error(), err.Error()):
			refusals = fmt.Errorf("%w; asked in another form, %w", refusals, err)
		}
	}
	return form{}, reply{}, refusals
}

// mayRefuseForm goes by the status, since each server has its own words. A gateway may pass a refusal on under 200 or 500.
func mayRefuseForm(err error) bool {
	refusal, ok := errors.AsType[*StatusError](err)
	if !ok {
		return false
	}
	switch refusal.Code {
	case http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusOK:
		return true
	}
	message := strings.ToLower(refusal.Message)
	return refusal.Code >= 500 && (strings.Contains(message, "temperature") || strings.Contains(message, "max_tokens"))
}

func (c *Client) chatRequest(q Question, f form) (path string, body object) {
	body = object{
		"model": c.config.ChatModel, "stream": false,
		"messages": []object{{"role": "system", "content": q.System}, {"role": "user", "content": q.User}},
	}
	if c.config.API == Ollama {
		options := object{"temperature": q.Temperature, "seed": q.Seed, "num_predict": f.limit(q)}
		if c.config.ContextTokens > 0 {
			options["num_ctx"] = c.config.ContextTokens
		}
		// Left to itself, Ollama drops what does not fit the context and says nothing.
		body["format"], body["options"], body["truncate"] = q.Schema.source, options, false
		// A model that cannot stop thinking, such as gpt-oss, is left to its own default.
		if f.reasoning == 0 {
			body["think"] = false
		}
		return "api/chat", body
	}
	if f.sampling {
		body["temperature"], body["seed"] = q.Temperature, q.Seed
	}
	body[f.limitKey] = f.limit(q)
	body["response_format"] = object{"type": "json_schema", "json_schema": object{"name": "answer", "schema": q.Schema.source, "strict": f.strict}}
	return "chat/completions", body
}
