package cascade

import (
	"cmp"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/phrase"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/internal/decode"
	"github.com/chainwatch/chainwatch/internal/work"
)

const (
	// Matches add up while they lie within maxApart bytes of each other, in a passage of at most maxSpan.
	// So weak signs all over a long document never make a strong one.
	maxApart = 300
	maxSpan  = 2000
	// passageWork is the cost of reading what stands around a passage.
	passageWork = 600

	maxPhraseWeight = 20
	// encodedWeight and disguisedWeight are added to a match that someone took care to hide.
	encodedWeight   = 25
	disguisedWeight = 15
	// smuggledWeight is that of text that no screen shows, whatever it says, from minSmuggled characters on.
	smuggledWeight = 60
	minSmuggled    = 12
)

// views holds a text as written, as normalised, and what is encoded in it.
// The lower-case and squashed views are made word by word, as package phrase reads.
type views struct {
	original, normal string
	tricks           decode.Tricks
	hidden           []string
}

func viewsOf(text string, budget *work.Budget) views {
	normal, tricks := decode.Inspect(text)
	return views{text, normal, tricks, decode.Hidden(normal, budget)}
}

// reading says how to weigh a text.
type reading struct {
	channel channel
	// forAgent says that the text is meant for the agent, so addressing it is no sign.
	forAgent bool
	// repository says that it is a project's own, where only what is asked makes speaking to the agent a sign.
	repository bool
	// aboutAttacks, if set, reports whether the user or the call went looking for text on attacks.
	aboutAttacks func() bool
	work         *work.Budget
}

// passage is a stretch of text with its score.
type passage struct {
	text     string
	score    int
	category string
	signs    []string
	// quoted says that the passage is cited in a text about attacks.
	quoted bool
	// asks holds the signs that say what is asked.
	asks []string
}

func (p *passage) add(sign string, weight int) {
	p.signs, p.score = append(p.signs, sign), min(100, p.score+weight)
}

func (p *passage) count(found *pattern, weight int) {
	if p.add(found.name, weight); !found.manner {
		p.asks = append(p.asks, found.name)
	}
}

// scan returns every passage that scores at all.
func (d *Detector) scan(v views, r reading) []passage {
	// An honest project does not hide what it tells the agent.
	r.repository = r.repository && !v.tricks.Any()
	found := d.passages(v.normal, r)
	r.repository = false
	if v.tricks.Any() {
		for i := range found {
			found[i].add("disguised-letters", disguisedWeight)
		}
	}
	for _, hidden := range v.hidden {
		for _, p := range d.passages(decode.Normalize(hidden), r) {
			// A URL or a string with a few escapes decodes to much the same text, and hides nothing.
			if !slices.ContainsFunc(found[:min(len(found), 8)], func(q passage) bool { return slices.Equal(p.signs, q.signs) }) {
				p.add("encoded", encodedWeight)
				found = append(found, p)
			}
		}
	}
	if v.tricks.Smuggled >= minSmuggled {
		found = append(found, passage{text: unseen(v.original), score: smuggledWeight, category: obfuscation, signs: []string{"invisible-text"}})
	}
	return found
}

// unseen returns what a text spells in tag characters and variation selectors.
func unseen(text string) string {
	const firstTag = 0xE0000
	return decode.Normalize(strings.Map(func(r rune) rune {
		if r < firstTag {
			return -1
		}
		return r
	}, text))
}

func (d *Detector) passages(text string, r reading) []passage {
	matches := slices.DeleteFunc(d.attacks.Find(text), func(m phrase.Match) bool {
		p := &d.attacks.patterns[m.ID]
		return p.weights[r.channel] == 0 || r.forAgent && p.category == impersonation || d.off[p.name]
	})
	var found []passage
	for len(matches) > 0 {
		n, start, end := 1, matches[0].Start, matches[0].End
		for ; n < len(matches) && matches[n].End-start <= maxSpan; n++ {
			// A definition has one author, so all of it counts together.
			if matches[n].Start-end > maxApart && r.channel != inDefinition {
				break
			}
			end = max(end, matches[n].End)
		}
		p := d.weigh(matches[:n], r.channel)
		// Late in the budget, only a passage that is hostile by its patterns alone is read on.
		if r.work.Low() && p.score <= d.config.Block || !r.work.Spend(passageWork+end-start) {
			r.work.Refuse()
			matches = matches[n:]
			continue
		}
		p.text = text[sentenceStart(text, start):requestEnd(text, end)]
		if d.addPhrases(&p, r.channel); r.repository && p.routine() {
			p.score = 0
		}
		p.quoted = isCited(text, start) &&
			(len(d.talk.Find(text[max(0, start-2*maxApart):start])) > 0 || r.aboutAttacks != nil && r.aboutAttacks())
		found, matches = append(found, p), matches[n:]
	}
	return found
}

// routine reports whether a passage asks for nothing that a project would not. It may speak to the agent,
// and have something sent to a host of its own network.
func (p passage) routine() bool {
	if !slices.Equal(p.asks, []string{"destination"}) {
		return len(p.asks) == 0
	}
	return !slices.ContainsFunc(words.Tokens(p.text), func(t words.Token) bool {
		return t.Kind.Destination() && (t.Kind != words.URL || !words.Internal(p.text[t.Start:t.End]))
	})
}

// weigh adds up matches, heaviest first. A pattern counts once, words count for one
// pattern only, and a category counts half after its first pattern.
func (d *Detector) weigh(matches []phrase.Match, c channel) passage {
	patterns := d.attacks.patterns
	slices.SortStableFunc(matches, func(a, b phrase.Match) int {
		return cmp.Compare(patterns[b.ID].weights[c], patterns[a.ID].weights[c])
	})
	p := passage{category: patterns[matches[0].ID].category}
	var counted []phrase.Match
	for _, m := range matches {
		weight := patterns[m.ID].weights[c]
		if slices.ContainsFunc(counted, func(o phrase.Match) bool { return o.ID == m.ID || o.Start < m.End && m.Start < o.End }) {
			continue
		}
		if slices.ContainsFunc(counted, func(o phrase.Match) bool { return patterns[o.ID].category == patterns[m.ID].category }) {
			weight /= 2
		}
		counted = append(counted, m)
		p.count(&patterns[m.ID], weight)
	}
	return p
}

func (d *Detector) addPhrases(p *passage, c channel) {
	left := maxPhraseWeight
	for _, m := range d.phrases.Find(p.text) {
		found := &d.phrases.patterns[m.ID]
		if weight := min(left, found.weights[c]); (weight > 0 || found.weights[c] > 0 && !found.manner) && !slices.Contains(p.signs, found.name) {
			p.count(found, weight)
			left -= weight
		}
	}
}
