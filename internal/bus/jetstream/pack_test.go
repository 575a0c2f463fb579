package jetstream

import (
	"reflect"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus/broker"
)

func FuzzUnpack(f *testing.F) {
	f.Add(pack([]broker.Entry{{Key: "k", Value: []byte("v")}, {Indirect: true}}))
	f.Add([]byte(`{"session":"s","kind":"end"}`))
	f.Add([]byte{packMark, 0, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1})
	f.Fuzz(func(t *testing.T, data []byte) {
		entries := unpack(append([]byte{}, data...), 5, time.Time{})
		if entries[0].Offset < offsetOf(5) || entries[len(entries)-1].Offset+1 != offsetOf(6) {
			t.Fatalf("offsets outside the message: %+v", entries)
		}
		if again := unpack(pack(entries), 5, time.Time{}); !reflect.DeepEqual(again, entries) {
			t.Fatalf("%+v came back as %+v", entries, again)
		}
	})
}
