package document

import (
	"slices"
	"strings"
)

// maxLeadBytes is how far into its line a JSON value may start.
const maxLeadBytes = 160

// flowDocument reads JSON or a Python literal that starts on the current line.
// Several objects in a row, as in JSON Lines, become a list.
func (p *parser) flowDocument() bool {
	line := p.Text[p.pos:min(p.lineEnd(p.pos), p.pos+maxLeadBytes)]
	lead := strings.IndexByte(line, '{')
	if list := strings.IndexByte(line, '['); list >= 0 && (lead < 0 || list < lead) {
		lead = list
	}
	if lead < 0 || lead > 0 && p.Text[p.pos+lead-1] != ' ' {
		return false
	}
	if lead > 0 && p.startsYAML() {
		return false
	}
	p.pos += lead
	start := p.pos
	if !p.flow(0) {
		p.Cut = !p.Partial && p.pos >= len(p.Text)
		return (p.Cut || p.Partial) && len(p.Nodes) > 1
	}
	if p.Nodes[0].Kind == Object && p.next() == '{' {
		p.Nodes = slices.Insert(p.Nodes, 0, Node{Kind: List, From: int32(start), Start: int32(start)})
		p.adopt(0, 1, "", start)
		for whole := true; whole && p.next() == '{'; {
			whole = p.flowMember(0, 0)
			p.Cut = !whole && p.pos >= len(p.Text)
		}
	}
	// A footnote such as [1] or a pair of braces in a sentence is not the answer's structure.
	return p.Outside() == 0 || len(p.Nodes) > 2 || p.Nodes[0].Kind == Object && len(p.Nodes) > 1
}

// startsYAML reports whether this line and the next both look like YAML, so that brackets on this one are a value in it.
func (p *parser) startsYAML() bool {
	next := p.lineEnd(p.pos) + 1
	if next = p.skipBlanks(min(next, len(p.Text))); next == len(p.Text) || p.Text[next] == '"' {
		return false
	}
	return (p.dashAt(p.pos) || p.colonAt(p.pos) > 0) && (p.dashAt(next) || p.colonAt(next) > 0)
}

// next skips white space and returns the byte after it, or 0 at the end.
func (p *parser) next() byte {
	for ; p.pos < len(p.Text); p.pos++ {
		if c := p.Text[p.pos]; !isSpace(c) {
			return c
		}
	}
	return 0
}

func (p *parser) flow(depth int) bool {
	kind, closer := Object, byte('}')
	switch p.next() {
	case '{':
	case '[':
		kind, closer = List, ']'
	default:
		end, ok := p.tokenEnd()
		if ok {
			p.scalar(end)
		}
		return ok
	}
	node := p.open(kind)
	p.pos++
	for p.next() != closer {
		if !p.flowMember(node, depth) {
			return false
		}
		if c := p.next(); c == ',' {
			p.pos++
		} else if c != closer {
			return false
		}
	}
	p.pos++
	p.Nodes[node].End = int32(p.pos)
	return true
}

// flowMember reads one member of parent. What was read of a broken member is kept.
func (p *parser) flowMember(parent, depth int) bool {
	if p.full(depth) {
		return false
	}
	from, key := p.pos, ""
	if p.Nodes[parent].Kind == Object {
		end, ok := p.tokenEnd()
		if !ok {
			return false
		}
		if key, p.pos = p.Text[p.pos:end], end; key[0] == '"' || key[0] == '\'' {
			key = key[1 : len(key)-1]
		}
		if p.next() != ':' {
			return false
		}
		p.pos++
	}
	child := len(p.Nodes)
	ok := p.flow(depth + 1)
	if child < len(p.Nodes) {
		p.adopt(parent, child, key, from)
	}
	return ok
}

// tokenEnd finds the end of the string, number or constant at the current position.
// A token that the end of the text cuts off moves the position there.
func (p *parser) tokenEnd() (int, bool) {
	if quote := p.next(); quote == '"' || quote == '\'' {
		end := p.quoteEnd(p.pos)
		if end < 0 {
			p.pos = len(p.Text)
		}
		return end, end >= 0
	}
	n := strings.IndexAny(p.Text[p.pos:], ",:]} \t\r\n")
	if n < 0 {
		p.pos = len(p.Text)
		return 0, false
	}
	word := p.Text[p.pos : p.pos+n]
	return p.pos + n, n > 0 && (kindOf(word) != String || word == "NaN" || word == "nan")
}

// quoteEnd returns the position after the string that opens at start, or -1 if it never closes.
func (p *parser) quoteEnd(start int) int {
	for i := start + 1; ; i++ {
		n := strings.IndexByte(p.Text[i:], p.Text[start])
		if n < 0 {
			return -1
		}
		i += n
		slashes := 0
		for p.Text[i-1-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 0 {
			return i + 1
		}
	}
}
