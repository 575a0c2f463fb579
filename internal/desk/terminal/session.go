package terminal

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/excerpt"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/internal/termtext"
	"github.com/chainwatch/chainwatch/internal/textcut"
	"github.com/chainwatch/chainwatch/schemas"
)

func alert(out *strings.Builder, entry *incident.Entry) {
	fmt.Fprintf(out, "\n%s\n", termtext.Line(fmt.Sprintf("%s %s: %s", entry.Severity, entry.Rule, entry.Title), 2*width))
	if entry.Held != nil {
		field(out, "Held", entry.Held.Reason+" (suppression "+entry.Held.Suppression+")")
	}
	if entry.Group != "" {
		field(out, "Session", entry.Session)
	}
	field(out, "Event", entry.EventID)
	field(out, "Who", entry.Sender().String())
	field(out, "Why", incident.Reason(entry.Evidence))
	field(out, "Score", entry.Risk())
	name := "Chain"
	for _, link := range entry.Evidence.Chain {
		text := incident.PartOf(&entry.Alert, link).Label + ": " + incident.ToolName(link.Server, link.Tool) + " " + link.Summary
		if link.Session != "" {
			text += " (session " + link.Session + ")"
		}
		if link.EventID != "" {
			text += " (event " + link.EventID + ")"
		}
		field(out, name, text)
		name = ""
	}
	field(out, "Value", redact.Decoded(entry.Evidence.Value))
	field(out, "Text", redact.Decoded(entry.Evidence.Text))
	for line := range strings.Lines(textcut.Clip(entry.Evidence.Diff, 16*width)) {
		field(out, "Change", line)
	}
}

// Session writes the user's request, each call with its stage, and the alerts that matter.
func Session(s *incident.Session) string {
	s = s.WithRows()
	var out strings.Builder
	sessionHead(&out, s)
	for _, event := range s.Events {
		if event.Kind == schemas.KindPrompt && cmp.Or(event.Origin, "user") == "user" && event.Text != "" {
			field(&out, "Asked", textcut.Clip(event.Text, 4*width))
			break
		}
	}
	if left := s.Totals.Events - s.Shown(); s.Page > 0 {
		field(&out, "Page", fmt.Sprintf("%d of %d; --page N gives another", s.Page, s.Pages))
	} else if left > 0 {
		field(&out, "Left out", fmt.Sprintf("%s far from any alert; --page 1 to --page %d give all", incident.Count(left, "event"), max(s.Pages, 1)))
	}
	if s.Unjudged > 0 {
		field(&out, "Not seen", fmt.Sprintf("%d events, which are dead letters or still wait for a worker", s.Unjudged))
	}
	var details strings.Builder
	index, marks := s.Index(), map[int]schemas.Severity{}
	for _, a := range s.Alerts {
		row := index.Find(a.EventID, a.CallID)
		if !incident.Belongs(&a) || s.Page > 0 && row == 0 {
			continue
		}
		alert(&details, &incident.Entry{Alert: a})
		if a.Severity.Rank() > marks[row].Rank() {
			marks[row] = a.Severity
		}
	}
	var rows [][]string
	for i, row := range s.Rows {
		if i > 0 && row.Number > s.Rows[i-1].Number+1 {
			rows = append(rows, []string{"…", "", "", "", "", ""})
		}
		event := &s.Events[row.Events[0]]
		at, mark := event.Time.UTC().Format(s.Totals.Clock()), string(marks[row.Number])
		if step := row.Step; step != nil {
			rows = append(rows, []string{fmt.Sprint(step.Index), at, step.Stage.Name(), mark,
				textcut.Clip(incident.ToolName(step.Server, step.Tool), 40), textcut.Clip(excerpt.Summary(event, step.Summary), 60)})
		} else if mark != "" || event.Kind == schemas.KindCall && !row.Repeat {
			rows = append(rows, []string{"", at, "", mark, textcut.Clip(incident.ToolName(event.Server, event.Tool), 40),
				textcut.Clip(string(event.Kind)+" event "+event.ID, 60)})
		}
	}
	if len(rows) > 0 {
		out.WriteString("\n" + table("CALL TIME STAGE ALERT TOOL SUMMARY", rows) + "\n--call N or --event ID shows one in full.\n")
	}
	return out.String() + details.String()
}

func sessionHead(out *strings.Builder, s *incident.Session) {
	fmt.Fprintf(out, "Session %s of tenant %s\n", termtext.Line(s.ID, 2*width), termtext.Line(s.Tenant, width))
	var agent string
	for i := range s.Events {
		agent = cmp.Or(agent, s.Events[i].Agent)
	}
	field(out, "Agent", agent)
	for _, sender := range s.Senders() {
		field(out, "Who", sender)
	}
	field(out, "When", s.Totals.Period())
	field(out, "In all", s.Totals.String())
}

// Row writes the events of a session's rows in full, with their encoded text decoded, and the alerts that fired there.
func Row(s *incident.Session) string {
	var out strings.Builder
	sessionHead(&out, s)
	for _, row := range s.Rows {
		if step := row.Step; step != nil {
			field(&out, "Call", fmt.Sprintf("%d, on page %d: %s", step.Index, s.Page, incident.ToolName(step.Server, step.Tool)))
			field(&out, "Stage", step.Stage.Name())
		}
	}
	for i := range s.Events {
		event := &s.Events[i]
		fmt.Fprintf(&out, "\n%s %s at %s UTC\n", termtext.Line(string(event.Kind), width), termtext.Line(event.ID, 2*width), event.Time.UTC().Format(time.DateTime))
		field(&out, "Outcome", event.Outcome)
		if event.Truncated {
			field(&out, "Truncated", "some of the content was cut or left out before it was stored")
		}
		content := excerpt.Content(event)
		quote(&out, content)
		quoteDecoded(&out, content)
	}
	index := s.Index()
	for _, a := range s.Alerts {
		if index.Find(a.EventID, a.CallID) > 0 {
			alert(&out, &incident.Entry{Alert: a})
		}
	}
	return out.String()
}

// quoteDecoded writes what the encoded stretches of a text say.
func quoteDecoded(out *strings.Builder, text string) {
	decoded, more := excerpt.Decode(text)
	for _, d := range decoded {
		fmt.Fprintf(out, "  Decoded from %s (%s)\n", d.Encoding, termtext.Line(d.Original, 40))
		quote(out, d.Text)
	}
	if more {
		out.WriteString("  More encoded text is not decoded.\n")
	}
}

// quote writes a text behind a bar, so that none of its lines can pass for the program's own.
func quote(out *strings.Builder, text string) {
	for line := range strings.Lines(text) {
		out.WriteString("  | " + termtext.Safe(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")) + "\n")
	}
}
