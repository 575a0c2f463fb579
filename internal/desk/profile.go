package desk

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/incident"
)

// Profile is what is stored of one server, or of one of its tools.
type Profile struct {
	Tenant string `json:"tenant"`
	Server string `json:"server"`
	// Tool is nil for the server as a whole, and empty for its instructions.
	Tool *string `json:"tool,omitzero"`
	// Versions lists the latest, newest first, and VersionCount counts all. A server's are those that changed or added a tool.
	Versions     []Version `json:"versions"`
	VersionCount uint64    `json:"version_count"`
	// Sessions lists those with an alert at it, then those that called it, then those that only got it, each newest first.
	Sessions []Use     `json:"sessions"`
	Totals   UseTotals `json:"totals"`
	Paging
	// Partial says what the profile lacks, if anything.
	Partial string `json:"partial,omitzero"`
}

// Use is what one session had to do with a server or tool.
type Use struct {
	Who
	// Got is when it first got the definition, and Versions has the numbers of a tool's that it got.
	Got      time.Time `json:"got,omitzero" ch:"first_got"`
	Versions []uint64  `json:"versions,omitzero" ch:"-"`
	Calls    uint64    `json:"calls" ch:"call_count"`
	LastCall time.Time `json:"last_call,omitzero" ch:"last_call"`
	// Severity is that of its gravest warning or critical there, or of a critical whose source it is.
	Severity string `json:"severity,omitzero" ch:"gravest"`
	// EventID is the event of that alert, or else its first call, or else its first list.
	EventID string `json:"event_id" ch:"event"`
}

// UseTotals counts all sessions that match, and their calls.
type UseTotals struct {
	Sessions uint64 `json:"sessions" ch:"all_sessions"`
	Got      uint64 `json:"got" ch:"all_got"`
	Called   uint64 `json:"called" ch:"all_called"`
	Calls    uint64 `json:"calls" ch:"all_calls"`
}

func (p *Profile) toolName() string {
	if p.Tool == nil {
		return ""
	}
	return *p.Tool
}

// `weight` is 1 for a list, 2 for a call, 3 for a warning and 4 for a critical. For one version, %[1]s leaves out what came before it.
const usesQuery = `
SELECT ` + whoColumns + `, minIf(received, weight = 1) AS first_got, groupUniqArrayIf(64)(list, weight = 1) AS lists,
	uniqExactIf(event_id, weight = 2) AS call_count, maxIf(received, weight = 2) AS last_call,
	['', '', 'warning', 'critical'][max(weight)] AS gravest, argMin(event_id, (-weight, received)) AS event,
	count() OVER () AS all_sessions, sum(toUInt64(notEmpty(lists))) OVER () AS all_got,
	sum(toUInt64(call_count > 0)) OVER () AS all_called, sum(call_count) OVER () AS all_calls
FROM (SELECT * FROM (
	SELECT session, agent, user, host, verified, time, received, id AS event_id, list_hash AS list, 1 AS weight FROM event_log %[2]s AND kind = 'tools'
	UNION ALL
	SELECT session, agent, user, host, verified, time, received, event_id, 0, 2 FROM finding_log %[3]s AND kind = 'call'
	UNION ALL
	SELECT session, agent, user, host, verified, time, received, event_id, 0, if(severity = 'critical', 4, 3) FROM alert_log %[3]s AND severity != 'info' AND NOT shadow
	UNION ALL
	SELECT session, agent, user, host, verified, time, received, event_id, 0, 4 FROM (
		SELECT * EXCEPT (server, tool), link.server AS server, link.tool AS tool FROM alert_log
		ARRAY JOIN JSONExtract(evidence, 'chain', 'Array(Tuple(role String, server String, tool String))') AS link
		WHERE severity = 'critical' AND NOT shadow AND link.role = 'source') %[3]s
) %[1]s)
GROUP BY session ORDER BY greatest(max(weight), 2) DESC, call_count > 0 DESC, max(received) DESC, session`

const fromVersionOn = "QUALIFY max(weight = 1) OVER (PARTITION BY session) AND time >= minIf(time, weight = 1) OVER (PARTITION BY session)"

// Profile describes a server, or with the filter `tool` one of its tools. The API's OpenAPI file describes the filter.
func (d *Desk) Profile(ctx context.Context, who auth.Token, filter url.Values) (*Profile, error) {
	tenant, err := oneTenant(who, filter.Get("tenant"))
	if err != nil {
		return nil, err
	}
	p := &Profile{Tenant: tenant, Server: filter.Get("server"), Versions: []Version{}, Sessions: []Use{}}
	if filter.Has("tool") {
		p.Tool = new(filter.Get("tool"))
	}
	var since int64
	var version uint64
	p.Paging, err = newPaging(filter, func(name, value string) (err error) {
		switch name {
		case "server", "tool":
			if len(value) > clickhouse.MaxSessionName {
				return invalid("a %s whose name is longer than %d KiB cannot be read", name, clickhouse.MaxSessionName>>10)
			}
		case "since":
			if since, err = ParseMoment(name, value); err != nil {
				return invalid("%v", err)
			}
		case "version":
			if version, err = strconv.ParseUint(value, 10, 63); err != nil || version == 0 || p.Tool == nil {
				return invalid("version must be the number of one of a tool's versions")
			}
		default:
			return invalid("%.40q is not one of tenant, server, tool, version, since, after and limit", name)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if p, err = ask(ctx, d, func(ctx context.Context) (*Profile, error) { return p, d.fillProfile(ctx, p, version, since) }); err != nil {
		return nil, err
	}
	if !readsContent(who) {
		p.Versions = each(p.Versions, bareVersion)
	}
	return p, d.recordRead(ctx, who, tenant, "inventory.read", "", "")
}

func (d *Desk) fillProfile(ctx context.Context, p *Profile, version uint64, since int64) error {
	lists, err := d.readVersions(ctx, p, version)
	if err != nil {
		return err
	}
	var after string
	if version != 0 {
		at := slices.IndexFunc(p.Versions, func(v Version) bool { return v.Number == version })
		if at < 0 {
			return fmt.Errorf("version %d %w: the tool has %d", version, incident.ErrNotFound, p.VersionCount)
		}
		lists, after = p.Versions[at].lists, fromVersionOn
	}
	var listed condition
	listed.and("tenant = ? AND server = ? AND received >= fromUnixTimestamp64Nano(toInt64(?))", p.Tenant, p.Server, since)
	called := listed
	if p.Tool != nil {
		listed.and("list_hash IN ?", append(lists, 0))
		called.and("tool = ?", *p.Tool)
	}
	type row struct {
		Use
		UseTotals `json:"-"`
		Lists     []uint64 `ch:"lists"`
	}
	rows, all, err := selectPage[row](ctx, d, p.Paging, fmt.Sprintf(usesQuery, after, listed, called), slices.Concat(listed.args, called.args, called.args, called.args)...)
	if err != nil {
		return err
	}
	p.Totals = all.UseTotals
	numbers := map[uint64]uint64{}
	for _, v := range p.Versions {
		for _, list := range v.lists {
			numbers[list] = v.Number
		}
	}
	for _, row := range rows {
		use := row.Use
		for _, list := range row.Lists {
			if number := numbers[list]; number != 0 && p.Tool != nil && !slices.Contains(use.Versions, number) {
				use.Versions = append(use.Versions, number)
			}
		}
		slices.Sort(use.Versions)
		// The minimum of nothing is the start of 1970.
		for _, t := range []*time.Time{&use.Got, &use.LastCall} {
			if t.Unix() == 0 {
				*t = time.Time{}
			}
		}
		p.Sessions = append(p.Sessions, use)
	}
	p.setNext(p.Totals.Sessions)
	return nil
}

// bareVersion is what a role that may not read content gets. A field that is added later stays hidden until it is named here.
func bareVersion(v Version) Version {
	return Version{
		Tool: v.Tool, Number: v.Number, Namesake: v.Namesake, ListedAs: v.ListedAs, Change: v.Change, FirstSeen: v.FirstSeen, LastSeen: v.LastSeen,
		Sessions: v.Sessions, Incident: v.Incident, Session: v.Session, EventID: v.EventID,
	}
}
