package keyed

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Why a record became a dead letter.
const (
	unreadable = "unreadable"
	failed     = "failed"
	crashed    = "crashed"
)

type metrics struct {
	records, bytes, restored, evicted, reset prometheus.Counter
	deadLetters                              *prometheus.CounterVec
	partitions, states, stateBytes           prometheus.Gauge
	stateSize, checkpoint                    prometheus.Histogram
}

func newMetrics(stage string, registry prometheus.Registerer) *metrics {
	const prefix = "chainwatch_stage_"
	with, labels := promauto.With(registry), prometheus.Labels{"stage": stage}
	counter := func(name, help string) prometheus.Counter {
		return with.NewCounter(prometheus.CounterOpts{Name: prefix + name, Help: help, ConstLabels: labels})
	}
	gauge := func(name, help string) prometheus.Gauge {
		return with.NewGauge(prometheus.GaugeOpts{Name: prefix + name, Help: help, ConstLabels: labels})
	}
	histogram := func(name, help string, least float64) prometheus.Histogram {
		return with.NewHistogram(prometheus.HistogramOpts{
			Name: prefix + name, Help: help, ConstLabels: labels, Buckets: prometheus.ExponentialBuckets(least, 4, 8),
		})
	}
	m := &metrics{
		records:    counter("records_total", "Records applied."),
		bytes:      counter("bytes_total", "Bytes of the records applied."),
		restored:   counter("states_restored_total", "States brought back from the bus."),
		evicted:    counter("states_evicted_total", "States that left memory."),
		reset:      counter("states_reset_total", "States that began again because they could not be saved or read."),
		partitions: gauge("partitions", "Partitions that this process owns."),
		states:     gauge("states", "States in memory."),
		stateBytes: gauge("state_bytes", "Encoded size of the states in memory, as last saved."),
		stateSize:  histogram("state_size_bytes", "Encoded size of each state saved.", 256),
		checkpoint: histogram("checkpoint_seconds", "Time from a checkpoint's start to its commit.", 0.001),
		deadLetters: with.NewCounterVec(prometheus.CounterOpts{
			Name: prefix + "dead_letters_total", Help: "Records set aside, by cause.", ConstLabels: labels,
		}, []string{"cause"}),
	}
	for _, cause := range []string{unreadable, failed, crashed} {
		m.deadLetters.WithLabelValues(cause)
	}
	return m
}
