package backtest

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/termtext"
	"github.com/chainwatch/chainwatch/schemas"
)

// shownPerRule is how many changes of one rule, kind and triage the text lists.
const shownPerRule = 3

// Report sums up a backtest.
type Report struct {
	// Sessions and Events were compared. Incomplete sessions were left out.
	Sessions, Events, Incomplete int
	// Same and Changes count alerts. NotReplayed are stored ones that rest on more than their session's stored events.
	Same, Changes, NotReplayed int
	// Lost counts the sessions judged true positives whose gravest alert would be milder, or gone.
	Lost int

	// skipped counts the events that no worker has judged, and firstSkipped names the first few.
	skipped      int
	firstSkipped []string

	ruleset  string
	rulesets map[string]bool
	rules    map[string]*ruleCounts
	sessions map[incident.State]*sessionCounts
	shown    []Change
}

type ruleCounts struct {
	same int
	// changes counts by kind of change, and then by triage.
	changes map[[2]string]int
}

type sessionCounts struct{ all, begin, graver, milder, cease int }

func newReport(ruleset string) *Report {
	return &Report{
		ruleset: ruleset, rulesets: map[string]bool{}, rules: map[string]*ruleCounts{},
		sessions: map[incident.State]*sessionCounts{incident.TruePositive: {}, incident.FalsePositive: {}, "": {}},
	}
}

func (r *Report) rule(name string) *ruleCounts {
	if r.rules[name] == nil {
		r.rules[name] = &ruleCounts{changes: map[[2]string]int{}}
	}
	return r.rules[name]
}

func (r *Report) add(s *session) []Change {
	r.skipped += len(s.skipped)
	for _, id := range s.skipped[:min(len(s.skipped), shownPerRule-len(r.firstSkipped))] {
		r.firstSkipped = append(r.firstSkipped, termtext.Line(id, 40)+" of "+termtext.Line(s.name, 80))
	}
	if !s.complete() {
		r.Incomplete++
		return nil
	}
	stored := s.replayable()
	same, list := s.compare(stored)
	r.Sessions, r.Events, r.NotReplayed = r.Sessions+1, r.Events+len(s.compared), r.NotReplayed+len(s.stored)-len(stored)
	r.Same, r.Changes = r.Same+len(same), r.Changes+len(list)
	for _, alert := range stored {
		r.rulesets[alert.Ruleset] = true
	}
	for _, alert := range same {
		r.rule(alert.Rule).same++
	}
	for _, c := range list {
		counts, key := r.rule(cmp.Or(c.Before, c.After).Rule).changes, [2]string{c.Change, c.Triage}
		if counts[key]++; counts[key] <= shownPerRule {
			r.shown = append(r.shown, c)
		}
	}
	counts, before, after := r.sessions[s.overall()], loudness(stored), loudness(s.replayed)
	switch counts.all++; {
	case after > before && before == 0:
		counts.begin++
	case after > before:
		counts.graver++
	case after < before && after == 0:
		counts.cease++
	case after < before:
		counts.milder++
	}
	r.Lost = r.sessions[incident.TruePositive].milder + r.sessions[incident.TruePositive].cease
	return list
}

// WriteText writes the report for a person.
func (r *Report) WriteText(w io.Writer) error {
	t := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(t, "Replayed %d events of %d sessions with the ruleset %s.\n", r.Events, r.Sessions, r.ruleset)
	if len(r.rulesets) > 0 {
		fmt.Fprintf(t, "The stored alerts came from %s.\n", termtext.Line(strings.Join(slices.Sorted(maps.Keys(r.rulesets)), ", "), 400))
	}
	if r.Incomplete > 0 {
		fmt.Fprintf(t, "Sessions left out as incomplete: %d.\n", r.Incomplete)
	}
	if r.skipped > 0 {
		fmt.Fprintf(t, "Events skipped because they are dead letters or still wait for a worker: %d, such as %s.\n", r.skipped, strings.Join(r.firstSkipped, ", "))
	}
	if r.NotReplayed > 0 {
		fmt.Fprintf(t, "Stored alerts that one session's events cannot give, such as the fleet's, left out: %d.\n", r.NotReplayed)
	}
	fmt.Fprintf(t, "Alerts that stay: %d. Alerts that differ: %d.\n", r.Same, r.Changes)
	if r.Changes > 0 {
		r.writeRules(t)
		r.writeSessions(t)
		r.writeChanges(t)
	}
	if r.Lost > 0 {
		fmt.Fprintf(t, "\nSessions judged true positives that would alert more mildly, or not at all: %d.\n", r.Lost)
	}
	return t.Flush()
}

func (r *Report) writeRules(t io.Writer) {
	fmt.Fprint(t, "\nRULE\tSTAY\tAPPEAR\tVANISH\tCHANGE\n")
	for _, name := range slices.Sorted(maps.Keys(r.rules)) {
		counts := r.rules[name]
		if len(counts.changes) == 0 {
			continue
		}
		fmt.Fprintf(t, "%s\t%d", termtext.Line(name, 64), counts.same)
		for _, kind := range []string{appears, vanishes, changes} {
			right, wrong := counts.changes[[2]string{kind, string(incident.TruePositive)}], counts.changes[[2]string{kind, string(incident.FalsePositive)}]
			if fmt.Fprintf(t, "\t%d", right+wrong+counts.changes[[2]string{kind, ""}]); right+wrong > 0 {
				fmt.Fprintf(t, " (%d true, %d false)", right, wrong)
			}
		}
		fmt.Fprintln(t)
	}
}

func (r *Report) writeSessions(t io.Writer) {
	fmt.Fprint(t, "\nSESSIONS\tALL\tBEGIN TO ALERT\tTURN CRITICAL\tTURN WARNING\tFALL SILENT\n")
	for _, state := range []incident.State{incident.TruePositive, incident.FalsePositive, ""} {
		c := r.sessions[state]
		fmt.Fprintf(t, "%s\t%d\t%d\t%d\t%d\t%d\n", cmp.Or(state, "not judged"), c.all, c.begin, c.graver, c.milder, c.cease)
	}
}

func (r *Report) writeChanges(t io.Writer) {
	level := func(a *schemas.Alert) string {
		if a == nil {
			return "-"
		}
		if a.Shadow {
			return "shadow " + string(a.Severity)
		}
		return string(a.Severity)
	}
	fmt.Fprint(t, "\nRULE\tBEFORE\tAFTER\tTRIAGE\tSESSION\tAT\n")
	slices.SortStableFunc(r.shown, func(a, b Change) int {
		return cmp.Compare(cmp.Or(a.Before, a.After).Rule, cmp.Or(b.Before, b.After).Rule)
	})
	for _, c := range r.shown {
		a := cmp.Or(c.Before, c.After)
		at := a.Tool + " " + cmp.Or(a.Evidence.Value, a.Evidence.Text, a.Evidence.Reason)
		fmt.Fprintf(t, "%s\t%s\t%s\t%s\t%s\t%s\n", termtext.Line(a.Rule, 64), level(c.Before), level(c.After), cmp.Or(c.Triage, "-"),
			termtext.Line(a.Tenant+"/"+a.Session, 80), termtext.Line(at, 60))
	}
	if rest := r.Changes - len(r.shown); rest > 0 {
		fmt.Fprintf(t, "And %d more, which --json lists.\n", rest)
	}
}
