package desk

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/incident"
)

// MaxTools is the most tools that an inventory lists.
const MaxTools = 5000

// Tool is one tool of one server, as a tenant's agents saw it.
type Tool struct {
	Tenant string `json:"tenant" ch:"tenant"`
	// Server is empty for an agent's built-in tools.
	Server string `json:"server" ch:"server"`
	// Tool is empty for the server's instructions, and for alerts on it as a whole.
	Tool string `json:"tool" ch:"tool"`
	// Category is what most of its calls did.
	Category string `json:"category" ch:"does"`
	Calls    uint64 `json:"calls" ch:"call_count"`
	Agents   uint64 `json:"agents" ch:"agent_count"`
	// Servers counts the servers of this name that listed it, and Definitions is the most different ones that any of them served.
	Servers     uint64 `json:"servers" ch:"server_count"`
	Definitions uint64 `json:"definitions" ch:"definition_count"`
	// Change is changed, added or empty.
	Change string `json:"change" ch:"what_changed"`
	// Alerts counts the warnings and criticals raised at it.
	Alerts    uint64    `json:"alerts" ch:"alert_count"`
	FirstSeen time.Time `json:"first_seen" ch:"first_seen"`
	LastSeen  time.Time `json:"last_seen" ch:"last_seen"`
}

// A tool may be listed and never called, or called and never listed. Definitions come from
// their daily summary, since parsing the stored lists would cost as much as a hostile server likes.
const inventoryQuery = `
SELECT toString(tenant) AS tenant, toString(server) AS server, toString(tool) AS tool, toString(max(category)) AS does,
	sum(calls) AS call_count, max(agents) AS agent_count, sum(definitions) AS definition_count, sum(alerts) AS alert_count,
	sum(servers) AS server_count, max(changes) AS what_changed, min(first) AS first_seen, max(last) AS last_seen
FROM (
	SELECT tenant, server, tool, topK(1)(category)[1] AS category, count() AS calls, uniqIf(agent, agent != '') AS agents,
		toUInt64(0) AS definitions, toUInt64(0) AS alerts, toUInt64(0) AS servers, '' AS changes, min(received) AS first, max(received) AS last
	FROM findings %[1]s AND kind = 'call' GROUP BY tenant, server, tool
	UNION ALL
	SELECT tenant, server, tool, '', 0, 0, max(versions), 0, uniqExact(server_id, namesake), max(change), min(earliest), max(received)
	FROM (SELECT *, toDateTime64(d.first_seen, 9, 'UTC') AS earliest, toDateTime64(d.last_seen, 9, 'UTC') AS received
		FROM definitions(tenant = ?, since = toDateTime(?), until = '2200-01-01') AS d)
	%[1]s GROUP BY tenant, server, tool
	UNION ALL
	SELECT tenant, server, tool, '', 0, 0, 0, count(), 0, '', min(received), max(received)
	FROM alerts %[1]s AND severity != 'info' AND NOT shadow AND (server != '' OR tool != '') GROUP BY tenant, server, tool
)
GROUP BY tenant, server, tool ORDER BY alert_count DESC, call_count DESC, server, tool LIMIT %[2]d`

// Inventory lists the servers and tools seen in the last span, which is a week when empty.
func (d *Desk) Inventory(ctx context.Context, who auth.Token, tenant, since string) ([]Tool, error) {
	where, err := visible(who, tenant)
	if err != nil {
		return nil, err
	}
	span, err := incident.ParseSpan(cmp.Or(since, "7d"))
	if err != nil {
		return nil, err
	}
	if who.Tenant != auth.AnyTenant {
		tenant = who.Tenant
	}
	return d.tools(ctx, where, tenant, max(0, time.Now().Add(-span).Unix()))
}

// ToolsOf lists one server's part of the inventory since a time or span, or all that is stored.
func (d *Desk) ToolsOf(ctx context.Context, who auth.Token, tenant, server, since string) ([]Tool, error) {
	tenant, err := oneTenant(who, tenant)
	if err != nil {
		return nil, err
	}
	start, err := ParseMoment("since", cmp.Or(since, "1970-01-01T00:00:00Z"))
	if err != nil {
		return nil, invalid("%v", err)
	}
	var where condition
	where.and("tenant = ? AND server = ?", tenant, server)
	return d.tools(ctx, where, tenant, time.Unix(0, start).Unix())
}

func (d *Desk) tools(ctx context.Context, where condition, tenant string, start int64) ([]Tool, error) {
	where.and("received >= toDateTime(?)", start)
	return ask(ctx, d, func(ctx context.Context) ([]Tool, error) {
		tools := []Tool{}
		err := d.db.Select(ctx, &tools, fmt.Sprintf(inventoryQuery, where, MaxTools), slices.Concat(where.args, []any{tenant, start}, where.args, where.args)...)
		return tools, err
	})
}
