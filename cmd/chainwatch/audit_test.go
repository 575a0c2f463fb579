package main

import (
	"net/http"
	"strings"
	"testing"
)

func TestAuditFromTheCommandLine(t *testing.T) {
	t.Parallel()
	// The provider is never asked.
	s := startUp(t, t.TempDir(), "CHAINWATCH_SIGN_IN_OIDC_ISSUER=https://id.invalid", "CHAINWATCH_SIGN_IN_OIDC_CLIENT_ID=chainwatch",
		"CHAINWATCH_SIGN_IN_OIDC_REDIRECT_URL=https://chainwatch.invalid/console/oidc/callback", "CHAINWATCH_SIGN_IN_OIDC_GROUPS=[{group: g, role: read}]")
	if _, page := s.call(http.MethodGet, "/console/", "", nil); !strings.Contains(page, "https://chainwatch.invalid/console/oidc/start") {
		t.Errorf("the console does not offer the provider: %s", page)
	}
	reader := strings.TrimSpace(s.run("token", "create", "--role", "read", "--name", "rob"))
	for _, session := range []string{"one", "two%1b%5d0"} {
		if status, answer := s.call(http.MethodGet, "/v1/alerts?session="+session, reader, nil); status != http.StatusOK {
			t.Fatal(answer)
		}
	}
	var listed string
	s.await("both entries", func() bool {
		listed = s.run("audit", "--actor", "rob", "--action", "alert", "--since", "1h")
		return strings.Count(listed, "alert.list") == 2
	})
	if strings.Contains(listed, "\x1b") || strings.Index(listed, "two") > strings.Index(listed, "one") {
		t.Errorf("a control code, or the wrong order: %q", listed)
	}
	if got := s.run("audit", "--subject", "one", "--json"); strings.Count(got, "alert.list") != 1 || !strings.Contains(got, `"tenant":"default","actor":"rob"`) {
		t.Errorf("got %s", got)
	}
}
