package bus

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/chainwatch/chainwatch/internal/bus/broker"
)

// failing is a broker that refuses one Append and would take those after it.
type failing struct {
	broker.Broker
	left   int
	stored []string
	t      *rapid.T
}

func (f *failing) Append(_ context.Context, _ broker.Log, _ int, entries []broker.Entry) (int64, error) {
	if f.left--; f.left == -1 {
		return 0, errors.New("refused")
	}
	size := 0
	for _, e := range entries {
		size, f.stored = size+sizeOf(e), append(f.stored, e.Key)
	}
	if size > broker.MaxBytes || len(entries) > broker.MaxEntries {
		f.t.Errorf("%d entries of %d bytes in one append", len(entries), size)
	}
	return 0, nil
}

func TestPublishStopsAtTheFirstFailure(t *testing.T) {
	value := make([]byte, broker.MaxBytes-10)
	rapid.Check(t, func(t *rapid.T) {
		f := &failing{left: rapid.IntRange(0, 6).Draw(t, "appends before the failure"), t: t}
		b := &Bus{broker: f, config: Config{Partitions: 1}, life: t.Context()}
		var messages []Message
		var keys []string
		for _, size := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 500, 400 << 10, len(value)}), 1, 8).Draw(t, "sizes") {
			for range 1 + 2000/(size+1) {
				keys = append(keys, strconv.Itoa(len(keys)))
				messages = append(messages, Message{Key: keys[len(keys)-1], Value: value[:size]})
			}
		}
		err := b.Publish(t.Context(), Events, messages...)
		if !slices.Equal(f.stored, keys[:len(f.stored)]) || (err == nil) != (len(f.stored) == len(keys)) {
			t.Fatalf("stored %d of %d, not all from the start, or with the wrong answer: %v", len(f.stored), len(keys), err)
		}
	})
}

// The hash is a stored format: a change would split every live session.
func TestPartitionsAreFixedAndEven(t *testing.T) {
	b := &Bus{config: DefaultConfig()}
	var got []int
	for _, session := range []string{"a", "b", "session-1", "session-2", "é"} {
		got = append(got, b.Partition(Events, SessionKey("default", session)))
	}
	if want := []int{13, 4, 1, 8, 12}; !slices.Equal(got, want) {
		t.Errorf("got %#v, want %v", got, want)
	}
	counts := make([]int, 16)
	for i := range 16000 {
		counts[b.Partition(Events, SessionKey("default", "s"+strconv.Itoa(i)))]++
	}
	if slices.Min(counts) < 850 || slices.Max(counts) > 1150 {
		t.Errorf("uneven: %v", counts)
	}
}
