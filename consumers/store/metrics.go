package store

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	records, unreadable *prometheus.CounterVec
	writing, delay      *prometheus.HistogramVec
	failures            prometheus.Counter
}

func newMetrics(registry prometheus.Registerer) metrics {
	with, topic := promauto.With(registry), []string{"topic"}
	seconds := prometheus.ExponentialBuckets(0.01, 3, 11)
	return metrics{
		records: with.NewCounterVec(prometheus.CounterOpts{
			Name: "chainwatch_store_records_total", Help: "Records written to ClickHouse, repeats included."}, topic),
		unreadable: with.NewCounterVec(prometheus.CounterOpts{
			Name: "chainwatch_store_unreadable_total", Help: "Records passed over because they could not be read."}, topic),
		writing: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "chainwatch_store_write_seconds", Help: "Time to write a batch, retries included.", Buckets: seconds}, topic),
		delay: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "chainwatch_store_delay_seconds", Help: "Time from entry to ClickHouse, for the oldest record of each read.", Buckets: seconds}, topic),
		failures: with.NewCounter(prometheus.CounterOpts{
			Name: "chainwatch_store_failures_total", Help: "Writes that failed and were tried again."}),
	}
}

// start creates a topic's counters at zero.
func (m metrics) start(topic string) {
	m.records.WithLabelValues(topic)
	m.unreadable.WithLabelValues(topic)
}
