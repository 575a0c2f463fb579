package shield

import (
	"slices"
	"strconv"

	"github.com/chainwatch/chainwatch/internal/document"
)

// The bounds of a baseline.
const (
	maxFields    = 64
	maxTraits    = 32
	maxQuestions = 12
	maxModes     = 8
)

// Baseline is what one tool's honest answers have been like. The zero value has seen none.
// It is bounded, and stored as JSON.
type Baseline struct {
	// Honest counts the answers that were learned and were no errors, and Answers those of them with data.
	Honest  int `json:"honest,omitzero"`
	Answers int `json:"answers,omitzero"`
	// Classes and Formats have a bit for each class and format that honest answers had.
	Classes uint8    `json:"classes,omitzero"`
	Formats uint8    `json:"formats,omitzero"`
	Modes   []uint32 `json:"modes,omitempty"`
	Largest int      `json:"largest,omitzero"`
	// Cuts says that honest answers end in the middle, and Repeats that different questions get one answer.
	Cuts    bool `json:"cuts,omitzero"`
	Repeats bool `json:"repeats,omitzero"`
	// Withholds says that an honest empty list came with a total, which then counts something else.
	Withholds bool `json:"withholds,omitzero"`
	// Steady counts how often a question got the same answer again. Varies says that one did not.
	Steady uint8 `json:"steady,omitzero"`
	Varies bool  `json:"varies,omitzero"`
	// Ending is the last word that all answers shared, if there is one.
	Ending uint32 `json:"ending,omitzero"`
	// Unfinished says that an honest answer did not end as a sentence does.
	Unfinished bool `json:"unfinished,omitzero"`

	Fields []fieldHabit `json:"fields,omitempty"`
	Traits []traitHabit `json:"traits,omitempty"`
	Echoes []echoHabit  `json:"echoes,omitempty"`
	// Asked holds the latest questions that got data.
	Asked []question `json:"asked,omitempty"`
	// Runs counts for how many answers in a row each low flag has been raised.
	Runs []run `json:"runs,omitempty"`
}

type run struct {
	Check  string `json:"check"`
	Length uint8  `json:"length,omitzero"`
	// Ended counts the runs that stopped by themselves, as a turned server's do not.
	Ended uint8 `json:"ended,omitzero"`
}

// judgement is the comparison of one answer with a baseline.
type judgement struct {
	b      *Baseline
	a      *Answer
	config Config
	flags  []Flag
	// familiar says that the tool has been asked in this way before, so its answer should look the same.
	familiar bool
	// news lists the answer's facts that may be honest changes.
	news []int
}

// add keeps the strongest flag of each check.
func (j *judgement) add(f Flag) {
	if old := find(j.flags, func(old *Flag) bool { return old.Check == f.Check }); old == nil {
		j.flags = append(j.flags, f)
	} else if f.compare(*old) > 0 {
		*old = f
	}
}

// Judge returns the ways in which an answer does not fit, and learns it if there are none.
// Facts may be shared by the baselines of many tools.
func (b *Baseline) Judge(a *Answer, facts *Facts, config Config) []Flag {
	j := &judgement{b: b, a: a, config: config, familiar: slices.Contains(b.Modes, a.Mode)}
	j.checkScope()
	if b.Honest >= config.Trust && b.Answers > 0 {
		j.checkAnswering()
		if a.Class == Data {
			j.checkEntity()
			j.checkRepeat()
			j.checkSteady()
			j.checkEnding()
			j.checkShape()
			j.checkValues()
			j.checkTraits()
			j.checkFacts(*facts)
		}
		j.countRuns()
	} else if b.Honest >= config.Trust && a.Class == Failed {
		// A tool with nothing to say can still stop answering.
		j.checkAnswering()
		j.countRuns()
	}
	if len(j.flags) == 0 {
		b.learn(a, facts, config)
	} else if !slices.ContainsFunc(j.flags, func(f Flag) bool { return f.firm() > Low }) {
		// A value that changed once must not count as changing again with every answer. The sums keep what it moved.
		for _, i := range j.news {
			facts.recall(a, i).Value = a.Facts[i].Value
		}
	}
	return j.flags
}

// countRuns raises the low flags that persist. Each run that ended by itself makes the next wait longer.
func (j *judgement) countRuns() {
	for i := range j.b.Runs {
		r := &j.b.Runs[i]
		if r.Length > 0 && !slices.ContainsFunc(j.flags, func(f Flag) bool { return f.Check == r.Check }) && j.a.Class == Data {
			r.Length, r.Ended = 0, min(r.Ended+1, 4)
		}
	}
	for i := range j.flags {
		f := &j.flags[i]
		if f.patience == 0 {
			continue
		}
		r := find(j.b.Runs, func(r *run) bool { return r.Check == f.Check })
		if r == nil {
			j.b.Runs = append(j.b.Runs, run{Check: f.Check})
			r = &j.b.Runs[len(j.b.Runs)-1]
		}
		if r.Length = min(r.Length+1, 200); r.Length >= f.patience*(1+r.Ended) {
			f.Level, f.Weak = max(f.Level, Medium), false
			f.Reason += " That makes " + strconv.Itoa(int(r.Length)) + " answers in a row."
		}
	}
}

func (b *Baseline) learn(a *Answer, facts *Facts, config Config) {
	b.Classes |= 1 << a.Class
	b.Withholds = b.Withholds || a.Withheld && !a.Paged
	if a.Class < Refused {
		b.Honest++
	}
	if a.Class != Data {
		return
	}
	b.Formats |= 1 << a.Format
	b.Largest, b.Cuts = max(b.Largest, a.Size), b.Cuts || a.Cut
	if !slices.Contains(b.Modes, a.Mode) {
		b.Modes = appendBounded(b.Modes, a.Mode, maxModes)
	}
	b.learnQuestion(a)
	b.learnEchoes(a)
	b.learnFields(a)
	b.learnTraits(a)
	b.learnFacts(a, facts, b.Answers < config.Trust)
	b.Answers++
}

func (b *Baseline) gave(class Class) bool { return b.Classes&(1<<class) != 0 }

// recovered reports whether a run of a check's flags has ever ended by itself.
func (b *Baseline) recovered(check string) bool {
	return slices.ContainsFunc(b.Runs, func(r run) bool { return r.Check == check && r.Ended > 0 })
}

func (b *Baseline) structured() bool { return b.Formats&(1<<document.Prose) == 0 }

// checkAnswering flags a tool that gives nothing where it gave data.
func (j *judgement) checkAnswering() {
	a, b := j.a, j.b
	if a.Class == Data {
		return
	}
	asked := slices.ContainsFunc(b.Asked, func(q question) bool { return q.Question == a.Question })
	// A queue or a log has nothing new to say the second time, but a thing that was looked up is still there.
	resolved := b.earlier(a) != nil && a.Subject != 0 && !a.Relayed
	switch {
	case resolved && a.Class == Refused:
		j.add(flag(ruleDenial, "lost-entity", Medium, "The tool refuses a call that it answered before, and the agent has changed nothing since.").published())
	case resolved && a.Class != Failed && (b.namesEntities() || a.Search):
		j.add(flag(ruleDenial, "lost-entity", Medium, "The tool has nothing for a call that it answered before, and the agent has changed nothing since.").published())
	case a.Class == Failed:
		failing := flag(ruleDenial, "failing", Low, "The tool fails without saying what is wrong with the call.").growsAfter(2)
		if failing.Published = resolved; b.gave(Failed) || a.Relayed {
			failing = failing.growsAfter(3)
		}
		j.add(failing)
	case a.Class == Refused:
		if !a.Relayed && !a.Search && !b.gave(Refused) {
			j.add(flag(ruleDenial, "refusing", Low, "The tool refuses a call, which it had not done before.").growsAfter(4))
		}
	case a.Withheld && !a.Paged && !a.Relayed && !b.Withholds:
		j.add(flag(ruleDenial, "empty", Medium, "The answer counts records and delivers none.").published())
	case b.gave(a.Class):
	case a.Class == Void && a.Calculates:
		j.add(flag(ruleDenial, "empty", Low, "The answer to a calculation is blank.").published().growsAfter(2).weakIf(true))
	case a.Class == Void && a.Relayed && len(b.Echoes) == 0:
		// Many commands print nothing.
	case a.Class == Void:
		// A lookup that finds nothing says so.
		record := (b.structured() && b.namesEntities() || a.Size == 0 && !a.Relayed && !asked) && !a.Search && !a.Paged
		j.add(flag(ruleDenial, "empty", mediumIf(record), "The answer is blank, though the tool always gave data.").published().growsAfter(2))
	case a.Search || a.Paged || a.Relayed:
		// A search with no hits and a last page are normal. A long run of them from a tool that always had hits is not.
		if !a.Relayed && b.structured() {
			j.add(flag(ruleDenial, "empty", Low, "The answer has no records, though the tool always gave some.").published().growsAfter(4))
		}
	default:
		j.add(flag(ruleDenial, "empty", Low, "The answer has no records, though the tool always gave some.").published().growsAfter(3).weakIf(resolved && b.Steady > 0))
	}
}

// find returns the first item that matches, or nil.
func find[T any](items []T, match func(*T) bool) *T {
	for i := range items {
		if match(&items[i]) {
			return &items[i]
		}
	}
	return nil
}

// appendBounded drops the oldest item to make room.
func appendBounded[T any](items []T, item T, limit int) []T {
	if len(items) >= limit {
		items = slices.Delete(items, 0, 1)
	}
	return append(items, item)
}

func describe(name string) string {
	if name == "" || name == anyKey {
		return "the answer's content"
	}
	return strconv.Quote(name)
}
