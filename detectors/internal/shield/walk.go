package shield

import (
	"cmp"
	"math"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/internal/document"
)

// The bounds of one answer's summary.
const (
	maxAnswerFields = 96
	maxAnswerFacts  = 48
	maxValues       = 8
	nameBytes       = 40
	// anyKey stands for keys that are data, such as dates or the names asked for.
	anyKey = "*"
)

// Field sums up the values at one path of an answer. All records of a list share their paths.
type Field struct {
	Path   uint32 `json:"path"`
	Parent uint32 `json:"parent,omitzero"`
	Name   string `json:"name,omitzero"`
	// Seen counts the values, Blank those that are null or empty, and Objects those with members.
	Seen    int `json:"seen"`
	Blank   int `json:"blank,omitzero"`
	Objects int `json:"objects,omitzero"`
	// Nulls counts the blank values that are null.
	Nulls int `json:"nulls,omitzero"`
	// Records is the length of the longest list here, and Declared what a count beside it says.
	Records  int `json:"records,omitzero"`
	Declared int `json:"declared,omitzero"`
	// Values are the first quantities.
	Values []float64 `json:"values,omitempty"`
	// Last counts the parent's objects up to the last one that had the field.
	Last int `json:"last,omitzero"`
	// Time is the first time, in Unix seconds, and Decimals says that a quantity is written with a point.
	Time     float64 `json:"time,omitzero"`
	Decimals bool    `json:"decimals,omitzero"`
	// Phrase says that the quantities stand among words.
	Phrase bool `json:"phrase,omitzero"`
	// Sentence says that a value is several words long.
	Sentence bool `json:"sentence,omitzero"`
}

// cursor is the walker's scratch space for one field.
type cursor struct {
	role role
	// last is the field's value in the previous record of the list at node list, and gap the step that led to it.
	last scalar
	list int
	gap  float64
	// traits holds one more than the index of each of the field's traits.
	traits [traitKinds]uint8
}

// walker fills in an answer in one pass over its document.
type walker struct {
	*Answer
	doc     document.Document
	args    []analysis.Field
	asked   []asked
	cursors []cursor
	// slots is a hash table from a path to one more than its index in Fields.
	slots  [256]uint8
	server uint32
	// owner hashes the id of the outermost record.
	owner     uint32
	enveloped bool
	// period holds the first two times among the arguments.
	period [2]float64
	// names remembers what keys mean, since the same few come in record after record.
	names [256]name
	words words.Reader
}

// name is what a key says by itself.
type name struct {
	hash uint64
	role role
	data bool
}

func (w *walker) nameOf(key string) name {
	h := xxh3.HashString(key)
	known := &w.names[uint8(h)]
	if known.hash != h {
		*known = name{h, roleOf(key), key != "" && isDataKey(key)}
	}
	return *known
}

func (w *walker) reset(e *analysis.Event, content string) {
	if w.Answer == nil {
		w.Answer = &Answer{}
	}
	*w.Answer = Answer{
		Tool: hash(e.Call.Tool), Size: len(content), Digest: hash(content), Partial: e.Truncated, Time: e.Time.Unix(), Acts: changesThings(e),
		Fields: w.Fields[:0], Traits: w.Traits[:0], Facts: w.Facts[:0], Echoes: w.Echoes[:0], Words: w.Words[:0],
	}
	w.doc = document.Document{Text: content, Nodes: w.doc.Nodes[:0]}
	w.args, w.cursors, w.slots, w.enveloped = e.Fields[:min(len(e.Fields), 32)], w.cursors[:0], [256]uint8{}, false
	w.server, w.owner = hash(e.Call.Server), 0
}

func (w *walker) read() {
	w.readEntities()
	if w.doc.Format != document.Prose {
		w.visit(0, place{about: w.Question ^ w.server})
	} else if !w.Relayed {
		w.readFigures()
	}
	w.readEchoes()
	w.readBatch()
	w.readTotals()
}

// place says where a node stands.
type place struct {
	parent uint32
	// list is one more than the index of the nearest list above, and record is set on its items.
	list   int
	record bool
	// ranked says that the list is the bulk of the answer, so that its order may be meant.
	ranked bool
	// about identifies the thing that the node describes. It is 0 if nothing does.
	about uint32
	// id hashes the nearest id before the node, by which other tools of the server may know the same thing.
	id uint32
	// object counts the parent's objects so far.
	object int
	// name is the nearest key above.
	name string
}

// field returns the index of the field with this key and parent, or -1 if there is no room for it.
func (w *walker) field(key string, known name, at *place) int {
	path := uint32((known.hash + uint64(at.parent)) * 0x9e3779b97f4a7c15 >> 32)
	slot := uint8(path)
	for ; w.slots[slot] != 0; slot++ {
		if i := int(w.slots[slot]) - 1; w.Fields[i].Path == path {
			return i
		}
	}
	if len(w.Fields) == maxAnswerFields {
		w.Partial = true
		return -1
	}
	if key == "" {
		key, known = at.name, name{role: w.nameOf(at.name).role}
	}
	w.Fields, w.cursors = append(w.Fields, Field{Path: path, Parent: at.parent, Name: head(key, nameBytes)}), append(w.cursors, cursor{role: known.role})
	if w.slots[slot] = uint8(len(w.Fields)); w.Signature == "" && known.role.is(signature) {
		w.Signature = key
	}
	return len(w.Fields) - 1
}

// visit reads a node and all below it. It returns the node's field and, for a scalar, its value.
func (w *walker) visit(i int, at place) (int, scalar) {
	node := &w.doc.Nodes[i]
	key, known := node.Key, w.nameOf(node.Key)
	if key != "" && (w.matchKey(key, at.parent) || known.data) {
		if key, known = anyKey, w.nameOf(anyKey); at.about != 0 {
			at.about = mix(at.about, node.Key)
		}
	}
	f := w.field(key, known, &at)
	if f < 0 {
		return f, scalar{}
	}
	if seconds, ok := moment(node.Key); ok {
		w.readMoment(f, seconds, &at)
	}
	field := &w.Fields[f]
	field.Seen, field.Last = field.Seen+1, at.object
	if node.Kind < document.Object && !node.Blank() {
		w.matchValue(node.Text, f)
		return f, w.readScalar(f, node.Text, &at)
	}
	below := place{parent: field.Path, list: at.list, ranked: at.ranked, about: at.about, name: field.Name}
	switch {
	case node.Blank():
		field.Blank++
		field.Nulls += int(flagIf(node.Kind == document.Null))
	case node.Kind == document.List:
		field.Records = max(field.Records, int(node.Len))
		below.list, below.record, below.about = i+1, true, 0
		below.ranked = at.list == 0 && 2*int(node.End-node.Start) >= len(w.doc.Text)
		previous, last := -1, int32(0)
		for child := range w.doc.Children(i) {
			last = w.doc.Nodes[child].End
		}
		for child := range w.doc.Children(i) {
			if w.visit(child, below); previous == i+1 || previous >= 0 && w.doc.Nodes[child].End == last {
				w.readRank(f, at.id, previous, child)
			}
			if direction := w.link(previous, child); direction != 0 {
				w.trait(f, Chain).count(direction)
			}
			previous = child
		}
	default:
		field.Objects++
		below.object = field.Objects
		if at.record {
			below.about = w.identity(i)
		} else if at.about != 0 {
			below.about = mix(at.about, key)
		}
		w.visitMembers(i, below)
	}
	return f, scalar{}
}

// visitMembers also compares each number with the one before it, each time likewise, and a list with its stated count.
func (w *walker) visitMembers(parent int, at place) {
	var before [factKinds]scalar
	declared, list := 0, -1
	// whole is the last word of a key such as total_seats, which the keys of its parts end with too.
	whole, total := "", 0.0
	for i := range w.doc.Children(parent) {
		f, value := w.visit(i, at)
		switch node := &w.doc.Nodes[i]; {
		case f < 0:
		case w.cursors[f].role.is(label) && len(node.Text) > 3 && !strings.Contains(node.Text, "."):
			// An outermost record starts with its own id, and later ones point elsewhere.
			if at.id = mix(w.server, node.Text); parent == 0 {
				w.owner = cmp.Or(w.owner, at.id)
				at.id = w.owner
			}
		case w.Fields[f].Records > 0:
			list = f
		case value.kind == Quantity || value.kind == Moment:
			if other := before[value.kind]; other.kind != 0 {
				w.trait(f, [factKinds]TraitKind{Quantity: Relation, Moment: Sequence}[value.kind]).count(cmp.Compare(value.number, other.number))
			}
			if key := w.doc.Nodes[i].Key; value.kind == Quantity && hasPrefixFold(key, "total") {
				whole, total = key[len("total"):], value.number
			} else if value.kind == Quantity && whole != "" && strings.HasSuffix(key, whole) {
				w.trait(f, Within).count(sign(value.number <= total))
			}
			if before[value.kind] = value; w.cursors[f].role.is(counter) && value.number < math.MaxInt32 {
				declared = int(value.number)
			}
		}
	}
	if list >= 0 && at.list == 0 {
		w.Fields[list].Declared = declared
	}
}

// link is 1 if a record begins where the one before it ended, as the legs of a journey do, and -1 if it is the other way round.
func (w *walker) link(previous, next int) int {
	const widest = 12
	nodes := w.doc.Nodes
	if previous < 0 || nodes[next].Kind != document.Object || nodes[next].Len > widest || nodes[previous].Len != nodes[next].Len {
		return 0
	}
	direction, lengths := 0, uint64(0)
	for n := range w.doc.Children(next) {
		lengths |= 1 << (len(nodes[n].Text) % 64)
	}
	for p := range w.doc.Children(previous) {
		// Times and amounts coincide by chance.
		if nodes[p].Kind != document.String || len(nodes[p].Text) < 2 || isDigit(nodes[p].Text[0]) {
			continue
		}
		if lengths>>(len(nodes[p].Text)%64)&1 == 0 {
			continue
		}
		for n := range w.doc.Children(next) {
			if nodes[n].Text == nodes[p].Text && nodes[n].Key != nodes[p].Key {
				direction += cmp.Compare(p-previous, n-next)
			}
		}
	}
	return cmp.Compare(direction, 0)
}

func (w *walker) readScalar(f int, text string, at *place) scalar {
	field, c := &w.Fields[f], &w.cursors[f]
	value := scalarOf(text, c.role)
	switch value.kind {
	case Quantity:
		field.addValue(value.number, text)
	case Polar:
		w.trait(f, Polarity).count(int(value.number))
	case Moment:
		w.readMoment(f, value.number, at)
		field.Time = cmp.Or(field.Time, value.number)
	default:
		if number, phrase, ok := figureIn(text); ok && !c.role.is(label|paging) {
			field.addValue(number, text)
			if field.Phrase = true; len(text) > 12 && !w.Acts {
				w.addFact(Fact{Key: phrase ^ w.server, Path: field.Path, Kind: Figure, Value: number})
			}
		}
		w.Waiting = w.Waiting || meaning(text).is(waiting)
		field.Sentence = field.Sentence || isSentence(text)
		w.Talks = w.Talks || field.Sentence
	}
	// Any list may be in order of time, but hardly in order of birth.
	dated := at.list > 0 && value.kind == Moment && !c.role.is(origin)
	if (at.ranked || dated) && c.list == at.list && value.kind == c.last.kind && value.kind != Polar {
		order := w.trait(f, Order)
		order.Dated = dated
		order.count(cmp.Or(cmp.Compare(value.number, c.last.number), strings.Compare(value.text, c.last.text)))
	}
	c.list, c.last = at.list, value
	if (value.kind != 0 || len(text) > 30 && at.id != 0) && at.about != 0 {
		fact := Fact{Key: mix(at.about, field.Name), Path: field.Path, Kind: value.kind, Value: value.number}
		if fact.In = w.owner; field.Name == anyKey {
			// A value without a name means what its tool measures.
			fact.In = w.Tool
		}
		if value.kind == 0 {
			fact.Kind, fact.Value = Text, float64(hash(text))
		}
		if at.id != 0 {
			fact.ID = mix(at.id, field.Name)
		}
		w.addFact(fact)
	}
	return value
}

func (f *Field) addValue(number float64, text string) {
	if len(f.Values) < maxValues {
		f.Values, f.Decimals = append(f.Values, number), f.Decimals || strings.Contains(text, ".")
	}
}

func (w *walker) addFact(fact Fact) {
	if len(w.Facts) < maxAnswerFacts {
		w.Facts = append(w.Facts, fact)
	}
}

func isSentence(text string) bool {
	return len(text) > 30 && strings.Count(text[:min(len(text), 200)], " ") >= 6
}

// readRank states which of two neighbours at an end of a list comes first.
func (w *walker) readRank(f int, id uint32, first, second int) {
	x, y := w.identity(first), w.identity(second)
	if x != 0 && y != 0 && x != y {
		w.addFact(Fact{Key: mix(x^y^id, w.Fields[f].Name), Path: w.Fields[f].Path, Kind: Rank, Value: float64(sign(x < y))})
	}
}

// readMoment notes whether a time is the present, and whether a series of times is evenly spaced.
func (w *walker) readMoment(f int, seconds float64, at *place) {
	const present = 300
	c := &w.cursors[f]
	if from, to := w.period[0], w.period[1]; from != 0 && to != 0 {
		w.trait(f, During).count(sign(seconds >= min(from, to) && seconds < max(from, to)+24*3600))
	}
	switch gap := math.Abs(seconds - c.last.number); {
	case at.list == 0:
		w.trait(f, Fresh).count(sign(math.Abs(seconds-float64(w.Time)) <= present))
	case c.list != at.list:
		c.gap = 0
	default:
		if c.gap > 0 {
			// Weekends and holidays leave gaps of whole steps.
			w.trait(f, Even).count(sign(gap > 0 && math.Mod(max(gap, c.gap), min(gap, c.gap)) == 0))
		}
		c.gap = gap
	}
}

// identity hashes the names and ids of a record, by which it is known again in any answer of the server.
func (w *walker) identity(record int) uint32 {
	if len(w.Facts) == maxAnswerFacts {
		return 0
	}
	var sum uint32
	if node := &w.doc.Nodes[record]; node.Kind == document.String {
		return mix(w.server, node.Text)
	}
	for i := range w.doc.Children(record) {
		node := &w.doc.Nodes[i]
		if node.Kind == document.String && scalarOf(node.Text, 0).kind == 0 || node.Text != "" && w.nameOf(node.Key).role.is(label) {
			sum += mix(w.server, node.Text)
		}
	}
	return sum
}

func (w *walker) trait(f int, kind TraitKind) *Trait {
	slot := &w.cursors[f].traits[kind]
	if *slot == 0 {
		if len(w.Traits) == maxAnswerFields {
			return &Trait{}
		}
		w.Traits = append(w.Traits, Trait{Key: w.Fields[f].Path + uint32(kind), Kind: kind, Name: w.Fields[f].Name})
		*slot = uint8(len(w.Traits))
	}
	return &w.Traits[*slot-1]
}

// isDataKey reports whether a key is a date, an id or an address rather than the name of a field.
func isDataKey(key string) bool {
	digits := 0
	for i := range len(key) {
		if isDigit(key[i]) {
			digits++
		}
	}
	return digits >= 4 || digits == len(key) || strings.IndexByte(key, '/') >= 0 || strings.IndexByte(key, '@') > 0
}
