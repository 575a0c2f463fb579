package terminal

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/coverage"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/termtext"
)

// Emitters lists machines, one to a line, under the number in each state.
func Emitters(machines []coverage.Machine, states map[coverage.State]int) string {
	var counts []string
	var all, trouble int
	for _, state := range coverage.States() {
		if count := states[state]; count > 0 {
			all, counts = all+count, append(counts, fmt.Sprintf("%d %s", count, state))
		}
		if state.Trouble() {
			trouble = all
		}
	}
	if all == 0 {
		return "No such machine has checked in, enrolled or sent events.\n"
	}
	var rows [][]string
	for _, m := range machines {
		seen, mode, user := "never", termtext.Line(string(m.Mode), 12), termtext.Line(m.User, 24)
		if !m.LastSeen.IsZero() {
			seen = incident.Age(time.Since(m.LastSeen))
		}
		if m.PolicyMode != "" {
			mode = fmt.Sprintf("%s (policy: %s)", cmp.Or(mode, "-"), m.PolicyMode)
		}
		var agents []string
		for _, a := range m.Agents {
			agents = append(agents, termtext.Line(a.Name, 24)+":"+string(a.Hooks))
		}
		rows = append(rows, []string{
			m.ID, string(m.State), m.Tenant, termtext.Line(m.Host, 32), user, map[bool]string{true: "verified", false: "claimed"}[m.Verified], m.Group,
			seen, termtext.Line(m.Release, 20), mode, m.Spool(), fmt.Sprint(uint64(m.Dropped) + uint64(m.Refused)), strings.Join(agents, " "),
		})
	}
	return fmt.Sprintf("Machines: %d, in trouble: %d (%s)\n\n", all, trouble, strings.Join(counts, ", ")) +
		table("ID STATE TENANT HOST USER IDENTITY GROUP SEEN VERSION MODE SPOOL LOST AGENTS", rows)
}
