package document

import "strings"

// maxKeyBytes is the longest text before a colon that counts as a key.
const maxKeyBytes = 48

// yamlDocument reads block mappings and sequences, which also covers plain "Name: value" lines.
// It stops at the first line that is neither.
func (p *parser) yamlDocument() bool {
	if !p.dashAt(p.pos) && p.colonAt(p.pos) == 0 {
		return false
	}
	p.block(p.column(p.pos), 0)
	if p.Nodes[0].Kind == List && p.Outside() == 0 {
		return true
	}
	return len(p.Nodes) > 3 || len(p.Nodes) == 3 && p.Outside() == 0
}

func (p *parser) dashAt(i int) bool {
	return p.Text[i] == '-' && (i+1 == len(p.Text) || isSpace(p.Text[i+1]))
}

// colonAt returns the position of the colon that ends the key at i, or 0 if no key is there.
func (p *parser) colonAt(i int) int {
	text := p.Text[:min(len(p.Text), i+maxKeyBytes)]
	for j := i; j < len(text); j++ {
		if text[j]-'_' <= 'z'-'_' && text[j] != '`' {
			continue
		}
		switch text[j] {
		case ':':
			if j > i && (j+1 == len(p.Text) || isSpace(p.Text[j+1])) {
				return j
			}
			return 0
		case '\n', '\t', ',', ';', '=', '{', '[', '<', '#', '`', '|':
			return 0
		case '"', '\'':
			if j == i && !strings.Contains(p.Text[i:min(len(p.Text), i+maxKeyBytes)], p.Text[i:i+1]+":") {
				return 0
			}
		}
	}
	return 0
}

func (p *parser) column(i int) int { return i - strings.LastIndexByte(p.Text[:i], '\n') - 1 }

func (p *parser) skipBlanks(i int) int {
	for i < len(p.Text) && (p.Text[i] == ' ' || p.Text[i] == '\r') {
		i++
	}
	return i
}

// nextLine returns the position and indentation of the first text on a line after from.
// At the end of the text the indentation is -1.
func (p *parser) nextLine(from int) (pos, indent int) {
	if from < len(p.Text) && p.Text[from] != '\n' {
		from = p.lineEnd(from)
	}
	for end := from; end < len(p.Text); end = pos {
		if pos = p.skipBlanks(end + 1); pos < len(p.Text) && p.Text[pos] != '\n' {
			return pos, pos - end - 1
		}
	}
	return len(p.Text), -1
}

// block reads the mapping or sequence whose members start in the given column.
func (p *parser) block(indent, depth int) {
	kind := Object
	if p.dashAt(p.pos) {
		kind = List
	}
	node := p.open(kind)
	for colon := p.colonAt(p.pos); !p.full(depth); {
		from, key, child := p.pos, "", len(p.Nodes)
		if kind == Object {
			p.pos = colon
			key = bareKey(p.Text[from:p.pos])
		}
		p.pos++
		p.blockValue(kind, from, indent, depth)
		p.adopt(node, child, key, from)
		next, nextIndent := p.nextLine(p.pos)
		if nextIndent != indent || p.dashAt(next) != (kind == List) {
			return
		}
		if kind == Object {
			if colon = p.colonAt(next); colon == 0 {
				return
			}
		}
		p.pos = next
	}
}

// blockValue reads what follows the key or dash that began at from.
func (p *parser) blockValue(parent Kind, from, indent, depth int) {
	start := p.skipBlanks(p.pos)
	if start == len(p.Text) || p.Text[start] == '\n' {
		next, nextIndent := p.nextLine(p.pos)
		switch {
		case nextIndent > indent && (p.dashAt(next) || p.colonAt(next) > 0), nextIndent == indent && parent == Object && p.dashAt(next):
			p.pos = next
			p.block(nextIndent, depth+1)
			return
		case nextIndent <= indent:
			p.scalar(p.pos)
			return
		}
		start = next
	}
	p.pos = start
	if parent == List && (p.dashAt(start) || p.colonAt(start) > 0) {
		p.block(indent+start-from, depth+1)
		return
	}
	// Every deeper line belongs to the scalar, be it plain, quoted, literal or folded.
	end := p.lineEnd(start)
	for next, nextIndent := p.nextLine(end); nextIndent > indent; next, nextIndent = p.nextLine(end) {
		end = p.lineEnd(next)
	}
	for end > start && isSpace(p.Text[end-1]) {
		end--
	}
	if c := p.Text[start]; c != '[' && c != '{' || !p.inlineFlow(end, depth) {
		p.scalar(end)
	}
}

// inlineFlow reads a value in brackets that runs exactly to end.
func (p *parser) inlineFlow(end, depth int) bool {
	text, start, nodes := p.Text, p.pos, len(p.Nodes)
	p.Text = text[:end]
	ok := p.flow(depth) && p.pos == end
	if p.Text = text; !ok {
		p.pos, p.Nodes = start, p.Nodes[:nodes]
	}
	return ok
}
