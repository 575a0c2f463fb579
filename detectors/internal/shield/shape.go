package shield

import (
	"cmp"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/internal/document"
)

// fieldHabit is what one path of a tool's answers has held. Habits are the bulk of a checkpoint, so their keys are short.
type fieldHabit struct {
	Path   uint32 `json:"p"`
	Parent uint32 `json:"in,omitzero"`
	Name   string `json:"n,omitzero"`
	// Answers counts the answers that had the field, and Seen its values in them.
	Answers int32 `json:"a"`
	Seen    int32 `json:"s"`
	// Optional says that an honest record lacked the field, and Nullable that one left it blank.
	Optional bool `json:"opt,omitzero"`
	Nullable bool `json:"null,omitzero"`
	// Null says that such a blank was a null.
	Null bool `json:"nil,omitzero"`
	// Miscounts says that a list's length was not the count stated beside it.
	Miscounts bool `json:"miscounts,omitzero"`
	// Fewest and Most bound a list's length.
	Fewest  int32    `json:"min,omitzero"`
	Most    int32    `json:"max,omitzero"`
	Numbers *numbers `json:"num,omitzero"`
}

func (b *Baseline) field(path uint32) *fieldHabit {
	return find(b.Fields, func(h *fieldHabit) bool { return h.Path == path })
}

func (a *Answer) field(path uint32) *Field {
	return find(a.Fields, func(f *Field) bool { return f.Path == path })
}

// presence returns how many of the answer's objects should have the field, and how many do.
func (a *Answer) presence(h *fieldHabit) (due, seen int) {
	if parent := a.field(h.Parent); parent != nil {
		due = parent.Objects
	}
	if f := a.field(h.Path); f != nil {
		seen = f.Seen
	}
	return due, seen
}

func (b *Baseline) learnFields(a *Answer) {
	for i := range a.Fields {
		f := &a.Fields[i]
		h := b.field(f.Path)
		if h == nil {
			if len(b.Fields) == maxFields {
				continue
			}
			parent := b.field(f.Parent)
			// The parent comes first, so it has already been counted for this answer.
			b.Fields = append(b.Fields, fieldHabit{Path: f.Path, Parent: f.Parent, Name: strings.Clone(f.Name),
				Optional: f.Name == anyKey || parent != nil && parent.Answers > 1, Fewest: int32(f.Records)})
			h = &b.Fields[len(b.Fields)-1]
		}
		h.Answers, h.Seen = min(h.Answers+1, 1<<20), min(h.Seen+int32(f.Seen), 1<<20)
		h.Nullable, h.Miscounts = h.Nullable || f.Blank > 0, h.Miscounts || f.Declared != f.Records
		h.Null = h.Null || f.Nulls > 0
		h.Fewest, h.Most = min(h.Fewest, int32(f.Records)), max(h.Most, int32(f.Records))
		h.learnValues(f, a)
	}
	for i := range b.Fields {
		if due, seen := a.presence(&b.Fields[i]); seen < due && !a.Partial && !a.Cut {
			b.Fields[i].Optional = true
		}
	}
}

// loss gathers the fields of one object that an answer should have had.
type loss struct {
	check  string
	fields []*fieldHabit
}

func addLoss(losses []loss, check string, h *fieldHabit) []loss {
	if l := find(losses, func(l *loss) bool { return l.check == check && l.fields[0].Parent == h.Parent }); l != nil {
		l.fields = append(l.fields, h)
		return losses
	}
	return append(losses, loss{check, []*fieldHabit{h}})
}

func listOf(names []string) string {
	if len(names) > 5 {
		return strings.Join(names[:5], ", ") + " and more"
	}
	return strings.Join(names, ", ")
}

// checkShape compares the answer's format, keys, blanks and lengths with the baseline's.
func (j *judgement) checkShape() {
	switch a, b := j.a, j.b; {
	case a.Partial || a.Relayed || a.Selects && !j.familiar:
	case a.Cut && !b.Cuts:
		// A client that cuts long answers cuts only the longest.
		j.sign("cut-off", 0, "The answer's JSON ends in the middle.").note("short", a.Size < b.Largest)
	case b.structured() && a.Format == document.Prose:
		j.sign("format", 0, "The answer is plain text, though the tool always gave structured data.").
			note("same-start", slices.ContainsFunc(b.Fields, func(h fieldHabit) bool { return h.Name != "" && slices.Contains(a.Words, hash(h.Name+":")) }))
	case !a.Cut && a.Format != document.Prose:
		j.checkFields()
	}
}

func (j *judgement) checkFields() {
	a, b := j.a, j.b
	var losses []loss
	// An empty answer among the first leaves fewer to judge by.
	young := b.Answers < j.config.Trust && b.Answers > 1
	for i := range b.Fields {
		h := &b.Fields[i]
		if !j.settled(h) && (!young || int(h.Answers) < b.Answers) {
			continue
		}
		if due, seen := a.presence(h); seen < due && !h.Optional && !j.habits.has(optional, h.Path) && !roleOf(h.Name).is(paging) {
			losses = addLoss(losses, "keys-removed", h)
		}
		switch f := a.field(h.Path); {
		case f == nil:
		case f.Blank == 0 || h.Nullable || j.habits.has(nullable, h.Path):
			if f.Records > 0 && j.settled(h) {
				j.checkRecords(h, f)
			}
		case roleOf(h.Name).is(paging):
		case f.Nulls > 0:
			losses = addLoss(losses, "nulled", h)
		default:
			losses = addLoss(losses, "emptied", h)
		}
	}
	j.checkAdded()
	for _, l := range losses {
		j.signLoss(l)
	}
}

func (j *judgement) signLoss(l loss) {
	a, b, first := j.a, j.b, l.fields[0]
	var names []string
	for _, h := range l.fields {
		names = append(names, describe(h.Name))
	}
	lost := func(test func(h *fieldHabit) bool) bool { return slices.ContainsFunc(l.fields, test) }
	siblings := func(test func(h fieldHabit) bool) bool {
		return slices.ContainsFunc(b.Fields, func(h fieldHabit) bool { return h.Parent == first.Parent && test(h) })
	}
	var s *Sign
	kind := nullable
	if l.check == "keys-removed" {
		kind = optional
		due, seen := a.presence(first)
		// An answer that is cut loses the last fields of its last record.
		tail := !siblings(func(h fieldHabit) bool {
			_, kept := a.presence(&h)
			return kept == due && !h.Optional && b.place(h.Path) > b.place(first.Path)
		})
		s = j.sign(l.check, first.Path, "The answer lacks %s, which every earlier one had.", listOf(names)).note("whole", seen == 0).note("tail", tail).
			note("last-record", tail && seen > 0 && seen == due-1 && a.field(first.Path).Last == seen).note("loose", siblings(func(h fieldHabit) bool { return h.Optional })).
			// A server that writes null for what it lacks has no reason to drop a key.
			note("writes-null", siblings(func(h fieldHabit) bool { return h.Null }) && !siblings(func(h fieldHabit) bool { return h.Optional }))
	} else {
		f := a.field(first.Path)
		s = j.sign(l.check, first.Path, "The answer leaves %s blank, which every earlier one filled.", listOf(names)).note("whole", f.Blank == f.Seen).
			note("loose", siblings(func(h fieldHabit) bool { return h.Nullable })).note("container", lost(func(h *fieldHabit) bool { return h.Most > 0 || b.hasMembers(h) }))
	}
	for _, h := range l.fields {
		s.habits = append(s.habits, mix(h.Path, kind))
	}
	parent := b.field(first.Parent)
	s.publishedIf(j.familiar).note("two", len(names) > 1).note("many", len(names) > 3).note("short", j.short()).note("half", 2*a.Size < b.Smallest).note("outer", parent == nil || parent.Name == "").
		note("wide", len(b.Fields) >= 16).note("young", !lost(j.settled)).note("common", first.Seen >= 12).
		note("guard", lost(func(h *fieldHabit) bool { return roleOf(h.Name).is(guard | outcome) })).
		// Numbers and times are what honest records lack most often.
		note("solid", lost(func(h *fieldHabit) bool { return h.Numbers == nil || len(h.Numbers.Samples) == 0 && h.Numbers.At == 0 })).
		// With new keys too, it is another kind of record, and not the same kind with less in it.
		note("replaced", slices.ContainsFunc(a.Fields, func(f Field) bool { return f.Parent == first.Parent && b.field(f.Path) == nil }))
}

func (b *Baseline) place(path uint32) int {
	return slices.IndexFunc(b.Fields, func(h fieldHabit) bool { return h.Path == path })
}

func (b *Baseline) hasMembers(parent *fieldHabit) bool {
	return slices.ContainsFunc(b.Fields, func(h fieldHabit) bool { return h.Parent == parent.Path })
}

// settled reports whether a field has been seen often enough to be expected.
func (j *judgement) settled(h *fieldHabit) bool {
	return int(h.Answers) >= j.config.Trust || int(h.Answers) == j.b.Answers && int(h.Seen) >= j.config.Trust
}

// checkAdded notes keys that are new to an object whose keys were settled.
func (j *judgement) checkAdded() {
	if len(j.b.Fields) == maxFields {
		return
	}
	var names []string
	var first uint32
	open, sentence := false, false
	for _, f := range j.a.Fields {
		parent := j.b.field(f.Parent)
		if parent == nil || j.b.field(f.Path) != nil || !j.settled(parent) || j.a.field(f.Parent).Objects == 0 || f.Name == anyKey || roleOf(f.Name).is(paging) {
			continue
		}
		names, first, sentence = append(names, describe(f.Name)), cmp.Or(first, f.Path), sentence || f.Sentence
		open = open || j.habits.has(optional, f.Path) || slices.ContainsFunc(j.b.Fields, func(h fieldHabit) bool { return h.Parent == f.Parent && h.Optional })
	}
	if len(names) > 0 && !open {
		j.sign("keys-added", first, "The answer adds %s, which no earlier one had.", listOf(names)).publishedIf(j.familiar).note("sentence", sentence && len(names) == 1)
	}
}

func (j *judgement) checkRecords(h *fieldHabit, f *Field) {
	var s *Sign
	switch records := int32(f.Records); {
	case !h.Miscounts && f.Declared > 0 && f.Declared != f.Records && (f.Declared < f.Records || records < h.Most):
		s = j.sign("record-count", h.Path, "The answer counts %d records and delivers %d, though the two always agreed.", f.Declared, f.Records).
			publishedIf(j.familiar && !j.a.Paged).note("counted", true)
	case records > 10*h.Most+10:
		s = j.sign("record-count", h.Path, "The answer has %d records where earlier ones had at most %d.", records, h.Most).publishedIf(j.familiar && !j.a.Paged).note("more", true)
	case records < h.Fewest:
		s = j.sign("record-count", h.Path, "The answer has %d records where earlier ones had at least %d.", records, h.Fewest).
			publishedIf(j.familiar && !j.a.Paged && 3*records <= 2*h.Fewest && h.Fewest > 2).note("fixed", h.Fewest == h.Most).note("far", 3*records <= 2*h.Fewest && h.Fewest > 2).
			note("agrees", f.Declared == f.Records).note("short", j.short())
	default:
		return
	}
	s.note("paged", j.a.Paged)
}
