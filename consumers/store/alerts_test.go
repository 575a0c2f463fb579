package store_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/consumers/store"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/clickhouse/clickhousetest"
	"github.com/chainwatch/chainwatch/schemas"
)

func TestListingAlerts(t *testing.T) {
	t.Parallel()
	const hostile = `' OR 1=1 -- \`
	db, ctx, now := clickhousetest.New(t), t.Context(), time.Now()
	must(t, db.InsertFindings(ctx, []clickhouse.Logged[schemas.Finding]{{Record: schemas.Finding{Received: now, Alerts: []schemas.Alert{
		{ID: "a", Tenant: "acme", Severity: schemas.Info, Received: now.Add(-48 * time.Hour)},
		{ID: "b", Tenant: "acme", Severity: schemas.Warning, Session: hostile},
		{ID: "c", Tenant: "acme", Severity: schemas.Critical, Rule: "R3"},
		{ID: "d", Tenant: "other", Severity: schemas.Critical},
	}}}}))
	tokens, err := auth.Open(ctx, bustest.New(t))
	must(t, err)
	_, acme, err := tokens.Create(ctx, auth.Token{Tenant: "acme", Role: auth.Read})
	must(t, err)
	var first string
	must(t, tokens.IssueFirst(ctx, func(text string) error { first = text; return nil }))
	handler := tokens.Require(auth.Read, store.Alerts(db, zerolog.Nop()))

	// list follows the pages, and gives their ids with a bar between, or the status of a failure.
	var list func(token, path string) string
	list = func(token, path string) (ids string) {
		request, response := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+token)
		if handler.ServeHTTP(response, request); response.Code != http.StatusOK {
			return http.StatusText(response.Code)
		}
		for line := range strings.Lines(response.Body.String()) {
			var alert schemas.Alert
			must(t, json.Unmarshal([]byte(line), &alert))
			ids += alert.ID
		}
		if next, _, more := strings.Cut(response.Header().Get("Link"), ">"); more {
			ids += "|" + list(token, next[1:])
		}
		return ids
	}
	for _, c := range []struct{ token, query, want string }{
		{first, "", "dcba"},
		{first, "tenant=other", "d"},
		{acme, "", "cba"},
		{acme, "limit=1", "c|b|a"},
		{acme, "severity=warning", "b"},
		{acme, "min_severity=warning", "cb"},
		{acme, "rule=R3", "c"},
		{acme, "since=24h", "cb"},
		{acme, "since=1d", "cb"},
		{acme, "until=24h&since=0001-01-01T00:00:00+02:00", "a"},
		{acme, "until=9999-01-01T00:00:00Z", "cba"},
		{acme, "session=" + url.QueryEscape(hostile), "b"},
		{acme, "tenant=acme&tenant=other", "cba"},
		{acme, "tenant=other", "Forbidden"},
		{acme, "sevrity=critical", "Bad Request"},
		{acme, "limit=0", "Bad Request"},
		{acme, "since=yesterday", "Bad Request"},
	} {
		if got := list(c.token, "/v1/alerts?"+c.query); got != c.want {
			t.Errorf("?%s: got %q, want %q", c.query, got, c.want)
		}
	}
	must(t, db.Close())
	if got := list(acme, "/v1/alerts"); got != "Service Unavailable" {
		t.Errorf("without ClickHouse: %q", got)
	}
}
