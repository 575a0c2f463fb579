//go:build unix

package clustertest

import (
	"flag"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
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
	faults = flag.Int("faults", 0, "the number of faults, over all setups; 0 is one of each kind")
	within = flag.Duration("within", 0, "begin no fault after this long; 0 is no limit")
	seed   = flag.Uint64("seed", 1, "chooses the traffic and the faults")
	outage = flag.Duration("outage", 0, "the least time that ClickHouse stays away the first time")
	pace   = flag.Duration("pace", time.Second, "the pause of each of three emitters between its requests")
)

const memberTimeout = 3 * time.Second

// trial is a cluster under load, with all that can be done to it.
type trial struct {
	*cluster
	random          *rand.Rand
	brokers         *brokers
	bus             *bus.Bus
	workers, others []*process
	toClickHouse    *bustest.Proxy
	outage          time.Duration
	// outdated are the processes that still run the last release, each with the program that replaces it.
	outdated []replacement
	// poisons are the causes of the dead letters that are due, by session.
	poisons map[string]string
	// session is that of the attack which straddles the present fault.
	session string

	mu           sync.Mutex
	acknowledged []schemas.Event
	// mixed holds the sessions that the last release may have had a part in.
	mixed map[string]bool
}

type replacement struct {
	*process
	program string
}

// A cluster starts on the last release and is upgraded, under a steady load, while faults come one after another.
// An attack straddles each fault and must page. At the end ClickHouse has each acknowledged event once, and the alerts that scan gives.
func TestFaults(t *testing.T) {
	current, released, poisoned := binary(t), releasedBinary(t), poisonedBinary(t)
	started, begun := time.Now(), new(atomic.Int64)
	// another shares out the faults, so that the quicker setups do more of them.
	another := func() bool { return (*within == 0 || time.Since(started) < *within) && begun.Add(1) <= int64(*faults) }
	// Trials mostly wait, so they run together however few cores -parallel goes by.
	var trials sync.WaitGroup
	for i, setup := range []struct {
		name, kind string
		brokers    int
	}{{"nats1", "nats", 1}, {"kafka1", "kafka", 1}, {"nats3", "nats", 3}, {"kafka3", "kafka", 3}} {
		trials.Go(func() {
			t.Run(setup.name, func(t *testing.T) {
				r := &trial{
					cluster: newCluster(t), random: rand.New(rand.NewPCG(*seed, uint64(i))), brokers: newBrokers(t, setup.kind, setup.brokers),
					outage: *outage, poisons: map[string]string{}, mixed: map[string]bool{},
				}
				// By default three brokers get only the faults that concern them.
				brief := *faults == 0 && setup.brokers > 1
				if brief {
					checkLimits(t, r.brokers)
					r.start(current, "", poisoned)
				} else {
					r.start(current, released, poisoned)
				}
				stop, kinds := r.load(), r.kindsOfFault()
				kinds = slices.DeleteFunc(kinds, func(f fault) bool { return brief && !f.ofBrokers })
				done := r.inflict(kinds, another)
				stop()
				r.check(done)
			})
		})
	}
	trials.Wait()
}

// start runs the processes, on the release if there is one. Once upgraded, the workers are those that can be poisoned.
func (r *trial) start(current, released, poisoned string) {
	config := bus.DefaultConfig()
	config.URL, config.Replicas = r.brokers.url, len(r.brokers.proxies)
	r.toClickHouse = r.useClickHouse(true)
	r.config["bus"] = section{"url": config.URL, "replicas": config.Replicas, "partitions": 4, "member_timeout": memberTimeout.String()}
	// Few sessions stay in memory, so that they are restored all the time.
	r.config["worker"], r.config["store"] = section{"checkpoint": "1s", "max_states": 30}, section{"flush": "2s"}
	if released != "" {
		// The release is to make its own tables.
		var database string
		must(r.t, r.db.QueryRow(r.t.Context(), "SELECT currentDatabase()").Scan(&database))
		must(r.t, r.db.Exec(r.t.Context(), "DROP DATABASE `"+database+"` SYNC"))
	}
	serve := func(program string, roles ...string) *process {
		if released == "" {
			return r.runProgram(program, append([]string{"serve"}, roles...)...)
		}
		p := r.runProgram(released, append([]string{"serve"}, roles...)...)
		r.outdated = append(r.outdated, replacement{p, program})
		return p
	}
	r.front = serve(current, "collector").ready()
	r.others = []*process{serve(current, "store").ready(), serve(current, "incidents", "notifier").ready()}
	r.workers = []*process{serve(poisoned, "worker").ready(), serve(poisoned, "worker").ready(), serve(poisoned, "worker").ready()}
	r.random.Shuffle(len(r.outdated), func(i, j int) { r.outdated[i], r.outdated[j] = r.outdated[j], r.outdated[i] })
	var err error
	r.bus, err = bus.Attach(r.t.Context(), config)
	must(r.t, err)
	r.t.Cleanup(r.bus.Close)
}

// schedule is endless. Each round has every kind of fault, but the slow ones only in every third round.
// In the first, the processes are upgraded one by one between the faults.
func (r *trial) schedule(kinds []fault) iter.Seq[fault] {
	return func(yield func(fault) bool) {
		for round := 0; ; round++ {
			r.random.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
			var later []fault
			for _, f := range kinds {
				if f.slow && round%3 != 0 {
					continue
				}
				if len(r.outdated) > 0 && f.needsUpgrade {
					later = append(later, f)
				} else if len(r.outdated) > 0 && !yield(upgrade()) || !yield(f) {
					return
				}
			}
			for _, f := range later {
				if !yield(f) {
					return
				}
			}
		}
	}
}

// inflict returns how many faults of each kind there were.
func (r *trial) inflict(kinds []fault, another func() bool) map[string]int {
	done, n := map[string]int{}, 0
	if round := len(kinds) + len(r.outdated); *faults == 0 {
		another = func() bool { return n <= round }
	}
	first, second := splitAttack(r.t)
	for f := range r.schedule(kinds) {
		if n++; !another() {
			break
		}
		started := time.Now()
		r.session = fmt.Sprint("straddles-", n)
		must(r.t, r.deliver(inSession(r.session, first), 1))
		time.Sleep(r.upTo(1200 * time.Millisecond)) // before a checkpoint, or after
		f.do(r, func() {
			must(r.t, r.deliver(inSession(r.session, second), 1))
			r.awaitPage(r.session)
		})
		done[f.name]++
		r.t.Logf("fault %d, %s: over in %s", n, f.name, time.Since(started).Round(100*time.Millisecond))
	}
	return done
}

func inSession(session string, events []schemas.Event) []schemas.Event {
	events = slices.Clone(events)
	for i := range events {
		events[i].Session, events[i].Tenant = session, schemas.DefaultTenant
	}
	return events
}

func upgrade() fault {
	return fault{name: "an upgrade of one process", do: func(r *trial, meanwhile func()) {
		p := r.outdated[0]
		p.stop([]syscall.Signal{syscall.SIGTERM, syscall.SIGTERM, syscall.SIGKILL}[r.random.IntN(3)])
		p.args[0] = p.program
		p.start()
		p.ready()
		meanwhile()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.outdated = r.outdated[1:]
	}}
}

// deliver sends events, some of the time twice, and notes that they were acknowledged.
func (r *trial) deliver(events []schemas.Event, times int) error {
	r.mu.Lock()
	for i := 0; i < len(events) && len(r.outdated) > 0; i++ {
		r.mixed[events[i].Session] = true
	}
	r.mu.Unlock()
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
				case <-r.t.Context().Done():
					return nil
				case <-time.After(*pace):
				}
			}
		})
	}
	return func() { close(done); must(r.t, emitters.Wait()) }
}
