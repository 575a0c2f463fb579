package bus

import (
	"context"
	"encoding/json"
	"sync/atomic"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus/broker"
)

// Gap says that retention took messages before a group had read them.
type Gap struct {
	Time      time.Time `json:"time"`
	Topic     Topic     `json:"topic"`
	Group     string    `json:"group"`
	Partition int       `json:"partition"`
	// Messages counts broker messages, as Lag does.
	Messages int64 `json:"messages"`

	// stored is by the broker's clock.
	stored time.Time
}

func gapLog() broker.Log { return broker.Log{Name: "gaps", Partitions: 1, MaxAge: 7 * 24 * time.Hour} }

func (b *Bus) reportGap(ctx context.Context, group Group, partition int, messages int64) {
	missed, _ := b.groups.Load(group)
	missed.(*atomic.Int64).Add(messages)
	note, _ := json.Marshal(Gap{time.Now().UTC(), group.Topic, group.Name, partition, messages, time.Time{}})
	err := b.ensure(ctx, gapLog())
	if err == nil {
		_, err = b.append(ctx, gapLog(), 0, broker.Entry{Value: note})
	}
	b.log.Error().AnErr("not_recorded", err).RawJSON("gap", note).
		Msg("retention or damage removed messages before they were read: for retention, raise bus.retention or bus.max_bytes, or add consumers")
}

// Gaps returns the gaps that any process has met in the last week, but for those that were acknowledged.
func (b *Bus) Gaps(ctx context.Context) (gaps []Gap, err error) {
	if err := b.ensure(ctx, gapLog()); err != nil {
		return nil, err
	}
	repairs, err := b.Table(ctx, RepairTable)
	if err != nil {
		return nil, err
	}
	var acknowledged time.Time
	text, _ := repairs.Get(acknowledgedKey)
	_ = acknowledged.UnmarshalText(text)
	err = b.replay(ctx, gapLog(), func(r Record) error {
		if !r.Time.After(acknowledged) {
			return nil
		}
		gaps = append(gaps, Gap{stored: r.Time})
		return json.Unmarshal(r.Value, &gaps[len(gaps)-1])
	})
	return gaps, err
}
