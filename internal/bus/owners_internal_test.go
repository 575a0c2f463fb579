package bus

import (
	"fmt"
	"testing"
	"time"
)

func TestTenuresExpireAndAFloodShedsItsOwn(t *testing.T) {
	o, now := &Owners{most: 100, keys: map[[16]byte]tenure{}}, time.Now()
	ann, bob := Owner{1, true}, Owner{2, true}
	bid := func(key string, owner Owner, daysAgo int) {
		o.apply([]Record{{Value: bidEntry(digestOf(key), owner, now.AddDate(0, 0, -daysAgo).Unix()).Value}})
	}
	bid("kept", ann, 29)
	bid("renewed", ann, 29)
	bid("renewed", ann, 2)
	bid("lapsed", ann, 31)
	for i := range 1000 {
		bid(fmt.Sprint("by one", i), bob, 0)
		bid(fmt.Sprint("by many", i), Owner{Name: uint64(i)}, 0)
	}
	bid("kept", bob, 0)
	bid("lapsed", bob, 0)
	bid("renewed", bob, -10)
	for key, want := range map[string]Owner{"kept": ann, "renewed": ann, "lapsed": bob, "by one999": bob} {
		if got, ok := o.Known(key); !ok || got != want {
			t.Errorf("%s belongs to %v, %v", key, got, ok)
		}
	}
	if len(o.keys) > o.most {
		t.Errorf("%d keys are held", len(o.keys))
	}
}
