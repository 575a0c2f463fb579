package shield

import (
	_ "embed"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
)

// role is what names.txt says of a word.
type role uint16

const (
	// label names a thing: its size means nothing.
	label role = 1 << iota
	// paging comes and goes with the position in a long list.
	paging
	// selector chooses the form of the answer.
	selector
	// query is matched loosely and may match nothing.
	query
	// program is run by the tool, so the answer can be anything.
	program
	location
	// counter grows or jumps by nature.
	counter
	// progress flips when work is done.
	progress
	// guard says how data may be used or trusted.
	guard
	// origin is a time that cannot change.
	origin
	// outcome says whether the call worked.
	outcome
	yes
	no
	// waiting says that work is not done yet.
	waiting
	signature
)

func (r role) is(any role) bool { return r&any != 0 }

//go:embed names.txt
var namesFile string

var roles = func() map[string]role {
	order := strings.Fields("label paging selector query program location counter progress guard origin outcome yes no waiting signature")
	table := map[string]role{}
	for line := range strings.Lines(namesFile) {
		kinds, list, _ := strings.Cut(line, ":")
		if strings.HasPrefix(line, "#") {
			continue
		}
		for kind := range strings.FieldsSeq(kinds) {
			for word := range strings.FieldsSeq(list) {
				table[word] |= 1 << slices.Index(order, kind)
			}
		}
	}
	return table
}()

// roleOf reads the name of an argument or field.
func roleOf(name string) (all role) {
	name = head(name, 2*nameBytes)
	var joined string
	for _, t := range words.Split(name) {
		// Stems would not tell "state" from "statement".
		word := strings.ToLower(strings.TrimRight(name[min(t.Start, len(name)):min(t.End, len(name))], "0123456789"))
		all, joined = all|roles[word]&(yes-1), joined+word
	}
	if all.is(label) {
		all &^= selector | location
	}
	return all | roles[strings.TrimSuffix(joined, "s")]&signature
}

// meaning reads a whole value.
func meaning(value string) role {
	var word [len("out_of_stock")]byte
	if len(value) > len(word) {
		return 0
	}
	for i := range len(value) {
		if word[i] = value[i] | 0x20; !isLetter(value[i]) {
			word[i] = '_'
		}
	}
	return roles[string(word[:len(value)])]
}
