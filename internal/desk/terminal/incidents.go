package terminal

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/termtext"
	"github.com/chainwatch/chainwatch/internal/textcut"
)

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
	field(&out, "Revision", strconv.Itoa(i.Revision))
	name := "History"
	for _, triage := range i.Journal() {
		field(&out, name, fmt.Sprintf("%s: %s by %s", triage.At.UTC().Format(moment), cmp.Or(triage.State, "note"), triage.By))
		name = ""
		note(&out, triage.Note)
	}
	field(&out, "Source", i.Source())
	if i.SessionCount > 1 {
		field(&out, "Sessions", fmt.Sprintf("%d, which `chainwatch incidents members %s` lists", i.SessionCount, i.ID))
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

// note keeps a note's line breaks. A bar begins each line, so that none can pose as an entry of the history.
func note(out *strings.Builder, text string) {
	for paragraph := range strings.Lines(text) {
		lines := termtext.Wrap(paragraph, width-nameWidth-4)
		if len(lines) == 0 {
			lines = []string{""}
		}
		for _, line := range lines {
			fmt.Fprintf(out, "  %*s%s\n", nameWidth, "", strings.TrimSpace("| "+line))
		}
	}
}

// Refused says why each incident was not changed.
func Refused(all []desk.Refused) string {
	var out strings.Builder
	for _, refused := range all {
		fmt.Fprintf(&out, "%s: %s (HTTP %d)\n", termtext.Line(refused.ID, width), termtext.Line(refused.Error, 5*width), refused.Status)
		for _, news := range refused.News {
			fmt.Fprintf(&out, "  %s\n", termtext.Line(news, 5*width))
		}
	}
	return out.String()
}
