package model

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

const key = "made-up-key"

// serve returns a client of a server that gives one response, and checks each request against want.
func serve(t *testing.T, api string, status int, response string, want map[string]string) *Client {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		for path, value := range want {
			got := gjson.GetBytes(body, path).String()
			if path == "URL" {
				got = r.URL.Path
			}
			if got != value {
				t.Errorf("%s is %q, want %q", path, got, value)
			}
		}
		if r.Header.Get("Authorization") != "Bearer "+key {
			t.Error("the key was not sent")
		}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, response)
	}))
	t.Cleanup(server.Close)
	config := DefaultConfig()
	config.API, config.URL, config.Key, config.ChatModel, config.EmbeddingModel = api, server.URL, key, "chat", "embed"
	client, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func ask(t *testing.T, client *Client) (string, error) {
	schema, err := NewSchema(`{"type":"object","required":["verdict"],"properties":{"verdict":{"enum":["yes","no"]}}}`)
	if err != nil {
		t.Fatal(err)
	}
	var answer struct{ Verdict string }
	err = client.Chat(t.Context(), Question{System: "rules", User: "data", Schema: schema}, &answer)
	return answer.Verdict, err
}

func TestChat(t *testing.T) {
	for _, client := range []*Client{
		serve(t, Ollama, 200, `{"message":{"content":"{\"verdict\":\"yes\"}"},"done_reason":"stop"}`,
			map[string]string{"URL": "/api/chat", "stream": "false", "truncate": "false", "format.type": "object", "options.temperature": "0"}),
		serve(t, OpenAI, 200, `{"choices":[{"message":{"content":"{\"verdict\":\"yes\"}"},"finish_reason":"stop"}]}`,
			map[string]string{"URL": "/v1/chat/completions", "temperature": "0", "response_format.json_schema.schema.type": "object", "messages.1.content": "data"}),
	} {
		if verdict, err := ask(t, client); verdict != "yes" || err != nil {
			t.Errorf("%s: %q, %v", client.config.API, verdict, err)
		}
	}
}

func TestBadAnswersAreNoVerdict(t *testing.T) {
	for _, response := range []string{
		`{"message":{"content":"{\"verdict\":\"maybe\"}"}}`, `{"message":{"content":"Sure!"}}`,
		`{"message":{"content":"{\"verdict\":\"yes\"}"},"done_reason":"length"}`, `<html>`, `{}`,
	} {
		if verdict, err := ask(t, serve(t, Ollama, 200, response, nil)); !errors.Is(err, ErrBadAnswer) || verdict != "" {
			t.Errorf("%s: %q, %v", response, verdict, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	for status, response := range map[int]string{200: `{"error":"why"}`, 307: "why", 401: `{"error":{"message":"why ` + key + `"}}`, 503: `{"error":"why"}`} {
		_, err := ask(t, serve(t, OpenAI, status, response, nil))
		refusal, ok := errors.AsType[*StatusError](err)
		if !ok || refusal.Temporary() != (status == 503) || !strings.HasPrefix(refusal.Message, "why") || strings.Contains(err.Error(), key) {
			t.Errorf("%d: %v", status, err)
		}
	}
}

func TestEmbed(t *testing.T) {
	texts, want := []string{"a", "b"}, [][]float32{{0.6, 0.8}, {0, 1}}
	for _, client := range []*Client{
		serve(t, Ollama, 200, `{"embeddings":[[3,4],[0,1]]}`, map[string]string{"URL": "/api/embed", "truncate": "false"}),
		serve(t, OpenAI, 200, `{"data":[{"index":1,"embedding":[0,2]},{"index":0,"embedding":[3,4]}]}`, map[string]string{"URL": "/v1/embeddings"}),
	} {
		if got, err := client.Embed(t.Context(), texts); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v, %v", client.config.API, got, err)
		}
	}
	for _, response := range []string{`{"embeddings":[[1]]}`, `{"embeddings":[[1],[1,2]]}`, `{"embeddings":[[0],[1]]}`} {
		if _, err := serve(t, Ollama, 200, response, nil).Embed(t.Context(), texts); !errors.Is(err, ErrBadAnswer) {
			t.Errorf("%s: %v", response, err)
		}
	}
}
