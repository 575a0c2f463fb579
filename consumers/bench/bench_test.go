package bench

import (
	"strconv"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/schemas"
)

func newBench(out *strings.Builder) Bench {
	return Bench{Scan: []string{"cat"}, Peer: []string{"wc"}, Bytes: 200_000, PeerBytes: 100_000, Runs: 1, Out: out, Traffic: func(yield func(schemas.Event) bool) {
		for i := 0; yield(schemas.Event{Session: strconv.Itoa(i / 3), ID: strconv.Itoa(i % 3), Kind: schemas.KindResult, Result: []byte(`"some text"`)}); i++ {
		}
	}}
}

func TestEveryRowIsMeasuredOnInputOfTheRightSize(t *testing.T) {
	var out strings.Builder
	b := newBench(&out)
	if err := b.Compare(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
	if err := b.Scale(t.Context()); err != nil {
		t.Fatal(err)
	}
	for want, times := range map[string]int{"traffic: 0.2 MB": 1, "MB per CPU second": 4, "on 0.1 MB": 1, "against the peer": 1, "0.0 to 0.2 MB of input": 3} {
		if strings.Count(out.String(), want) != times {
			t.Errorf("want %q %d times in\n%s", want, times, &out)
		}
	}
}

func TestPeerThatCrashesGetsNoFigure(t *testing.T) {
	var out strings.Builder
	b := newBench(&out)
	b.Peer = []string{"sh", "-c", "echo no rules >&2; exit 1"}
	if err := b.Compare(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "no rules") || strings.Contains(out.String(), "peer") {
		t.Errorf("got %v after\n%s", err, &out)
	}
}
