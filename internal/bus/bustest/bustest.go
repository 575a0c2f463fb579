// Package bustest gives tests a real bus.
package bustest

import (
	"context"
	"crypto/rand"
	"os"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/embedded"
)

// New returns a bus with four partitions on its own embedded server. Both end with the test.
func New(t testing.TB) *bus.Bus {
	t.Helper()
	return Open(t, NATS(t))
}

// Open connects as one more process would.
func Open(t testing.TB, config bus.Config) *bus.Bus {
	t.Helper()
	b, err := bus.Open(t.Context(), config, zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	return b
}

func small() bus.Config {
	config := bus.DefaultConfig()
	config.Partitions, config.MemberTimeout = 4, 4*time.Second
	return config
}

// NATS starts an embedded server, and returns the config that reaches it.
func NATS(t testing.TB) bus.Config {
	t.Helper()
	server, err := embedded.Start(t.TempDir(), small(), zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	return server.Config
}

// Kafka returns a config with a prefix of its own on the broker that deploy/kafka.sh started.
// Without that broker it skips the test, or fails it in CI.
func Kafka(t testing.TB) bus.Config {
	t.Helper()
	config := small()
	config.URL, config.Prefix = Need(t, "TEST_KAFKA_URL"), "t"+rand.Text()[:10]
	return config
}

// Need returns one of the variables that deploy/kafka.sh prints.
func Need(t testing.TB, variable string) string {
	t.Helper()
	value := os.Getenv(variable)
	if value == "" {
		stop := t.Skipf
		if os.Getenv("CI") == "true" {
			stop = t.Fatalf
		}
		stop(`%s is not set: run eval "$(deploy/kafka.sh start)"`, variable)
	}
	return value
}

// Each runs a test on NATS and on Kafka.
func Each(t *testing.T, test func(*testing.T, bus.Config)) {
	t.Run("nats", func(t *testing.T) { t.Parallel(); test(t, NATS(t)) })
	t.Run("kafka", func(t *testing.T) { t.Parallel(); test(t, Kafka(t)) })
}

// Eventually waits up to two minutes for a condition.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

// Go runs a loop until stop is called or the test ends. stop waits for it.
func Go(t testing.TB, loop func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := loop(ctx); err != nil {
			t.Error(err)
		}
	}()
	stop = func() { cancel(); <-done }
	t.Cleanup(stop)
	return stop
}

// Lag returns a group's lag over all partitions.
func Lag(t testing.TB, b *bus.Bus, topic bus.Topic, group string) (total int64) {
	t.Helper()
	Eventually(t, "the lag", func() bool {
		lag, err := b.Lag(t.Context(), topic, group)
		for _, n := range lag {
			total += n
		}
		return err == nil
	})
	return total
}

// CatchUp waits until a group has committed all of a topic.
func CatchUp(t testing.TB, b *bus.Bus, topic bus.Topic, group string) {
	t.Helper()
	Eventually(t, group+" to catch up", func() bool { return Lag(t, b, topic, group) == 0 })
}
