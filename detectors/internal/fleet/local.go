package fleet

import (
	"maps"
	"slices"
	"time"

	"github.com/chainwatch/chainwatch/schemas"
)

// generationBytes is the estimated size of the subjects that Local keeps at least. It keeps at most twice that.
const generationBytes = 32 << 20

// Local is the whole fleet stage in one goroutine. What it learns holds from the next event on.
type Local struct {
	detector   *Detector
	indicators Indicators
	habits     KnownHabits
	// When the newer generation of subjects is full, the older is forgotten.
	newer, older map[subjectKey]*held
	size         int
}

type subjectKey struct{ tenant, subject string }

type held struct {
	state State
	size  int
}

// NewLocal returns a fleet that has seen nothing. With a nil detector it finds nothing.
func NewLocal(d *Detector) *Local {
	if d != nil {
		d = new(*d)
		d.local = true
	}
	return &Local{detector: d, newer: map[subjectKey]*held{}}
}

// Take returns the alerts that follow from an event's clues.
func (l *Local) Take(c *Clues) []schemas.Alert {
	if c.witness == nil {
		return nil
	}
	if c.warned {
		c.read = nil // Knowing the text would only withhold it, and there is no agent to withhold it from.
	}
	alerts, _ := l.detector.Recognize(l.indicators, c)
	for queue := slices.Clip(c.Sightings); len(queue) > 0; queue = queue[1:] {
		s := &queue[0]
		if s.Beat {
			// Files are read all at once, so only the events' own times show a pause.
			s.Witness = new(*s.Witness)
			s.Witness.Received = s.Witness.Time
		}
		out := l.detector.Apply(l.state(s), s)
		for _, indicator := range out.Indicators {
			l.indicators.Take(indicator, s.Witness.Received)
		}
		for _, habits := range out.Habits {
			l.habits.Take(habits)
		}
		for _, alert := range out.Alerts {
			if !slices.ContainsFunc(alerts, func(old schemas.Alert) bool { return old.ID == alert.ID }) {
				alerts = append(alerts, alert)
			}
		}
		queue = append(queue, out.Sightings...)
	}
	return alerts
}

func (l *Local) state(s *Sighting) *State {
	key := subjectKey{s.Tenant, s.Subject}
	h := l.newer[key]
	if h != nil {
		return &h.state
	}
	if h = l.older[key]; h == nil {
		h = &held{size: 2 << 10}
		if s.Answer != nil {
			h.size += 256 * len(s.Answer.Fields)
		}
		for _, listed := range s.Listed {
			h.size += 128 + sizeOf(listed.Lines)
		}
	}
	if l.size += h.size; l.size > generationBytes {
		l.older, l.newer, l.size = l.newer, map[subjectKey]*held{}, h.size
		active := map[string]bool{}
		for key := range l.older {
			active[key.tenant] = true
		}
		maps.DeleteFunc(l.indicators, func(tenant string, _ *known) bool { return !active[tenant] })
	}
	l.newer[key] = h
	return &h.state
}

// End returns the alerts about hosts that fell silent before their tenant's last event.
func (l *Local) End() (alerts []schemas.Alert) {
	tenants := map[string]*State{}
	for _, generation := range []map[subjectKey]*held{l.older, l.newer} {
		for key, h := range generation {
			if key.subject == aboutEmitters {
				tenants[key.tenant] = &h.state
			}
		}
	}
	for _, tenant := range slices.Sorted(maps.Keys(tenants)) {
		var last time.Time
		for _, e := range tenants[tenant].subject.Emitters.Hosts {
			last = later(last, e.Last.Received)
		}
		alerts = append(alerts, l.detector.Apply(tenants[tenant], new(Tick(tenant, last))).Alerts...)
	}
	return alerts
}
