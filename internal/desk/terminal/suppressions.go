package terminal

import (
	"fmt"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/termtext"
	"github.com/chainwatch/chainwatch/internal/textcut"
)

// Suppressions lists suppressions, one to a line.
func Suppressions(all []incident.Suppression) string {
	var rows [][]string
	for _, s := range all {
		rows = append(rows, []string{s.ID, s.Tenant, ends(&s), s.By, matches(s.Match), s.Reason})
	}
	return table("ID TENANT ENDS BY MATCHES REASON", rows)
}

// ListedSuppressions also says what each has held, which can never match, and from which incident each was copied.
func ListedSuppressions(all []desk.ListedSuppression) string {
	var rows [][]string
	for _, s := range all {
		state, held := ends(&s.Suppression), "?"
		if s.Problem != "" {
			state = "never matches: " + s.Problem
		}
		if s.Held != nil {
			held = fmt.Sprint(*s.Held)
		}
		rows = append(rows, []string{s.ID, s.Tenant, state, held, s.By, s.Like, matches(s.Match), s.Reason})
	}
	return table("ID TENANT ENDS HELD BY LIKE MATCHES REASON", rows)
}

func ends(s *incident.Suppression) string {
	if time.Now().After(s.Expires) {
		return "ended " + s.Expires.UTC().Format(moment)
	}
	return s.Expires.UTC().Format(moment)
}

func matches(m incident.Match) string {
	if string(m.Destinations) == m.Value {
		m.Destinations = ""
	}
	var fields []string
	for _, f := range m.Fields() {
		fields = append(fields, f.Name+"="+textcut.Clip(f.Value, 60))
	}
	return strings.Join(fields, " ")
}

// SuppressionWarnings gives a line to each warning of the planned suppressions.
func SuppressionWarnings(preview *desk.SuppressionPreview) string {
	var out strings.Builder
	for _, p := range preview.Suppressions {
		if p.Warning != "" {
			fmt.Fprintln(&out, termtext.Line(p.Warning, 2*width))
		}
	}
	return out.String()
}

// SuppressionPreview shows what would be saved, and what that would have held.
func SuppressionPreview(preview *desk.SuppressionPreview) string {
	var rows [][]string
	for _, p := range preview.Suppressions {
		rows = append(rows, []string{p.Change, ends(&p.Suppression), matches(p.Match)})
	}
	text, m := table("CHANGE ENDS MATCHES", rows)+SuppressionWarnings(preview)+"\n", preview.Matched
	if m == nil {
		return text + "No preview could be made: " + termtext.Line(preview.Unavailable, 2*width) + ".\nNothing was saved.\n"
	}
	text += fmt.Sprintf("Since %s this would have held:\n", m.Since.UTC().Format(moment))
	text += table("ALERTS CRITICAL SESSIONS INCIDENTS TRUE_POSITIVES VALUES",
		[][]string{strings.Fields(fmt.Sprint(m.Alerts, m.Criticals, m.Sessions, m.Incidents, m.TruePositives, m.Values))})
	if m.Cut {
		text += "There were too many alerts to look further back.\n"
	}
	rows = nil
	for _, e := range m.Examples {
		rows = append(rows, []string{e.Incident, string(e.State), string(e.Severity), e.Received.UTC().Format(moment), matches(e.Match)})
	}
	if rows != nil {
		text += "\n" + table("INCIDENT STATE SEVERITY RECEIVED ALERT", rows)
	}
	return text + "\nNothing was saved.\n"
}
