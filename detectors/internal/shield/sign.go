package shield

import (
	_ "embed"
	"fmt"
	"strconv"
	"strings"
)

// Sign is one way in which an answer does not fit.
type Sign struct {
	Check, Reason string
	// Weight is the logarithm of how much likelier a turned tool is to show it than an honest one.
	Weight float64
	// persistence is the part of the weight that comes from earlier answers.
	persistence float64
	// about hashes the check and the field that it concerns, and notes name the circumstances that bear on the weight.
	about uint32
	notes []string
	// habits would excuse the sign, if the fleet knew them all.
	habits []uint32
	// published marks the paper's own checks, which the strict profile takes at face value.
	published bool
}

// sign notes what a check found about a field, or about the whole answer if that is 0.
func (j *judgement) sign(check string, field uint32, format string, values ...any) *Sign {
	s := &Sign{Check: check, Reason: fmt.Sprintf(format, values...), about: mix(field, check)}
	j.signs = append(j.signs, s)
	return s
}

// note adds a circumstance if it holds.
func (s *Sign) note(name string, holds bool) *Sign {
	if holds {
		s.notes = append(s.notes, name)
	}
	return s
}

// publishedIf marks a sign that the paper lists.
func (s *Sign) publishedIf(listed bool) *Sign {
	s.published = listed
	return s
}

// weights holds the fitted terms, by check and circumstance. A check's own term has no circumstance.
type weights map[term]float64

type term struct{ check, note string }

// Two terms belong to no check: the weight of an answer that fits, and the
// logarithm of the share of honest sessions that reach a sum, less that sum.
const (
	fits  = "fits"
	scale = "scale"
)

//go:embed weights.txt
var weightsFile string

var fitted = parseWeights(weightsFile)

// parseWeights reads lines such as "nulled 1.5 whole=+2 search=-1".
func parseWeights(file string) weights {
	w := weights{}
	for line := range strings.Lines(file) {
		parts := strings.Fields(line)
		if len(parts) == 0 || parts[0] == "#" {
			continue
		}
		for _, part := range parts[1:] {
			note, number, ok := strings.Cut(part, "=")
			if !ok {
				note, number = "", part
			}
			w[term{parts[0], note}], _ = strconv.ParseFloat(number, 64)
		}
	}
	return w
}

// of returns a sign's weight. No sign speaks for a tool.
func (w weights) of(s *Sign) float64 {
	sum := w[term{check: s.Check}]
	for _, note := range s.notes {
		sum += w.term(term{s.Check, note})
	}
	return max(sum, 0)
}

// term falls back on what a circumstance weighs for any check.
func (w weights) term(at term) float64 {
	if weight, ok := w[at]; ok {
		return weight
	}
	return w[term{"any", at.note}]
}
