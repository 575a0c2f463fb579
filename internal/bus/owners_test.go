package bus_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
)

func TestProcessesAgreeOnOwners(t *testing.T) {
	t.Parallel()
	bustest.Each(t, func(t *testing.T, config bus.Config) {
		start := func() *bus.Owners {
			owners, err := bustest.Open(t, config).Owners(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			return owners
		}
		settle := func(o *bus.Owners, bids ...bus.Bid) []bus.Owner {
			owners, err := o.Settle(t.Context(), bids)
			if err != nil {
				t.Error(err)
			}
			return owners
		}
		bidsOf := func(name int) (bids []bus.Bid) {
			for key := range 1500 {
				bids = append(bids, bus.Bid{Key: fmt.Sprint(key), Owner: bus.Owner{Name: uint64(name), Verified: true}})
			}
			return bids
		}
		processes, seen := []*bus.Owners{start(), start(), start()}, make([][]bus.Owner, 3)
		var all sync.WaitGroup
		for i, o := range processes {
			all.Go(func() { seen[i] = settle(o, bidsOf(i+1)...) })
		}
		all.Wait()
		claimed, proved := bus.Bid{Key: "k", Owner: bus.Owner{Name: 7}}, bus.Bid{Key: "k", Owner: bus.Owner{Name: 7, Verified: true}}
		other := bus.Bid{Key: "k", Owner: bus.Owner{Name: 8, Verified: true}}
		got := slices.Concat(settle(processes[0], claimed), settle(processes[1], other), settle(processes[2], proved), settle(start(), claimed))
		if want := []bus.Owner{claimed.Owner, claimed.Owner, proved.Owner, proved.Owner}; !slices.Equal(got, want) {
			t.Errorf("the owners in turn are %v, want %v", got, want)
		}
		for i, owners := range append(seen, settle(start(), bidsOf(9)...)) {
			if !slices.Equal(owners, seen[0]) || slices.Contains(owners, bus.Owner{}) {
				t.Errorf("process %d sees other owners", i)
			}
		}
	})
}
