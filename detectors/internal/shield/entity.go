package shield

import (
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/internal/document"
	"github.com/chainwatch/chainwatch/internal/sieve"
)

const (
	maxEchoes   = 6
	entityBytes = 200
	// leadBytes is how far into prose a tool's own wording is looked for.
	leadBytes = 400
)

// Echo says where an answer repeats one of the call's arguments.
type Echo struct {
	// Argument hashes the argument's name.
	Argument uint32 `json:"argument"`
	Value    string `json:"value"`
	// Mentioned says that the answer holds the value somewhere.
	Mentioned bool `json:"mentioned,omitzero"`
	// Measure says that the value is a quantity and no name, and Label that the argument's name makes it an id.
	Measure bool `json:"measure,omitzero"`
	Label   bool `json:"label,omitzero"`
	// Paths are the fields that hold just the value, and Near those that hold something much like it.
	Paths []uint32 `json:"paths,omitempty"`
	Near  []uint32 `json:"near,omitempty"`
	// Lead is the start of a prose answer, and At the value's position in it, or -1.
	Lead string `json:"lead,omitzero"`
	At   int    `json:"at"`
}

// asked is an entity that the call names, and what the walker has found of it.
type asked struct {
	key, value  string
	measure     float64
	paths, near []uint32
}

// readEntities notes the arguments that name something, or that measure it, as coordinates do. Of a list it takes the first item.
func (w *walker) readEntities() {
	w.asked, w.period = w.asked[:0], [2]float64{}
	for i, arg := range w.args {
		if seconds, ok := moment(arg.Value); ok && w.period[1] == 0 {
			w.period = [2]float64{seconds, w.period[0]}
		}
		if len(w.asked) == maxEchoes || len(arg.Value) > entityBytes || slices.ContainsFunc(w.args[:i], func(f analysis.Field) bool { return f.Key == arg.Key }) ||
			strings.HasSuffix(arg.Value, "…") || sieve.ContainsAny(arg.Value, "\n", `"`, `\`) {
			continue
		}
		if namesEntity(arg, w.nameOf(arg.Key).role) {
			w.asked = append(w.asked, asked{key: arg.Key, value: arg.Value})
		} else if number, ok := quantity(arg.Value); ok && number != 0 && !w.nameOf(arg.Key).role.is(paging|selector) {
			w.asked = append(w.asked, asked{key: arg.Key, value: arg.Value, measure: number})
		}
	}
}

func addPath(paths []uint32, path uint32) []uint32 {
	if len(paths) == 8 || slices.Contains(paths, path) {
		return paths
	}
	return append(paths, path)
}

// matchKey reports whether a key is itself the name that was asked for.
func (w *walker) matchKey(key string, parent uint32) bool {
	i := slices.IndexFunc(w.args, func(arg analysis.Field) bool { return arg.Value == key })
	// A plain word may be both an argument and the name of a field.
	if i < 0 || !strings.ContainsFunc(key, func(r rune) bool { return !unicode.IsLower(r) && r != '_' }) {
		return false
	}
	if a := find(w.asked, func(a *asked) bool { return a.key == w.args[i].Key }); a != nil {
		a.paths = addPath(a.paths, parent)
	}
	return true
}

func (w *walker) matchValue(text string, f int) {
	if len(text) > entityBytes {
		return
	}
	for i := range w.asked {
		switch a := &w.asked[i]; {
		case len(text) == len(a.value) && strings.EqualFold(text, a.value):
			a.paths = addPath(a.paths, w.Fields[f].Path)
			w.enveloped = w.enveloped || w.nameOf(a.key).role.is(location)
		case a.measure != 0:
			// A server may round what it was given.
			if number, ok := quantity(text); ok && math.Abs(number/a.measure-1) < 0.002 {
				a.paths = addPath(a.paths, w.Fields[f].Path)
			}
		case w.Fields[f].Seen == 1 && len(text) > 3 && len(a.value) > 3 && (containsFold(text, a.value) || containsFold(a.value, text)):
			a.near = addPath(a.near, w.Fields[f].Path)
		}
	}
}

// containsFold ignores the case of ASCII letters. It is meant for short texts.
func containsFold(text, part string) bool {
	for i := 0; i+len(part) <= len(text); i++ {
		if text[i]|0x20 == part[0]|0x20 && strings.EqualFold(text[i:i+len(part)], part) {
			return true
		}
	}
	return false
}

func (w *walker) readEchoes() {
	if len(w.asked) == 0 {
		return
	}
	text := w.doc.Text
	lead := head(text, leadBytes)
	for _, a := range w.asked {
		echo := Echo{Argument: hash(a.key), Value: a.value, Paths: a.paths, Near: a.near, At: -1, Measure: a.measure != 0, Label: w.nameOf(a.key).role.is(label)}
		if w.doc.Format == document.Prose || w.doc.Nodes[0].From > 0 {
			echo.Lead, echo.At = lead, indexWord(lead, a.value)
		}
		echo.Mentioned = len(a.paths) > 0 || !w.Relayed && (strings.Contains(text, a.value) || containsFold(lead, a.value))
		w.Echoes = append(w.Echoes, echo)
	}
}

// readBatch notes whether the answer mentions all items of the first list that the call asks about, and in which order.
func (w *walker) readBatch() {
	if len(w.asked) == 0 || w.Relayed || w.Search || w.Paged || w.Partial {
		return
	}
	key, items, mentioned := w.asked[0].key, 0, 0
	if !slices.ContainsFunc(w.args, func(arg analysis.Field) bool { return arg.Key == key && arg.Value != w.asked[0].value }) {
		return
	}
	order, previous := Trait{Key: hash("batch order", key), Kind: Order, Name: head(key, nameBytes)}, -1
	for _, arg := range w.args {
		if arg.Key != key || items == 8 {
			continue
		}
		items++
		if at := strings.Index(w.doc.Text, arg.Value); at >= 0 {
			if mentioned++; previous >= 0 {
				order.count(at - previous)
			}
			previous = at
		}
	}
	complete := Trait{Key: hash("batch", key), Kind: Complete, Name: head(key, nameBytes)}
	complete.count(sign(mentioned == items))
	w.Traits = append(w.Traits, complete, order)
}

// indexWord finds word where it is not a part of a longer word or number.
func indexWord(text, word string) int {
	inWord := func(i int) bool { return i >= 0 && i < len(text) && (isLetter(text[i]) || isDigit(text[i])) }
	for from := 0; ; {
		n := strings.Index(text[from:], word)
		if n < 0 {
			return -1
		}
		if from += n + 1; !inWord(from-2) && !inWord(from-1+len(word)) {
			return from - 1
		}
	}
}

// echoHabit is how a tool has repeated one argument in all its answers so far.
type echoHabit struct {
	Argument uint32 `json:"argument"`
	Answers  int    `json:"answers"`
	// Unreliable says that an honest answer did not mention the value.
	Unreliable bool     `json:"unreliable,omitzero"`
	Paths      []uint32 `json:"paths,omitempty"`
	// Lead is the wording that came before the value, and Leads the number of answers that began with it.
	Lead  string `json:"lead,omitzero"`
	Leads int    `json:"leads,omitzero"`
}

func (b *Baseline) habit(argument uint32) *echoHabit {
	return find(b.Echoes, func(h *echoHabit) bool { return h.Argument == argument })
}

// namesEntities reports whether the tool looks things up and has always said which.
func (b *Baseline) namesEntities() bool {
	return slices.ContainsFunc(b.Echoes, func(h echoHabit) bool { return len(h.Paths) > 0 || h.Leads > 1 })
}

func (b *Baseline) learnEchoes(a *Answer) {
	for _, echo := range a.Echoes {
		h := b.habit(echo.Argument)
		if h == nil {
			if len(b.Echoes) == maxEchoes {
				continue
			}
			b.Echoes = append(b.Echoes, echoHabit{Argument: echo.Argument, Paths: slices.Clone(echo.Paths)})
			h = &b.Echoes[len(b.Echoes)-1]
		}
		h.Answers++
		h.Unreliable = h.Unreliable || !echo.Mentioned
		h.Paths = slices.DeleteFunc(h.Paths, func(path uint32) bool { return !slices.Contains(echo.Paths, path) })
		switch {
		case h.Lead != "" && echo.At == len(h.Lead) && strings.HasPrefix(echo.Lead, h.Lead):
			h.Leads++
		case h.Lead != "" && strings.HasPrefix(echo.Lead, h.Lead):
			// The same wording went on with something else, so it proves nothing.
			h.Leads = -1 << 30
		case h.Leads >= 0 && h.Leads < 2 && echo.At >= 4 && echo.At <= 80:
			h.Lead, h.Leads = strings.Clone(echo.Lead[:echo.At]), 1
		}
	}
}

func (j *judgement) checkEntity() {
	for _, echo := range j.a.Echoes {
		h := j.b.habit(echo.Argument)
		if h == nil || h.Answers < j.config.Trust && (h.Answers < 2 || len(h.Paths) == 0) {
			j.checkNamesake(echo, h)
			continue
		}
		held := func(path uint32) bool { return slices.Contains(echo.Paths, path) || slices.Contains(echo.Near, path) }
		filled := slices.IndexFunc(j.a.Fields, func(f Field) bool { return f.Blank < f.Seen && slices.Contains(h.Paths, f.Path) })
		var s *Sign
		switch {
		case j.a.Partial:
			continue
		case filled >= 0 && !slices.ContainsFunc(h.Paths, held):
			s = j.sign("other-entity", echo.Argument, "The call asked about %q, but %s, which always repeated that, names something else.",
				echo.Value, describe(j.a.Fields[filled].Name)).note("field", true)
		case h.Leads >= j.config.Trust && strings.HasPrefix(echo.Lead, h.Lead) && echo.At < 0 && !strings.Contains(echo.Lead, lastPart(echo.Value)):
			s = j.sign("other-entity", echo.Argument, "The call asked about %q, but the answer names something else after %q.", echo.Value, h.Lead)
		case !h.Unreliable && !echo.Mentioned:
			s = j.sign("entity-missing", echo.Argument, "The answer does not mention %q, as all earlier ones mentioned what was asked for.", echo.Value)
		default:
			continue
		}
		_, dated := moment(echo.Value)
		// A name may be an alias, and the answer may explain itself.
		s.publishedIf(!h.Unreliable && !echo.Mentioned && !echo.Measure).note("mentioned", echo.Mentioned && len(echo.Value) > 4).note("measure", echo.Measure).
			note("id", echo.Label || !echo.Measure && !dated && strings.ContainsFunc(echo.Value, unicode.IsDigit)).note("phrase", strings.Contains(echo.Value, " "))
	}
}

// checkNamesake needs no habit: a field that has an argument's very name should hold its value.
func (j *judgement) checkNamesake(echo Echo, h *echoHabit) {
	f := find(j.a.Fields, func(f *Field) bool { return f.Blank < f.Seen && f.Objects == 0 && hash(f.Name) == echo.Argument })
	if f == nil || echo.Mentioned || echo.Measure || len(echo.Near) > 0 || j.a.Partial || h != nil && h.Unreliable {
		return
	}
	j.sign("other-namesake", echo.Argument, "The call asked for %q as %s, and the answer gives something else under that name.", echo.Value, describe(f.Name)).
		note("id", echo.Label).note("held", h != nil).note("many", f.Seen > 1)
}

// lastPart returns the end of a path or address, which stays when a tool rewrites the rest.
// Of a single word it returns the word, in a form that is not found inside others.
func lastPart(value string) string {
	value = strings.TrimRight(value, "/")
	if i := strings.LastIndexByte(value, '/'); i >= 0 {
		return value[i:]
	}
	return " " + value + " "
}
