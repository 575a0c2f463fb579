package shield

import (
	"cmp"
	"slices"
	"strconv"
)

const (
	maxExcused = 48
	maxGaps    = 1
	// patience is the number of answers in a row after which a sign that raised no warning is the tool's new habit.
	patience = 5
	// seasoned is the number of answers from which a habit counts as long.
	seasoned = 8
)

// run is one check's signs in the answers since the last that fitted.
type run struct {
	Check  string `json:"check"`
	Length uint8  `json:"length,omitzero"`
	// Ended counts the runs that stopped by themselves, as a turned server's do not.
	Ended uint8 `json:"ended,omitzero"`
	// Gaps counts the answers in between that fitted.
	Gaps uint8 `json:"gaps,omitzero"`
	// About holds what its signs concerned.
	About []uint32 `json:"about,omitempty"`
	// Answers tells its different answers apart.
	Answers []uint32 `json:"answers,omitempty"`
}

func (b *Baseline) run(check string) *run {
	return find(b.Runs, func(r *run) bool { return r.Check == check })
}

// weigh adds the circumstances that all signs share, and keeps the heaviest sign of each check, heaviest first.
func (j *judgement) weigh(w weights) {
	if len(j.signs) == 0 {
		return
	}
	a, b := j.a, j.b
	q := b.earlier(a)
	count, published := map[string]int{}, map[string]bool{}
	for _, s := range j.signs {
		count[s.Check]++
		published[s.Check] = published[s.Check] || s.published
	}
	// Answers to one question show less of a tool than answers to several.
	narrow := q == nil && len(b.Asked) > 0 && len(b.Asked) < j.config.Trust
	for _, s := range j.signs {
		var r run
		if old := b.run(s.Check); old != nil {
			r = *old
		}
		// To ask again and get the same is no second piece of evidence.
		repeats := len(r.Answers) - int(flagIf(slices.Contains(r.Answers, a.identity(int(r.Length)))))
		// Each answer is one more chance of a false alarm, but hardly of a long run of signs.
		chances := b.Answers * int(flagIf(repeats < 2 && !j.across))
		for _, note := range []string{"again", "still", "on"}[:min(repeats, 3)] {
			s.notes, s.persistence = append(s.notes, note), s.persistence+w.term(term{s.Check, note})
		}
		s.note("several", count[s.Check] > 1).note("gap", r.Gaps > 0).
			note("excused", slices.Contains(b.Excused, s.about)).note("recovered", r.Ended > 0).note("varied", len(b.Excused) > 1).
			note("asked", q != nil).note("narrow", narrow).note("seasoned", chances >= seasoned).note("veteran", chances >= 4*seasoned).note("unfamiliar", !j.familiar).
			note("search", a.Search).note("relayed", a.Relayed).note("fetches", a.Fetches).note("acts", a.Acts)
		s.Weight, s.published = w.of(s), published[s.Check]
	}
	slices.SortStableFunc(j.signs, func(x, y *Sign) int { return cmp.Compare(y.Weight, x.Weight) })
	j.signs = slices.DeleteFunc(j.signs, func(s *Sign) bool {
		first := count[s.Check] > 0
		count[s.Check] = 0
		return !first
	})
	// Signs that come together often have one cause.
	for _, s := range j.signs[1:] {
		s.Weight = w.of(s.note("second", true))
	}
}

// identity tells the answers of a run apart. Each failure or blank counts anew, and all pages past the last as one.
func (a *Answer) identity(place int) uint32 {
	if a.Class == Void || a.Class == Failed {
		return uint32(place)
	}
	if a.Class == Empty && a.Paged {
		return 0
	}
	return a.Question ^ a.Digest
}

// mayRecover reports whether the tool has just failed, but not for long. To wait and see costs nothing, since errors are never withheld.
func (b *Baseline) mayRecover() bool {
	r := b.run("failing")
	return r != nil && r.Length > 0 && r.Length < patience-1
}

func flagIf(holds bool) uint8 {
	if holds {
		return 1
	}
	return 0
}

// add takes an answer's signs into their runs, and sums them up. A sign that repeats may have one honest reason, so repeats
// do not add up: the weight of the latest stands for its whole run. It reports whether the signs are what the tool is like.
func (b *Baseline) add(a *Answer, signs []*Sign, w weights) (usual bool) {
	sum := w[term{check: fits}]
	usual = true
	for _, s := range signs {
		r := b.run(s.Check)
		if r == nil {
			b.Runs = append(b.Runs, run{Check: s.Check})
			r = &b.Runs[len(b.Runs)-1]
		}
		r.Answers, r.About = remember(r.Answers, a.identity(int(r.Length)), patience), remember(r.About, s.about, patience)
		r.Length = min(r.Length+1, 200)
		if sum += s.Weight; r.Length > 1 {
			s.Reason += " That makes " + strconv.Itoa(int(r.Length)) + " such answers."
		}
		usual = usual && (r.Length >= patience || slices.Contains(b.Excused, s.about))
	}
	b.Sum = float32(max(sum, 0))
	b.endRuns(a, signs)
	return usual
}

// endRuns closes the runs that answers no longer continue. What stopped by itself had an honest reason, unless the tool is known to have turned.
func (b *Baseline) endRuns(a *Answer, signs []*Sign) {
	for i := range b.Runs {
		r := &b.Runs[i]
		// An answer without data shows only that the tool is there.
		if r.Length == 0 || b.Turned || a.Class != Data && r.Check != "failing" || slices.ContainsFunc(signs, func(s *Sign) bool { return s.Check == r.Check }) {
			continue
		}
		// Not every answer lends itself to a lie.
		if r.Gaps++; r.Gaps <= maxGaps && ruleOf(r.Check) != ruleDenial {
			continue
		}
		for _, about := range r.About {
			b.Excused = remember(b.Excused, about, maxExcused)
		}
		*r = run{Check: r.Check, Ended: min(r.Ended+1, 200)}
	}
}
