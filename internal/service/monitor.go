package service

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/disk"
	"github.com/chainwatch/chainwatch/internal/pause"
)

const (
	reportEvery = 2 * time.Second
	// reportLasts is how long a process that says nothing more is believed.
	reportLasts = 10 * time.Second
	// maxReported keeps a report within one broker message.
	maxReported = 256
)

// report is what a process tells `status` and the other processes of itself.
type report struct {
	Process string      `json:"process"`
	Refusal string      `json:"refusal,omitzero"`
	Disk    *disk.Space `json:"disk,omitzero"`
	// Held lists the process's partitions, by group.
	Held   map[string][]int `json:"held,omitzero"`
	Stalls []Stall          `json:"stalls,omitzero"`
}

func readReports(ctx context.Context, b *bus.Bus) (reports []report, err error) {
	texts, err := b.Reports(ctx, reportLasts)
	for _, id := range slices.Sorted(maps.Keys(texts)) {
		var r report
		if json.Unmarshal(texts[id], &r) == nil {
			reports = append(reports, r)
		}
	}
	return reports, err
}

// Monitor finds out whether a process can do its work, and says so in the health checks, the log, the metrics and on the bus.
type Monitor struct {
	bus      *bus.Bus
	disk     *disk.Disk
	log      zerolog.Logger
	metrics  monitorMetrics
	id, name string
	watches  []Watch

	mu sync.Mutex
	// probed is the outcome of the last report, and recovered when one last succeeded after a failure.
	probed    error
	recovered time.Time
	stalls    []Stall
	// blind is since when every look for stalls has failed, or zero.
	blind time.Time
}

type monitorMetrics struct {
	noRoom  prometheus.Counter
	stalled *prometheus.GaugeVec
	damage  prometheus.Gauge
}

// NewMonitor watches a bus, groups on it and, unless it is nil, the disk of the embedded broker.
func NewMonitor(b *bus.Bus, watches []Watch, d *disk.Disk, log zerolog.Logger, registry prometheus.Registerer) *Monitor {
	host, _ := os.Hostname()
	m := &Monitor{bus: b, watches: watches, disk: d, log: log, id: rand.Text(), name: fmt.Sprintf("process %d on %s", os.Getpid(), host)}
	with := promauto.With(registry)
	failing := func(name, help string, check func(context.Context) error) {
		with.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 {
			if check(context.Background()) != nil {
				return 1
			}
			return 0
		})
	}
	failing("chainwatch_bus_refusing", "1 while the broker does not take this process's writes.", m.checkWrites)
	m.metrics.stalled = with.NewGaugeVec(prometheus.GaugeOpts{
		Name: "chainwatch_bus_stalled_partitions", Help: "Partitions whose backlog does not move, and that this process or none holds.",
	}, []string{"topic", "group"})
	m.metrics.damage = with.NewGauge(prometheus.GaugeOpts{Name: "chainwatch_damage", Help: "Reports of damaged data that nobody has acknowledged."})
	for _, watch := range watches {
		m.metrics.stalled.WithLabelValues(string(watch.Topic), watch.Name)
	}
	if d != nil {
		failing("chainwatch_disk_full", "1 while events are refused for lack of room on the disk.", m.checkRoom)
		with.NewGaugeFunc(prometheus.GaugeOpts{Name: "chainwatch_disk_free_bytes", Help: "Room on the disk of the data directory."},
			func() float64 { return float64(d.Measure().Free) })
		m.metrics.noRoom = with.NewCounter(prometheus.CounterOpts{Name: "chainwatch_disk_refused_requests_total", Help: "Requests refused because the disk was full."})
	}
	return m
}

// Intake returns the checks that pass while events are taken.
func (m *Monitor) Intake() []Check {
	checks := []Check{{Name: "bus", Ask: m.bus.Ping}, {Name: "writes", Failure: "refused", Ask: m.checkWrites}}
	if m.disk != nil {
		checks = append(checks, Check{Name: "disk", Failure: "full", Ask: m.checkRoom})
	}
	return checks
}

func (m *Monitor) checkWrites(context.Context) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.probed != nil {
		return m.probed
	}
	return m.bus.Refusal(m.recovered)
}

// CheckPartitions fails while a partition is stalled that this process holds, or that none does.
// So it does once looking has failed for as long as a stall takes: a commit that cannot be read cannot be made either.
func (m *Monitor) CheckPartitions(context.Context) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.stalls) > 0 {
		return fmt.Errorf("stalled: %s", m.stalls[0])
	}
	if !m.blind.IsZero() && time.Since(m.blind) >= m.bus.StallAfter() {
		return fmt.Errorf("cannot look for stalls since %s", m.blind.UTC().Format(time.RFC3339))
	}
	return nil
}

func (m *Monitor) stalled() []Stall {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.stalls
}

// Run watches until ctx ends.
func (m *Monitor) Run(ctx context.Context) error {
	var both sync.WaitGroup
	both.Go(func() { m.watchStalls(ctx) })
	both.Go(func() { m.keepReporting(ctx) })
	both.Wait()
	return nil
}

func (m *Monitor) watchStalls(ctx context.Context) {
	w := &stallWatch{bus: m.bus, process: m.name, watches: m.watches, seen: map[bus.Place]*standing{}}
	w.failed = func(err error) {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.blind.IsZero() && ctx.Err() == nil {
			m.blind = time.Now()
			m.log.Warn().Err(err).Msg("cannot look for stalled partitions")
		}
	}
	for ok := true; ok; ok = pause.For(ctx, w.every()) {
		last := m.stalled()
		now, complete := w.look(ctx, last)
		before, counts := map[bus.Place]bool{}, map[bus.Group]float64{}
		for _, s := range last {
			before[s.place()], counts[s.place().Group] = true, 0
		}
		for _, s := range now {
			if counts[s.place().Group]++; !before[s.place()] {
				m.log.Error().Stringer("stall", s).Msg("a partition is stalled")
			}
			delete(before, s.place())
		}
		for place := range before {
			m.log.Info().Str("topic", string(place.Topic)).Str("group", place.Name).Int("partition", place.Partition).Msg("the partition is no longer stalled")
		}
		for group, count := range counts {
			m.metrics.stalled.WithLabelValues(string(group.Topic), group.Name).Set(count)
		}
		m.mu.Lock()
		if m.stalls = now; complete {
			m.blind = time.Time{}
		}
		m.mu.Unlock()
	}
}

func (m *Monitor) keepReporting(ctx context.Context) {
	var full, refused bool
	for ok := true; ok; ok = pause.For(ctx, reportEvery) {
		stalls := m.stalled()
		r := report{Process: m.name, Held: map[string][]int{}, Stalls: stalls[:min(len(stalls), maxReported)]}
		for place := range m.bus.Held() {
			r.Held[keyOf(place.Group)] = append(r.Held[keyOf(place.Group)], place.Partition)
		}
		if m.disk != nil {
			r.Disk = new(m.disk.Measure())
			if was := full; r.Disk.Full() && !was {
				m.log.Error().Stringer("disk", r.Disk).Msg("the disk is full: events are refused until there is room")
			} else if was && !r.Disk.Full() {
				m.log.Info().Stringer("disk", r.Disk).Msg("the disk has room again")
			}
			full = r.Disk.Full()
		}
		err := m.probe(ctx, r)
		if ctx.Err() != nil {
			break
		}
		if err != nil && !refused {
			m.log.Error().Err(err).Msg("the broker does not take writes")
		} else if err == nil && refused {
			m.log.Info().Msg("the broker takes writes again")
		}
		if refused = err != nil; refused {
			continue
		}
		if damage, err := m.bus.Damage(ctx); err == nil {
			m.metrics.damage.Set(float64(len(damage)))
		}
	}
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = m.bus.Report(leaving, m.id, nil) // A report that is not withdrawn expires.
}

// probe writes the report, and returns what checkWrites then does.
func (m *Monitor) probe(ctx context.Context, r report) error {
	m.mu.Lock()
	refusal, failing := m.bus.Refusal(m.recovered), m.probed != nil
	m.mu.Unlock()
	if refusal != nil && !failing {
		r.Refusal = refusal.Error()
	}
	// One broker of several may be away, with the only copy of some partitions.
	err := m.bus.CheckTopic(ctx, bus.Events)
	if err != nil {
		r.Refusal = err.Error()
	}
	text, _ := json.Marshal(r)
	if failure := m.bus.Report(ctx, m.id, text); failure != nil {
		err = failure
	}
	m.mu.Lock()
	if m.probed = err; failing && err == nil {
		// The broker as a whole is back, so the writes that failed meanwhile say nothing more.
		m.recovered = time.Now()
	}
	m.mu.Unlock()
	return m.checkWrites(ctx)
}
