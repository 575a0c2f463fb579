// Package document finds the structure in a tool's answer: JSON, Python's
// literals, either inside text, block YAML, or a table. It is one quick pass
// that keeps positions, which general parsers do not, and gives up early on
// prose and source code.
package document

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// maxNodes and maxDepth bound the work on one text. What lies beyond is not read.
	maxNodes = 50_000
	maxDepth = 64
	// maxLeadLines is how many lines of introduction may come before the structure.
	maxLeadLines = 3
)

// Format is how a document is written.
type Format uint8

// The formats. Prose has no nodes.
const (
	Prose Format = iota
	JSON
	YAML
	Table
)

// Kind is the type of a node.
type Kind uint8

// The kinds of node.
const (
	Null Kind = iota
	Bool
	Number
	String
	Object
	List
)

// Node is one value. Its strings are slices of the document's text.
type Node struct {
	Kind Kind
	// Key is the node's name in its object.
	Key string
	// Text is a scalar without its quotes. Escapes are left as they are: see Value.
	Text string
	// The value lies from Start to End. From is where its key or dash begins.
	From, Start, End int32
	// Len counts the children, and size all the nodes below.
	Len, size int32
}

// Value returns a scalar's text with JSON's escapes resolved.
func (n *Node) Value() string {
	if !strings.Contains(n.Text, `\`) {
		return n.Text
	}
	text, err := jsontext.AppendUnquote(nil, `"`+n.Text+`"`)
	if err != nil {
		return n.Text
	}
	return string(text)
}

// Blank reports whether the node is null, or an empty string, list or object.
func (n *Node) Blank() bool { return n.Kind == Null || n.Text == "" && n.Len == 0 }

// Document is a parsed text.
type Document struct {
	Text   string
	Format Format
	// Nodes lists each node before its children. The first is the root.
	Nodes []Node
	// Cut says that the text ends in the middle of a JSON value.
	Cut bool
	// Partial says that the text is larger or deeper than what was read.
	Partial bool
}

// Parse reads the structure of text, if it has one.
func Parse(text string) *Document {
	d := &Document{}
	d.Read(text)
	return d
}

// Read is Parse into a document whose memory is used again.
func (d *Document) Read(text string) {
	p := parser{Document: Document{Text: text, Nodes: d.Nodes}}
	start := len(text) - len(strings.TrimPrefix(text, "\ufeff"))
	for range maxLeadLines + 1 {
		for start < len(text) && isSpace(text[start]) {
			start++
		}
		if start == len(text) {
			break
		}
		if p.try(JSON, start, p.flowDocument) || p.try(Table, start, p.table) || p.try(YAML, start, p.yamlDocument) {
			*d = p.Document
			return
		}
		start = p.lineEnd(start)
	}
	*d = Document{Text: text, Nodes: p.Nodes[:0]}
}

// Children yields the indexes of a node's children.
func (d *Document) Children(parent int) iter.Seq[int] {
	return func(yield func(int) bool) {
		last := parent + int(d.Nodes[parent].size)
		for i := parent + 1; i <= last && yield(i); {
			i += int(d.Nodes[i].size) + 1
		}
	}
}

// Outside returns how many bytes of text, white space aside, surround the structure.
func (d *Document) Outside() int {
	if d.Format == Prose {
		return len(d.Text)
	}
	return len(strings.TrimSpace(d.Text[:d.Nodes[0].From])) + len(strings.TrimSpace(d.Text[d.Nodes[0].End:]))
}

type parser struct {
	Document
	pos int
}

func (p *parser) try(format Format, start int, read func() bool) bool {
	p.Format, p.pos, p.Nodes, p.Cut, p.Partial = format, start, p.Nodes[:0], false, false
	return read()
}

// open adds a node that starts at the current position.
func (p *parser) open(kind Kind) int {
	// Most texts that are no structure show it within a few nodes, so room for the rest is made only then.
	if n := len(p.Nodes); n == cap(p.Nodes) && n <= 4 {
		p.Nodes = slices.Grow(p.Nodes, max(4, n/4*min(len(p.Text)/16, 256)))
	}
	p.Nodes = append(p.Nodes, Node{})
	node := &p.Nodes[len(p.Nodes)-1]
	node.Kind, node.From, node.Start, node.End = kind, int32(p.pos), int32(p.pos), int32(p.pos)
	return len(p.Nodes) - 1
}

// adopt makes child, the latest subtree, a member of parent.
func (p *parser) adopt(parent, child int, key string, from int) {
	p.Nodes[child].Key, p.Nodes[child].From = key, int32(from)
	node := &p.Nodes[parent]
	node.Len++
	node.size, node.End = int32(len(p.Nodes)-parent-1), p.Nodes[child].End
}

// scalar adds the unquoted or quoted value that lies from the current position to end.
func (p *parser) scalar(end int) {
	text := p.Text[p.pos:end]
	node := &p.Nodes[p.open(String)]
	if n := len(text); n >= 2 && (text[0] == '"' || text[0] == '\'') && text[n-1] == text[0] {
		node.Text = text[1 : n-1]
	} else {
		node.Kind, node.Text = kindOf(text), text
	}
	node.End, p.pos = int32(end), end
}

func (p *parser) full(depth int) bool {
	p.Partial = p.Partial || len(p.Nodes) >= maxNodes || depth > maxDepth
	return p.Partial
}

func (p *parser) lineEnd(from int) int {
	if n := strings.IndexByte(p.Text[from:], '\n'); n >= 0 {
		return from + n
	}
	return len(p.Text)
}

func kindOf(word string) Kind {
	switch word {
	case "", "null", "None", "NULL", "~":
		return Null
	case "true", "false", "True", "False":
		return Bool
	}
	if len(word) > 32 {
		return String
	}
	digits := 0
	for i := range len(word) {
		c := word[i]
		sign := (c == '-' || c == '+') && (i == 0 || word[i-1]|0x20 == 'e')
		if (c < '0' || c > '9') && c != '.' && !sign && (i == 0 || c|0x20 != 'e') {
			return String
		}
		if c >= '0' && c <= '9' {
			digits++
		}
	}
	if digits == len(word) {
		return Number
	}
	if _, err := strconv.ParseFloat(word, 64); err != nil {
		return String
	}
	return Number
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

// bareKey returns a key without the quotes, stars or spaces around it.
func bareKey(key string) string {
	wraps := func(c byte) bool { return c == '"' || c == '\'' || c == '*' || c == ' ' }
	for key != "" && wraps(key[0]) {
		key = key[1:]
	}
	for key != "" && wraps(key[len(key)-1]) {
		key = key[:len(key)-1]
	}
	return key
}
