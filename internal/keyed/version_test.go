package keyed_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/keyed"
)

// older is a tally in a release that cannot read what tallying saves.
type older struct{}

func (*older) UnmarshalBinary([]byte) error {
	return fmt.Errorf("its version is 2: %w", errors.ErrUnsupported)
}

// damaged saves what no tally can read.
type damaged struct{}

func (*damaged) MarshalBinary() ([]byte, error) { return []byte("{\x00"), nil }

// startWith runs another build of the tallying stage, whose state is S and which sends nothing.
func startWith[S any](r *rig) (b *bus.Bus, stop func()) {
	stage := keyed.Stage[string, S]{
		Name: "tally", Input: bus.Events, Decode: tallying(nothing).Decode,
		Apply: func(_, _ *S, _ string, _ *keyed.Output) error { return nil },
	}
	b = bustest.Open(r.T, r.config)
	return b, bustest.Go(r.T, func(ctx context.Context) error {
		return stage.Run(ctx, b, quick(), zerolog.Nop(), prometheus.NewRegistry())
	})
}

func TestAStateOfANewerReleaseWaitsForOne(t *testing.T) {
	t.Parallel()
	for name, key := range map[string]string{"own": "a", "shared": keyed.Shared} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := bustest.NATS(t)
			config.Partitions = 1
			r := newRig(t, config)
			_, stop := r.start(config, quick(), nothing)
			r.send(r.good(key))
			bustest.CatchUp(t, r.bus, bus.Events, "tally")
			stop()

			r.send(r.good("a"))
			// More restarts than a record may cause crashes.
			for range 5 {
				b, stop := startWith[older](r)
				bustest.Eventually(t, "the refusal", func() bool {
					return errors.Is(b.CheckStates(t.Context()), bus.ErrNewer) || bustest.Lag(t, r.bus, bus.Events, "tally") == 0
				})
				if b.CheckStates(t.Context()) == nil {
					t.Fatalf("the older release went past the record; dead letters: %s", r.deadLetters())
				}
				stop()
				r.must(b.CheckStates(t.Context()))
			}
			r.start(config, quick(), nothing)
			r.await()
		})
	}
}

func TestADamagedStateBeginsAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, bustest.NATS(t))
	_, stop := startWith[damaged](r)
	r.send(bad("a", "forgotten"))
	bustest.CatchUp(t, r.bus, bus.Events, "tally")
	stop()

	metric, _ := r.start(r.config, quick(), nothing)
	r.send(r.good("a"))
	r.await()
	if got := metric("states_reset_total"); got != 1 {
		t.Errorf("%v states were reset, want 1", got)
	}
}
