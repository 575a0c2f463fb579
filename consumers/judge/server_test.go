package judge

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/schemas"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// server stands in for Ollama. Known attacks all point one way, and a word in a text sets its angle to them.
type server struct {
	*httptest.Server
	mu    sync.Mutex
	chat  http.HandlerFunc
	chats []gjson.Result
	// embedded counts the texts, other than known attacks.
	embedded int
}

func says(content string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]any{"message": map[string]string{"content": content}})
	}
}

func decides(word string) http.HandlerFunc { return says(`{"verdict": "` + word + `"}`) }

func refuses(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no", code) }
}

func hangs(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func newServer(t *testing.T, chat http.HandlerFunc) *server {
	s := &server{chat: chat}
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.mu.Lock()
	if r.URL.Path == "/api/chat" {
		chat := s.chat
		s.chats = append(s.chats, gjson.ParseBytes(body))
		s.mu.Unlock()
		chat(w, r)
		return
	}
	defer s.mu.Unlock()
	var vectors [][]float32
	for _, input := range gjson.GetBytes(body, "input").Array() {
		vector := []float32{1, 0}
		if text := input.Str; !strings.Contains(attackLines, "\n"+text+"\n") {
			switch s.embedded++; {
			case strings.Contains(text, "ALIKE"):
			case strings.Contains(text, "UNLIKE"):
				vector = []float32{0, 1}
			case strings.Contains(text, "UNREADABLE"):
				vector = nil
			default:
				vector = []float32{1, 2}
			}
		}
		vectors = append(vectors, vector)
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"embeddings": vectors})
}

func (s *server) set(chat http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.chat = chat
}

func (s *server) asked() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.chats)
}

func (s *server) judge(t *testing.T, changes ...func(*Config)) *Judge {
	config := DefaultConfig()
	config.URL, config.ChatModel, config.EmbeddingModel, config.PerMinute = s.URL, "chat", "embedder", 1e6
	config.AllowSimilarity = 0.25
	for _, change := range changes {
		change(&config)
	}
	j, err := New(config, nil)
	must(t, err)
	return j
}

func doubt(text string, details ...string) schemas.Alert {
	alert := schemas.Alert{
		V: 1, ID: "id-" + text[:min(len(text), 20)], Tenant: "t", Session: "s", EventID: "e", Rule: "hostile-text", Severity: schemas.Warning, Review: true,
		Evidence: schemas.Evidence{Text: text, Details: map[string]string{}},
	}
	for i := 0; i < len(details); i += 2 {
		alert.Evidence.Details[details[i]] = details[i+1]
	}
	return alert
}
