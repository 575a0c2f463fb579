package terminal

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/termtext"
)

// Inventory lists tools, one to a line.
func Inventory(tools []desk.Tool) string {
	if len(tools) == 0 {
		return "No tool was listed or called in this time.\n"
	}
	var rows [][]string
	for _, t := range tools {
		rows = append(rows, []string{
			t.Tenant, t.Server, t.Tool, t.Category, fmt.Sprint(t.Calls), fmt.Sprint(t.Definitions), t.Change, fmt.Sprint(t.Alerts), stamp(t.LastSeen),
		})
	}
	return table("TENANT SERVER TOOL DOES CALLS VERSIONS CHANGE ALERTS SEEN", rows)
}

// Profile writes the versions of a tool or the changes of a server, and the sessions that got or called it.
func Profile(p *desk.Profile) string {
	var out strings.Builder
	for _, v := range p.Versions {
		fmt.Fprintln(&out, termtext.Line(strings.TrimSuffix(fmt.Sprintf("%s, version %d, %s", cmp.Or(v.Tool, "The server's instructions"), v.Number, v.Change), ", "), 2*width))
		field(&out, "Seen", fmt.Sprintf("from %s to %s. Sessions: %d", stamp(v.FirstSeen), stamp(v.LastSeen), v.Sessions))
		field(&out, "Server id", v.ServerID)
		field(&out, "Listed as", v.ListedAs)
		if v.Namesake != 0 {
			field(&out, "Server", fmt.Sprintf("number %d of this name", v.Namesake))
		}
		field(&out, "Incident", v.Incident)
		// Unlike field, this cuts nothing: the end of a definition is where a server would hide its orders.
		for line := range strings.Lines(cmp.Or(v.Diff, v.Definition)) {
			for _, part := range termtext.Wrap(line, width-4) {
				fmt.Fprintln(&out, "    "+part)
			}
		}
		quoteDecoded(&out, cmp.Or(v.Diff, v.Definition))
		if v.Cut {
			field(&out, "Cut", "This is not all of it.")
			field(&out, "Whole in", v.Session)
		}
		out.WriteString("\n")
	}
	if older := p.VersionCount - uint64(len(p.Versions)); older > 0 {
		fmt.Fprintf(&out, "Older versions that are not shown: %d.\n\n", older)
	}
	fmt.Fprintf(&out, "Sessions that got it: %d. That called it: %d. Calls: %d.\n", p.Totals.Got, p.Totals.Called, p.Totals.Calls)
	var rows [][]string
	for _, u := range p.Sessions {
		rows = append(rows, []string{
			u.Session, u.Agent, u.User, u.Host, stamp(u.Got), strings.Trim(fmt.Sprint(u.Versions), "[]"), fmt.Sprint(u.Calls), stamp(u.LastCall), u.Severity,
		})
	}
	if rows != nil {
		out.WriteString("\n" + table("SESSION AGENT USER HOST GOT VERSIONS CALLS CALLED ALERT", rows))
	}
	return out.String()
}

// Members lists the sessions of an incident, one to a line.
func Members(all []desk.Member) string {
	var rows [][]string
	for _, m := range all {
		acted := "no"
		if m.Acted {
			acted = "yes"
		}
		if m.Held {
			acted += ", held"
		}
		rows = append(rows, []string{acted, m.Session, m.Agent, m.User, m.Host, stamp(m.Time)})
	}
	return table("ACTED SESSION AGENT USER HOST TIME", rows)
}

// stamp writes a time, or nothing for none.
func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(moment)
}
