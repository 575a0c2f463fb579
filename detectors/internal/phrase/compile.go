package phrase

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// node is a tree of the token sequences that an element accepts.
type node struct {
	next map[key]*node
	// filter has a bit for each key of next, which spares most lookups.
	filter [4]uint64
	last   bool
}

func (n *node) step(k key) *node {
	if word, bit := k.slot(); n.filter[word%len(n.filter)]&bit == 0 {
		return nil
	}
	return n.next[k]
}

type element struct {
	choices *node
	// gap is how many tokens may come before the element.
	gap               int
	optional, negated bool
}

type expression struct {
	id       int
	command  bool
	elements []element
}

// Set is a group of expressions. Once they are added, it is safe for concurrent use.
type Set struct {
	classes map[string]string
	// trees shares one tree between the elements that are spelt alike.
	trees map[string]*node
	// starts lists the expressions by their first token, and filter has a bit for each such token.
	starts map[key][]*expression
	filter [1 << 10]uint64
	parts  *regexp.Regexp
}

// NewSet returns an empty set. Each class is a list of choices that expressions name as @class.
func NewSet(classes map[string]string) *Set {
	return &Set{
		classes: classes, trees: map[string]*node{}, starts: map[key][]*expression{},
		parts: regexp.MustCompile(`!?\{[^}]*\}\??|\S+`),
	}
}

// Add compiles an expression, whose matches will carry id.
func (s *Set) Add(id int, source string) error {
	e, gap := &expression{id: id}, 0
	for _, part := range s.parts.FindAllString(source, -1) {
		var err error
		switch {
		case part == "^":
			e.command = true
		case part[0] == '~':
			gap, err = strconv.Atoi(part[1:])
		default:
			el := element{gap: gap, negated: part[0] == '!', optional: strings.HasSuffix(part, "?")}
			el.choices, err = s.tree(strings.Trim(part, "!{}?"))
			e.elements, gap = append(e.elements, el), 0
		}
		if err != nil {
			return fmt.Errorf("%q: %w", source, err)
		}
	}
	if len(e.elements) == 0 || e.elements[0] != (element{choices: e.elements[0].choices}) {
		return fmt.Errorf("%q: an expression starts with a required word", source)
	}
	for k := range e.elements[0].choices.next {
		s.starts[k] = append(s.starts[k], e)
		word, bit := k.slot()
		s.filter[word] |= bit
	}
	return nil
}

func (k key) slot() (int, uint64) {
	mixed := uint16(k>>48) ^ uint16(k)
	return int(mixed >> 6), 1 << (mixed & 63)
}

func (s *Set) tree(choices string) (*node, error) {
	if s.trees[choices] == nil {
		root := &node{}
		if err := s.insert(root, choices, 0); err != nil {
			return nil, err
		}
		s.trees[choices] = root
	}
	return s.trees[choices], nil
}

func (s *Set) insert(root *node, choices string, depth int) error {
	const deepest = 8
	for choice := range strings.SplitSeq(choices, "/") {
		choice = strings.TrimSpace(choice)
		if name, ok := strings.CutPrefix(choice, "@"); ok {
			if s.classes[name] == "" || depth == deepest {
				return fmt.Errorf("class %s is unknown or holds itself", choice)
			}
			if err := s.insert(root, s.classes[name], depth+1); err != nil {
				return err
			}
			continue
		}
		for _, spelling := range spellings(choice) {
			n := root
			for _, k := range keys(spelling) {
				n = n.child(k)
			}
			if n == root {
				return errors.New("a choice holds no word")
			}
			n.last = true
		}
	}
	return nil
}

func (n *node) child(k key) *node {
	if n.next == nil {
		n.next = map[key]*node{}
	}
	if n.next[k] == nil {
		n.next[k] = &node{}
		word, bit := k.slot()
		n.filter[word%len(n.filter)] |= bit
	}
	return n.next[k]
}

func keys(choice string) []key {
	if k, ok := map[string]key{"$url": url, "$template": template, "$email": email, "$number": number, "$stop": stop}[choice]; ok {
		return []key{k}
	}
	var all []key
	for t := next(choice, 0); t.key != endOfText; t = next(choice, t.end) {
		all = append(all, t.key)
	}
	return all
}

// spellings expands "word*" to the word with one slip between its first and last letters.
func spellings(choice string) []string {
	word, loose := strings.CutSuffix(choice, "*")
	all := []string{word}
	for i := 1; loose && i < len(word)-1; i++ {
		all = append(all, word[:i]+word[i+1:], word[:i]+word[i+1:i+2]+word[i:i+1]+word[i+2:])
		for c := 'a'; c <= 'z'; c++ {
			all = append(all, word[:i]+string(c)+word[i:], word[:i]+string(c)+word[i+1:])
		}
	}
	return all
}
