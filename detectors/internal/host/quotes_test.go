package host

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestCuesAgreeWithPlainSearch(t *testing.T) {
	c := newCues("://")
	pieces := append([]string{"|", " ", "-", "--", ":", "gs", "mcp", "a", "é", "\x00"}, c.marks...)
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "pieces"), "")
		want := -1
		for _, mark := range c.marks {
			if at := strings.Index(text, mark); at >= 0 && (want < 0 || at < want) {
				want = at
			}
		}
		if got := c.index(text); got != want {
			t.Fatalf("%q: got %d, want %d", text, got, want)
		}
	})
}
