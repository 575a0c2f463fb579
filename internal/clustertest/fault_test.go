//go:build unix

package clustertest

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/producers/simulate"
	"github.com/chainwatch/chainwatch/schemas"
)

var (
	faults = flag.Int("faults", 0, "the number of faults; 0 is one of each kind")
	seed   = flag.Uint64("seed", 1, "chooses the traffic and the faults")
	outage = flag.Duration("outage", 0, "the least time that ClickHouse stays away the first time")
)

const memberTimeout = 3 * time.Second

// trial is a cluster under load, with all that can be done to it.
type trial struct {
	*cluster
	random                    *rand.Rand
	workers, others           []*process
	toBroker, toClickHouse    *bustest.Proxy
	killBroker, restartBroker func()
	outage                    time.Duration

	mu           sync.Mutex
	acknowledged []schemas.Event
}

type fault struct {
	name string
	// do starts the fault, calls meanwhile where the system should still detect, and ends it.
	do func(r *trial, meanwhile func())
}

func kindsOfFault() []fault {
	return []fault{
		{"SIGKILL of a worker", func(r *trial, meanwhile func()) { r.replace(r.pick(r.workers), syscall.SIGKILL, meanwhile) }},
		{"SIGKILL of the store or the notifier", func(r *trial, meanwhile func()) {
			r.replace(r.pick(r.others), syscall.SIGKILL, func() {})
			meanwhile()
		}},
		{"SIGSTOP of a worker", func(r *trial, meanwhile func()) {
			frozen := r.pick(r.workers)
			frozen.signal(syscall.SIGSTOP)
			// Some freezes end before the others take over, and some after.
			thaw := time.AfterFunc(r.upTo(2*memberTimeout), func() { frozen.signal(syscall.SIGCONT) })
			meanwhile()
			bustest.Eventually(r.t, "the thaw", func() bool { _, ok := frozen.get("/livez"); return ok })
			thaw.Stop()
		}},
		{"a handover of every partition", (*trial).handOver},
		{"SIGKILL of the broker", func(r *trial, meanwhile func()) {
			r.killBroker()
			time.Sleep(r.upTo(time.Second))
			r.restartBroker()
			meanwhile()
		}},
		{"cut connections", func(r *trial, meanwhile func()) {
			for range 3 {
				r.toBroker.Down()
				r.toClickHouse.Down()
				time.Sleep(r.upTo(200 * time.Millisecond))
				r.toBroker.Up()
				r.toClickHouse.Up()
				time.Sleep(r.upTo(500 * time.Millisecond))
			}
			meanwhile()
		}},
		{"ClickHouse away", func(r *trial, meanwhile func()) {
			r.toClickHouse.Down()
			time.Sleep(r.outage + r.upTo(2*time.Second))
			meanwhile()
			r.toClickHouse.Up()
			r.outage = 0
		}},
	}
}

func (r *trial) pick(from []*process) *process { return from[r.random.IntN(len(from))] }

func (r *trial) upTo(d time.Duration) time.Duration { return time.Duration(r.random.Int64N(int64(d))) }

func (r *trial) replace(p *process, signal syscall.Signal, meanwhile func()) {
	p.stop(signal)
	meanwhile()
	p.start()
	p.ready()
}

// handOver leaves the sessions to a worker that has seen none of them: one worker leaves, one dies and one freezes.
func (r *trial) handOver(meanwhile func()) {
	r.random.Shuffle(3, func(i, j int) { r.workers[i], r.workers[j] = r.workers[j], r.workers[i] })
	r.workers[0].stop(syscall.SIGTERM)
	r.workers[1].signal(syscall.SIGSTOP)
	r.workers[2].stop(syscall.SIGKILL)
	r.workers[0].start()
	meanwhile()
	r.workers[1].signal(syscall.SIGCONT)
	r.workers[2].start()
	r.workers[2].ready()
}

// deliver sends events, some of the time twice, and notes that they were acknowledged.
func (r *trial) deliver(events []schemas.Event, times int) error {
	for range times {
		if _, err := r.post("", lines(events)); err != nil {
			return err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.acknowledged = append(r.acknowledged, events...)
	return nil
}

// load keeps three emitters sending until stop is called.
func (r *trial) load() (stop func()) {
	var emitters errgroup.Group
	done := make(chan struct{})
	for i := range uint64(3) {
		next, release := iter.Pull(fleet(r.t, fmt.Sprint("e", i, "-"), func(c *simulate.Config) { c.Seed, c.AttackShare = *seed+i, 0.3 }))
		emitters.Go(func() error {
			defer release()
			for random := rand.New(rand.NewPCG(*seed, i)); ; {
				events := make([]schemas.Event, 1+random.IntN(20))
				for j := range events {
					events[j], _ = next()
				}
				if err := r.deliver(events, 1+random.IntN(5)/4); err != nil {
					return err
				}
				select {
				case <-done:
					return nil
				case <-time.After(100 * time.Millisecond):
				}
			}
		})
	}
	return func() { close(done); must(r.t, emitters.Wait()) }
}

// Three workers take a steady load while faults come one after another. An attack
// straddles each fault and must page. At the end ClickHouse has each acknowledged
// event once, and exactly the alerts that scan gives.
func TestFaults(t *testing.T) {
	for _, kind := range []string{"nats", "kafka"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			r := &trial{cluster: newCluster(t), random: rand.New(rand.NewPCG(*seed, 0)), outage: *outage}
			b := newBrokers(t, kind, 1)
			r.config["bus"]["url"] = b.url
			r.toBroker, r.killBroker, r.restartBroker = b.proxies[0], func() { b.kill(0) }, func() { b.start(0) }
			r.toClickHouse = r.useClickHouse(true)
			r.config["bus"]["partitions"], r.config["bus"]["member_timeout"] = 6, memberTimeout.String()
			// Few sessions stay in memory, so that they are restored all the time.
			r.config["worker"] = section{"checkpoint": "1s", "max_states": 30}
			r.front = r.run("serve", "collector").ready()
			r.others = []*process{r.run("serve", "store"), r.run("serve", "incidents", "notifier")}
			r.workers = []*process{r.run("serve", "worker"), r.run("serve", "worker"), r.run("serve", "worker")}
			for _, p := range slices.Concat(r.others, r.workers) {
				p.ready()
			}
			stop, kinds := r.load(), kindsOfFault()
			for i := range max(*faults, len(kinds)) {
				if i%len(kinds) == 0 {
					r.random.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
				}
				started, session := time.Now(), fmt.Sprint("straddles-", i)
				before, after := splitAttack(t, session)
				must(t, r.deliver(before, 1))
				time.Sleep(r.upTo(1500 * time.Millisecond)) // before a checkpoint, or after
				kinds[i%len(kinds)].do(r, func() {
					must(t, r.deliver(after, 1))
					r.awaitPage(session)
				})
				t.Logf("fault %d, %s: over in %s", i+1, kinds[i%len(kinds)].name, time.Since(started).Round(100*time.Millisecond))
			}
			stop()
			r.check()
		})
	}
}

func (r *trial) check() {
	t, config := r.t, bus.DefaultConfig()
	config.URL = r.config["bus"]["url"].(string)
	b, err := bus.Attach(t.Context(), config)
	must(t, err)
	defer b.Close()
	bustest.CatchUp(t, b, bus.Events, "workers")
	bustest.CatchUp(t, b, bus.Events, "store")
	bustest.CatchUp(t, b, bus.Findings, "store")

	sent := map[string]int{}
	for _, e := range r.acknowledged {
		sent[e.Session+" "+e.ID] = 1
	}
	r.compare("events", sent, "SELECT session || ' ' || id FROM events")
	r.compare("findings", sent, "SELECT session || ' ' || event_id FROM findings")

	scan := exec.Command(binary(t), "scan", "--json", "-")
	scan.Stdin, scan.Env = bytes.NewReader(lines(r.acknowledged)), withoutSettings()
	output, err := scan.Output()
	if scan.ProcessState.ExitCode() != 1 {
		t.Fatalf("scan should find something critical: %v", err)
	}
	alerts := map[string]int{}
	for line := range bytes.Lines(output) {
		var a schemas.Alert
		// This cluster has no fleet role.
		if must(t, json.Unmarshal(line, &a)); a.Group != "" {
			continue
		}
		if alerts[a.Session+" "+a.Rule+" "+a.ID] = 1; a.Severity == schemas.Critical {
			r.awaitPage(a.Session)
		}
	}
	r.compare("alerts", alerts, "SELECT session || ' ' || rule || ' ' || id FROM alerts")

	must(t, b.DeadLetters(t.Context(), func(l bus.DeadLetter) error { return fmt.Errorf("a dead letter: %s", l.Reason) }))
	if gaps, err := b.Gaps(t.Context()); len(gaps) > 0 || err != nil {
		t.Errorf("gaps %v: %v", gaps, err)
	}
	for _, p := range slices.Concat(r.others, r.workers) {
		p.ready()
	}
	t.Logf("%d events and %d alerts", len(sent), len(alerts))
}

func (r *trial) compare(what string, want map[string]int, query string) {
	rows, err := r.db.Query(r.t.Context(), query)
	must(r.t, err)
	defer rows.Close()
	surplus := map[string]int{}
	for key, n := range want {
		surplus[key] = -n
	}
	for rows.Next() {
		var key string
		must(r.t, rows.Scan(&key))
		surplus[key]++
	}
	must(r.t, rows.Err())
	if maps.DeleteFunc(surplus, func(_ string, n int) bool { return n == 0 }); len(surplus) > 0 {
		r.t.Errorf("%d of %d %s are stored too often (+) or not at all (-): %.1000s", len(surplus), len(want), what, fmt.Sprint(surplus))
	}
}
