//go:build unix

package clustertest

import (
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/shapetest"
	"github.com/chainwatch/chainwatch/schemas"
)

type fault struct {
	name string
	// do starts the fault, calls meanwhile where the system should still detect, and ends it.
	do func(r *trial, meanwhile func())
	// ofBrokers is set if the number of brokers matters, and needsUpgrade if the last release cannot be given the fault.
	ofBrokers, needsUpgrade bool
	slow                    bool
}

func (r *trial) kindsOfFault() []fault {
	kinds := []fault{
		{name: "SIGKILL of a worker", do: func(r *trial, meanwhile func()) { r.replace(r.pick(r.workers), syscall.SIGKILL, meanwhile) }},
		{name: "SIGKILL of another role", do: func(r *trial, meanwhile func()) {
			r.replace(r.pick(append([]*process{r.front}, r.others...)), syscall.SIGKILL, func() {})
			meanwhile()
		}},
		{name: "SIGSTOP of a worker", do: (*trial).freeze},
		{name: "a handover of every partition", do: (*trial).handOver},
		{name: "SIGKILL of a broker", ofBrokers: true, slow: true, do: func(r *trial, meanwhile func()) {
			i := r.random.IntN(len(r.brokers.proxies))
			r.brokers.kill(i)
			r.withoutBroker(meanwhile, func() { r.brokers.start(i) })
		}},
		{name: "cut connections", ofBrokers: true, do: (*trial).cut},
		{name: "ClickHouse away", do: func(r *trial, meanwhile func()) {
			r.toClickHouse.Down()
			time.Sleep(r.outage + r.upTo(2*time.Second))
			meanwhile()
			r.toClickHouse.Up()
			r.outage = 0
		}},
		{name: "an event that kills workers", needsUpgrade: true, slow: true, do: func(r *trial, meanwhile func()) { r.poison(fatalEvent, "crashed", meanwhile) }},
		{name: "an event that breaks a detector", needsUpgrade: true, do: func(r *trial, meanwhile func()) { r.poison(panickyEvent, "failed", meanwhile) }},
		{name: "hostile shapes", needsUpgrade: true, do: (*trial).sendShapes},
	}
	if r.brokers.disks != nil {
		kinds = append(kinds, fault{name: "a broker's full disk", ofBrokers: true, slow: true, do: (*trial).fillDisk})
	}
	return kinds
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

func (r *trial) freeze(meanwhile func()) {
	frozen := r.pick(r.workers)
	frozen.signal(syscall.SIGSTOP)
	// Some freezes end before the others take over, and some after.
	thaw := time.AfterFunc(r.upTo(2*memberTimeout), func() { frozen.signal(syscall.SIGCONT) })
	defer thaw.Stop()
	meanwhile()
	bustest.Eventually(r.t, "the thaw", func() bool { _, ok := frozen.get("/livez"); return ok })
}

func (r *trial) cut(meanwhile func()) {
	proxies := append([]*bustest.Proxy{r.toClickHouse}, r.brokers.proxies...)
	for range 3 {
		for _, p := range proxies {
			p.Down()
		}
		time.Sleep(r.upTo(200 * time.Millisecond))
		for _, p := range proxies {
			p.Up()
		}
		time.Sleep(r.upTo(500 * time.Millisecond))
	}
	meanwhile()
}

// withoutBroker has three brokers detect before the failed one is mended, and a single one after.
func (r *trial) withoutBroker(meanwhile, mend func()) {
	if len(r.brokers.proxies) > 1 {
		meanwhile()
		mend()
		return
	}
	time.Sleep(r.upTo(time.Second))
	mend()
	meanwhile()
}

// fillDisk waits until a write has failed. Neither broker takes writes again by itself, so it is then restarted.
func (r *trial) fillDisk(meanwhile func()) {
	i := r.random.IntN(len(r.brokers.proxies))
	before := len(r.brokers.log(i))
	free := r.brokers.disks.fill(r.brokers.data(i))
	bustest.Eventually(r.t, "the broker to find its disk full", func() bool {
		time.Sleep(100 * time.Millisecond)
		return strings.Contains(strings.ToLower(r.brokers.log(i)[before:]), "no space left")
	})
	if len(r.brokers.proxies) == 1 && len(r.outdated) == 0 {
		bustest.Eventually(r.t, "the collector's health check to fail", func() bool { _, ok := r.front.get("/healthz"); return !ok })
	}
	r.withoutBroker(meanwhile, func() {
		free()
		r.brokers.kill(i)
		r.brokers.start(i)
	})
}

// poison puts the event between the halves of the attack, and restarts the workers that die until it is a dead letter.
func (r *trial) poison(id, cause string, meanwhile func()) {
	r.poisons[r.session] = cause
	must(r.t, r.deliver(inSession(r.session, []schemas.Event{{ID: id, Kind: schemas.KindReply, Text: "Done."}}), 1))
	deaths := 0
	revive := func() {
		for _, p := range r.workers {
			if !p.alive() {
				deaths++
				p.start()
			}
		}
	}
	bustest.Eventually(r.t, "the dead letter", func() bool {
		time.Sleep(400 * time.Millisecond)
		revive()
		letters, _ := r.deadLetters()
		return letters[r.session] != ""
	})
	revive()
	if (deaths >= 3) != (id == fatalEvent) {
		r.t.Errorf("%s killed %d workers", id, deaths)
	}
	meanwhile()
	for _, p := range r.workers {
		p.ready()
	}
}

// sendShapes sends events that have been costly to read. The first two are a long key over many numbers.
func (r *trial) sendShapes(meanwhile func()) {
	all := shapetest.Shapes()
	shapes := []shapetest.Shape{all[0], all[1], shapetest.Random(r.random)}
	for range 3 {
		shapes = append(shapes, all[r.random.IntN(len(all))])
	}
	for i, shape := range shapes {
		size := 40 << 10
		if i == 0 {
			size = 300 << 10
		}
		if err := r.deliver(inSession(fmt.Sprint(r.session, "-shape-", i), []schemas.Event{shape.Event(size)}), 1); err != nil {
			r.t.Fatalf("%s: %v", shape.Name, err)
		}
	}
	meanwhile()
}
