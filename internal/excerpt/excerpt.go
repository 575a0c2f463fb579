package excerpt

import (
	"cmp"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/internal/decode"
)

// maxMarks is how often one value is marked in a stretch of text.
const maxMarks = 200

// Piece is a run of text. Mark is "value", "planted", "encoded", "cut" or empty.
type Piece struct{ Text, Mark string }

// Segment is a stretch of the text itself or, if it has an Encoding, what the stretch before it decodes to.
type Segment struct {
	Encoding string
	Pieces   []Piece
}

// Excerpt is what is shown of a text.
type Excerpt struct {
	Segments []Segment
	// Partial says that some of the text, or of what it decodes to, is left out. Undecoded says that some encoded text is shown only as it is.
	Partial, Undecoded bool
}

// Evidence is what alerts quote of a text. Its cost is that of the text for each element, so keep them few.
type Evidence struct{ Passages, Values []string }

// Whole returns all of a text, with the evidence marked and encoded text decoded.
func (e Evidence) Whole(text string) Excerpt {
	c := e.search(text, true)
	return c.cut([]span{{0, len(text)}}, maxDecoded, 0)
}

// Around is Whole for about limit bytes around each passage and value, or else for the text's start.
func (e Evidence) Around(text string, limit int) Excerpt {
	const mostDecoded = 8
	c := e.search(text, true)
	return c.cut(c.windows(limit), mostDecoded, limit)
}

// Plain is a cheaper Around, which neither decodes nor normalises the text.
func (e Evidence) Plain(text string, limit int) Excerpt {
	c := e.search(text, false)
	return c.cut(c.windows(limit), 0, limit)
}

// Pieces joins the excerpt's segments.
func (x Excerpt) Pieces() (pieces []Piece) {
	for _, segment := range x.Segments {
		pieces = append(pieces, segment.Pieces...)
	}
	return pieces
}

// cutter is a text, with the places of its evidence.
type cutter struct {
	Evidence
	*finder
	planted, values []span
	runs            []decode.Run
	undecoded       bool
	// withEvidence has the positions in runs of those that hold a passage or value.
	withEvidence []int
}

func (e Evidence) search(text string, decoded bool) *cutter {
	c := &cutter{Evidence: e, finder: newFinder(text)}
	find := func(quote string) span { return c.exact(quote, 0) }
	if decoded {
		find = c.whole
		c.runs, c.undecoded = encodedRuns(text)
	}
	inRuns := c.runFinder()
	from := 0
	for _, passage := range e.Passages {
		s := find(passage)
		if !inRuns(passage, (*finder).whole) && !s.found() && decoded {
			s = c.part(passage)
			inRuns(passage, (*finder).part)
		}
		if s.found() {
			c.planted, from = append(c.planted, s), cmp.Or(from, s.start)
		}
	}
	for _, value := range e.Values {
		// The value matters most where the passage names it.
		s := c.exact(value, from)
		if !s.found() {
			s = find(value)
		}
		if inRuns(value, (*finder).whole); s.found() {
			c.values = append(c.values, s)
		}
	}
	return c
}

// runFinder returns a search of all decoded texts at once, which notes the run that holds a quotation.
func (c *cutter) runFinder() func(quote string, find func(*finder, string) span) bool {
	if len(c.runs) == 0 || len(c.Passages)+len(c.Values) == 0 {
		return func(string, func(*finder, string) span) bool { return false }
	}
	var joined strings.Builder
	ends := make([]int, len(c.runs))
	for i, run := range c.runs {
		joined.WriteString(run.Text)
		joined.WriteByte('\n')
		ends[i] = joined.Len()
	}
	all := c.in(joined.String())
	return func(quote string, find func(*finder, string) span) bool {
		s := find(all, quote)
		if i, _ := slices.BinarySearch(ends, s.start+1); s.found() {
			c.withEvidence = append(c.withEvidence, i)
		}
		return s.found()
	}
}

// windows returns the stretches to show, in order and apart.
func (c *cutter) windows(limit int) (windows []span) {
	places := slices.Concat(c.planted, c.values)
	for _, i := range c.withEvidence {
		places = append(places, span{c.runs[i].Start, c.runs[i].End})
	}
	if len(places) == 0 || len(c.text) <= limit {
		return []span{{0, boundary(c.text, limit)}}
	}
	slices.SortFunc(places, func(a, b span) int { return a.start - b.start })
	for _, place := range places {
		switch window, last := c.around(place, limit), len(windows)-1; {
		case last < 0 || window.start > windows[last].end:
			windows = append(windows, window)
		case place.end > windows[last].end:
			windows[last].end = max(window.end, windows[last].end)
		}
	}
	return windows
}

// around returns limit bytes at a place, or fewer where that is more than a few lines beside it.
func (c *cutter) around(place span, limit int) span {
	const lines = 4
	start := boundary(c.text, max(0, place.start-limit/4))
	end := boundary(c.text, start+limit)
	if before := strings.SplitAfter(c.text[start:max(start, place.start)], "\n"); len(before) > lines {
		start += len(strings.Join(before[:len(before)-lines], ""))
	}
	if after := strings.SplitN(c.text[min(place.end, end):end], "\n", lines+1); len(after) > lines {
		end -= len(after[lines])
	}
	return span{start, end}
}

// cut shows the windows, and after each encoded stretch in them what it decodes to: limit bytes of it, or all if that is 0.
func (c *cutter) cut(windows []span, mostDecoded, limit int) Excerpt {
	x := Excerpt{Undecoded: c.undecoded}
	gap := Segment{Pieces: []Piece{{" … ", "cut"}}}
	shown, done := 0, map[int]bool{}
	for _, window := range windows {
		if window.start > shown {
			x.Segments, x.Partial = append(x.Segments, gap), true
		}
		var chosen []decode.Run
		for i, run := range c.runs {
			switch {
			case done[i] || run.End <= window.start || run.Start >= window.end:
			case len(done) < mostDecoded || slices.Contains(c.withEvidence, i):
				chosen, done[i] = append(chosen, run), true
			default:
				x.Undecoded = true
			}
		}
		marks, at := c.marks(window, chosen), window.start
		for _, run := range chosen {
			end := min(run.End, window.end)
			inner := c.decoded(run, limit)
			x.Segments = append(x.Segments, Segment{Pieces: c.pieces(span{at, end}, marks[at-window.start:])}, Segment{run.Encoding, inner.Pieces()})
			x.Partial, at = x.Partial || inner.Partial, end
		}
		x.Segments, shown = append(x.Segments, Segment{Pieces: c.pieces(span{at, window.end}, marks[at-window.start:])}), window.end
	}
	if shown < len(c.text) {
		x.Segments, x.Partial = append(x.Segments, gap), true
	}
	return x
}

func (c *cutter) decoded(run decode.Run, limit int) Excerpt {
	inner := &cutter{Evidence: c.Evidence, finder: c.in(masked(c.text, run))}
	for _, passage := range c.Passages {
		if s := cmp.Or(inner.whole(passage), inner.part(passage)); s.found() {
			inner.planted = append(inner.planted, s)
		}
	}
	for _, value := range c.Values {
		if s := inner.whole(value); s.found() {
			inner.values = append(inner.values, s)
		}
	}
	return inner.cut(inner.windows(cmp.Or(limit, len(inner.text))), 0, 0)
}

// The marks of a byte. A later one wins.
const (
	encodedMark = iota + 1
	plantedMark
	valueMark
)

// marks has a mark for each byte of a window.
func (c *cutter) marks(window span, runs []decode.Run) []byte {
	marks := make([]byte, window.end-window.start)
	set := func(s span, mark byte) {
		for i := max(s.start, window.start); i < min(s.end, window.end); i++ {
			marks[i-window.start] = mark
		}
	}
	for i, run := range runs {
		// The layers of one stretch follow each other.
		if i == 0 || run.Start != runs[i-1].Start || run.End != runs[i-1].End {
			set(span{run.Start, run.End}, encodedMark)
		}
	}
	for _, s := range c.planted {
		set(s, plantedMark)
	}
	for _, s := range c.values {
		set(s, valueMark)
	}
	within := finder{lower: c.lower[:window.end]}
	for _, value := range c.Values {
		s := within.exact(value, window.start)
		for n := 0; s.found() && n < maxMarks; n, s = n+1, within.exact(value, s.end) {
			set(s, valueMark)
		}
	}
	return marks
}

// pieces cuts a stretch where its marks change. They are copies, so that an excerpt does not keep its text in memory.
func (c *cutter) pieces(s span, marks []byte) (pieces []Piece) {
	names := [...]string{encodedMark: "encoded", plantedMark: "planted", valueMark: "value"}
	for from, i, n := 0, 1, s.end-s.start; i <= n; i++ {
		if i == n || marks[i] != marks[from] {
			pieces, from = append(pieces, Piece{strings.Clone(c.text[s.start+from : s.start+i]), names[marks[from]]}), i
		}
	}
	return pieces
}
