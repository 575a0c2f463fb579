package fleet

import (
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
)

func TestTicksGoNoFurtherThanTheWorkers(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	f, ctx := Fleet{Bus: bustest.New(t), Workers: "workers"}, t.Context()
	tenants, err := f.Bus.Table(ctx, tenantTable)
	must(err)
	var heard beats
	beat := time.Now().Add(-3 * time.Hour).UTC()
	heard.add("acme", beat)
	must(f.tickAll(ctx, tenants, &heard))
	must(f.Bus.Publish(ctx, bus.Events, bus.Message{Key: "unread", Value: []byte("{}")}))
	must(f.tickAll(ctx, tenants, &heard))

	var ticks []time.Time
	must(f.Bus.Replay(ctx, bus.Sightings, func(r bus.Record) error {
		var s detectors.Sighting
		if err := s.UnmarshalBinary(r.Value); err != nil || !s.Tick || s.Tenant != "acme" {
			t.Fatalf("%s is no tick for acme: %v", r.Value, err)
		}
		ticks = append(ticks, s.Witness.Received)
		return nil
	}))
	if len(ticks) != 2 || time.Since(ticks[0]) > time.Hour || !ticks[1].Equal(beat) {
		t.Errorf("want the present and then %s, got %s", beat, ticks)
	}
}
