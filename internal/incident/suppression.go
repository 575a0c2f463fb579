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
}

// MatchOf returns the narrowest match that selects the alert. The flagged text or change stands in for
// a missing value, so that excusing one passage does not excuse all that the tool returns.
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
	return fieldsOf(alert)
}

func fieldsOf(alert *schemas.Alert) Match {
	return Match{alert.Rule, alert.Agent, alert.Server, alert.Tool, cmp.Or(alert.Evidence.Value, alert.Evidence.Text, alert.Evidence.Diff)}
}

// Field is one field of a Match.
type Field struct{ Name, Value string }

// Fields lists every field, set or not.
func (m Match) Fields() [5]Field {
	return [...]Field{{"rule", m.Rule}, {"agent", m.Agent}, {"server", m.Server}, {"tool", m.Tool}, {"value", m.Value}}
}

func (m Match) selects(alert *schemas.Alert) bool {
	if canonical.IsGroup(m.Value) && m.Value == alert.Group && (m.Rule != "" || alert.Severity != schemas.Critical) {
		m.Value = ""
	}
	actual := fieldsOf(alert).Fields()
	for i, field := range m.Fields() {
		if field.Value != "" && field.Value != actual[i].Value {
			return false
		}
	}
	return true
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
	return s.Tenant == alert.Tenant && ReceivedAt(alert).Before(s.Expires) && s.selects(alert)
}

// ParseSuppressions reads the rows of SuppressionTable, the one that ends last first.
// A row that cannot be read holds nothing: a message too many does less harm than one too few.
func ParseSuppressions(rows map[string][]byte) []Suppression {
	all := []Suppression{}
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
