package scan

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/termtext"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// shortSession is the number of calls up to which all are listed. Of a longer session, only those near an alert are.
	shortSession = 15
	callsBefore  = 2
	mostLines    = 4
)

// Style says what the reader's terminal can show.
type Style struct {
	Width int
	Color bool
}

type printer struct {
	*bufio.Writer
	Style
}

// WriteText writes, for a person, each session at fault and then the summary.
func (r *Report) WriteText(w io.Writer, summary Summary, style Style) error {
	p := printer{bufio.NewWriter(w), style}
	p.Width = max(p.Width, 60)
	for t, err := range r.sessions() {
		if err != nil {
			return err
		}
		p.session(t)
	}
	p.summary(r, summary)
	return p.Flush()
}

func (p printer) paint(code, text string) string {
	if !p.Color {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

func (p printer) severity(s schemas.Severity) string {
	code := "1;33"
	if s == schemas.Critical {
		code = "1;31"
	}
	return p.paint(code, fmt.Sprintf("%-8s", strings.ToUpper(string(s))))
}

func (p printer) session(t *trail) {
	name := "session " + termtext.Line(t.ID, 200)
	if t.Tenant != schemas.DefaultTenant {
		name += " of tenant " + termtext.Line(t.Tenant, 60)
	}
	fmt.Fprintf(p, "%s %s  %s\n", p.severity(t.Worst), p.paint("1", name), t.Alerts[0].Time.UTC().Format(time.DateTime+" UTC"))
	p.field(2, "Agent", t.Who)
	p.field(2, "Asked", t.Goal)
	fmt.Fprintln(p)

	marks := t.marks()
	next := 1
	for i, step := range t.Steps {
		near := slices.ContainsFunc(t.Steps[i:min(len(t.Steps), i+callsBefore+1)], func(s call) bool { return marks[s.Row] != "" })
		if t.Layout.Totals.Calls > shortSession && !near {
			continue
		}
		p.gap(step.Index - next)
		next = step.Index + 1
		line := fmt.Sprintf("%4d  %-16s  %s", step.Index, step.Stage.Name(), termtext.Line(incident.ToolName(step.Server, step.Tool)+"  "+step.Summary, p.Width-28))
		if marks[step.Row] == "" {
			line = p.paint("2", line)
		}
		fmt.Fprintf(p, "  %1s%s\n", marks[step.Row], line)
	}
	if p.gap(t.Layout.Totals.Calls + 1 - next); t.Layout.Totals.Calls > 0 {
		fmt.Fprintln(p)
	}
	quoted, place := map[string]bool{}, t.places()
	for _, alert := range t.Alerts {
		// Several rules often rest on one passage.
		if quoted[alert.Evidence.Text] {
			alert.Evidence.Text = ""
		}
		quoted[alert.Evidence.Text] = true
		p.alert(&alert, place)
	}
	if t.Unlisted > 0 {
		fmt.Fprintf(p, "  and %s, which --json lists\n\n", incident.Count(t.Unlisted, "more alert"))
	}
}

// marks has ! for each call at which an alert fired, and > for the other calls of its chain.
func (t *trail) marks() map[int]string {
	index, marks := t.index(), map[int]string{}
	for _, alert := range t.Alerts {
		for _, link := range alert.Evidence.Chain {
			if row := index.Find(link.EventID, link.CallID); link.Session == "" || link.Session == t.ID {
				marks[row] = cmp.Or(marks[row], ">")
			}
		}
		marks[index.Find(alert.EventID, alert.CallID)] = "!"
	}
	return marks
}

func (p printer) gap(calls int) {
	if calls > 0 {
		fmt.Fprintf(p, "         %s\n", p.paint("2", "… "+incident.Count(calls, "call")))
	}
}

func (p printer) alert(alert *schemas.Alert, place func(schemas.Link) string) {
	evidence := alert.Evidence
	fmt.Fprintf(p, "  %s %s at %s: %s\n", p.severity(alert.Severity), termtext.Line(alert.Rule, 60),
		termtext.Line(place(schemas.Link{EventID: alert.EventID, CallID: alert.CallID}), 60), termtext.Line(alert.Title, 200))
	p.field(4, "Why", incident.Reason(evidence))
	p.field(4, "Score", alert.Risk())
	p.field(4, "Also", evidence.Details["also"])
	if len(evidence.Chain) > 1 {
		var links []string
		for _, link := range evidence.Chain {
			links = append(links, strings.TrimSpace(place(link)+" "+incident.ToolName(link.Server, link.Tool)))
		}
		p.field(4, "Chain", strings.Join(links, " → "))
	}
	p.field(4, "Value", evidence.Value)
	p.field(4, "Text", evidence.Text)
	for i, line := range strings.SplitN(evidence.Diff, "\n", 2*mostLines+1) {
		if i < 2*mostLines {
			p.field(4, "Diff", line)
		}
	}
	fmt.Fprintln(p)
}

// places returns a function that names the call or the event of a link.
func (t *trail) places() func(schemas.Link) string {
	index := t.index()
	return func(link schemas.Link) string {
		if link.Session != "" && link.Session != t.ID {
			return "session " + link.Session
		}
		if at, found := t.stepOf(index.Find(link.EventID, link.CallID)); found {
			return fmt.Sprint("call ", t.Steps[at].Index)
		}
		return "event " + link.EventID
	}
}

func (p printer) field(indent int, name, text string) {
	const nameWidth = 7
	for i, line := range termtext.Wrap(clip(text, mostLines*p.Width), p.Width-indent-nameWidth) {
		if i > 0 {
			name = ""
		}
		fmt.Fprintf(p, "%*s%s%s\n", indent, "", p.paint("2", fmt.Sprintf("%-*s", nameWidth, name)), line)
	}
}

func (p printer) summary(r *Report, s Summary) {
	firings := slices.SortedFunc(maps.Keys(r.rules), func(a, b firing) int {
		return cmp.Or(b.severity.Rank()-a.severity.Rank(), r.rules[b].alerts-r.rules[a].alerts, cmp.Compare(a.rule, b.rule))
	})
	width := 0
	for _, f := range firings {
		width = max(width, len(f.rule))
	}
	for _, f := range firings {
		fmt.Fprintf(p, "%6d  %s  %-*s  %s\n", r.rules[f].alerts, p.severity(f.severity), width, termtext.Safe(f.rule), termtext.Line(r.rules[f].title, max(p.Width-width-20, 20)))
	}
	if len(firings) > 0 {
		fmt.Fprintln(p)
	}
	fmt.Fprintf(p, "Scanned %s with %s in %s: ", incident.Count(s.Events, "event"), incident.Count(s.Calls, "call"), incident.Count(s.Sessions, "session"))
	if r.atFault == 0 {
		fmt.Fprintln(p, "no warning and nothing critical.")
	} else {
		fmt.Fprintf(p, "%d critical, %d with warnings only.\n", r.critical, r.atFault-r.critical)
	}
	if s.Repeats > 0 {
		fmt.Fprintf(p, "Ignored %s.\n", incident.Count(s.Repeats, "repeated event"))
	}
	if s.Unknown > 0 {
		fmt.Fprintf(p, "Ignored %s of a kind that no detector reads, such as \"%s\".\n", incident.Count(s.Unknown, "event"), termtext.Line(string(s.UnknownKind), 40))
	}
	if s.Skipped > 0 {
		fmt.Fprintf(p, "Skipped %s with neither events nor a transcript.\n", incident.Count(s.Skipped, "file"))
	}
	if s.notUnderstood > 0 {
		fmt.Fprintf(p, "Some input looks like tool activity and was not understood, so an attack may be missed: %s.\n", incident.Count(s.notUnderstood, "record"))
	}
	if unread := s.Problems - s.notUnderstood; unread > 0 {
		fmt.Fprintf(p, "Some input could not be read and was not scanned: %s.\n", incident.Count(unread, "error"))
	}
}
