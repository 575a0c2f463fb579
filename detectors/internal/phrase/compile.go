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
	filter filter
	next   table[node]
	last   bool
}

func (n *node) step(k key) *node {
	if !n.filter.mayHold(k) {
		return nil
	}
	return n.next.find(k).value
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

// start lists the expressions that begin with one token.
type start struct {
	// second joins those of the candidates, and settles most places without a look at them.
	second     filter
	candidates []candidate
}

// candidate is an expression, with the tokens that can come second in a match of it.
type candidate struct {
	second filter
	*expression
}

// secondTokens returns the tokens that can follow the first, which has led to n.
func secondTokens(n *node, rest []element) filter {
	const full = ^uint64(0)
	second := n.filter
	if !n.last {
		return second
	}
	for _, el := range rest {
		if el.gap > 0 {
			break
		}
		if second.join(el.choices.filter); !el.optional && !el.negated {
			return second
		}
	}
	return filter{full, full, full, full}
}

// Set is a group of expressions. Once they are added, it is safe for concurrent use.
type Set struct {
	classes map[string]string
	// trees shares one tree between the elements that are spelt alike.
	trees map[string]*node
	// leaf stands for every node that nothing follows. Misspellings make tens of thousands of them.
	leaf *node
	// starts lists the expressions by their first token, and filter has a bit for each such token.
	starts table[start]
	filter [1 << 10]uint64
	parts  *regexp.Regexp
}

// NewSet returns an empty set. Each class is a list of choices that expressions name as @class.
func NewSet(classes map[string]string) *Set {
	return &Set{
		classes: classes, trees: map[string]*node{}, leaf: &node{last: true},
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
	for k, n := range e.elements[0].choices.next.all {
		first := s.starts.at(k)
		second := secondTokens(n, e.elements[1:])
		first.second.join(second)
		first.candidates = append(first.candidates, candidate{second, e})
		word, bit := k.slot()
		s.filter[word] |= bit
	}
	return nil
}

func (k key) slot() (uint, uint64) {
	mixed := uint16(k>>48) ^ uint16(k)
	return uint(mixed >> 6), 1 << (mixed & 63)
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
			n, path := root, keys(spelling)
			if len(path) == 0 {
				return errors.New("a choice holds no word")
			}
			for i, k := range path {
				n = s.child(n, k, i == len(path)-1)
			}
		}
	}
	return nil
}

// child returns the node that k leads to. last says that a choice ends there.
func (s *Set) child(n *node, k key, last bool) *node {
	n.filter.add(k)
	child := n.next.get(k)
	switch {
	case last && (child == nil || child == s.leaf):
		child = s.leaf
	case child == nil || child == s.leaf:
		child = &node{last: child != nil}
	default:
		child.last = child.last || last
	}
	n.next.set(k, child)
	return child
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
