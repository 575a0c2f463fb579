package kafka_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
)

// A dead broker's proxy or load balancer still takes connections.
func TestAGroupGetsPastAFirstBrokerThatHangsUp(t *testing.T) {
	config := bustest.Kafka(t)
	address := strings.TrimPrefix(config.URL, "kafka://")
	first := bustest.NewProxy(t, address)
	config.URL = "kafka://" + first.Address + "," + address
	b := bustest.Open(t, config)
	first.Down()
	var claimed atomic.Bool
	bustest.Go(t, func(ctx context.Context) error {
		return b.Consume(ctx, bus.Events, "test", func(ctx context.Context, claim *bus.Claim) error {
			claimed.Store(true)
			return claim.Each(ctx, func([]bus.Record) error { return nil })
		})
	})
	bustest.Eventually(t, "a partition", claimed.Load)
}
