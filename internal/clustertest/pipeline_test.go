//go:build unix

package clustertest

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/eventfile"
	"github.com/chainwatch/chainwatch/producers/simulate"
	"github.com/chainwatch/chainwatch/schemas"
)

var (
	eventCount = flag.Int("events", 200_000, "the events in each run of BenchmarkPipeline")
	eventsFrom = flag.String("from", "", "a file of events to repeat in BenchmarkPipeline, in place of simulated traffic")
	pacedFor   = flag.Duration("paced", 30*time.Second, "how long BenchmarkPipeline measures latency")
)

// senders is the number of requests in flight at most.
const senders = 8

func traffic(b *testing.B, prefix string) iter.Seq[schemas.Event] {
	if *eventsFrom == "" {
		return fleet(b, prefix, func(c *simulate.Config) { c.Concurrent = 1000 })
	}
	return func(yield func(schemas.Event) bool) {
		for round := 0; ; round++ {
			file, err := os.Open(*eventsFrom)
			must(b, err)
			defer file.Close()
			for reader := eventfile.NewReader(file); ; {
				e, _, err := reader.Event()
				if errors.Is(err, io.EOF) {
					break
				}
				must(b, err)
				if e.Session = fmt.Sprint(prefix, round, "-", e.Session); !yield(e) {
					return
				}
			}
		}
	}
}

// requests cuts n events into bodies of perRequest events, a list of them for each sender.
func requests(events iter.Seq[schemas.Event], n, perRequest int) (bodies [senders][][]byte, bytes int) {
	var counts [senders]int
	for e := range events {
		if n--; n < 0 {
			break
		}
		i := lane(e.Session, senders)
		if counts[i]++; (counts[i]-1)%perRequest == 0 {
			bodies[i] = append(bodies[i], nil)
		}
		line, last := append(e.AppendJSON(nil), '\n'), &bodies[i][len(bodies[i])-1]
		*last, bytes = append(*last, line...), bytes+len(line)
	}
	return bodies, bytes
}

// postAll spreads each sender's requests evenly over a time, or with 0 sends them as fast as it can.
func (c *cluster) postAll(bodies [senders][][]byte, over time.Duration) {
	var all errgroup.Group
	started := time.Now()
	for sender, bodies := range bodies {
		all.Go(func() error {
			for i, body := range bodies {
				time.Sleep(time.Until(started.Add(over * time.Duration(i*senders+sender) / time.Duration(len(bodies)*senders))))
				if _, err := c.post("", body); err != nil {
					return err
				}
			}
			return nil
		})
	}
	must(c.t, all.Wait())
}

func whole(b *testing.B, kind string, detect bool) *cluster {
	c := newCluster(b)
	c.useClickHouse(false)
	if kind == "kafka" {
		config := bustest.Kafka(b)
		c.config["bus"] = section{"url": config.URL, "prefix": config.Prefix, "retention": "1h"}
	}
	c.config["worker"]["detect"] = detect
	c.front = c.run("up").ready()
	// A first load has every partition claimed, and a JVM warm.
	c.rate(requestsOf(b, "warm-", *eventCount/10))
	return c
}

type load struct {
	bodies        [senders][][]byte
	events, bytes int
}

func requestsOf(b *testing.B, prefix string, n int) load {
	bodies, bytes := requests(traffic(b, prefix), n, 200)
	return load{bodies, n, bytes}
}

// rate returns events a second, from the first request until ClickHouse has each event and its finding.
func (c *cluster) rate(l load) float64 {
	want, started := c.count("event_log")+l.events, time.Now()
	c.postAll(l.bodies, 0)
	for have, changed := 0, time.Now(); have < want; time.Sleep(100 * time.Millisecond) {
		if now := min(c.count("event_log"), c.count("finding_log")); now > have {
			have, changed = now, time.Now()
		} else if time.Since(changed) > time.Minute {
			c.t.Fatalf("stuck at %d of %d events", have, want)
		}
	}
	return float64(l.events) / time.Since(started).Seconds()
}

// measure reports the rate, and the processor time of `up` alone, which depends less on what else the machine is doing.
func (c *cluster) measure(b *testing.B, name string, l load) float64 {
	before := c.front.metric("process_cpu_seconds_total")
	rate := c.rate(l)
	b.ReportMetric(rate, name+"-events/s")
	b.ReportMetric((c.front.metric("process_cpu_seconds_total")-before)*1e6/float64(l.events), name+"-cpu-µs/event")
	return rate
}

func percentile(times []time.Duration, p float64) float64 {
	return slices.Sorted(slices.Values(times))[int(p*float64(len(times)-1))].Seconds() * 1000
}

// verdictTimes asks for a verdict 20 times a second, as an enforcing emitter does, until stop is called.
func (c *cluster) verdictTimes() (stop func() []time.Duration) {
	var times []time.Duration
	var asking sync.WaitGroup
	done := make(chan struct{})
	asking.Go(func() {
		for i := 0; ; i++ {
			select {
			case <-done:
				return
			case <-time.After(50 * time.Millisecond):
			}
			call := schemas.Event{Session: fmt.Sprint("enforced-", i%50), Kind: schemas.KindCall, CallID: strconv.Itoa(i), Tool: "Bash", Args: []byte(`{"command":"go test ./..."}`)}
			started := time.Now()
			if receipt, err := c.post("?wait=30000", lines([]schemas.Event{call})); err != nil || len(receipt.Verdicts) != 1 {
				c.t.Errorf("no verdict: %v", err)
			}
			times = append(times, time.Since(started))
		}
	})
	return func() []time.Duration { close(done); asking.Wait(); return times }
}

// BenchmarkPipeline runs `up` with the detectors off and on. With them on, it then
// measures the time from an event's acceptance to its page, and to its verdict, at
// half and at a tenth of that rate, and the time to a verdict with no other load.
func BenchmarkPipeline(b *testing.B) {
	for _, kind := range []string{"nats", "kafka"} {
		b.Run(kind, func(b *testing.B) {
			l, c := requestsOf(b, "", *eventCount), whole(b, kind, false)
			off := c.measure(b, "off", l)
			c.front.stop(syscall.SIGTERM)
			c = whole(b, kind, true)
			on := c.measure(b, "on", l)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(on*float64(l.bytes)/float64(l.events)/1e6, "on-MB/s")
			b.ReportMetric(on/off, "on/off")

			c.drainPages("before")
			c.pace(b, "half", on/2)
			c.pace(b, "tenth", on/10)

			time.Sleep(6 * time.Second) // for the last checkpoints
			stop := c.verdictTimes()
			time.Sleep(*pacedFor / 3)
			b.ReportMetric(percentile(stop(), 0.99), "idle-verdict-p99-ms")
			c.front.stop(syscall.SIGTERM)
		})
	}
}

// pace reports the latencies under a steady load of so many events a second.
func (c *cluster) pace(b *testing.B, name string, rate float64) {
	paced, _ := requests(traffic(b, name+"-"), int(rate*pacedFor.Seconds()), 50)
	stop, started := c.verdictTimes(), time.Now()
	c.postAll(paced, *pacedFor)
	b.ReportMetric(rate*pacedFor.Seconds()/time.Since(started).Seconds(), name+"-events/s")
	verdicts, pages := stop(), c.drainPages(name)
	b.ReportMetric(float64(len(pages)), name+"-pages")
	for what, times := range map[string][]time.Duration{"-page": pages, "-verdict": verdicts} {
		b.ReportMetric(percentile(times, 0.5), name+what+"-p50-ms")
		b.ReportMetric(percentile(times, 0.99), name+what+"-p99-ms")
	}
}

// drainPages waits for the pages under way, and returns the delays noted since its last call.
func (c *cluster) drainPages(session string) []time.Duration {
	before, after := splitAttack(c.t)
	before, after = inSession(session, before), inSession(session, after)
	c.send(slices.Concat(before, after))
	c.awaitPage(session)
	time.Sleep(time.Second)
	c.mu.Lock()
	defer c.mu.Unlock()
	delays := c.delays
	c.delays = nil
	return delays
}
