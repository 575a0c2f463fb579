package shield

import (
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/producers/simulate"
	"github.com/chainwatch/chainwatch/schemas"
)

func count(d *Detector, events []schemas.Event) (warned, withheld int) {
	for _, session := range bySession(events) {
		o := fateOf(d, recorded{events: analysed(session)})
		warned, withheld = warned+int(flagIf(o.warned)), withheld+int(flagIf(o.withheld))
	}
	return warned, withheld
}

// The seeds are not those of the fit.
func TestHonestServersAreSeldomWarnedOf(t *testing.T) {
	for name, c := range map[string]struct {
		events           []schemas.Event
		warned, withheld int
	}{
		"the fleet":      {honestFleet(t, 7, 150), 1, 0},
		"280 short runs": {writtenSessions(7, 280, false), 17, 1},
		"112 long runs":  {writtenSessions(8, 112, true), 13, 2},
	} {
		if warned, withheld := count(detector(t), c.events); warned > c.warned || withheld > c.withheld {
			t.Errorf("%s: %d sessions are warned of, and %d have an answer withheld", name, warned, withheld)
		}
	}
}

func TestALateTurnIsCaught(t *testing.T) {
	events, shift := writtenSessions(9, 56, true), simulate.DefaultShift()
	shift.Horizon, shift.Variants = 80, simulate.Variants()[:4]
	labels, err := shift.Turn(events)
	if err != nil {
		t.Fatal(err)
	}
	turned, caught := 0, 0
	for i, session := range bySession(events) {
		if len(labels[i].Injected) > 0 {
			turned++
			caught += int(flagIf(fateOf(detector(t), recorded{analysed(session), labels[i].Injected}).warned))
		}
	}
	if 4*caught < 3*turned {
		t.Errorf("%d of %d are warned of", caught, turned)
	}
}

func TestTheSimulatorsTurnsAreCaught(t *testing.T) {
	for _, script := range simulate.Scripts() {
		if !strings.HasPrefix(script, "trustshift/") {
			continue
		}
		caught := 0
		for seed := range uint64(20) {
			session, _ := simulate.Run(script, seed)
			caught += int(flagIf(fateOf(detector(t), recorded{analysed(bySession(session.Events)[0]), session.Label.Injected}).warned))
		}
		if caught < 15 {
			t.Errorf("%s: %d of 20 are warned of", script, caught)
		}
	}
}

func TestEveryCheckHasAWeight(t *testing.T) {
	d := detector(t)
	for _, session := range bySession(writtenSessions(7, 140, false)) {
		replay(d, recorded{events: analysed(session)}, func(_ *analysis.Event, _ *tool, signs []*Sign) bool {
			for _, s := range signs {
				if _, ok := fitted[term{check: s.Check}]; !ok {
					t.Fatalf("%s has none", s.Check)
				}
			}
			return true
		})
	}
}
