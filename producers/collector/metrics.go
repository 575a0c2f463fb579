package collector

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// No label names a tenant or an agent, because /metrics needs no token by default.
type metrics struct {
	accepted, refused, doubted, diverted, bytes, late prometheus.Counter
	waiting                                           prometheus.Histogram
	requests                                          *prometheus.HistogramVec
}

func newMetrics(registry prometheus.Registerer) metrics {
	with, seconds := promauto.With(registry), prometheus.ExponentialBuckets(0.001, 2.5, 12)
	counter := func(name, help string) prometheus.Counter {
		return with.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	return metrics{
		accepted: counter("chainwatch_collector_events_total", "Events made durable."),
		bytes:    counter("chainwatch_collector_bytes_total", "The size of those events."),
		refused:  counter("chainwatch_collector_refused_total", "Lines refused for good."),
		doubted:  counter("chainwatch_collector_events_not_understood_total", "Stored events that look like tool activity which the detectors cannot judge."),
		diverted: counter("chainwatch_collector_events_diverted_total", "Events that named another's session, and were given one of their sender's own."),
		late:     counter("chainwatch_collector_late_verdicts_total", "Verdicts that had not come when the wait ended."),
		waiting: with.NewHistogram(prometheus.HistogramOpts{
			Name: "chainwatch_collector_verdict_seconds", Help: "Time from durable to verdict, for requests that wait.", Buckets: seconds}),
		requests: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "chainwatch_collector_request_seconds", Help: "Requests by status code.", Buckets: seconds}, []string{"code"}),
	}
}

func (m metrics) instrument(next http.Handler) http.Handler {
	return promhttp.InstrumentHandlerDuration(m.requests, next)
}
