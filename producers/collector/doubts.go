package collector

import "github.com/chainwatch/chainwatch/schemas"

// maxDoubts bounds the lines that a receipt names as not understood, and as diverted. The metrics count them all.
const maxDoubts = 1000

// reportDoubts is called once the events in doubt are durable.
func (u *upload) reportDoubts() {
	u.metrics.doubted.Add(float64(len(u.doubts)))
	u.receipt.NotUnderstood, u.doubts = appendSome(u.receipt.NotUnderstood, u.doubts), nil
	u.receipt.Diverted, u.diverted = appendSome(u.receipt.Diverted, u.diverted), nil
}

func appendSome(named, more []schemas.Refusal) []schemas.Refusal {
	return append(named, more[:min(len(more), maxDoubts-len(named))]...)
}
