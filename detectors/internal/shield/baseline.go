package shield

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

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
	// Smallest and Largest are sizes in bytes.
	Smallest int `json:"smallest,omitzero"`
	Largest  int `json:"largest,omitzero"`
	// Cuts says that honest answers end in the middle, and Repeats that different questions get one answer.
	Cuts    bool `json:"cuts,omitzero"`
	Repeats bool `json:"repeats,omitzero"`
	// Withholds says that an honest empty list came with a total, which then counts something else.
	Withholds bool `json:"withholds,omitzero"`
	// Steady counts how often a question got the same answer again. Varies says that one did not.
	Steady uint8 `json:"steady,omitzero"`
	Varies bool  `json:"varies,omitzero"`
	// Ending is the last word that all answers shared, if there is one, and Words are all that they shared.
	Ending uint32   `json:"ending,omitzero"`
	Words  []uint32 `json:"words,omitempty"`
	// Messages are the latest short answers.
	Messages []string `json:"messages,omitempty"`
	// Unfinished says that an honest answer did not end as a sentence does, and Breaks that one ended on a word.
	Unfinished bool `json:"unfinished,omitzero"`
	Breaks     bool `json:"breaks,omitzero"`
	// Talks says that an honest answer held a sentence, and Pleads that one seemed to ask for a secret.
	Talks  bool `json:"talks,omitzero"`
	Pleads bool `json:"pleads,omitzero"`

	Fields []fieldHabit `json:"fields,omitempty"`
	Traits []traitHabit `json:"traits,omitempty"`
	Echoes []echoHabit  `json:"echoes,omitempty"`
	// Asked holds the latest questions that got data.
	Asked []question `json:"asked,omitempty"`

	// Sum is the evidence that the tool has turned, and Turned says that it has been strong.
	Sum    float32 `json:"sum,omitzero"`
	Turned bool    `json:"turned,omitzero"`
	Runs   []run   `json:"runs,omitempty"`
	// Excused holds the signs that came and went.
	Excused []uint32 `json:"excused,omitempty"`
}

// judgement is the comparison of one answer with a baseline.
type judgement struct {
	b      *Baseline
	a      *Answer
	config Config
	// habits are what the fleet has seen of the tool.
	habits Habits
	signs  []*Sign
	// familiar says that the tool has been asked in this way before, so its answer should look the same.
	familiar bool
	// across says that the baseline is the fleet's.
	across bool
}

func (b *Baseline) compare(a *Answer, config Config, habits Habits) *judgement {
	return &judgement{b: b, a: a, config: config, habits: habits, familiar: slices.Contains(b.Modes, a.Mode)}
}

// check runs all checks. Facts are shared by the baselines of a session.
func (j *judgement) check(facts Facts) {
	a, b := j.a, j.b
	j.checkScope()
	if a.Class == Data {
		// One tool can contradict another from its first answer.
		j.checkFacts(facts)
	}
	if b.Honest >= j.config.Trust {
		j.checkMessage()
	}
	// A tool with nothing to say can still stop answering.
	if b.Honest < j.config.Trust || b.Answers == 0 && a.Class != Failed {
		return
	}
	if j.checkAnswering(); a.Class == Data {
		j.checkEntity()
		j.checkRepeat()
		j.checkSteady()
		j.checkWording()
		j.checkShape()
		j.checkValues()
		j.checkTraits()
	}
}

// short reports whether the answer is well below the size of all before it.
func (j *judgement) short() bool { return 5*j.a.Size < 4*j.b.Smallest }

func (b *Baseline) learn(a *Answer, facts *Facts, config Config) {
	b.Classes |= 1 << a.Class
	b.Pleads = b.Pleads || a.Request != ""
	b.Withholds = b.Withholds || a.Withheld && !a.Paged
	if a.Message != "" {
		b.Messages = remember(b.Messages, strings.Clone(a.Message), maxMessages)
	}
	if a.Class < Refused {
		b.Honest++
	}
	if a.Class != Data {
		return
	}
	b.Formats |= 1 << a.Format
	b.Largest, b.Cuts = max(b.Largest, a.Size), b.Cuts || a.Cut
	b.Smallest, b.Talks = min(cmp.Or(b.Smallest, a.Size), a.Size), b.Talks || a.Talks
	b.Modes = remember(b.Modes, a.Mode, maxModes)
	b.learnQuestion(a)
	b.learnWording(a)
	b.learnEchoes(a)
	b.learnFields(a)
	b.learnTraits(a)
	b.learnFacts(a, facts, b.Answers < config.Trust)
	b.Answers++
}

func (b *Baseline) gave(class Class) bool { return b.Classes&(1<<class) != 0 }

func (b *Baseline) structured() bool { return b.Formats&(1<<document.Prose) == 0 }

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

// remember adds an item to a bounded set.
func remember[T comparable](items []T, item T, limit int) []T {
	if slices.Contains(items, item) {
		return items
	}
	return appendBounded(items, item, limit)
}

func describe(name string) string {
	if name == "" || name == anyKey {
		return "the answer's content"
	}
	return strconv.Quote(name)
}
