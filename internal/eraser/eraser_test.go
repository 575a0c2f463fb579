package eraser

import (
	"errors"
	"testing"

	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/erasure"
)

func TestALongErasureIsNoStall(t *testing.T) {
	b, ctx := bustest.New(t), t.Context()
	list, err := b.Erasures(ctx)
	if err != nil {
		t.Fatal(err)
	}
	// No store takes this record, so the erasure waits.
	if err := errors.Join(b.Publish(ctx, bus.Events, bus.Message{Key: "a", Value: []byte("{}")}),
		Submit(ctx, b, list, erasure.Request{Tenant: "a", User: "alice"}, erasure.Report{ID: "1", Tenant: "a", State: erasure.Waiting})); err != nil {
		t.Fatal(err)
	}
	bustest.Go(t, Eraser{Bus: b, Log: zerolog.Nop(), Store: "store"}.Run)
	progress := func() bus.Progress { return b.Held()[bus.Place{Group: bus.Group{Topic: requests, Name: "eraser"}}] }
	bustest.Eventually(t, "the request in hand", func() bool { return progress().InHand != nil })
	began := progress().Steps
	bustest.Eventually(t, "signs of life", func() bool { return progress().Steps >= began+2 })
}
