package terminal

import (
	"fmt"
	"strings"

	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/policy"
	"github.com/chainwatch/chainwatch/internal/termtext"
)

// Policies lists settings, one to a line.
func Policies(all []desk.Policy) string {
	var rows [][]string
	for _, p := range all {
		row := []string{p.Tenant, p.String(), string(p.Mode), string(p.NoVerdict), fmt.Sprint(p.Tokens), p.By, p.Contact}
		if p.Problem != "" {
			row = append(row, "the newest row cannot be read: "+p.Problem)
		}
		rows = append(rows, row)
	}
	return table("TENANT FOR MODE NO_VERDICT TOKENS BY CONTACT", rows)
}

// Preview writes what blocking would have done.
func Preview(p *desk.Preview) string {
	var out strings.Builder
	fmt.Fprintf(&out, "What the mode block would have done to %s since %s:\n", termtext.Line(p.String(), width), p.Since.Format(moment))
	fmt.Fprintf(&out, "Sessions held up: %d of %d. Calls blocked: %d of %d. Content withheld: %d. Doubtful calls put to the user: %d.\n",
		p.HeldSessions, p.Sessions, p.Blocked, p.Calls, p.Withheld, p.Asked)
	if len(p.Causes) == 0 {
		return out.String()
	}
	var rows [][]string
	for _, c := range p.Causes {
		counts := strings.Fields(fmt.Sprint(c.Steps, c.Sessions, c.People, c.TruePositives, c.FalsePositives))
		rows = append(rows, append(append([]string{c.Action, c.Rule}, counts...), c.Latest, c.Title))
	}
	out.WriteString("The mode ask puts the blocked calls to the user too, and withholds nothing.\n\n")
	return out.String() + table("ACTION RULE STEPS SESSIONS PEOPLE TRUE_POS FALSE_POS LATEST WHY", rows)
}

// Lifts lists lifts, one to a line.
func Lifts(all []policy.Lift) string {
	var rows [][]string
	for _, l := range all {
		ends := l.Expires.UTC().Format(moment)
		if !l.InForce() {
			ends = "ended"
		}
		rows = append(rows, []string{l.ID, l.Tenant, l.User, l.Host, ends, l.By, l.Block, l.Reason})
	}
	return table("ID TENANT USER HOST UNTIL BY BLOCK REASON", rows)
}
