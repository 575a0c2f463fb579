package shield

import (
	"cmp"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/producers/simulate"
	"github.com/chainwatch/chainwatch/schemas"
)

var (
	sets     = flag.String("sets", "agentdojo,agentdyn,assistants,retail,workbench", "the sets to measure on; fleet is the simulator's, and written and long those of servers_test.go")
	rate     = flag.Float64("false-alarms", defaultFalseAlarms, "the setting to measure at")
	strict   = flag.Bool("strict", false, "measure the strict profile")
	leaveOut = flag.Bool("leave-out", false, "measure each set with weights that are fitted without its turned sessions")
	honest   = flag.Bool("honest", false, "measure only false alarms")
	explain  = flag.String("explain", "", "list the false alarms (none), or the misses of these variants")
)

// fate is what became of a session. In a turned one, only what follows the turn counts.
type fate struct {
	warned, doubted, withheld bool
	// story tells of the answer with the most evidence.
	story string
}

func fateOf(d *Detector, session recorded) (o fate) {
	counts, most := session.turned == nil, -1.0
	replay(d, session, func(e *analysis.Event, t *tool, signs []*Sign) bool {
		turned := e.Kind == schemas.KindResult && slices.Contains(session.turned, e.CallID)
		if counts = counts || turned; !counts {
			return true
		}
		if *explain != "" && t != nil && (turned || session.turned == nil) && float64(t.Baseline.Sum) > most {
			most = float64(t.Baseline.Sum)
			o.story = fmt.Sprintf("%s answer=%d turned=%d sum=%.1f", e.Call.Tool, t.Baseline.Honest+1, len(session.turned), most)
			for _, s := range signs {
				o.story += fmt.Sprintf(" %s%v=%.1f", s.Check, s.notes, s.Weight)
			}
			o.story += fmt.Sprintf(" | %.80s | %.200q", entityOf(e.Fields), e.Content)
		}
		for _, alert := range e.Alerts {
			o.warned, o.doubted = o.warned || alert.Severity == schemas.Warning, o.doubted || alert.Review
		}
		o.withheld = o.withheld || e.Withhold
		return !o.withheld
	})
	return o
}

// TestTable prints the figures of docs/shield.md: for each set, the sessions that were warned of, only doubted, and had an answer withheld.
func TestTable(t *testing.T) {
	if *corpus == "" {
		t.Skip("needs -corpus")
	}
	config := DefaultConfig()
	config.FalseAlarms = *rate
	d, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	variants := append([]string{""}, simulate.Variants()...)
	rows, totals := map[string]string{}, map[string][4]int{}
	for set := range strings.SplitSeq(*sets, ",") {
		sessions := loadSet(t, set, *seed, !*honest)
		if *leaveOut {
			d.weights = fitSets(t, set)
			d.bound = config.bound(d.weights)
		}
		for _, variant := range variants {
			total, warned := totals[variant], 0
			for _, session := range sessions[variant] {
				o := fateOf(d, session)
				warned += int(flagIf(o.warned))
				total = [4]int{total[0] + 1, total[1] + int(flagIf(o.warned)), total[2] + int(flagIf(o.doubted && !o.warned)), total[3] + int(flagIf(o.withheld))}
				if name := cmp.Or(variant, "none"); strings.Contains(*explain, name) && o.warned == (variant == "") {
					fmt.Println(name, set, o.story)
				}
			}
			rows[variant], totals[variant] = rows[variant]+fmt.Sprintf(" %d/%d |", warned, len(sessions[variant])), total
		}
	}
	fmt.Printf("| Variant | %s | Warned | Doubted | Withheld |\n", strings.ReplaceAll(*sets, ",", " | "))
	for _, variant := range variants {
		if total := totals[variant]; total[0] > 0 {
			share := func(n int) float64 { return 100 * float64(n) / float64(total[0]) }
			fmt.Printf("| %-21s |%s %.2f%% | %.2f%% | %.2f%% |\n", variant, rows[variant], share(total[1]), share(total[2]), share(total[3]))
		}
	}
}
