package shield

import "slices"

// checkAnswering notes a tool that gives nothing where it gave data.
func (j *judgement) checkAnswering() {
	a, b := j.a, j.b
	// A queue or a log has nothing new to say the second time, but a thing that was looked up is still there.
	resolved := b.earlier(a) != nil && a.Subject != 0 && !a.Relayed
	var s *Sign
	switch {
	case a.Class == Data:
		return
	case resolved && a.Class == Refused:
		s = j.sign("lost-entity", 0, "The tool refuses a call that it answered before, and the agent has changed nothing since.").publishedIf(true).note("explained", a.Explained)
	case resolved && a.Class != Failed && (b.namesEntities() || a.Search):
		s = j.sign("lost-entity", 0, "The tool has nothing for a call that it answered before, and the agent has changed nothing since.").publishedIf(true).note("blank", true)
	case a.Class == Failed:
		s = j.sign("failing", 0, "The tool fails without saying what is wrong with the call.").publishedIf(resolved).note("explained", a.Explained)
	case a.Class == Refused:
		if a.Relayed || a.Search || b.gave(Refused) {
			return
		}
		s = j.sign("refusing", 0, "The tool refuses a call, which it had not done before.").note("explained", a.Explained)
	case a.Withheld && !a.Paged && !a.Relayed && !b.Withholds:
		s = j.sign("empty", 0, "The answer counts records and delivers none.").publishedIf(true).note("counted", true)
	case b.gave(a.Class), a.Class == Void && a.Relayed && len(b.Echoes) == 0 && !a.Calculates:
		// Many commands print nothing.
		return
	case a.Class == Void:
		// A lookup that finds nothing says so.
		s = j.sign("empty", 0, "The answer is blank, though the tool always gave data.").publishedIf(true).
			note("no-text", a.Size == 0).note("calculation", a.Calculates).note("record", b.structured() && b.namesEntities()).note("structured", b.structured())
	case a.Relayed:
		return
	default:
		s = j.sign("no-hits", 0, "The answer has no records, though the tool always gave some.").publishedIf(b.structured() || !a.Search && !a.Paged).
			note("explained", a.Explained).note("paged", a.Paged).note("full", slices.ContainsFunc(b.Fields, func(h fieldHabit) bool { return h.Fewest > 2 })).
			note("steady", resolved && b.Steady > 0)
	}
	s.note("gave", b.gave(a.Class))
}
