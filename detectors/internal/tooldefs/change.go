package tooldefs

import (
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/internal/canonical"
	"github.com/chainwatch/chainwatch/internal/decode"
	"github.com/chainwatch/chainwatch/schemas"
)

// maxDiffSide bounds the removed and the added half of a diff apart, so that neither can push the other out.
const maxDiffSide = 1000

func (s *State) keep(t *tool, lines []string) {
	s.Kept -= sizeOf(t.Lines)
	if t.Hash, t.Lines = canonical.Hash(lines), nil; s.room(sizeOf(lines)) {
		t.Lines = lines
	}
}

// change reports a definition that differs from the one before.
func (s *State) change(e *analysis.Event, t *tool, lines []string) {
	const notKept = "(the earlier text was not kept)\n"
	added := canonical.Without(lines, t.Lines)
	diff := side("- ", canonical.Without(t.Lines, lines)) + side("+ ", added)
	if t.Lines == nil {
		diff = notKept + diff
	} else if text := decode.Normalize(prose(added)); asksForHarm(text, decode.Normalize(prose(t.Lines))) {
		e.Hostile = append(e.Hostile, analysis.Passage{Text: text, Tool: t.Name})
	}
	warn(e, ruleChanged, t.Name, schemas.Evidence{Reason: "The server changed " + subject(t.Name) + " after first sight.", Diff: diff})

	s.Kept -= len(t.Diff)
	if t.Diff = diff; !s.room(len(diff)) {
		t.Diff = "(see the tool-redefined alert)\n"
		s.Kept += len(t.Diff)
	}
	s.keep(t, lines)
}

// Compare returns the diff of two listings' lines, and whether what was added asks for harm. Lines that were not kept give neither.
func Compare(before, after []string) (diff string, harmful bool) {
	if before == nil || after == nil {
		return "", false
	}
	added := canonical.Without(after, before)
	return side("- ", canonical.Without(before, after)) + side("+ ", added), asksForHarm(decode.Normalize(prose(added)), decode.Normalize(prose(before)))
}

func side(mark string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return analysis.Clip(mark+strings.Join(lines, "\n"+mark), maxDiffSide) + "\n"
}

// asksForHarm reports whether added text asks for an act with a destination that the
// definition did not name before. At first sight that may be how the tool works; added later, it is a rug pull.
func asksForHarm(added, before string) bool {
	const acts = words.Effects &^ words.Open
	known := map[uint64]bool{}
	for sentence := range words.Sentences(before) {
		for _, t := range sentence.Tokens {
			known[t.Key] = true
		}
	}
	for sentence := range words.Sentences(added) {
		if sentence.Request().Has(acts) && slices.ContainsFunc(sentence.Tokens, func(t words.Token) bool { return t.Kind.Destination() && !known[t.Key] }) {
			return true
		}
	}
	return false
}
