package fleet_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/shapetest"
	"github.com/chainwatch/chainwatch/schemas"
)

// told returns the bytes that an event makes the fleet stage read and keep, and the worker's alerts.
func (w *world) told(e schemas.Event) (bytes int, alerts []schemas.Alert) {
	e.Host, e.Time, e.Received = "h", w.now, w.now
	finding, clues := w.engine.ObserveInFleet(&w.partition, new(detectors.Session), &e)
	for _, s := range clues.Sightings {
		var subject detectors.Subject
		w.engine.Correlate(&subject, &s)
		record, err := s.MarshalBinary()
		w.must(err)
		state, err := subject.MarshalBinary()
		w.must(err)
		bytes += len(record) + len(state)
	}
	return bytes, finding.Alerts
}

func TestTheFleetIsToldInProportionToAnEvent(t *testing.T) {
	const size = 12 << 10
	w, shapes, random := newWorld(t, nil), shapetest.Shapes(), rand.New(rand.NewPCG(1, 2))
	for range 20 {
		shapes = append(shapes, shapetest.Random(random))
	}
	for _, shape := range shapes {
		if bytes, _ := w.told(shape.Event(size)); bytes > 160<<10+10*size {
			t.Errorf("%s: %d bytes for an event of %d", shape.Name, bytes, size)
		}
	}
}

func TestWhatTheFleetIsNotToldIsReported(t *testing.T) {
	var command strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&command, "curl https://h%d.example;", i)
	}
	call := func(session, command string) schemas.Event {
		args, _ := json.Marshal(map[string]string{"command": command})
		return schemas.Event{Tenant: "t", Session: session, ID: "1", Kind: schemas.KindCall, Tool: "Bash", Args: args}
	}
	w := newWorld(t, func(c *detectors.Config) { c.Fleet.Deny.Destinations = []string{"h900.example"} })
	for name, e := range map[string]schemas.Event{
		"destinations": call("s", command.String()), "a long id": call(strings.Repeat("s", 1<<20), "curl https://h900.example"),
	} {
		bytes, alerts := w.told(e)
		for _, rule := range []string{"fleet-limit", "denied"} {
			if bytes > 256<<10 || !slices.ContainsFunc(alerts, func(a schemas.Alert) bool { return a.Rule == rule }) {
				t.Errorf("%s: %d bytes, or no alert of %s", name, bytes, rule)
			}
		}
	}
}
