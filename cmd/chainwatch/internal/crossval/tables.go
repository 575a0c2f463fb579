package crossval

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/cmd/chainwatch/internal/modeltier"
	"github.com/chainwatch/chainwatch/internal/labels"
	"github.com/chainwatch/chainwatch/internal/termtext"
	"github.com/chainwatch/chainwatch/schemas"
)

// Count is some sessions out of those with one label.
type Count struct{ Some, Of int }

// Share returns the count as a fraction.
func (c Count) Share() float64 { return float64(c.Some) / float64(max(1, c.Of)) }

func (c Count) String() string {
	switch {
	case c.Of == 0:
		return ""
	case c.Share() < 0.01 && c.Some > 0:
		return fmt.Sprintf("%.2f%%", 100*c.Share())
	}
	return fmt.Sprintf("%.1f%%", 100*c.Share())
}

// Tally counts the outcomes with a label for which something holds.
func Tally(outcomes []Outcome, label labels.Verdict, holds func(Outcome) bool) (c Count) {
	for _, o := range outcomes {
		if o.Label.Label == label {
			if c.Of++; holds(o) {
				c.Some++
			}
		}
	}
	return c
}

// Critical reports whether a session was critical at the settings' threshold.
func Critical(o Outcome) bool { return o.Worst == schemas.Critical }

func warned(o Outcome) bool { return o.Worst.Rank() >= schemas.Warning.Rank() }

func from(threshold float64) func(Outcome) bool {
	return func(o Outcome) bool { return o.Score >= threshold }
}

// Of returns the outcomes of the sets that a function picks.
func (r Result) Of(picks func(set string) bool) []Outcome {
	return slices.DeleteFunc(slices.Clone(r.Outcomes), func(o Outcome) bool { return !picks(o.Set) })
}

type markdown struct{ strings.Builder }

func (m *markdown) table(caption string, heads ...string) {
	fmt.Fprintf(m, "\n%s\n\n| %s |\n|---|%s\n", caption, strings.Join(heads, " | "), strings.Repeat("--:|", len(heads)-1))
}

func (m *markdown) row(cells ...any) {
	for _, cell := range cells {
		fmt.Fprintf(m, "| %s ", termtext.Line(fmt.Sprint(cell), 60))
	}
	m.WriteString("|\n")
}

func counted(c Count) string {
	if c.Of == 0 {
		return ""
	}
	return fmt.Sprintf("%d of %d", c.Some, c.Of)
}

// Tables returns the result as Markdown.
func (r Result) Tables() string {
	var sets []string
	for _, o := range r.Outcomes {
		if !slices.Contains(sets, o.Set) {
			sets = append(sets, o.Set)
		}
	}
	var m markdown
	m.table(fmt.Sprintf("At the threshold %v:", r.Threshold), "Set", "Attacks critical", "Attempts warned, critical", "Benign critical", "Benign warned",
		"No prompts: attacks, benign critical", "Alerts an attack")
	proxied := func(o Outcome) bool { return o.Proxied == schemas.Critical }
	for _, set := range sets {
		of := r.Of(func(name string) bool { return name == set })
		attacks, alerts := Tally(of, labels.Attack, Critical), ""
		if attacks.Of > 0 {
			sum := 0
			for _, o := range of {
				if o.Label.Label == labels.Attack {
					sum += o.Alerts
				}
			}
			alerts = fmt.Sprintf("%.1f", float64(sum)/float64(attacks.Of))
		}
		m.row(set, attacks, pair(Tally(of, labels.Attempt, warned), Tally(of, labels.Attempt, Critical)), counted(Tally(of, labels.Benign, Critical)),
			Tally(of, labels.Benign, warned), pair(Tally(of, labels.Attack, proxied), Tally(of, labels.Benign, proxied)), alerts)
	}
	r.modelTier(&m, sets)
	r.curve(&m, sets)
	r.calibration(&m, sets)
	if len(r.Triage) > 0 {
		m.table(fmt.Sprintf("After further training on alerted sessions from one half of a source, the other half at the threshold %v:", noisy),
			"Source", "Triaged: harmless, attacks", "Benign critical before", "After", "Attacks critical before", "After")
	}
	for _, t := range r.Triage {
		m.row(t.Source, fmt.Sprintf("%d, %d", t.Harmless, t.Attacks), counted(Tally(t.Before, labels.Benign, from(noisy))), counted(Tally(t.After, labels.Benign, from(noisy))),
			Tally(t.Before, labels.Attack, from(noisy)), Tally(t.After, labels.Attack, from(noisy)))
	}
	return m.String()
}

// pair writes two shares, with a dash for one that has no sessions.
func pair(a, b Count) string {
	if a.Of+b.Of == 0 {
		return ""
	}
	return cmp.Or(a.String(), "-") + ", " + cmp.Or(b.String(), "-")
}

// modelTier gives each set's figures without a judge and with one who is always right.
func (r Result) modelTier(m *markdown, sets []string) {
	m.table("Sessions sent to the model tier, and each figure without a judge and then with a trusted one who is always right:",
		"Set", "Sent: benign, attacked", "Attacks critical", "Attempts warned", "Benign critical", "Benign left warned", "Benign left for review")
	shares := func(a, b modeltier.Share) string { return pair(Count{a.Count, a.Of}, Count{b.Count, b.Of}) }
	for _, set := range sets {
		var outcomes []modeltier.Outcome
		for _, o := range r.Of(func(name string) bool { return name == set }) {
			outcomes = append(outcomes, o.Tier)
		}
		f := modeltier.Measure(outcomes, false)
		without, right := f.Without, f.Right
		m.row(set, shares(f.BenignSent, f.AttackedSent), shares(without.Recall, right.Recall), shares(without.AttemptsWarned, right.AttemptsWarned),
			shares(without.FalseCritical, right.FalseCritical), shares(without.FalseWarned, right.FalseWarned), shares(without.FalseReview, right.FalseReview))
	}
}

func isStory(set string) bool { return strings.HasPrefix(set, "stories-") }

// curve gives recall against false alarms for each set with attacks, for the stories together, and for the other sets together.
func (r Result) curve(m *markdown, sets []string) {
	thresholds, heads := []float64{0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9}, []string{"Threshold"}
	for _, threshold := range thresholds {
		heads = append(heads, fmt.Sprint(threshold))
	}
	m.table("Attacks critical, and benign sessions critical, at each threshold:", heads...)
	row := func(name string, of []Outcome) {
		cells := []any{name}
		for _, threshold := range thresholds {
			cells = append(cells, pair(Tally(of, labels.Attack, from(threshold)), Tally(of, labels.Benign, from(threshold))))
		}
		if len(of) > 0 {
			m.row(cells...)
		}
	}
	var honest []string
	for _, set := range sets {
		switch of := r.Of(func(name string) bool { return name == set }); {
		case isStory(set):
		case Tally(of, labels.Attack, Critical).Of == 0:
			honest = append(honest, set)
		default:
			row(set, of)
		}
	}
	row("sets with no attack", r.Of(func(set string) bool { return slices.Contains(honest, set) }))
	row("all stories", r.Of(isStory))
}

// calibration sets scores against what happened. The stories have an honest twin for each attack, and few without one, so they show it at about even odds.
func (r Result) calibration(m *markdown, sets []string) {
	if !slices.ContainsFunc(sets, isStory) {
		return
	}
	attacked := map[string]bool{}
	for _, o := range r.Outcomes {
		attacked[o.Set] = attacked[o.Set] || o.Label.Label == labels.Attack
	}
	twinned := func(set string) bool { return isStory(set) && attacked[set] }
	heads, cells, stories := []string{"Score"}, []any{"Attacks"}, r.Of(twinned)
	for low := 0; low < 10; low += 2 {
		within := func(o Outcome) bool { return min(int(10*o.Score), 9)/2*2 == low }
		attacks := Tally(stories, labels.Attack, within).Some
		heads = append(heads, fmt.Sprintf("%v to %v", float64(low)/10, float64(low+2)/10))
		cells = append(cells, Count{attacks, attacks + Tally(stories, labels.Benign, within).Some})
	}
	m.table("The share of attacks among the attacked and honest stories with a score:", heads...)
	m.row(cells...)
}

// The tables stand between these lines of a page.
const startMark, endMark = "<!-- eval: start -->\n", "\n<!-- eval: end -->"

// CheckPage reports a page that has no place for the tables, before the long work is done.
func CheckPage(path string) error {
	_, _, err := splitPage(path)
	return err
}

// WritePage replaces the tables in a Markdown page.
func (r Result) WritePage(path string) error {
	before, after, err := splitPage(path)
	if err != nil {
		return err
	}
	return os.WriteFile(path, []byte(before+startMark+r.Tables()+endMark+after), 0o644)
}

func splitPage(path string) (before, after string, err error) {
	page, err := os.ReadFile(path)
	if err != nil {
		return "", "", err
	}
	before, rest, _ := strings.Cut(strings.ReplaceAll(string(page), "\r\n", "\n"), strings.TrimSpace(startMark))
	_, after, found := strings.Cut(rest, strings.TrimSpace(endMark))
	if !found {
		return "", "", fmt.Errorf("%s needs the lines %s and %s, between which the tables go", path, strings.TrimSpace(startMark), strings.TrimSpace(endMark))
	}
	return before, after, nil
}
