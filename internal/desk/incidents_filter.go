package desk

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/schemas"
)

// active is the condition for an incident that still waits for a verdict.
const active = "state IN ('open', 'acknowledged')"

// matching turns a filter into a condition on the view `incidents`. Lists and counts both come from it, so that they agree.
// It leaves out the parameters that choose a page.
func matching(who auth.Token, filter url.Values) (where condition, limit int, err error) {
	scope, err := visible(who, filter.Get("tenant"))
	if err != nil {
		return where, 0, err
	}
	if where = scope; hidesInfo(filter) {
		where.and("severity != 'info'")
	}
	limit, err = narrowAll(filter, func(name, value string) error {
		switch name {
		case "after", "before", "alerts":
			return nil
		case "search":
			return where.withText(who, scope, value)
		}
		return where.narrow(name, value)
	})
	return where, limit, err
}

// narrowAll passes each filter but the tenant and the limit to narrow, and returns the limit.
func narrowAll(filter url.Values, narrow func(name, value string) error) (limit int, err error) {
	limit = defaultLimit
	for name := range filter {
		switch value := filter.Get(name); {
		case value == "" || name == "tenant":
		case name == "limit":
			if limit, err = strconv.Atoi(value); err != nil || limit < 1 || limit > MaxLimit {
				return 0, invalid("limit must be from 1 to %d", MaxLimit)
			}
		default:
			if err := narrow(name, value); err != nil {
				return 0, err
			}
		}
	}
	return limit, nil
}

// hidesInfo keeps the review queue from burying what was delivered.
func hidesInfo(filter url.Values) bool {
	return filter.Get("state") == "active" && filter.Get("review") == "" && filter.Get("severity") == ""
}

func (w *condition) narrow(name, value string) error {
	switch name {
	case "state":
		return w.inState(value)
	case "severity":
		severities := strings.Split(value, ",")
		if slices.ContainsFunc(severities, func(s string) bool { return schemas.Severity(s).Rank() == 0 }) {
			return invalid("severity is %.40q; use info, warning or critical, or several with commas between", value)
		}
		w.and("severity IN ?", severities)
	case "rule":
		w.and("has(rules, ?)", value)
	case "agent":
		w.and("agent = ?", value)
	case "server":
		w.and("server = ?", value)
	case "session":
		w.and("id IN (SELECT incident FROM incident_alert_log WHERE session = ?) OR has(sessions, ?)", value, value)
	case "review", "campaign":
		wanted, err := strconv.ParseBool(value)
		if err != nil {
			return invalid("%s must be true or false", name)
		}
		w.and(map[string]string{"review": "review = ?", "campaign": "(`group` != '') = ?"}[name], wanted)
	case "since", "until":
		nanos, err := ParseMoment(name, value)
		if err != nil {
			return invalid("%v", err)
		}
		// An incident lasts from its first alert to its last, and matches a range that it overlaps.
		w.and(map[string]string{"since": "updated >= ", "until": "received < "}[name]+"fromUnixTimestamp64Nano(toInt64(?))", nanos)
	default:
		return invalid("%.40q is not a filter", name)
	}
	return nil
}

// States lists the values of the filter `state`.
func States() []string {
	return []string{"active", "open", "acknowledged", "true_positive", "false_positive", "suppressed", "all"}
}

func (w *condition) inState(state string) error {
	switch {
	case !slices.Contains(States(), state):
		return invalid("state is %.40q; use one of %s", state, strings.Join(States(), ", "))
	case state == "active":
		w.and(active)
	case state != "all":
		w.and("state = ?", state)
	}
	return nil
}
