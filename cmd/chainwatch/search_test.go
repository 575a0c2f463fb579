package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestSearchGoesOnPastAPauseAndQuotesNoSecret(t *testing.T) {
	t.Parallel()
	const secret = "tr0ub4dor-and-more"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("q") != secret || r.FormValue("server") != "web" {
			t.Errorf("the command asked for %s", r.URL)
		}
		if r.FormValue("after") == "" {
			_, _ = io.WriteString(w, `{"sessions":[],"next":"2-1-0","notes":["The search paused."]}`)
			return
		}
		_, _ = io.WriteString(w, `{"sessions":[{"session":"s\u001b[2J","match_count":2,"matches":[{"tool":"fetch","value":"a.example"}]}],"notes":[]}`)
	}))
	search := func() outcome {
		return runProgram(t, []string{"CHAINWATCH_TOKEN=any"}, "search", secret, "--tool-server", "web", "--server", server.URL)
	}
	if got := search(); got.code != 0 || !strings.Contains(got.stdout, `s\x1b[2J`) || !strings.Contains(got.stdout, "fetch a.example (+1)") ||
		got.stderr != "Searched all that is stored.\nThe search paused.\n" {
		t.Errorf("got %+v", got)
	}
	server.Close()
	if got := search(); got.code != int(exitFailed) || !strings.Contains(got.stderr, server.URL) || strings.Contains(got.stderr, secret) {
		t.Errorf("without a server, got %+v", got)
	}
}
