package policy

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/chainwatch/chainwatch/internal/auth"
)

// ServeHTTP answers with the policy for the request's token.
func (b *Book) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	policy, err := b.For(auth.From(r.Context()))
	if err != nil {
		auth.Fail(w, http.StatusServiceUnavailable, err.Error())
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	_ = json.NewEncoder(w).Encode(policy)
}

type consoleKey struct{}

// WithConsole tells next where the console is, for the links in verdicts: at url,
// or else, if this process serves it, at the address by which the emitter came.
func WithConsole(url string, here bool, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		url := strings.TrimRight(url, "/")
		if url == "" && here {
			if url = "http://" + r.Host; r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
				url = "https://" + r.Host
			}
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), consoleKey{}, url)))
	})
}

// ConsoleURL returns what WithConsole found, which may be nothing.
func ConsoleURL(ctx context.Context) string {
	url, _ := ctx.Value(consoleKey{}).(string)
	return url
}
