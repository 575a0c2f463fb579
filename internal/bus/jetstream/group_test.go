package jetstream_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
)

// Renewed one after another, these leases would take longer than they last.
func TestAMemberHoldsEveryPartitionOfASlowBroker(t *testing.T) {
	proxy, config := bustest.NATSProxy(t, bustest.NATS(t))
	config.Partitions = 32
	b := bustest.Open(t, config)
	proxy.Delay(config.MemberTimeout / 40)
	var held atomic.Int64
	bustest.Go(t, func(ctx context.Context) error {
		return b.Consume(ctx, bus.Events, "test", func(ctx context.Context, claim *bus.Claim) error {
			held.Add(1)
			defer held.Add(-1)
			return claim.Each(ctx, func([]bus.Record) error { return nil })
		})
	})
	bustest.Eventually(t, "every partition", func() bool { return held.Load() == int64(config.Partitions) })
	proxy.Delay(0)
}
