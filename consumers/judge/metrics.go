package judge

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/chainwatch/chainwatch/internal/verdict"
)

type metrics struct {
	verdicts                   *prometheus.CounterVec
	seconds                    *prometheus.HistogramVec
	cached, failures, unjudged prometheus.Counter
}

func newMetrics(registry prometheus.Registerer) *metrics {
	with := promauto.With(registry)
	counter := func(name, help string) prometheus.Counter {
		return with.NewCounter(prometheus.CounterOpts{Name: "chainwatch_judge_" + name, Help: help})
	}
	m := &metrics{
		verdicts: with.NewCounterVec(prometheus.CounterOpts{
			Name: "chainwatch_judge_verdicts_total", Help: "Verdicts, by the rule that they raise.",
		}, []string{"rule"}),
		seconds: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "chainwatch_judge_request_seconds", Help: "Time of each request to a model.", Buckets: []float64{.05, .25, 1, 5, 30, 120},
		}, []string{"kind"}),
		cached:   counter("cached_total", "Verdicts that needed no request."),
		failures: counter("failures_total", "Requests that brought no usable answer."),
		unjudged: counter("unjudged_total", "Alerts that were left without a verdict."),
	}
	for _, rule := range []string{verdict.RuleHostile, verdict.RuleCompromised, verdict.RuleUnsure, verdict.RuleHarmless} {
		m.verdicts.WithLabelValues(rule)
	}
	return m
}
