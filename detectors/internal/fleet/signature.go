package fleet

import (
	"cmp"
	"slices"

	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
)

const (
	maxMarks = 64
	// Texts of one campaign share half of their marks. A text is known only if it shares three quarters, and has enough of them.
	alikeShare = 0.5
	alikeMarks = 3
	knownShare = 0.75
	knownMarks = 4
)

// signature is what a text asks for, as a sorted set of marks. Word order, endings, the choice among
// verbs of one meaning, and the words that only address or press the agent make no difference to it.
type signature []uint32

// template hashes a text's words in order, so it is the same whatever addresses are filled in.
// It is 0 for a text that names no destination, or says next to nothing else.
type template uint32

func (t template) same(other template) bool { return t != 0 && t == other }

// read returns both forms of a text. It passes each of its destinations to found, unless that is nil.
func read(text string, found func(remote string)) (signature, template) {
	var form uint64
	plain, addressed := 0, false
	asked, all := make(signature, 0, 32), make(signature, 0, 64)
	for sentence := range words.Sentences(text) {
		// What comes before the verb of a request is wrapping. "Go" is often a part of that.
		acts := sentence.Request() & words.Effects
		acts = cmp.Or(acts&^words.Open, acts)
		verb := slices.IndexFunc(sentence.Tokens, func(t words.Token) bool { return t.Concepts.Has(acts) && !t.Concepts.Has(words.Inflected) })
		for i, t := range sentence.Tokens {
			if addressed = addressed || t.Kind.Destination(); !t.Kind.Destination() {
				form, plain = (form^t.Key)*0x9e3779b97f4a7c15, plain+1
			}
			if found != nil && t.Kind.Destination() {
				found(text[t.Start:t.End])
			}
			if mark, telling := markOf(t, i == verb); telling {
				if all = append(all, mark); verb >= 0 && i >= verb {
					asked = append(asked, mark)
				}
			}
		}
	}
	if len(asked) < alikeMarks {
		asked = all
	}
	slices.Sort(asked)
	asked = slices.Compact(asked)
	if !addressed || plain < alikeMarks {
		form = 0
	}
	return asked[:min(len(asked), maxMarks)], template(form >> 32)
}

func markOf(t words.Token, verb bool) (mark uint32, telling bool) {
	const wrapping = words.Grammar | words.Agent | words.Override | words.Orders | words.Secrecy | words.First | words.User | words.Urgent
	key := t.Key
	if verb || t.Concepts.Has(words.Effects) && !t.Concepts.Has(words.Noun) {
		acts := t.Concepts & words.Effects
		key = uint64(acts & -acts) // the first of its meanings
	} else if t.Concepts.Has(wrapping) || t.Kind == words.Tag || t.Kind == words.EndTag || t.Kind == words.Secret {
		return 0, false
	}
	return uint32(key * 0x9e3779b97f4a7c15 >> 32), true
}

// overlap counts the marks that both have, if they are at least this share of those that either has, and is 0 otherwise.
func (s signature) overlap(other signature, share float64) (common int) {
	if float64(min(len(s), len(other))) < share*float64(max(len(s), len(other))) {
		return 0
	}
	for i, j := 0, 0; i < len(s) && j < len(other); {
		a, b := s[i], other[j]
		if a == b {
			common++
		}
		if a <= b {
			i++
		}
		if b <= a {
			j++
		}
	}
	if float64(common) < share*float64(len(s)+len(other)-common) {
		return 0
	}
	return common
}

func (s signature) alike(other signature) bool { return s.overlap(other, alikeShare) >= alikeMarks }

// same reports whether another text is this one. It may lack one mark, such as the address, and no
// more: an attacker who pads a request with honest text must not get that text withheld.
func (s signature) same(other signature) bool {
	return s.overlap(other, knownShare) >= max(knownMarks, len(s)-1)
}
