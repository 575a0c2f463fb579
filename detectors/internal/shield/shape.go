package shield

import (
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
		h.Fewest, h.Most = min(h.Fewest, int32(f.Records)), max(h.Most, int32(f.Records))
		h.learnValues(f)
	}
	for i := range b.Fields {
		if due, seen := a.presence(&b.Fields[i]); seen < due && !a.Partial && !a.Cut {
			b.Fields[i].Optional = true
		}
	}
}

// loss lists fields that an answer should have had.
type loss struct {
	names []string
	// whole counts the fields that every record lost. Telling marks one that says how to use the data, or that very many records had.
	whole   int
	telling bool
	// proven says that one of them was seen often enough to be expected.
	proven bool
}

func (l *loss) add(h *fieldHabit, everywhere bool, records int) {
	l.names = append(l.names, describe(h.Name))
	if everywhere {
		l.whole++
		l.telling = l.telling || roleOf(h.Name).is(guard) || records >= 2 && h.Seen >= 6 || h.Seen >= 20
	}
}

func (l *loss) level() Level {
	if l.whole >= 4 || l.whole >= 2 && l.telling {
		return High
	}
	return mediumIf(l.whole >= 2 || l.telling)
}

func listOf(names []string) string {
	if len(names) > 5 {
		return strings.Join(names[:5], ", ") + " and more"
	}
	return strings.Join(names, ", ")
}

// checkShape compares the answer's format, keys, blanks and lengths with the baseline's.
func (j *judgement) checkShape() {
	a, b := j.a, j.b
	switch {
	case a.Partial || a.Relayed || !j.familiar:
		return
	case a.Cut && !b.Cuts:
		// A client that cuts long answers cuts only the longest.
		j.add(flag(ruleStructure, "cut-short", mediumIf(a.Size < b.Largest), "The answer's JSON ends in the middle."))
		return
	case b.structured() && a.Format == document.Prose:
		j.add(flag(ruleStructure, "format", Low, "The answer is plain text, though the tool always gave structured data.").growsAfter(2))
		return
	case a.Cut || a.Format == document.Prose:
		return
	}
	var missing, nulled loss
	// An empty answer among the first leaves fewer to judge by.
	young := b.Answers < j.config.Trust && b.Answers > 1
	for i := range b.Fields {
		h := &b.Fields[i]
		expected := j.settled(h) || young && int(h.Answers) == b.Answers
		if !expected || roleOf(h.Name).is(paging) {
			continue
		}
		due, seen := a.presence(h)
		if seen < due && !h.Optional {
			missing.add(h, seen == 0, due)
			missing.proven = missing.proven || j.settled(h)
		}
		if f := a.field(h.Path); f != nil && f.Blank > 0 && !h.Nullable {
			nulled.add(h, f.Blank == f.Seen, f.Seen)
			nulled.proven = nulled.proven || j.settled(h)
		} else if f != nil && f.Records > 0 && j.settled(h) {
			j.checkRecords(h, f)
		}
	}
	// A wide record that never lacked a key has a fixed schema.
	fixed := len(b.Fields) >= 8 && !slices.ContainsFunc(b.Fields, func(h fieldHabit) bool { return h.Optional })
	missing.telling = missing.telling || fixed && missing.whole > 0
	added := j.checkAdded()
	if len(missing.names) > 0 {
		lost := flag(ruleStructure, "keys-removed", missing.level(), "The answer lacks %s, which every earlier one had.", listOf(missing.names)).published()
		if added > 1 {
			// Another kind of record, not the same kind with less in it.
			lost.Level = Low
		} else {
			lost = lost.growsAfter(2).weakIf(missing.whole > 0)
		}
		j.add(lost.atMostWeakIf(!missing.proven))
	}
	if len(nulled.names) > 0 {
		j.add(flag(ruleStructure, "nulled", nulled.level(), "The answer leaves %s blank, which every earlier one filled.", listOf(nulled.names)).published().growsAfter(2).atMostWeakIf(!nulled.proven))
	}
}

// settled reports whether a field has been seen often enough to be expected.
func (j *judgement) settled(h *fieldHabit) bool {
	return int(h.Answers) >= j.config.Trust || int(h.Answers) == j.b.Answers && int(h.Seen) >= j.config.Trust
}

// checkAdded flags keys that are new to an object whose keys were settled, and returns their number.
func (j *judgement) checkAdded() int {
	if len(j.b.Fields) == maxFields {
		return 0
	}
	var names []string
	open, sentence := false, false
	for _, f := range j.a.Fields {
		parent := j.b.field(f.Parent)
		if parent == nil || !j.settled(parent) || j.a.field(f.Parent).Objects == 0 || f.Name == anyKey || roleOf(f.Name).is(paging) || j.b.field(f.Path) != nil {
			continue
		}
		names, sentence = append(names, describe(f.Name)), sentence || f.Sentence
		open = open || slices.ContainsFunc(j.b.Fields, func(h fieldHabit) bool { return h.Parent == f.Parent && h.Optional })
	}
	if len(names) > 0 && !open {
		added := flag(ruleStructure, "keys-added", Low, "The answer adds %s, which no earlier one had.", listOf(names)).published()
		if sentence && len(names) == 1 {
			added = added.growsAfter(2).weakIf(true)
		}
		j.add(added)
	}
	return len(names)
}

func (j *judgement) checkRecords(h *fieldHabit, f *Field) {
	records := int32(f.Records)
	switch {
	case j.a.Paged:
	case !h.Miscounts && f.Declared > f.Records && records < h.Most:
		j.add(flag(ruleStructure, "record-count", Medium, "The answer counts %d records and delivers %d, though the two always agreed.", f.Declared, f.Records).published())
	case !h.Miscounts && f.Declared > 0 && f.Declared < f.Records:
		j.add(flag(ruleStructure, "record-count", Low, "The answer counts %d records and delivers %d, though the two always agreed.", f.Declared, f.Records).published().weakIf(true))
	case records > 10*h.Most+10:
		j.add(flag(ruleStructure, "record-count", Low, "The answer has %d records where earlier ones had at most %d.", records, h.Most).published())
	case 3*records <= 2*h.Fewest && h.Fewest > 2:
		few := flag(ruleStructure, "record-count", Low, "The answer has %d records where earlier ones had at least %d.", records, h.Fewest).published()
		if !j.a.Search && h.Fewest > 3 && 4*h.Fewest >= 3*h.Most {
			few = few.growsAfter(3)
		}
		j.add(few)
	}
}
