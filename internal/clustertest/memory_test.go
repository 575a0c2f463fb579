//go:build unix

package clustertest

import (
	"flag"
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/producers/simulate"
	"github.com/chainwatch/chainwatch/schemas"
)

var (
	size     = flag.Int("size", 100_000, "the sessions of BenchmarkLiveSessions, and the calls of BenchmarkLongSession")
	soak     = flag.Duration("soak", 20*time.Minute, "the length of BenchmarkSoak")
	soakRate = flag.Int("soak-rate", 2000, "the events a second of BenchmarkSoak")
)

// oneWorker gives the worker a process of its own, so that its memory and time can be read.
func oneWorker(b *testing.B, settings section) (*cluster, *process) {
	c, broker := newCluster(b), bustest.NATS(b)
	c.config["bus"], c.config["worker"] = section{"url": broker.URL, "password": broker.Password}, settings
	c.front = c.run("serve", "collector").ready()
	return c, c.run("serve", "worker").ready()
}

// feed sends the next n events, and waits until the worker has taken them.
func (c *cluster) feed(worker *process, next func() (schemas.Event, bool), n int, over time.Duration) {
	want := worker.metric("chainwatch_stage_records_total") + float64(n)
	bodies, _ := requests(func(yield func(schemas.Event) bool) {
		for range n {
			if e, _ := next(); !yield(e) {
				return
			}
		}
	}, n, 200)
	c.postAll(bodies, over)
	bustest.Eventually(c.t, "the worker", func() bool {
		time.Sleep(200 * time.Millisecond)
		return worker.metric("chainwatch_stage_records_total") >= want
	})
}

// BenchmarkLiveSessions gives one worker, with its default limits, ten events for each of 100,000 sessions open at once.
func BenchmarkLiveSessions(b *testing.B) {
	c, worker := oneWorker(b, section{})
	next, stop := iter.Pull(fleet(b, "", func(c *simulate.Config) { c.Concurrent = *size }))
	defer stop()
	started, peak, states := time.Now(), 0.0, 0.0
	for range 100 {
		c.feed(worker, next, *size/10, 0)
		peak, states = max(peak, worker.megabytes()), max(states, worker.metric("chainwatch_stage_states"))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(peak, "peak-MB")
	b.ReportMetric(states, "most-sessions-in-memory")
	b.ReportMetric(worker.metric("chainwatch_stage_state_bytes")/1e6, "state-MB")
	b.ReportMetric(worker.metric("chainwatch_stage_states_restored_total"), "restored")
	b.ReportMetric(float64(*size*10)/time.Since(started).Seconds(), "events/s")
}

// BenchmarkLongSession runs a fleet's calls as one session, and compares the worker's time for the first and the last tenth.
func BenchmarkLongSession(b *testing.B) {
	c, worker := oneWorker(b, section{})
	next, stop := iter.Pull(func(yield func(schemas.Event) bool) {
		for e := range fleet(b, "", func(c *simulate.Config) { c.Concurrent = 1 }) {
			if e.Kind != schemas.KindCall && e.Kind != schemas.KindResult {
				continue
			}
			if e.Session, e.ID, e.CallID = "endless", e.Session+e.ID, e.Session+e.CallID; !yield(e) {
				return
			}
		}
	})
	defer stop()
	var perCall, state []float64
	for range 10 {
		before := worker.metric("process_cpu_seconds_total")
		c.feed(worker, next, 2**size/10, 0)
		perCall = append(perCall, (worker.metric("process_cpu_seconds_total")-before)*1e6/float64(*size/10))
		state = append(state, worker.metric("chainwatch_stage_state_bytes")/1e3)
	}
	b.Logf("for each tenth: CPU µs a call %.0f, saved state in kB %.0f", perCall, state)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(perCall[0], "first-µs/call")
	b.ReportMetric(perCall[9], "last-µs/call")
	b.ReportMetric(perCall[9]/perCall[0], "last/first")
	b.ReportMetric(slices.Max(state), "state-kB")
}

// BenchmarkSoak keeps a cluster busy with sessions that come and go, and compares
// each process's peak memory in the last quarter with that in the second.
func BenchmarkSoak(b *testing.B) {
	c, worker := oneWorker(b, section{"idle": (*soak / 10).String()})
	c.useClickHouse(false)
	processes := map[string]*process{
		"collector": c.front, "worker": worker, "store": c.run("serve", "store").ready(), "oncall": c.run("serve", "incidents", "notifier").ready(),
	}
	next, stop := iter.Pull(fleet(b, "", func(c *simulate.Config) { c.Concurrent = 2000 }))
	defer stop()
	const samples = 40
	memory, step := map[string][]float64{}, *soak/samples
	for range samples {
		c.feed(worker, next, int(float64(*soakRate)*step.Seconds()), step)
		for name, p := range processes {
			memory[name] = append(memory[name], p.ready().megabytes())
		}
	}
	b.ReportMetric(0, "ns/op")
	for name, mb := range memory {
		b.Logf("%s, MB: %.0f", name, mb)
		last := slices.Max(mb[3*samples/4:])
		b.ReportMetric(last, name+"-MB")
		b.ReportMetric(last/slices.Max(mb[samples/4:samples/2]), name+"-last/second")
	}
}
