package collector

// maxDoubts bounds the lines that a receipt names as not understood. The metric counts them all.
const maxDoubts = 1000

// reportDoubts is called once the events in doubt are durable.
func (u *upload) reportDoubts() {
	u.metrics.doubted.Add(float64(len(u.doubts)))
	room := maxDoubts - len(u.receipt.NotUnderstood)
	u.receipt.NotUnderstood, u.doubts = append(u.receipt.NotUnderstood, u.doubts[:min(len(u.doubts), room)]...), nil
}
