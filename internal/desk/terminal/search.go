package terminal

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/textcut"
)

// Found lists the sessions of a search, one to a line, each with its first match.
func Found(sessions []*clickhouse.FoundSession) string {
	var rows [][]string
	for _, s := range sessions {
		var alert, id string
		if s.Alert != nil {
			alert = string(s.Alert.Severity) + " " + s.Alert.Rule
		}
		if len(s.Incidents) > 0 {
			id = s.Incidents[0].ID
		}
		var match []string
		for _, m := range s.Matches[:min(1, len(s.Matches))] {
			match = strings.Fields(cmp.Or(incident.ToolName(m.Server, m.Tool), m.Kind, m.Field) + " " + m.Effect + " " + textcut.Clip(m.Value, width))
		}
		if s.MatchCount > 1 {
			match = append(match, fmt.Sprintf("(+%d)", s.MatchCount-1))
		}
		rows = append(rows, []string{s.Last.UTC().Format(moment), s.Tenant, s.Session, s.Agent, s.User, s.Host, alert, id, strings.Join(match, " ")})
	}
	return table("LAST TENANT SESSION AGENT USER HOST ALERT INCIDENT MATCH", rows)
}
