package desk

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/rulenames"
)

// checkTimeout bounds all look-ups of a matchCheck, since suppressions must work while ClickHouse is away.
const checkTimeout = 3 * time.Second

// matchCheck finds the slips that keep a match from ever selecting an alert. It serves one request.
type matchCheck struct {
	*Desk
	ctx   context.Context
	rules rulenames.Names
	// blind says that a look-up has failed.
	blind bool
}

func (d *Desk) newMatchCheck(ctx context.Context) (*matchCheck, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	return &matchCheck{Desk: d, ctx: ctx, rules: rulenames.Read(ctx, d.bus)}, cancel
}

// mend trims white space, and reads a tool with a slash as server and tool. What the tenant's traffic really has is left alone.
func (c *matchCheck) mend(tenant string, m incident.Match) incident.Match {
	for name, field := range map[string]*string{"rule": &m.Rule, "agent": &m.Agent, "server": &m.Server, "tool": &m.Tool, "value": &m.Value} {
		if trimmed := strings.TrimSpace(*field); trimmed != *field && !c.seen(tenant, name, *field) {
			*field = trimmed
		}
	}
	// A server's name may hold a slash too, as that of a package does.
	at := strings.LastIndex(m.Tool, "/")
	if m.Server != "" {
		if at = len(m.Server); !strings.HasPrefix(m.Tool, m.Server+"/") {
			return m
		}
	}
	if at <= 0 || at == len(m.Tool)-1 || c.seen(tenant, "tool", m.Tool) {
		return m
	}
	if first := strings.Index(m.Tool, "/"); m.Server == "" && first > 0 && first < at && c.seen(tenant, "tool", m.Tool[first+1:]) {
		at = first
	}
	m.Server, m.Tool = m.Tool[:at], m.Tool[at+1:]
	return m
}

// seen reports whether a field has had this very value, in an alert or, for a name, in any call.
func (c *matchCheck) seen(tenant, field, value string) bool {
	if c.recent.has(tenant, incident.Field{Name: field, Value: value}) {
		return true
	}
	table, column := "finding_log", field
	switch field {
	case "rule":
		table = "alert_log"
	case "value":
		table, column = "alert_log", "arrayFirst(v -> v != '', arrayMap(k -> JSONExtractString(evidence, k), ['value', 'text', 'diff']))"
	}
	count, err := ask(c.ctx, c.Desk, func(ctx context.Context) (count uint64, _ error) {
		err := c.db.QueryRow(ctx, fmt.Sprintf("SELECT count() FROM (SELECT 1 FROM %s WHERE tenant = ? AND %s = ? LIMIT 1)", table, column), tenant, value).Scan(&count)
		return count, err
	})
	c.blind = c.blind || err != nil
	return count > 0
}

// has reports whether one of a tenant's recent alerts has a field.
func (r *recent) has(tenant string, field incident.Field) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, generation := range []map[string]*incident.Incident{r.young, r.older} {
		for _, i := range generation {
			if i.Tenant == tenant && slices.ContainsFunc(i.Alerts, func(e incident.Entry) bool { return slices.Contains(incident.MatchOf(&e.Alert).Fields(), field) }) {
				return true
			}
		}
	}
	return false
}

// problem says why a stored suppression cannot match, if that is certain.
func (c *matchCheck) problem(s *incident.Suppression) string {
	if c.rules.Lack(s.Rule) {
		return "there is no such rule"
	}
	// Those of this release were mended or copied.
	if s.Sole {
		return ""
	}
	switch mended := c.mend(s.Tenant, s.Match); {
	case mended == s.Match || c.blind:
		return ""
	case mended.Tool != strings.TrimSpace(s.Tool):
		return "the tool's name includes its server's"
	}
	return "a field has stray white space"
}
