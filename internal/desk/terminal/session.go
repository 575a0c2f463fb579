package terminal

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/termtext"
	"github.com/chainwatch/chainwatch/internal/textcut"
	"github.com/chainwatch/chainwatch/schemas"
)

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
