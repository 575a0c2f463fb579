package store

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	defaultAlerts = 1000
	maxAlerts     = 10_000
)

// Alerts serves GET /v1/alerts, behind auth's Require: one alert a line, newest first.
// If there are more, the header Link names the next page.
func Alerts(db *clickhouse.DB, log zerolog.Logger) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, parameters := auth.From(r.Context()), r.URL.Query()
		if tenant := parameters.Get("tenant"); tenant != "" && !token.Covers(tenant) {
			auth.Fail(w, http.StatusForbidden, "the token is for another tenant")
			return
		}
		if token.Tenant != auth.AnyTenant {
			parameters.Set("tenant", token.Tenant)
		}
		q, err := parseAlertQuery(parameters)
		if err != nil {
			auth.Fail(w, http.StatusBadRequest, err.Error())
			return
		}
		var (
			page  bytes.Buffer
			count int
			last  schemas.Alert
		)
		clauses := fmt.Sprintf("WHERE %s ORDER BY received DESC, id DESC LIMIT %d", strings.Join(q.conditions, " AND "), q.limit+1)
		for alert, err := range db.Alerts(r.Context(), clauses, q.args...) {
			if count++; err == nil && count > q.limit {
				parameters.Set("after", fmt.Sprintf("%d-%s", last.Received.UnixNano(), last.ID))
				w.Header().Set("Link", fmt.Sprintf(`</v1/alerts?%s>; rel="next"`, parameters.Encode()))
				continue
			}
			if last = alert; err == nil {
				err = json.NewEncoder(&page).Encode(alert)
			}
			if err != nil {
				log.Warn().Err(err).Msg("cannot list alerts")
				w.Header().Set("Retry-After", "5")
				auth.Fail(w, http.StatusServiceUnavailable, "ClickHouse does not answer; alerts are still raised and delivered")
				return
			}
		}
		w.Header().Set("Content-Type", "application/x-ndjson")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		_, _ = page.WriteTo(w)
	})
}

type alertQuery struct {
	conditions []string
	args       []any
	limit      int
}

func parseAlertQuery(parameters url.Values) (alertQuery, error) {
	q := alertQuery{conditions: []string{"true"}, limit: defaultAlerts}
	for name := range parameters {
		if value := parameters.Get(name); value != "" {
			if err := q.narrow(name, value); err != nil {
				return q, err
			}
		}
	}
	return q, nil
}

func (q *alertQuery) and(condition string, args ...any) {
	q.conditions, q.args = append(q.conditions, condition), append(q.args, args...)
}

func (q *alertQuery) narrow(name, value string) (err error) {
	switch name {
	case "tenant", "session", "rule", "agent", "server", "tool":
		q.and(name+" = ?", value)
	case "severity", "min_severity":
		rank := schemas.Severity(value).Rank()
		if rank == 0 {
			return fmt.Errorf("%s is %.40q, not info, warning or critical", name, value)
		}
		wanted := []string{value}
		if name == "min_severity" {
			wanted = []string{"info", "warning", "critical"}[rank-1:]
		}
		q.and("has(?, severity)", wanted)
	case "since", "until":
		nanos, err := desk.ParseMoment(name, value)
		if err != nil {
			return err
		}
		q.and(map[string]string{"since": "received >= ", "until": "received < "}[name]+"fromUnixTimestamp64Nano(toInt64(?))", nanos)
	case "after":
		at, id, _ := strings.Cut(value, "-")
		nanos, err := strconv.ParseInt(at, 10, 64)
		if err != nil {
			return fmt.Errorf("after is %.40q: take it from the header Link of the page before", value)
		}
		q.and("(received, id) < (fromUnixTimestamp64Nano(toInt64(?)), ?)", nanos, id)
	case "limit":
		if q.limit, err = strconv.Atoi(value); err != nil || q.limit < 1 || q.limit > maxAlerts {
			return fmt.Errorf("limit must be from 1 to %d", maxAlerts)
		}
	default:
		return fmt.Errorf("%.40q is not one of tenant, session, rule, agent, server, tool, severity, min_severity, since, until, after and limit", name)
	}
	return nil
}
