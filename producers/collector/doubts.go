package collector

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// maxDoubts bounds the lines that a receipt names as not understood. The metric counts them all.
const maxDoubts = 1000

func newDoubtCounter(registry prometheus.Registerer) prometheus.Counter {
	return promauto.With(registry).NewCounter(prometheus.CounterOpts{
		Name: "chainwatch_collector_events_not_understood_total", Help: "Stored events that look like tool activity which the detectors cannot judge."})
}

// reportDoubts is called once the events in doubt are durable.
func (u *upload) reportDoubts() {
	u.doubted.Add(float64(len(u.doubts)))
	room := maxDoubts - len(u.receipt.NotUnderstood)
	u.receipt.NotUnderstood, u.doubts = append(u.receipt.NotUnderstood, u.doubts[:min(len(u.doubts), room)]...), nil
}
