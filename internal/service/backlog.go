package service

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/pause"
)

// Backlog sums a group's lag over its partitions.
func Backlog(ctx context.Context, b *bus.Bus, group bus.Group) (total int64, err error) {
	lags, err := b.Lag(ctx, group.Topic, group.Name)
	for _, lag := range lags {
		total += lag
	}
	return total, err
}

// CatchUp waits until each group in turn has, in each partition, once had nothing left to read.
// Given in the order that data flows, they have then handled all that was published before the call.
func CatchUp(ctx context.Context, b *bus.Bus, groups ...bus.Group) error {
	for _, group := range groups {
		for caughtUp := map[int]bool{}; ; {
			lags, err := b.Lag(ctx, group.Topic, group.Name) // A broker that is away may come back.
			for partition, lag := range lags {
				if err == nil && lag == 0 {
					caughtUp[partition] = true
				}
			}
			if len(caughtUp) == b.Partitions(group.Topic) {
				break
			}
			if !pause.For(ctx, 50*time.Millisecond) {
				return ctx.Err()
			}
		}
	}
	return nil
}

// BacklogMetrics reports on the groups that this process consumes in.
func BacklogMetrics(b *bus.Bus) prometheus.Collector {
	labels := []string{"topic", "group"}
	return &backlogMetrics{
		bus:    b,
		lag:    prometheus.NewDesc("chainwatch_bus_lag_messages", "Broker messages that a group has not committed.", labels, nil),
		missed: prometheus.NewDesc("chainwatch_bus_missed_messages_total", "Broker messages that retention took before this process read them.", labels, nil),
	}
}

type backlogMetrics struct {
	bus         *bus.Bus
	lag, missed *prometheus.Desc
}

func (m *backlogMetrics) Describe(out chan<- *prometheus.Desc) {
	out <- m.lag
	out <- m.missed
}

func (m *backlogMetrics) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	for group, missed := range m.bus.Joined() {
		out <- prometheus.MustNewConstMetric(m.missed, prometheus.CounterValue, float64(missed), string(group.Topic), group.Name)
		if lag, err := Backlog(ctx, m.bus, group); err == nil {
			out <- prometheus.MustNewConstMetric(m.lag, prometheus.GaugeValue, float64(lag), string(group.Topic), group.Name)
		}
	}
}
