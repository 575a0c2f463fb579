package incident

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/canonical"
	"github.com/chainwatch/chainwatch/internal/destinations"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	day = 24 * time.Hour
	// MaxLifetime is the longest that a suppression may last.
	MaxLifetime = 366 * day
	maxField    = 16 << 10
)

// Match selects alerts. Every field that is set must be equal to the alert's.
// There are no wildcards: the fields are often copied from an attacker's text.
type Match struct {
	Rule   string `json:"rule,omitzero"`
	Agent  string `json:"agent,omitzero"`
	Server string `json:"server,omitzero"`
	Tool   string `json:"tool,omitzero"`
	Value  string `json:"value,omitzero"`
	// Destinations, if set, are all that the alert's call may reach.
	Destinations destinations.List `json:"destinations,omitzero"`
}

// MatchOf returns the narrowest match that selects the alert. Its value is empty only if nothing tells the alert from others of its rule and tool.
// For an alert about a definition the value is its group, which stands for that very text, whoever lists it
// and whichever rule flags it. A critical alert is held only by a match that names its rule.
func MatchOf(alert *schemas.Alert) Match {
	if canonical.IsGroup(alert.Group) {
		m := Match{Tool: alert.Tool, Value: alert.Group}
		if alert.Severity == schemas.Critical {
			m.Rule = alert.Rule
		}
		return m
	}
	return Match{alert.Rule, alert.Agent, alert.Server, alert.Tool, cmp.Or(valuesOf(alert)...), destinationsOf(alert)}
}

// valuesOf returns what may stand as an alert's value. Without a traced one, that is the flagged text or change, so that
// excusing one passage does not excuse all that the tool returns. Without those, it is where the call went, or the call itself.
func valuesOf(alert *schemas.Alert) []string {
	e := &alert.Evidence
	if value := cmp.Or(e.Value, e.Text, e.Diff); value != "" || len(e.Chain) == 0 {
		return []string{value}
	}
	return []string{string(destinationsOf(alert).Certain()), e.Chain[len(e.Chain)-1].Summary}
}

func destinationsOf(alert *schemas.Alert) destinations.List {
	return destinations.List(alert.Evidence.Details[destinations.Detail])
}

// Field is one field of a Match.
type Field struct{ Name, Value string }

// Fields lists the fields that are set.
func (m Match) Fields() []Field {
	all := []Field{{"rule", m.Rule}, {"agent", m.Agent}, {"server", m.Server}, {"tool", m.Tool}, {"value", m.Value}, {"destinations", string(m.Destinations)}}
	return slices.DeleteFunc(all, func(f Field) bool { return f.Value == "" })
}

func fits(wanted, actual string) bool { return wanted == "" || wanted == actual }

func (m Match) selects(alert *schemas.Alert) bool {
	if canonical.IsGroup(m.Value) && m.Value == alert.Group && (m.Rule != "" || alert.Severity != schemas.Critical) {
		m.Value = ""
	}
	return fits(m.Rule, alert.Rule) && fits(m.Agent, alert.Agent) && fits(m.Server, alert.Server) && fits(m.Tool, alert.Tool) &&
		(m.Value == "" || slices.Contains(valuesOf(alert), m.Value)) && (m.Destinations == "" || destinationsOf(alert).Within(m.Destinations))
}

// Suppression keeps matching alerts of one tenant from being delivered, for a time.
type Suppression struct {
	V      int    `json:"v"`
	ID     string `json:"id"`
	Tenant string `json:"tenant"`
	Match
	Reason  string    `json:"reason"`
	By      string    `json:"by"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires"`
	// EndedBy names who ended the suppression early. Expires then says when.
	EndedBy string `json:"ended_by,omitzero"`
	// Like is the incident from whose alert the match was copied.
	Like string `json:"like,omitzero"`
	// Attack is set for the copy of a critical alert, and hashes the text that asked for its call.
	Attack string `json:"attack,omitzero"`
	// Sole says that a value which is a destination excuses no other in the same call. Earlier releases did not set it.
	Sole bool `json:"sole,omitzero"`
}

// Validate says what is wrong with a new suppression, if anything.
func (s *Suppression) Validate() error {
	for _, field := range s.Fields() {
		if len(field.Value) > maxField {
			return fmt.Errorf("%w: %s is longer than %d bytes", ErrInvalid, field.Name, maxField)
		}
	}
	switch lifetime := s.Expires.Sub(s.Created); {
	case s.Match == Match{}:
		return fmt.Errorf("%w: name at least one of rule, agent, server, tool and value", ErrInvalid)
	case strings.TrimSpace(s.Reason) == "":
		return fmt.Errorf("%w: a suppression needs a reason", ErrInvalid)
	case len(s.Reason) > maxNote:
		return fmt.Errorf("%w: the reason is longer than %d bytes", ErrInvalid, maxNote)
	case lifetime <= 0 || lifetime > MaxLifetime:
		return fmt.Errorf("%w: a suppression must expire in the future, within %d days", ErrInvalid, MaxLifetime/day)
	}
	return nil
}

// Holds reports whether the suppression applies to an alert. It goes by when
// the event was received, so neither a backlog nor an emitter's clock matters.
func (s *Suppression) Holds(alert *schemas.Alert) bool {
	return s.Tenant == alert.Tenant && ReceivedAt(alert).Before(s.Expires) && (s.selects(alert) && !s.reachesOthers(alert) || s.holdsHit(alert))
}

// reachesOthers reports, for a suppression that lists no destinations, whether the call reaches one beside its value.
// A typed value that is no destination, such as a path, goes with any. A copied one goes with none, unless it is the call's summary.
func (s *Suppression) reachesOthers(alert *schemas.Alert) bool {
	if !s.Sole || s.Value == "" || s.Destinations != "" || slices.Index(valuesOf(alert), s.Value) > 0 {
		return false
	}
	excused, others := destinationsOf(alert).Split(s.Value)
	return others > 0 && (excused > 0 || s.Like != "")
}

// HitRules lists the rules that report a hit of one of the fleet's indicators.
func HitRules() []string { return []string{"known-destination", "known-text", "unconfirmed-indicator"} }

// holdsHit reports whether an alert says only that the agent has met the excused attack's destination, or read its text.
// The attack made indicators of both before it was excused, and a session meets them ahead of the call that is held.
func (s *Suppression) holdsHit(alert *schemas.Alert) bool {
	if s.Attack == "" || !fits(s.Agent, alert.Agent) || !slices.Contains(HitRules(), alert.Rule) {
		return false
	}
	e := &alert.Evidence
	if e.ValueKind == "destination" {
		excused, _ := s.Destinations.Split(e.Value)
		return excused > 0 && destinationsOf(alert).Within(s.Destinations)
	}
	acts := slices.ContainsFunc(e.Chain, func(l schemas.Link) bool { return l.Role == schemas.RoleSink })
	return !acts && Digest(e.Text) == s.Attack
}

// Suppressions are of any tenants, and may have ended.
type Suppressions []Suppression

// Hold returns why an alert is held, or nil if it is not.
func (all Suppressions) Hold(alert *schemas.Alert) *Hold {
	for i := range all {
		if s := &all[i]; s.Holds(alert) {
			return &Hold{Suppression: s.ID, Reason: s.Reason}
		}
	}
	return nil
}

// ParseSuppressions reads the rows of SuppressionTable, the one that ends last first.
// A row that cannot be read holds nothing: a message too many does less harm than one too few.
func ParseSuppressions(rows map[string][]byte) Suppressions {
	all := Suppressions{}
	for _, row := range rows {
		var s Suppression
		if json.Unmarshal(row, &s) == nil && s.V == Version && s.Match != (Match{}) {
			all = append(all, s)
		}
	}
	slices.SortFunc(all, func(a, b Suppression) int { return cmp.Or(b.Expires.Compare(a.Expires), cmp.Compare(a.ID, b.ID)) })
	return all
}

// ParseSpan reads a positive length of time, such as 90m, 12h or 30d.
func ParseSpan(text string) (time.Duration, error) {
	span, err := time.ParseDuration(text)
	if number, isDays := strings.CutSuffix(text, "d"); isDays {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		span = time.Duration(days) * day
	}
	if err != nil || span <= 0 {
		return 0, fmt.Errorf("%w: %.40q is not a length of time such as 90m, 12h or 30d", ErrInvalid, text)
	}
	return span, nil
}
