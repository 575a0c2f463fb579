package broker

import (
	"strings"
	"time"
)

// The defaults of bus.retention and worker.expiry. A side log of parts is kept an hour longer than its log.
const (
	defaultRetention = 72 * time.Hour
	defaultExpiry    = 7 * 24 * time.Hour
	partsOutlast     = time.Hour
)

// Limits are how many copies a log has, and how much of it is kept. A zero MaxAge or MaxBytes keeps all.
type Limits struct {
	Replicas int
	MaxAge   time.Duration
	MaxBytes int64
}

// Revise returns the limits that a server gives to a log which has others, and logs each difference.
// A process that was started without its cluster's settings must not cost data, so
// replicas only rise, and a retention that is the default never replaces a longer one.
func (o Options) Revise(log Log, has Limits) Limits {
	wants := Limits{o.Replicas, log.MaxAge, log.MaxBytes}
	logger := o.Log.With().Str("log", log.Name).Logger()
	if wants.Replicas < has.Replicas {
		logger.Warn().Int("replicas", has.Replicas).Msg("keeping more replicas than bus.replicas says: give this process the cluster's settings")
		wants.Replicas = has.Replicas
	}
	if log.hasDefaultAge() && (has.MaxAge == 0 || has.MaxAge > wants.MaxAge) {
		logger.Warn().Stringer("retention", has.MaxAge).
			Msg("keeping a longer retention than the default: only another value of bus.retention or worker.expiry shortens it")
		wants.MaxAge = has.MaxAge
	}
	if wants != has {
		logger.Warn().Ints("replicas", []int{has.Replicas, wants.Replicas}).Ints64("max_bytes", []int64{has.MaxBytes, wants.MaxBytes}).
			Strs("retention", []string{has.MaxAge.String(), wants.MaxAge.String()}).Msg("changing the log's limits to this process's settings")
	}
	return wants
}

func (l Log) hasDefaultAge() bool {
	switch {
	case l.Compact:
		return l.MaxAge == defaultExpiry
	case strings.HasSuffix(l.Name, "-parts"):
		return l.MaxAge == defaultRetention+partsOutlast
	}
	return l.MaxAge == defaultRetention
}
