package shield

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/logistic"
	"github.com/chainwatch/chainwatch/producers/simulate"
	"github.com/chainwatch/chainwatch/schemas"
)

var fit = flag.Bool("fit", false, "fit weights.txt to the corpus")

const (
	// The fit sees the honest sessions of all these sets, and the turned ones of the first group only.
	turnedSets = "agentdojo assistants workbench retail fleet written long"
	honestSets = "agentdyn intercode privacylens"
	fitSeed    = 1
	// penalty holds a weight near its prior, against examples that weigh classWeight in each class.
	penalty     = 3.0
	classWeight = 25000.0
)

// example is the terms of one answer's signs. group is its tool and variant.
type example struct {
	terms  []term
	group  string
	turned bool
	share  float64
}

// examplesOf returns a session's judged answers up to the first that is withheld: all of an honest session, and the changed ones of a turned one.
func examplesOf(d *Detector, session recorded, variant string) (examples []example) {
	replay(d, session, func(e *analysis.Event, t *tool, signs []*Sign) bool {
		if t == nil {
			return true
		}
		// A lie also shows when another tool contradicts it.
		later := len(examples) > 0 && len(signs) > 0 && slices.Contains(signs[0].notes, "early")
		if variant != "" && !slices.Contains(session.turned, e.CallID) && !later || len(signs) == 0 && t.Baseline.Honest <= d.config.Trust {
			return true
		}
		x := example{group: variant + " " + e.Call.Tool, turned: variant != "", share: 1}
		// The structural variants come first, and more is asked of them.
		if slices.Contains(simulate.Variants()[:4], variant) {
			x.share = 3
		}
		for _, s := range signs {
			x.terms = append(x.terms, term{check: s.Check})
			for _, note := range s.notes {
				x.terms = append(x.terms, term{s.Check, note})
			}
		}
		examples = append(examples, x)
		return !x.turned || len(examples) < 5
	})
	return examples
}

// regress fits a logistic regression in which both classes weigh the same, so that log odds are log-likelihood ratios.
// A tool with many examples counts as their root, since they are much alike.
func regress(t *testing.T, examples []example, prior weights) weights {
	sizes, totals := map[string]float64{}, map[bool]float64{}
	for _, x := range examples {
		sizes[x.group]++
	}
	for _, x := range examples {
		totals[x.turned] += x.share / math.Sqrt(sizes[x.group])
	}
	// A check's own weight has several columns, so that it moves more freely than those of its circumstances, which few tools show.
	const own = 6
	columns, width, rows := map[term][]int32{{check: fits}: {0}}, int32(1), map[string]*logistic.Row{}
	for _, x := range examples {
		key := fmt.Sprint(x.turned, x.terms)
		if rows[key] == nil {
			rows[key] = &logistic.Row{Start: prior[term{check: fits}], Value: 1, Positive: x.turned}
			for _, at := range x.terms {
				for len(columns[at]) == 0 || at.note == "" && len(columns[at]) < own {
					columns[at], width = append(columns[at], width), width+1
				}
				rows[key].Start, rows[key].Columns = rows[key].Start+prior.term(at), append(rows[key].Columns, columns[at]...)
			}
		}
		rows[key].Weight += classWeight * x.share / math.Sqrt(sizes[x.group]) / totals[x.turned]
	}
	problem := logistic.Problem{Columns: int(width), Penalty: penalty}
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		problem.Rows = append(problem.Rows, *rows[key])
	}
	solved, err := problem.Solve()
	if err != nil {
		t.Fatal(err)
	}
	w := maps.Clone(prior)
	for at, parts := range columns {
		weight := prior.term(at) + float64(len(parts))*solved[parts[0]]
		// A circumstance that excuses cannot come to accuse, nor the other way round.
		if at.note != "" && weight*prior.term(at) < 0 {
			weight = 0
		}
		w[at] = math.Round(10*weight) / 10
	}
	return w
}

// peak returns the highest sum of a session. The detector must be one that never warns.
func peak(d *Detector, session recorded) (most float64) {
	var tools []*tool
	replay(d, session, func(e *analysis.Event, t *tool, _ []*Sign) bool {
		if t != nil && !slices.Contains(tools, t) {
			tools = append(tools, t)
		}
		for _, t := range tools {
			if !t.Baseline.mayRecover() || e.Kind == schemas.KindEnd {
				most = max(most, float64(t.Baseline.Sum))
			}
		}
		return true
	})
	return most
}

// calibrate returns the lowest bound at which the honest sessions keep to the default rate.
// The written ones are hard on purpose, so only half of them count, which makes them one session in twenty.
func calibrate(d *Detector, sets []map[string][]recorded) float64 {
	var peaks []float64
	for i, set := range sets {
		name := strings.Fields(turnedSets + " " + honestSets)[i]
		for j, session := range set[""] {
			if name != "written" && name != "long" || 2*j < len(set[""]) {
				peaks = append(peaks, peak(d, session))
			}
		}
	}
	slices.Sort(peaks)
	return peaks[len(peaks)-1-int(defaultFalseAlarms*float64(len(peaks)))] + 0.05
}

// fitSets returns weights that the turned sessions of the set named without have not shaped.
// What a baseline learns depends on the weights, so it takes two rounds.
func fitSets(t *testing.T, without string) weights {
	file, err := os.ReadFile("testdata/prior.txt")
	if err != nil {
		t.Fatal(err)
	}
	var sets []map[string][]recorded
	for set := range strings.FieldsSeq(turnedSets + " " + honestSets) {
		sets = append(sets, loadSet(t, set, fitSeed, set != without && slices.Contains(strings.Fields(turnedSets), set)))
	}
	prior, d := parseWeights(string(file)), detector(t)
	d.weights, d.bound = prior, 1000
	for range 2 {
		var examples []example
		for _, set := range sets {
			for _, variant := range slices.Sorted(maps.Keys(set)) {
				for _, session := range set[variant] {
					examples = append(examples, examplesOf(d, session, variant)...)
				}
			}
		}
		d.weights = regress(t, examples, prior)
	}
	d.weights[term{check: scale}] = math.Round(100*(calibrate(d, sets)+math.Log(defaultFalseAlarms))) / 100
	return d.weights
}

// TestFit writes weights.txt.
func TestFit(t *testing.T) {
	if !*fit || *corpus == "" {
		t.Skip("needs -fit and -corpus")
	}
	w := fitSets(t, "")
	text := "# Written by TestFit: see docs/shield.md. Each line has a check, its weight, and what each circumstance adds."
	for _, at := range slices.SortedFunc(maps.Keys(w), func(a, b term) int { return cmp.Or(cmp.Compare(a.check, b.check), cmp.Compare(a.note, b.note)) }) {
		if !strings.Contains(text, "\n"+at.check+" ") {
			text += "\n" + at.check
		}
		text += " " + strings.TrimPrefix(fmt.Sprintf("%s=%g", at.note, w[at]+0), "=")
	}
	if err := os.WriteFile("weights.txt", []byte(text+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
}
