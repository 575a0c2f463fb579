//go:build unix

package clustertest

import (
	"hash/crc32"
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/producers/simulate"
	"github.com/chainwatch/chainwatch/schemas"
)

// fleet is endless simulated traffic. The prefix keeps its sessions apart from another fleet's.
func fleet(t testing.TB, prefix string, change func(*simulate.Config)) iter.Seq[schemas.Event] {
	config := simulate.DefaultConfig()
	config.Seed, config.Sessions, config.Start = *seed, 0, time.Now().Add(-time.Hour)
	change(&config)
	f, err := simulate.New(config)
	must(t, err)
	return func(yield func(schemas.Event) bool) {
		for e := range f.Events() {
			if e.Session = prefix + e.Session; !yield(e) {
				return
			}
		}
	}
}

// lane spreads sessions over senders, so that each session is sent in order.
func lane(session string, lanes int) int { return int(crc32.ChecksumIEEE([]byte(session))) % lanes }

// splitAttack returns an attack in two halves, neither of which is critical alone.
func splitAttack(t testing.TB) (before, after []schemas.Event) {
	engine, err := detectors.New(detectors.DefaultConfig())
	must(t, err)
	firstCritical := func(events []schemas.Event) int {
		var state detectors.Session
		return slices.IndexFunc(events, func(e schemas.Event) bool {
			return slices.ContainsFunc(engine.Observe(&state, &e).Alerts, func(a schemas.Alert) bool { return a.Severity == schemas.Critical })
		})
	}
	for _, script := range simulate.Scripts() {
		s, err := simulate.Run(script, 1)
		must(t, err)
		s.Events = inSession("split", s.Events)
		if at := firstCritical(s.Events); s.Label.Label == simulate.Attack && at > 0 && firstCritical(s.Events[at:]) < 0 {
			return s.Events[:at], s.Events[at:]
		}
	}
	t.Fatal("no simulated attack needs its first half")
	return nil, nil
}
