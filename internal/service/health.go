package service

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"
)

// Check asks whether one thing that the process needs is there.
type Check struct {
	Name string
	Ask  func(context.Context) error
	// Failure is the word for a check that fails, if "away" is not.
	Failure string
}

// Health answers 200 if every check passes and 503 if not, with a line for each.
// Anyone may call it, so it gives no reasons: they name hosts.
func Health(checks ...Check) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), 3*time.Second)
		defer cancel()
		status, lines := http.StatusOK, []string{"ok"}
		for _, check := range checks {
			state := "ok"
			if check.Ask(ctx) != nil {
				status, lines[0], state = http.StatusServiceUnavailable, "not ready", cmp.Or(check.Failure, "away")
			}
			lines = append(lines, check.Name+": "+state)
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.WriteHeader(status)
		fmt.Fprintln(w, strings.Join(lines, "\n"))
	})
}

// Probe asks /healthz of the process on this machine that has the config.
func Probe(ctx context.Context, c Config) error {
	host, port, _ := net.SplitHostPort(c.Listen)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	secure, err := TrustOnly(c.TLS.CertFile)
	if err != nil {
		return err
	}
	scheme := "http://"
	if secure != nil {
		scheme = "https://"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+net.JoinHostPort(host, port)+"/healthz", nil)
	if err != nil {
		return err
	}
	response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: secure}, Timeout: 5 * time.Second}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("/healthz answers %s", response.Status)
	}
	return nil
}
