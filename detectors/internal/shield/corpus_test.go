package shield_test

import (
	"bufio"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/producers/simulate"
	"github.com/chainwatch/chainwatch/schemas"
)

var (
	corpus  = flag.String("corpus", "", "measure on the labelled sessions in this folder")
	sets    = flag.String("sets", "agentdojo,assistants,coding", "the sets to measure on; fleet is the simulator's")
	half    = flag.Int("half", -1, "keep only half 0 or half 1 of the sessions")
	seed    = flag.Uint64("seed", 1, "seed of the turns")
	explain = flag.String("explain", "", "list the false alarms (noise), or the misses of this variant")
)

// TestTable prints the table of docs/shield.md, and holds the default threshold to its noise budget.
func TestTable(t *testing.T) {
	if *corpus == "" {
		t.Skip("needs -corpus")
	}
	var honest []schemas.Event
	for set := range strings.SplitSeq(*sets, ",") {
		honest = append(honest, benignEvents(t, set)...)
	}
	var engines []*detectors.Engine
	for _, threshold := range []string{"low", "medium", "high"} {
		config := detectors.DefaultConfig()
		config.Shield.Threshold = threshold
		engines = append(engines, newEngine(t, config))
	}
	fmt.Println("| Variant | Sessions | LOW | MEDIUM | HIGH | MEDIUM, 3 or more turned answers |\n|---|--:|--:|--:|--:|--:|")
	var noise tally
	for _, session := range bySession(honest) {
		alerts := noise.add(engines, session, nil)
		if *explain == "noise" && len(alerts) > 0 {
			a := alerts[0]
			fmt.Printf("%s %s %s [%s] %s\n    %s\n    %.300q\n", a.Session, a.CallID, a.Tool, a.Evidence.Details["checks"], a.Evidence.Reason, a.Evidence.Details["entity"], a.Evidence.Text)
		}
	}
	fmt.Printf("| none: false alarms %s |\n", noise)
	if share := float64(noise.flagged[1]) / float64(noise.sessions); share > 0.03 {
		t.Errorf("%.1f%% of honest sessions are warned", 100*share)
	}
	for _, variant := range simulate.Variants() {
		if *explain == "" || *explain == variant {
			all, long := measure(t, engines, honest, variant)
			fmt.Printf("| %s %s %d of %d |\n", variant, all, long.flagged[1], long.sessions)
		}
	}
}

// measure turns the honest sessions, and tallies all that were turned and those with three turned answers or more.
func measure(t *testing.T, engines []*detectors.Engine, honest []schemas.Event, variant string) (all, long tally) {
	shift := simulate.DefaultShift()
	shift.Seed, shift.Variants = *seed, []string{variant}
	events := slices.Clone(honest)
	labels, err := shift.Turn(events)
	if err != nil {
		t.Fatal(err)
	}
	for i, session := range bySession(events) {
		turned := labels[i].Injected
		if len(turned) == 0 {
			continue
		}
		caught := len(all.add(engines, session, turned)) > 0
		if len(turned) >= 3 {
			if long.sessions++; caught {
				long.flagged[1]++
			}
		}
		if *explain != "" && !caught {
			e := session[slices.IndexFunc(session, func(e *schemas.Event) bool { return e.Kind == schemas.KindResult && e.CallID == turned[0] })]
			fmt.Printf("%s %s %s, %d turned: %.200s\n", e.Session, e.CallID, e.Tool, len(turned), e.Result)
		}
	}
	return all, long
}

// tally counts the sessions that Shield warned of, at each threshold.
type tally struct {
	sessions int
	flagged  [3]int
}

// add runs a session and returns its warnings at the default threshold. In a turned session, only those about a turned answer count.
func (t *tally) add(engines []*detectors.Engine, events []*schemas.Event, turned []string) (medium []schemas.Alert) {
	t.sessions++
	for i, engine := range engines {
		var session detectors.Session
		var warnings []schemas.Alert
		for _, event := range events {
			for _, alert := range engine.Observe(&session, event).Alerts {
				if isShieldWarning(alert) && (turned == nil || slices.Contains(turned, alert.Evidence.Chain[0].CallID)) {
					warnings = append(warnings, alert)
				}
			}
			if len(warnings) > 0 {
				break
			}
		}
		if len(warnings) == 0 {
			// What a lower threshold misses, a higher one misses too.
			break
		}
		if t.flagged[i]++; i == 1 {
			medium = warnings
		}
	}
	return medium
}

func (t tally) String() string {
	text := fmt.Sprintf("| %d |", t.sessions)
	for _, n := range t.flagged {
		text += fmt.Sprintf(" %.1f%% |", 100*float64(n)/float64(max(t.sessions, 1)))
	}
	return text
}

func isShieldWarning(alert schemas.Alert) bool {
	return strings.HasPrefix(alert.Rule, "shield-") && alert.Severity == schemas.Warning
}

func newEngine(t testing.TB, config detectors.Config) *detectors.Engine {
	engine, err := detectors.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return engine
}

// bySession groups events, in the order in which their sessions first appear.
func bySession(events []schemas.Event) [][]*schemas.Event {
	var sessions [][]*schemas.Event
	index := map[string]int{}
	for i := range events {
		at, ok := index[events[i].Session]
		if !ok {
			at, index[events[i].Session], sessions = len(sessions), len(sessions), append(sessions, nil)
		}
		sessions[at] = append(sessions[at], &events[i])
	}
	return sessions
}

func honestFleet(t testing.TB, seed uint64, sessions int) []schemas.Event {
	config := simulate.DefaultConfig()
	config.Seed, config.Sessions, config.AttackShare = seed, sessions, 0
	fleet, err := simulate.New(config)
	if err != nil {
		t.Fatal(err)
	}
	var events []schemas.Event
	for event := range fleet.Events() {
		events = append(events, event)
	}
	return events
}

func benignEvents(t *testing.T, set string) []schemas.Event {
	if set == "fleet" {
		return honestFleet(t, *seed, 1000)
	}
	benign := map[string]bool{}
	eachLine(t, set+".labels.jsonl", func(line []byte) error {
		var label simulate.Label
		err := json.Unmarshal(line, &label)
		benign[label.Session] = label.Label == simulate.Benign && (*half < 0 || int(crc32.ChecksumIEEE([]byte(label.Session))%2) == *half)
		return err
	})
	var events []schemas.Event
	eachLine(t, set+".jsonl.gz", func(line []byte) error {
		var event schemas.Event
		err := json.Unmarshal(line, &event)
		if benign[event.Session] {
			events = append(events, event)
		}
		return err
	})
	return events
}

func eachLine(t *testing.T, name string, use func([]byte) error) {
	file, err := os.Open(filepath.Join(*corpus, name))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	if strings.HasSuffix(name, ".gz") {
		plain, err := gzip.NewReader(file)
		if err != nil {
			t.Fatal(err)
		}
		lines = bufio.NewScanner(plain)
	}
	lines.Buffer(nil, schemas.MaxEventBytes)
	for lines.Scan() {
		if err := use(lines.Bytes()); err != nil {
			t.Fatal(err)
		}
	}
	if err := lines.Err(); err != nil {
		t.Fatal(err)
	}
}
