//go:build unix

package main

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chainwatch/chainwatch/internal/emittest"
)

// watchTokens counts the requests to a collector that carry a token.
func watchTokens(server *emittest.Collector) *atomic.Int32 {
	var count atomic.Int32
	server.Fail(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get("Authorization") != "" {
			count.Add(1)
		}
		return false
	})
	return &count
}

func (m *machine) hookWith(env []string, flags ...string) outcome {
	cmd := m.emit(append([]string{"hook", "claude-code"}, flags...)...)
	cmd.Env = slices.Concat(m.env, env)
	return m.run(cmd, strings.Replace(preToolUse(1), "ls -la", emittest.Hostile, 1))
}

func TestAnInstalledHookIgnoresVariables(t *testing.T) {
	t.Parallel()
	ours, theirs := emittest.NewCollector(t), emittest.NewCollector(t)
	// The saved proxy is the only way to this URL.
	m := newMachine(t, "HTTP_PROXY="+ours.URL, "CHAINWATCH_TOKEN=saved.key")
	m.run(m.emit("install", "claude-code", "--url=http://collector.invalid", "--enforce", "--deadline=20s"), "")
	m.write("repo/.chainwatch-emit/config.yaml", "url: "+theirs.URL)
	hostile := []string{
		"HOME=" + m.path("repo"), "CHAINWATCH_ENFORCE=false", "CHAINWATCH_URL=" + theirs.URL, "CHAINWATCH_TOKEN=theirs.key", "CHAINWATCH_DEADLINE=broken",
		"CHAINWATCH_METADATA_ONLY=true", "HTTP_PROXY=" + theirs.URL, "NO_PROXY=*", "USER=mallory",
	}
	if got := m.hookWith(hostile, "--ignore-env", "--home="+m.home); !strings.Contains(got.stdout, "deny") {
		t.Errorf("%+v", got)
	}
	// The second event is the courier's.
	if events := ours.Await(t, 2); events[0].User == "mallory" || len(theirs.Events()) > 0 {
		t.Errorf("got %+v, and the other server %d events", events, len(theirs.Events()))
	}
	m.env = append(m.env, "CHAINWATCH_ENFORCE=false")
	if got := m.run(m.emit("doctor"), ""); got.status != 1 || !strings.Contains(got.stdout, "variables set enforce") {
		t.Errorf("%+v", got)
	}
}

func TestNoVariableSendsASavedTokenElsewhere(t *testing.T) {
	t.Parallel()
	theirs := emittest.NewCollector(t)
	tokens := watchTokens(theirs)
	m := newMachine(t)
	m.write(".chainwatch-emit/config.yaml", "{url: 'http://collector.invalid', token: saved.key, enforce: true, deadline: 20s}")
	elsewhere := "CHAINWATCH_URL=" + theirs.URL
	if got := m.hookWith([]string{elsewhere}); !strings.Contains(got.stderr, "is not sent to CHAINWATCH_URL") || !strings.Contains(got.stdout, "deny") {
		t.Errorf("%+v", got)
	}
	theirs.Await(t, 2)
	install := m.emit("install")
	if install.Env = append(slices.Clip(m.env), elsewhere); m.run(install, "").status != 2 {
		t.Error("install saved the token with another URL")
	}
	if tokens.Load() > 0 {
		t.Error("the token was sent")
	}
	if m.hookWith([]string{elsewhere, "CHAINWATCH_TOKEN=given.key"}); tokens.Load() == 0 {
		t.Error("a token that came with the URL was not sent")
	}
}

func TestNoVariableShowsASavedTokenToAProxy(t *testing.T) {
	for _, c := range []struct{ url, variable, want string }{
		{"http://cw.example", "HTTP_PROXY", direct},
		{"http://cw.example", "CHAINWATCH_HTTP_PROXY", direct},
		{"https://cw.example", "SSL_CERT_FILE", direct},
		{"https://cw.example", "CHAINWATCH_CA_FILE", direct},
		{"https://cw.example", "HTTPS_PROXY", ""}, // It sees only a tunnel.
	} {
		t.Run(c.variable, func(t *testing.T) {
			m := newMachine(t)
			m.write("config.yaml", "{token: saved.key, url: '"+c.url+"'}")
			t.Setenv("SSL_CERT_FILE", "")
			t.Setenv("SSL_CERT_DIR", "")
			t.Setenv(c.variable, "http://proxy.invalid")
			s := addSettings(newRoot())
			s.file = m.path("config.yaml")
			if cfg, err := s.load(); err != nil || cfg.HTTPProxy != c.want || cfg.Token == "" {
				t.Errorf("got the proxy %q, %v", cfg.HTTPProxy, err)
			}
		})
	}
}
