package model

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"
)

const yes = `{"choices":[{"message":{"content":"{\"verdict\":\"yes\"}"},"finish_reason":"stop"}],"message":{"content":"{\"verdict\":\"yes\"}"}}`

// responder gives a stand-in's status and response.
type responder func(request gjson.Result) (int, string)

func standIn(t *testing.T, api string, respond responder) (*Client, *atomic.Int32) {
	requests := new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		body, _ := io.ReadAll(r.Body)
		status, response := respond(gjson.ParseBytes(body))
		w.WriteHeader(status)
		_, _ = io.WriteString(w, response)
	}))
	t.Cleanup(server.Close)
	config := DefaultConfig()
	config.API, config.URL, config.ChatModel = api, server.URL, "chat"
	client, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	return client, requests
}

// refusing turns down a request that has any of some keys, unless its value is false.
func refusing(next responder, status int, response string, keys ...string) responder {
	return func(request gjson.Result) (int, string) {
		for _, key := range keys {
			if value := request.Get(key); value.Exists() && value.Type != gjson.False {
				return status, response
			}
		}
		return next(request)
	}
}

// needing stands for a model that reasons for 2,000 tokens before it answers.
func needing(limitKey, cut string) responder {
	return func(request gjson.Result) (int, string) {
		if request.Get(limitKey).Int() < 2000 || request.Get("think").Exists() {
			return 200, cut
		}
		return 200, yes
	}
}

func TestTheFormThatAModelTakesIsFoundOnce(t *testing.T) {
	const (
		cut    = `{"choices":[{"message":{"content":""},"finish_reason":"length"}]}`
		openAI = `{"error":{"message":"Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."}}`
	)
	hosted, local := needing("max_completion_tokens", cut), needing("max_tokens", cut)
	for name, c := range map[string]struct {
		api     string
		respond responder
		// requests are those for the first question.
		requests int32
	}{
		"a plain model":         {OpenAI, func(gjson.Result) (int, string) { return 200, yes }, 1},
		"OpenAI's words":        {OpenAI, refusing(hosted, 400, openAI, "temperature", "max_tokens"), 2},
		"other words":           {OpenAI, refusing(hosted, 422, `{"detail":"nicht erlaubt"}`, "temperature"), 2},
		"a gateway's 500":       {OpenAI, refusing(hosted, 500, openAI, "max_tokens"), 2},
		"a gateway's 200":       {OpenAI, refusing(hosted, 200, `{"error":{"code":400}}`, "max_tokens"), 2},
		"no strict schema":      {OpenAI, refusing(hosted, 400, "no", "max_tokens", "response_format.json_schema.strict"), 3},
		"no seed, the old key":  {OpenAI, refusing(local, 400, "no", "seed", "max_completion_tokens"), 5},
		"a local one reasons":   {OpenAI, local, 2},
		"reasoning cut it":      {OpenAI, needing("max_tokens", `{"choices":[{"message":{"content":"{","reasoning_content":"Hm"},"finish_reason":"length"}]}`), 2},
		"Ollama thinks anyway":  {Ollama, needing("options.num_predict", `{"message":{"content":"","thinking":"Hm"},"done_reason":"length"}`), 2},
		"Ollama answers blanks": {Ollama, needing("options.num_predict", `{"message":{"content":""},"done_reason":"stop"}`), 2},
	} {
		client, requests := standIn(t, c.api, c.respond)
		for more := range int32(2) {
			if verdict, err := ask(t, client); verdict != "yes" || requests.Load() != c.requests+more {
				t.Errorf("%s: %q after %d requests: %v", name, verdict, requests.Load(), err)
			}
		}
	}
}

func TestARefusedQuestionLoosensNoLaterRequest(t *testing.T) {
	var refuse atomic.Bool
	var last atomic.Value
	client, requests := standIn(t, OpenAI, func(request gjson.Result) (int, string) {
		if last.Store(request); refuse.Load() {
			return 400, "too long"
		}
		return 200, yes
	})
	for i, step := range []struct {
		refused  bool
		requests int32
	}{{true, 4}, {false, 1}, {true, 1}, {false, 1}} {
		refuse.Store(step.refused)
		if _, err := ask(t, client); (err != nil) != step.refused || requests.Swap(0) != step.requests {
			t.Fatalf("step %d: %v", i, err)
		}
		if sent := last.Load().(gjson.Result); !step.refused && (sent.Get("temperature").Raw != "0" || sent.Get("max_tokens").Int() != 512) {
			t.Errorf("step %d sent %s", i, sent.Raw)
		}
	}
}

func TestOneRefusalDoesNotHideAnother(t *testing.T) {
	client, _ := standIn(t, OpenAI, refusing(func(gjson.Result) (int, string) { return 400, "too long" }, 400, "old key", "max_tokens"))
	if _, err := ask(t, client); err == nil || strings.Count(err.Error(), "old key") != 1 || strings.Count(err.Error(), "too long") != 1 {
		t.Error(err)
	}
}

func TestAMissingAnswerNamesItsCause(t *testing.T) {
	for choice, want := range map[string]string{
		`"message":{"content":null},"finish_reason":"length"`:         "still reasoning at the limit of 4608 tokens",
		`"message":{"content":"{\"ver"},"finish_reason":"length"`:     "cut at the limit of 512 tokens",
		`"message":{"content":" "},"finish_reason":"stop"`:            "it is empty",
		`"message":{"reasoning":"MARK"},"finish_reason":"stop"`:       "reasoned, and then gave an empty answer",
		`"message":{"refusal":"MARK"},"finish_reason":"stop"`:         "declined",
		`"message":{"content":null},"finish_reason":"content_filter"`: "content filter",
	} {
		client, _ := standIn(t, OpenAI, func(gjson.Result) (int, string) { return 200, `{"choices":[{` + choice + `}]}` })
		if _, err := ask(t, client); !errors.Is(err, ErrBadAnswer) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "MARK") {
			t.Errorf("%s: %v", choice, err)
		}
	}
}
