// Package keyed runs a stateful function over a topic, in any number of processes.
//
// One loop owns a partition and applies its records in log order, each to the
// state of its key. It makes the output durable, then the changed states, then
// its offset. Each state carries the offset of its last record, so after a crash
// no record is applied to it twice, and what is sent again is what was sent before.
package keyed

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/erasure"
)

// Shared is the key of the state that belongs to the partition as a whole.
const Shared = ""

// ErrSkip is returned by Decode for a record that is of no concern to the stage.
var ErrSkip = errors.New("skip this record")

// Stage is a function from records to messages, with a state S for each key.
// A new state is the zero S. It is saved by its MarshalBinary and UnmarshalBinary
// methods if *S has them, and as JSON otherwise. UnmarshalBinary marks a state of a
// newer release with errors.ErrUnsupported. Partitions run concurrently.
type Stage[In, S any] struct {
	// Name is the consumer group, in lower-case letters.
	Name  string
	Input bus.Topic
	// Decode reads a record and names the state it changes, which may be Shared.
	// An error other than ErrSkip makes it a dead letter.
	Decode func(bus.Record) (key string, in In, err error)
	// Apply changes state, may read shared, and sends what follows to out. For the
	// key Shared the two are the same. It must depend on nothing but its arguments.
	// If it fails or panics, its changes are undone and the record is a dead letter.
	Apply func(state, shared *S, in In, out *Output) error
	// Unhurried, if set, is a topic whose messages may wait a moment, so that they go out in fewer writes.
	Unhurried bus.Topic
	// Durable, if set, is told of each input once its output, but for the unhurried, is on the bus.
	Durable func(In)
	// Redact, if set, takes the secrets out of a dead letter's value or reason.
	Redact func(key string, text []byte) []byte
	// Erase, if set, takes what is erased out of a state. At a bus.ErasureNotice it gets every saved state, or only Shared.
	// Admit, which must then be set too, does so for each input, and reports whether anything is left to apply.
	Erase           func(*S, erasure.Set)
	EraseOnlyShared bool
	Admit           func(In, erasure.Set) bool
}

// Output collects what a stage sends.
type Output struct{ sent []sent }

type sent struct {
	topic   bus.Topic
	message bus.Message
	// wanted may be nil.
	wanted func(context.Context) bool
}

// Send queues a message, and keeps its value.
func (o *Output) Send(topic bus.Topic, message bus.Message) {
	o.SendIf(topic, message, nil)
}

// SendIf queues a message that depends on more than the log. wanted is asked once the messages for earlier
// topics are durable, and may do I/O. No state depends on its answer, so a replay differs by that message at most.
func (o *Output) SendIf(topic bus.Topic, message bus.Message, wanted func(context.Context) bool) {
	o.sent = append(o.sent, sent{topic, message, wanted})
}

// runner is what the partitions of one stage share in a process.
type runner[In, S any] struct {
	Stage[In, S]
	config  Config
	bus     *bus.Bus
	log     zerolog.Logger
	metrics *metrics
	// erasures is nil without Erase.
	erasures *bus.Erasures
	// id tells a crash from a retry within this process.
	id    string
	owned atomic.Int64
	// careful lets one partition at a time look for a record that crashes the process.
	careful sync.Mutex
}

// Run works on this process's share of the partitions until ctx ends, then checkpoints them.
func (s Stage[In, S]) Run(ctx context.Context, b *bus.Bus, config Config, log zerolog.Logger, registry prometheus.Registerer) error {
	if err := config.Validate(); err != nil {
		return err
	}
	r := &runner[In, S]{
		Stage: s, config: config, bus: b, id: rand.Text(),
		log: log.With().Str("stage", s.Name).Logger(), metrics: newMetrics(s.Name, registry),
	}
	if s.Erase != nil {
		var open bool
		if r.erasures, open = b.AwaitErasures(ctx); !open {
			return nil
		}
	}
	return b.Consume(ctx, s.Input, s.Name, func(work context.Context, claim *bus.Claim) error { return r.own(ctx, work, claim) })
}
