// Package model is a small client for chat and embedding models on Ollama or
// any OpenAI-compatible server. It repeats a request only to find the form that
// the model takes: retries, caching and rate limits are the caller's.
package model

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
)

// The APIs that a server may speak.
const (
	Ollama = "ollama"
	OpenAI = "openai"
)

const maxResponseBytes = 64 << 20

// ErrBadAnswer marks an answer that is cut short, refused, or not what was asked for.
// It is no verdict either way.
var ErrBadAnswer = errors.New("the model's answer is unusable")

// Config names a server and its models.
type Config struct {
	// API is ollama or openai.
	API string `yaml:"api" config:"enum"`
	// URL is the server's address. For openai, /v1 is added unless it has a path.
	URL string `yaml:"url"`
	// Key is sent as a bearer token, if set.
	Key            string        `yaml:"key"`
	ChatModel      string        `yaml:"chat_model"`
	EmbeddingModel string        `yaml:"embedding_model"`
	Timeout        time.Duration `yaml:"timeout"`
	// ContextTokens is the context that Ollama is asked for. With 0 it chooses.
	ContextTokens int `yaml:"context_tokens"`
}

// DefaultConfig names a local Ollama and no model.
func DefaultConfig() Config {
	return Config{API: Ollama, URL: "http://127.0.0.1:11434", Timeout: 2 * time.Minute}
}

// Validate reports the first setting that cannot work.
func (c Config) Validate() error {
	address, err := url.Parse(c.URL)
	switch {
	case c.API != Ollama && c.API != OpenAI:
		return fmt.Errorf("api is %q: use ollama or openai", c.API)
	case err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https":
		return errors.New("url must start with http:// or https://")
	case c.Timeout <= 0:
		return errors.New("timeout must be above zero")
	case c.ContextTokens < 0:
		return errors.New("context_tokens must be 0 or more")
	}
	return nil
}

// StatusError is a server's refusal of a request.
type StatusError struct {
	Code    int
	Message string
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("the model server answered %d: %q", e.Code, e.Message)
}

// Temporary reports whether the same request may work later.
func (e *StatusError) Temporary() bool {
	return e.Code == http.StatusTooManyRequests || e.Code == http.StatusRequestTimeout || e.Code >= 500
}

// Client is safe for concurrent use.
type Client struct {
	config Config
	base   *url.URL
	http   *http.Client
	// accepted is the form of chat request that the server last answered, or nil.
	accepted atomic.Pointer[form]
}

// New checks the settings and returns a client. It does not contact the server.
func New(config Config) (*Client, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	base, _ := url.Parse(config.URL)
	if config.API == OpenAI && strings.Trim(base.Path, "/") == "" {
		base = base.JoinPath("v1")
	}
	// Event content goes to the configured server and nowhere else.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{config: config, base: base, http: &http.Client{Timeout: config.Timeout, CheckRedirect: stay}}, nil
}

type object = map[string]any

func (c *Client) post(ctx context.Context, path string, body object) (gjson.Result, error) {
	payload, err := json.Marshal(body)
	if err != nil {
		return gjson.Result{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.base.JoinPath(path).String(), bytes.NewReader(payload))
	if err != nil {
		return gjson.Result{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.config.Key != "" {
		request.Header.Set("Authorization", "Bearer "+c.config.Key)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return gjson.Result{}, fmt.Errorf("reach the model server: %w", err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes))
	if err != nil {
		return gjson.Result{}, fmt.Errorf("read from the model server: %w", err)
	}
	// Ollama can report an error under status 200.
	if response.StatusCode != http.StatusOK || gjson.GetBytes(data, "error").Type != gjson.Null {
		return gjson.Result{}, &StatusError{Code: response.StatusCode, Message: c.complaint(data)}
	}
	if !json.Valid(data) {
		return gjson.Result{}, fmt.Errorf("%w: the response is not JSON", ErrBadAnswer)
	}
	return gjson.ParseBytes(data), nil
}

// complaint is the server's own explanation, without the key that some servers quote back.
func (c *Client) complaint(data []byte) string {
	message := string(data)
	for _, path := range []string{"error", "error.message"} {
		if found := gjson.GetBytes(data, path); found.Type == gjson.String {
			message = found.Str
		}
	}
	if c.config.Key != "" {
		message = strings.ReplaceAll(message, c.config.Key, "[key]")
	}
	return fmt.Sprintf("%.300s", message)
}
