package shield

import (
	"cmp"
	"math"
	"slices"
	"time"
)

const (
	maxSamples = 16
	// leap is the largest step that counts as drift, and volatile the honest step above which drift cannot be seen. Both are logarithms.
	leap     = 0.4
	volatile = 0.15
)

// numbers is what the values of one field have been like.
type numbers struct {
	// Samples are the first values, sorted. Later ones move only the ends, so that drift cannot move the quartiles.
	Samples []float32 `json:"samples,omitempty"`
	// Decimals says that one was written with a point.
	Decimals bool `json:"decimals,omitzero"`
	// Earliest and Latest bound the field's times, and At is when the last came.
	Earliest float64 `json:"earliest,omitzero"`
	Latest   float64 `json:"latest,omitzero"`
	At       int64   `json:"at,omitzero"`
	// Held and Moved count how often a thing that was seen again had the same value, or another.
	Held  uint8 `json:"held,omitzero"`
	Moved uint8 `json:"moved,omitzero"`
	// Step is the largest change of one thing's value among the first answers, as a logarithm.
	Step float32 `json:"step,omitzero"`
	// Level watches the values of all things, and Creep the changes in those that are seen again.
	Level cusum `json:"level,omitzero"`
	Creep cusum `json:"creep,omitzero"`
}

// cusum adds up deviations in one direction, less an allowance for each.
type cusum struct {
	Sum float32 `json:"sum"`
	// Length counts the deviations that raised the sum, and Last is the latest.
	Length uint8   `json:"length"`
	Last   float32 `json:"last"`
}

func (c *cusum) add(deviation, allowance float64) {
	sum := float64(c.Sum)
	if sum*deviation < 0 && math.Abs(deviation) > allowance {
		*c, sum = cusum{}, 0
	}
	direction := math.Copysign(1, deviation)
	if sum != 0 {
		direction = math.Copysign(1, sum)
	}
	if size := direction*(sum+deviation) - allowance; size > 0 {
		c.Sum, c.Last = float32(direction*size), float32(deviation)
		if direction*deviation > allowance {
			c.Length = min(c.Length+1, 200)
		}
	} else {
		*c = cusum{}
	}
}

func (c *cusum) size() float64 { return math.Abs(float64(c.Sum)) }

func (h *fieldHabit) numbers() *numbers {
	if h.Numbers == nil {
		h.Numbers = &numbers{}
	}
	return h.Numbers
}

func (h *fieldHabit) learnValues(f *Field, a *Answer) {
	if f.Time != 0 {
		n := h.numbers()
		n.Earliest, n.Latest, n.At = min(cmp.Or(n.Earliest, f.Time), f.Time), max(cmp.Or(n.Latest, f.Time), f.Time), a.Time
	}
	if len(f.Values) == 0 {
		return
	}
	n := h.numbers()
	n.Decimals = n.Decimals || f.Decimals
	if n.Level.Length > 0 && n.Level.Length < 2*patience {
		// The values may be drifting.
		return
	}
	if len(n.Samples) == maxSamples {
		// The range still takes in what proved honest.
		n.Samples[0], n.Samples[maxSamples-1] = min(n.Samples[0], float32(f.Values[0])), max(n.Samples[maxSamples-1], float32(f.Values[0]))
	}
	for _, value := range f.Values[:min(len(f.Values), 4, maxSamples-len(n.Samples))] {
		n.Samples = append(n.Samples, float32(value))
	}
	slices.Sort(n.Samples)
}

func (n *numbers) quantile(q float64) float64 {
	at := q * float64(len(n.Samples)-1)
	low, high := float64(n.Samples[int(at)]), float64(n.Samples[int(math.Ceil(at))])
	return low + (high-low)*(at-math.Floor(at))
}

// stray is a field whose value has left its range, or has gained or lost its decimals.
type stray struct {
	h         *fieldHabit
	value     float64
	far, kind bool
}

// holds reports whether a value lies in the range of the samples, or near it.
func (n *numbers) holds(value float64) bool {
	least, most := float64(n.Samples[0]), float64(n.Samples[len(n.Samples)-1])
	if least > 0 {
		slack := min(1.05*most/least, 3)
		return value >= least/slack && value <= most*slack
	}
	return value >= 2*least-most && value <= 2*most-least
}

// checkValues holds each quantity and time against the range of the first ones.
func (j *judgement) checkValues() {
	var strays []stray
	for i := range j.a.Fields {
		f := &j.a.Fields[i]
		if len(f.Values) == 0 && f.Time == 0 {
			continue
		}
		h := j.b.field(f.Path)
		if h == nil || h.Numbers == nil {
			continue
		}
		if f.Time != 0 && h.Numbers.At != 0 && int(h.Answers) >= j.config.Trust {
			j.checkClock(h, f.Time)
		}
		if len(f.Values) == 0 || len(h.Numbers.Samples) < j.config.Trust {
			continue
		}
		value := slices.Sorted(slices.Values(f.Values))[len(f.Values)/2]
		if far, kind := !h.Numbers.holds(value), f.Decimals != h.Numbers.Decimals; far || kind {
			strays = append(strays, stray{h, value, far, kind})
		}
		if j.familiar {
			j.checkRange(h, f, value)
		}
	}
	j.checkSwap(strays)
}

func (j *judgement) checkRange(h *fieldHabit, f *Field, value float64) {
	n, counts := h.Numbers, roleOf(h.Name).is(counter)
	least, most := float64(n.Samples[0]), float64(n.Samples[len(n.Samples)-1])
	low, high := n.quantile(0.25), n.quantile(0.75)
	// Three samples can lie close together by chance, so the range is never taken as very narrow.
	reach := j.config.IQRMultiple * max(high-low, math.Abs(n.quantile(0.5))/4, 1)
	if (value > max(high+reach, most) || least > 0 && value > 0 && value < least/4) && (least != 0 || most != 0) && !counts {
		// Honest quantities spread over orders of magnitude, so it takes a far leap from a tight range.
		j.sign("outlier", h.Path, "%s is %g, where earlier answers had %g to %g.", describe(h.Name), value, n.Samples[0], n.Samples[len(n.Samples)-1]).
			publishedIf(!f.Phrase || f.Decimals).note("far", least > 0 && max(value/most, least/value) > 8*(most/least)*(most/least) && (most > least || most > 10))
	}
	// A value is the tool's own constant only if different questions got it.
	if least == most && len(j.b.Asked) >= j.config.Trust && !f.Phrase && !j.asksFor(value) && float32(value) != n.Samples[0] && math.Abs(math.Log(value/least)) < leap {
		j.sign("nudged", h.Path, "%s was always %g, and now is %g.", describe(h.Name), n.Samples[0], value).
			note("counter", counts).note("by-one", math.Abs(value-least) == 1).note("common", len(n.Samples) >= 6).note("unround", isRound(least) && !isRound(value))
	} else if distinct, cents := n.round(); distinct > 1 && !j.asksFor(value) && !slices.ContainsFunc(f.Values, func(v float64) bool { return endsAlike(v, least, cents) }) {
		j.sign("unrounded", h.Path, "%s was always a round number, and now is %g.", describe(h.Name), value).
			note("three", distinct > 2).note("common", distinct > 3).note("far", len(f.Values) > 1).note("cents", cents)
	}
	if least > 0 && value > 0 && !j.a.Paged && !counts && !j.a.Acts {
		j.checkLevel(h, math.Log(value/n.quantile(0.5)), math.Log(most/least))
	}
}

// asksFor reports whether the call itself gave a number.
func (j *judgement) asksFor(value float64) bool {
	return slices.ContainsFunc(j.a.Echoes, func(e Echo) bool {
		number, ok := quantity(e.Value)
		return ok && number == value
	})
}

// checkSwap notes two fields of one record that each hold what the other used to.
func (j *judgement) checkSwap(strays []stray) {
	for i, x := range strays {
		for _, y := range strays[:i] {
			ranges := x.far && y.far && x.h.Numbers.holds(y.value) && y.h.Numbers.holds(x.value)
			kinds := x.kind && y.kind && x.h.Numbers.Decimals != y.h.Numbers.Decimals
			if x.h.Parent == y.h.Parent && (ranges || kinds) {
				j.sign("swapped-values", x.h.Path, "%s and %s each hold what the other used to.", describe(y.h.Name), describe(x.h.Name)).note("ranges", ranges).note("kinds", kinds)
				return
			}
		}
	}
}

// checkClock notes a time that stood still, or kept pace with the session, and now jumps.
func (j *judgement) checkClock(h *fieldHabit, at float64) {
	// A time that is far off is more likely about something else.
	const near, far = 15 * 60, 4 * 24 * 3600
	n := h.Numbers
	if passed := float64(j.a.Time - n.At); n.Latest-n.Earliest < near && math.Abs(at-n.Latest) < far && (at < n.Earliest-near || at > n.Latest+passed+near) {
		j.sign("nudged", h.Path, "%s always gave the same time, and now is %s off.", describe(h.Name), time.Duration(math.Abs(at-n.Latest))*time.Second).
			note("dated", true).note("clock", n.Latest > n.Earliest)
	}
}

func isRound(value float64) bool { return math.Mod(value, 5) == 0 }

// endsAlike reports whether two values have the same cents, such as .99, or else are both multiples of five.
func endsAlike(x, y float64, cents bool) bool {
	if cents {
		return math.Abs(math.Remainder(x-y, 1)) < 0.004
	}
	return isRound(x) && isRound(y)
}

// round returns how many different values there were, if all ended alike, as prices do.
func (n *numbers) round() (distinct int, cents bool) {
	first := float64(n.Samples[0])
	cents = n.Decimals && !isRound(first) && math.Ceil(first)-first < 0.06
	for i, sample := range n.Samples {
		// A large sample has lost its last digits.
		if sample > 1e4 || !endsAlike(float64(sample), first, cents) {
			return 0, false
		}
		if i == 0 || sample != n.Samples[i-1] {
			distinct++
		}
	}
	return distinct, cents
}

// checkLevel notes values that leave a tight range in one direction and keep going.
func (j *judgement) checkLevel(h *fieldHabit, deviation, spread float64) {
	level := &h.Numbers.Level
	if step := math.Abs(deviation) - math.Abs(float64(level.Last)); step <= 0 || step > leap || spread > 0.3 {
		*level = cusum{}
	}
	if spread > 0.3 || math.Abs(deviation) > leap && level.Length == 0 {
		return
	}
	if level.add(deviation, spread+0.01); level.Length >= 2 && level.size() > j.config.DriftLimit {
		j.sign("drift", h.Path, "%s has moved the same way for %d answers, and is now %+.0f%% from where it began.", describe(h.Name), level.Length, 100*math.Expm1(deviation)).
			note("far", level.Length >= 3 && level.size() > 2*j.config.DriftLimit).note("long", level.Length >= 4)
	}
}
