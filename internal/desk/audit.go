package desk

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/audit"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/signin"
)

// SetAccess replaces the default audit log and sign-in by those that the process has configured and runs. Call it before the first request.
func (d *Desk) SetAccess(log *audit.Log, signIn *signin.Service) { d.audit, d.signIn = log, signIn }

// SignIn returns what lets people into the console.
func (d *Desk) SignIn() *signin.Service { return d.signIn }

// record writes an entry of the audit log. If it fails, the action must not be done. subject and detail hold no content and no secret.
func (d *Desk) record(ctx context.Context, who auth.Token, tenant, action, subject, detail string) error {
	return audit.Write(ctx, d.bus, audit.By(who, tenant, action, subject, detail))
}

// recordRead is record for a read, which goes on while the broker is away.
func (d *Desk) recordRead(ctx context.Context, who auth.Token, tenant, action, subject, detail string) error {
	return d.audit.Note(ctx, audit.By(who, tenant, action, subject, detail))
}

// AuditPage is part of the audit log, newest first.
type AuditPage struct {
	Entries []audit.Entry `json:"entries"`
	// Next, when set, is the parameter `after` that gives the next page.
	Next string `json:"next,omitzero"`
}

// Audit lists entries of the audit log. The API's OpenAPI file describes the filter.
func (d *Desk) Audit(ctx context.Context, who auth.Token, filter url.Values) (AuditPage, error) {
	where, err := visible(who, filter.Get("tenant"))
	if err != nil {
		return AuditPage{}, err
	}
	limit, err := narrowAll(filter, where.narrowAudit)
	if err != nil {
		return AuditPage{}, err
	}
	entries, err := ask(ctx, d, func(ctx context.Context) ([]audit.Entry, error) {
		return collect(d.db.Audit(ctx, fmt.Sprintf("%s ORDER BY received DESC, id DESC LIMIT %d", where, limit+1), where.args...))
	})
	if len(entries) <= limit {
		return AuditPage{Entries: entries}, err
	}
	last := entries[limit-1]
	return AuditPage{entries[:limit], fmt.Sprintf("%d-%s", last.Time.UnixNano(), last.ID)}, nil
}

func (w *condition) narrowAudit(name, value string) error {
	const moment = "fromUnixTimestamp64Nano(toInt64(?))"
	switch name {
	case "actor":
		w.and("actor = ? OR actor_id = ?", value, value)
	case "action":
		w.and("action = ? OR startsWith(action, ?)", value, value+".")
	case "subject":
		w.and("subject = ?", audit.Fit(value))
	case "since", "until":
		nanos, err := ParseMoment(name, value)
		if err != nil {
			return invalid("%v", err)
		}
		w.and(map[string]string{"since": "received >= ", "until": "received < "}[name]+moment, nanos)
	case "after":
		at, id, _ := strings.Cut(value, "-")
		nanos, err := strconv.ParseUint(at, 10, 63)
		if err != nil {
			return invalid("after must be the `next` of an earlier page")
		}
		w.and("(received, id) < ("+moment+", ?)", nanos, id)
	default:
		return invalid("%.40q is not one of tenant, actor, action, subject, since, until, after and limit", name)
	}
	return nil
}

// ParseMoment reads a filter that is a time, or a span back from now, as nanoseconds since 1970.
func ParseMoment(name, value string) (int64, error) {
	at, err := time.Parse(time.RFC3339, strings.ReplaceAll(value, " ", "+")) // An unescaped + arrives as a space.
	// The pages write times in UTC, and people copy them.
	for _, layout := range []string{time.DateOnly, "2006-01-02 15:04", "2006-01-02T15:04", time.DateTime} {
		if plain, notPlain := time.Parse(layout, strings.TrimSuffix(value, " UTC")); notPlain == nil {
			at, err = plain, nil
		}
	}
	if ago, notSpan := incident.ParseSpan(value); notSpan == nil {
		at = time.Now().Add(-ago)
	} else if err != nil {
		return 0, fmt.Errorf("%s is %.40q, not a time such as 2026-06-01T12:00:00Z or a span such as 24h or 7d", name, value)
	}
	// Sub saturates, where UnixNano would wrap around.
	return max(0, at.Sub(time.Unix(0, 0)).Nanoseconds()), nil
}
