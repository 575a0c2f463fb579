// Package terminal writes incidents, sessions and suppressions for a person at a terminal.
// All text from events passes through termtext.
package terminal

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/termtext"
	"github.com/chainwatch/chainwatch/internal/textcut"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	width     = 100
	nameWidth = 12
	moment    = "2006-01-02 15:04 UTC"
)

// table aligns rows of cells, which may be hostile, under a heading.
func table(heading string, rows [][]string) string {
	var text bytes.Buffer
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.ReplaceAll(heading, " ", "\t"))
	for _, cells := range rows {
		for i := range cells {
			cells[i] = cmp.Or(termtext.Line(cells[i], 2*width), "-")
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush()
	return text.String()
}

// field writes a named text, wrapped, unless it is empty.
func field(out *strings.Builder, name, text string) {
	for _, line := range termtext.Wrap(textcut.Clip(text, 16*width), width-nameWidth-2) {
		fmt.Fprintf(out, "  %-*s%s\n", nameWidth, name, line)
		name = ""
	}
}

// Incidents lists incidents, one to a line.
func Incidents(all []incident.Incident) string {
	var rows [][]string
	for _, i := range all {
		who := textcut.Clip(i.Agent, 24)
		if i.SessionCount > 1 {
			who = fmt.Sprintf("%d sessions", i.SessionCount)
		}
		rows = append(rows, []string{i.ID, string(i.Severity), string(i.State), incident.Age(time.Since(i.Opened)), i.Tenant, who, i.Lead().Rule, i.Title})
	}
	return table("ID SEVERITY STATE AGE TENANT AGENT RULE TITLE", rows)
}

// Incident writes one incident with its evidence.
func Incident(i *incident.Incident) string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s\n", termtext.Line(strings.ToUpper(string(i.Severity))+" "+i.Title, 2*width))
	field(&out, "Summary", i.Summary)
	field(&out, "Incident", fmt.Sprintf("%s of tenant %s, opened %s", i.ID, i.Tenant, i.Opened.UTC().Format(moment)))
	field(&out, "State", string(i.State))
	for _, triage := range i.History {
		field(&out, "", strings.TrimSuffix(fmt.Sprintf("%s: %s by %s: %s", triage.At.UTC().Format(moment), triage.State, triage.By, triage.Note), ": "))
	}
	field(&out, "Source", i.Source())
	if i.SessionCount > 1 {
		field(&out, "Sessions", fmt.Sprintf("%d: %s", i.SessionCount, strings.Join(i.Sessions, ", ")))
	} else if i.Machine() == "" {
		field(&out, "Session", i.Lead().Session)
	}
	field(&out, "Machine", i.Machine())
	field(&out, "References", strings.Join(i.References, ", "))
	for _, entry := range i.Alerts {
		alert(&out, &entry)
	}
	if more := i.AlertCount - len(i.Alerts); more > 0 {
		fmt.Fprintf(&out, "\nand %d more\n", more)
	}
	return out.String()
}

func alert(out *strings.Builder, entry *incident.Entry) {
	fmt.Fprintf(out, "\n%s\n", termtext.Line(fmt.Sprintf("%s %s: %s", entry.Severity, entry.Rule, entry.Title), 2*width))
	if entry.Held != nil {
		field(out, "Held", entry.Held.Reason+" (suppression "+entry.Held.Suppression+")")
	}
	field(out, "Who", entry.Sender().String())
	field(out, "Why", entry.Evidence.Reason)
	field(out, "Score", entry.Risk())
	for _, link := range entry.Evidence.Chain {
		name := cmp.Or(map[schemas.Role]string{schemas.RoleSource: "Came from", schemas.RoleSink: "Used by"}[link.Role], "Then")
		field(out, name, incident.ToolName(link.Server, link.Tool)+" "+link.Summary)
	}
	field(out, "Value", entry.Evidence.Value)
	field(out, "Text", entry.Evidence.Text)
	for line := range strings.Lines(textcut.Clip(entry.Evidence.Diff, 16*width)) {
		field(out, "Change", line)
	}
}

// Session writes the user's request, each call with its stage, and the alerts that matter.
func Session(s *incident.Session) string {
	var out strings.Builder
	fmt.Fprintf(&out, "Session %s of tenant %s\n", termtext.Line(s.ID, 2*width), termtext.Line(s.Tenant, width))
	var agent, asked string
	for _, event := range s.Events {
		agent = cmp.Or(agent, event.Agent)
		if event.Kind == schemas.KindPrompt && cmp.Or(event.Origin, "user") == "user" {
			asked = cmp.Or(asked, event.Text)
		}
	}
	field(&out, "Agent", agent)
	for _, sender := range s.Senders() {
		field(&out, "Who", sender)
	}
	field(&out, "Asked", textcut.Clip(asked, 4*width))
	if s.Omitted > 0 {
		field(&out, "Left out", fmt.Sprintf("%d events far from any alert; --events gives all", s.Omitted))
	}
	if s.Unjudged > 0 {
		field(&out, "Not seen", fmt.Sprintf("%d events, which are dead letters or still wait for a worker", s.Unjudged))
	}
	var details strings.Builder
	marks := map[string]string{}
	for _, a := range s.Alerts {
		if !incident.Belongs(&a) {
			continue
		}
		alert(&details, &incident.Entry{Alert: a})
		marks[a.CallID] = cmp.Or(marks[a.CallID], string(a.Severity))
	}
	var rows [][]string
	for _, step := range s.Steps {
		rows = append(rows, []string{fmt.Sprint(step.Index), step.Stage.Name(), marks[step.CallID],
			textcut.Clip(incident.ToolName(step.Server, step.Tool), 40), textcut.Clip(step.Summary, 60)})
	}
	if len(rows) > 0 {
		out.WriteString("\n" + table("CALL STAGE ALERT TOOL SUMMARY", rows))
	}
	return out.String() + details.String()
}

// Suppressions lists suppressions, one to a line.
func Suppressions(all []incident.Suppression) string {
	var rows [][]string
	for _, s := range all {
		var fields []string
		for _, f := range s.Fields() {
			if f.Value != "" {
				fields = append(fields, f.Name+"="+textcut.Clip(f.Value, 60))
			}
		}
		ends := s.Expires.UTC().Format(moment)
		if time.Now().After(s.Expires) {
			ends = "ended " + ends
		}
		rows = append(rows, []string{s.ID, s.Tenant, ends, s.By, strings.Join(fields, " "), s.Reason})
	}
	return table("ID TENANT ENDS BY MATCHES REASON", rows)
}
