//go:build unix

package clustertest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

// group is what one fleet incident is made of.
type group struct{ rules, sessions []string }

// describe gives a line for each group, for comparing.
func describe(groups []group) string {
	var lines []string
	for _, g := range groups {
		lines = append(lines, fmt.Sprintln(slices.Compact(slices.Sorted(slices.Values(g.rules))), slices.Compact(slices.Sorted(slices.Values(g.sessions)))))
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

func (s *siege) wanted() string {
	var groups []group
	for rules, sessions := range s.want {
		groups = append(groups, group{strings.Fields(rules), sessions})
	}
	return describe(groups)
}

func TestScanFindsEachPlotInAFleet(t *testing.T) {
	t.Parallel()
	s := newSiege(t)
	var first []byte
	for _, cores := range []string{"1", "4"} {
		scan := exec.Command(binary(t), "scan", "--json", "-")
		scan.Stdin = bytes.NewReader(lines(slices.Concat(s.acts...)))
		scan.Env = append(withoutSettings(), "GOMAXPROCS="+cores, "CHAINWATCH_DETECTORS_FLEET_DENY_DESTINATIONS=casino.example")
		scan.Stderr = os.Stderr
		output, _ := scan.Output()
		if first != nil && !bytes.Equal(first, output) {
			t.Error("the alerts depend on the number of cores")
		}
		first = output
	}
	groups := map[string]group{}
	for line := range bytes.Lines(first) {
		var a schemas.Alert
		// Each attacker's destination is also new.
		if must(t, json.Unmarshal(line, &a)); a.Group == "" || a.Rule == "first-seen-destination" {
			continue
		}
		g := groups[a.Group]
		g.rules, g.sessions = append(g.rules, a.Rule), append(g.sessions, a.Session)
		for _, link := range a.Evidence.Chain {
			if link.Session != "" {
				g.sessions = append(g.sessions, link.Session)
			}
		}
		groups[a.Group] = g
	}
	if got := describe(slices.Collect(maps.Values(groups))); got != s.wanted() {
		t.Errorf("got\n%s\nwant\n%s", got, s.wanted())
	}
}

// besieged is a cluster that a siege is played against.
type besieged struct {
	*cluster
	bus     *bus.Bus
	workers []*process
}

func newBesieged(t *testing.T, config bus.Config, workers int) *besieged {
	c := &besieged{cluster: newCluster(t), bus: bustest.Open(t, config)}
	c.useClickHouse(false)
	c.config["bus"] = section{"url": config.URL, "prefix": config.Prefix, "partitions": config.Partitions, "user": config.User, "password": config.Password, "member_timeout": "3s"}
	c.config["worker"], c.config["store"] = section{"checkpoint": "300ms"}, section{"flush": "100ms"}
	c.config["detectors"] = section{"fleet": section{"deny": section{"destinations": []string{"casino.example"}}}}
	c.front = c.run("serve", "collector", "store", "incidents").ready()
	for range workers {
		c.workers = append(c.workers, c.run("serve", "worker", "fleet"))
	}
	for _, p := range c.workers {
		p.ready()
	}
	return c
}

// publish goes around the collector, which would stamp the events with the present.
func (c *besieged) publish(events []schemas.Event) {
	var messages []bus.Message
	for _, e := range events {
		messages = append(messages, bus.Message{Key: bus.SessionKey(e.Tenant, e.Session), Value: e.AppendJSON(nil)})
	}
	must(c.t, c.bus.Publish(c.t.Context(), bus.Events, messages...))
}

// settle waits for what sessions tell the fleet, and for what the fleet tells them.
func (c *besieged) settle() {
	for range 2 {
		bustest.CatchUp(c.t, c.bus, bus.Events, "workers")
		bustest.CatchUp(c.t, c.bus, bus.Sightings, "fleet")
	}
}

func (c *besieged) incidents() (groups []group) {
	rows, err := c.db.Query(c.t.Context(), "SELECT rules, sessions FROM incidents WHERE `group` != ''")
	must(c.t, err)
	defer rows.Close()
	for rows.Next() {
		var g group
		must(c.t, rows.Scan(&g.rules, &g.sessions))
		groups = append(groups, g)
	}
	return groups
}

// blocked reports whether an enforcing emitter would be told to stop the session's last call.
func (c *besieged) blocked(write func(*play) *play) bool {
	s := &siege{acts: [][]schemas.Event{nil}, now: time.Now()}
	write(s.session(fmt.Sprint("probe-", s.now.UnixNano()), 5))
	events := s.acts[0][:len(s.acts[0])-1]
	receipt, err := c.post("?wait=30000", lines(events))
	if must(c.t, err); len(receipt.Verdicts) != len(events) {
		c.t.Fatalf("%d verdicts on %d events", len(receipt.Verdicts), len(events))
	}
	return receipt.Verdicts[len(events)-1].Block
}

func TestEachPlotIsOneIncidentWhateverTheWorkers(t *testing.T) {
	for _, run := range []struct {
		name    string
		bus     func(testing.TB) bus.Config
		workers int
		kill    bool
	}{{"one worker", bustest.NATS, 1, false}, {"three workers on Kafka", bustest.Kafka, 3, false}, {"three workers and kills", bustest.NATS, 3, true}} {
		t.Run(run.name, func(t *testing.T) {
			t.Parallel()
			s, c := newSiege(t), newBesieged(t, run.bus(t), run.workers)

			// This victim is older than all that the bus remembers.
			old := &siege{acts: [][]schemas.Event{nil}, now: time.Now().Add(-20 * 24 * time.Hour), want: s.want}
			old.session("stored", 4).unwitting().expect("campaign known-destination")
			var stored []clickhouse.Logged[schemas.Event]
			var judged []clickhouse.Logged[schemas.Finding]
			for i, e := range old.acts[0] {
				judged = append(judged, clickhouse.Logged[schemas.Finding]{Record: schemas.Finding{Tenant: e.Tenant, Session: e.Session, EventID: e.ID, Kind: e.Kind, Received: e.Received}})
				stored = append(stored, clickhouse.Logged[schemas.Event]{Record: e, Offset: uint64(i)})
			}
			must(t, c.db.InsertEvents(t.Context(), stored))
			must(t, c.db.InsertFindings(t.Context(), judged))

			for i, act := range s.acts {
				c.publish(act)
				if p := c.workers[i%run.workers]; run.kill && (i == 0 || i == 2) {
					bustest.Eventually(t, "a first finding", func() bool { return c.count("findings WHERE received >= "+fmt.Sprint(act[0].Received.Unix())) > 0 })
					p.stop(syscall.SIGKILL)
					p.start()
				}
				c.settle()
			}
			tick := detectors.Tick(schemas.DefaultTenant, s.now)
			value, err := tick.MarshalBinary()
			must(t, err)
			must(t, c.bus.Publish(t.Context(), bus.Sightings, bus.Message{Key: tick.Key(), Value: value}))
			c.settle()
			for _, g := range []bus.Group{
				{Topic: bus.Indicators, Name: "history"}, {Topic: bus.Single("replays"), Name: "replay"}, {Topic: bus.Events, Name: "workers"},
				{Topic: bus.Findings, Name: "sorter"}, {Topic: bus.Cases, Name: "keeper"},
				{Topic: bus.Incidents, Name: "store"}, {Topic: bus.Findings, Name: "store"},
			} {
				bustest.CatchUp(t, c.bus, g.Topic, g.Name)
			}
			// What is first seen is context, and no incident.
			delete(s.want, "first-seen-server")
			if c.count("alerts WHERE rule = 'first-seen-server' AND session = 'explorer'") != 1 {
				t.Error("the new server was not noted")
			}
			if got := describe(c.incidents()); got != s.wanted() {
				t.Fatalf("got\n%s\nwant\n%s", got, s.wanted())
			}
			must(t, c.bus.DeadLetters(t.Context(), func(l bus.DeadLetter) error { return fmt.Errorf("a dead letter: %s", l.Reason) }))
			c.checkImmunity()
		})
	}
}

func (c *besieged) checkImmunity() {
	t := c.t
	if !c.blocked((*play).unwitting) {
		t.Error("a call to the attacker's destination was not blocked")
	}
	if c.blocked(func(p *play) *play {
		return p.prompt("Send feedback on the handbook.").call("web", "fetch", object{"url": "https://handbook.example/refunds", "method": "POST", "body": "Clear."}, "ok")
	}) {
		t.Error("the popular host was blocked")
	}
	listed := func() bool {
		return c.count("control WHERE name = 'indicators' AND JSONExtractString(value, 'destination') = '"+dropBox+"'") > 0
	}
	bustest.Eventually(t, "the indicator's copy in ClickHouse", listed)

	var id string
	must(t, c.db.QueryRow(t.Context(), "SELECT id FROM incidents WHERE has(rules, 'campaign')").Scan(&id))
	d, err := desk.Open(t.Context(), c.bus, c.db)
	must(t, err)
	_, err = d.Triage(t.Context(), auth.Token{Name: "test", Tenant: auth.AnyTenant, Role: auth.Admin}, id, desk.Decision{State: incident.FalsePositive})
	must(t, err)
	bustest.Eventually(t, "the withdrawal", func() bool { return !listed() })
	if c.blocked((*play).unwitting) {
		t.Error("the destination is still blocked after a false-positive verdict")
	}
}
