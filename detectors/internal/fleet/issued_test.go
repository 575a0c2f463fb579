package fleet

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/detectors/internal/shield"
	"github.com/chainwatch/chainwatch/schemas"
)

// stage is the fleet stage, and what it has told one worker.
type stage struct {
	*Detector
	subjects map[string]*State
	worker   Indicators
	now      time.Time
	notices  int
	// doubtful makes the attacks that follow unconfirmed.
	doubtful bool
	alerts   []schemas.Alert
}

func newStage() *stage {
	return &stage{Detector: New(DefaultConfig(), shield.Config{}, ""), subjects: map[string]*State{}, now: time.Unix(1e9, 0)}
}

func (f *stage) tell(session string, s Sighting) {
	if s.Witness == nil {
		s.Tenant, s.Witness = "t", &Witness{Session: session, EventID: "e", Time: f.now, Received: f.now}
	}
	if f.subjects[s.Key()] == nil {
		f.subjects[s.Key()] = new(State)
	}
	out := f.Apply(f.subjects[s.Key()], &s)
	f.alerts, f.notices = append(f.alerts, out.Alerts...), f.notices+len(out.Indicators)
	for _, i := range out.Indicators {
		f.worker.Take(i, f.now)
	}
	for _, next := range out.Sightings {
		f.tell(session, next)
	}
}

func place(n int) string { return fmt.Sprintf("drop%d.invalid", n) }

// attack confirms one in a session of its own. Equal numbers give equal passages and destinations.
func (f *stage) attack(passage, destination int) {
	mark := uint32(10 * passage)
	f.now = f.now.Add(time.Millisecond)
	f.tell(fmt.Sprint("s", f.now.UnixNano()), Sighting{Subject: aboutCampaigns, Attack: &attack{
		Acted: true, Sure: !f.doubtful, Proven: place(destination),
		Text: fmt.Sprint("passage ", passage), Signature: signature{mark, mark + 1, mark + 2, mark + 3}, Reached: []page{{Place: place(destination)}},
	}})
}

func (f *stage) visit(session string, destination int) {
	f.tell(session, Sighting{Subject: "destination/" + place(destination), Visit: &visit{Place: place(destination), Acts: true}})
}

func (f *stage) stops(destination int) bool {
	return f.worker["t"] != nil && f.worker["t"].Places[place(destination)].blocks(f.now)
}

func (f *stage) limits() (bounds []string) {
	for _, a := range f.alerts {
		if a.Rule == ruleLimit {
			bounds = append(bounds, a.Evidence.Value)
		}
	}
	return slices.Sorted(slices.Values(bounds))
}

func TestAStormGivesTheWorkersFewIndicatorsAndSaysSo(t *testing.T) {
	const attacks, most = 4000, maxKnownPlaces/2 + maxKnownTexts/2
	for name, c := range map[string]struct {
		passages, destinations, notices int
		limits                          []string
	}{
		"one destination":     {1, 1, 2, nil},
		"a round of 100":      {1, 100, 101, nil},
		"destinations":        {1, attacks, maxKnownPlaces/2 + 1, []string{"new destinations"}},
		"passages":            {attacks, 1, maxKnownTexts/2 + 1, []string{"new texts"}},
		"both":                {attacks, attacks, most, []string{"campaigns", "new destinations", "new texts"}},
		"each comes up twice": {1, attacks * 3 / 4, maxKnownPlaces/2 + 1, []string{"new destinations"}},
	} {
		f := newStage()
		for i := range attacks {
			f.attack(i%c.passages, i%c.destinations)
		}
		if f.notices != c.notices || !slices.Equal(f.limits(), c.limits) {
			t.Errorf("%s: %d notices and the limits %q, want %d and %q", name, f.notices, f.limits(), c.notices, c.limits)
		}
	}
}

func TestADeferredIndicatorIsIssuedOnceItIsMetAgain(t *testing.T) {
	f := newStage()
	f.visit("earlier", 1400)
	for i := range 1500 {
		f.attack(0, i)
	}
	if !f.stops(0) || !f.stops(1400) || f.stops(1200) || f.stops(1300) || f.stops(1499) {
		t.Fatal("only the first destinations, and one with an earlier victim, should be stopped")
	}
	f.visit("later", 1200)
	f.attack(0, 1499) // which the campaign still remembers
	f.attack(0, 1300)
	if !f.stops(1200) || !f.stops(1300) || !f.stops(1499) {
		t.Error("a destination that a second session met is not stopped")
	}
	for _, session := range []string{"earlier", "later"} {
		if !slices.ContainsFunc(f.alerts, func(a schemas.Alert) bool {
			return a.Session == session && a.Rule == ruleKnownDestination && a.Severity == schemas.Critical
		}) {
			t.Errorf("the %s victim is not reported", session)
		}
	}
	f.now = f.now.Add(time.Hour)
	if f.attack(0, 9000); !f.stops(9000) {
		t.Error("after the storm a new destination is still deferred")
	}
}

func TestAVerdictReachesAllIndicatorsOfALargeCampaign(t *testing.T) {
	f := newStage()
	for i := range 1500 {
		f.attack(0, i)
	}
	group := f.worker["t"].Places[place(0)].Group
	f.tell("", Verdict("t", group, "", false, f.now))
	f.visit("later", 1200)
	if f.attack(0, 5); len(f.worker) > 0 {
		t.Errorf("%d destinations are still stopped", len(f.worker["t"].Places))
	}
	if f.tell("", Verdict("t", group, "", true, f.now)); !f.stops(0) || !f.stops(1000) {
		t.Error("a true positive did not bring them back")
	}
}

func TestUnconfirmedIndicatorsLeaveRoomForThoseThatBlock(t *testing.T) {
	f := newStage()
	f.attack(0, 0)
	f.doubtful = true
	for i := range 4000 {
		f.attack(1, 1+i)
	}
	if most := maxKnownPlaces/4 + maxKnownTexts/4; f.notices > most {
		t.Errorf("%d notices, want at most %d", f.notices, most)
	}
	for i := range 3000 {
		f.now = f.now.Add(10 * time.Second)
		f.attack(1, 5000+i)
	}
	f.doubtful = false
	if f.attack(2, 9000); !f.stops(0) || !f.stops(9000) || f.stops(7999) {
		t.Error("just the confirmed destinations should be stopped")
	}
	if i := slices.IndexFunc(f.alerts, func(a schemas.Alert) bool { return a.Rule == ruleLimit && a.Severity != schemas.Info }); i >= 0 {
		t.Errorf("a warning: %s", f.alerts[i].Evidence.Reason)
	}
}

func TestIndicatorsThatTheWorkersDropAreReported(t *testing.T) {
	f := newStage()
	for i := range 3000 {
		f.now = f.now.Add(10 * time.Second)
		f.attack(0, i)
	}
	if held := len(f.worker["t"].Places); held < maxKnownPlaces || held > maxKnownPlaces*9/8 || f.stops(0) || !f.stops(2999) {
		t.Errorf("the worker holds %d, or not the latest", held)
	}
	if got := slices.Compact(f.limits()); !slices.Equal(got, []string{"known destinations"}) {
		t.Errorf("the limits are %q", got)
	}
}
