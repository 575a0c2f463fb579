package sieve

import (
	"math/rand/v2"
	"strings"
	"testing"
)

// texts yields mixtures of the pieces and of any bytes, from empty to several blocks long, each with a place to start.
func texts(pieces ...string) func(func(string, int) bool) {
	return func(yield func(string, int) bool) {
		random := rand.New(rand.NewPCG(1, 2))
		for range 5000 {
			var text []byte
			for range random.IntN(8) {
				for range random.IntN(40) {
					text = append(text, byte(random.IntN(256)))
				}
				text = append(text, strings.Repeat(pieces[random.IntN(len(pieces))], random.IntN(3))...)
			}
			if !yield(string(text), random.IntN(len(text)+1)) {
				return
			}
		}
	}
}

func firstPlace(text string, at int, fits func(rest string) bool) int {
	for ; at < len(text); at++ {
		if fits(text[at:]) {
			return at
		}
	}
	return -1
}

func TestMarksAreFoundAsByAPlainSearch(t *testing.T) {
	marks := []string{"%", "| sh", "key", "password", "pwd", "://", " -u", "DROP ", "--yolo", "secret", "sig"}
	for _, m := range []*Marks{Exact(marks...), AnyCase(marks...)} {
		for text, at := range texts(append([]string{"KEY", "PassWord", "passwor", "drop ", "pw", "| s", "--y"}, marks...)...) {
			want := firstPlace(text, at, func(rest string) bool {
				for _, mark := range marks {
					if start := rest[:min(len(rest), len(mark))]; start == mark || m.anyCase && strings.EqualFold(start, mark) {
						return true
					}
				}
				return false
			})
			if got := m.Index(text, at); got != want {
				t.Fatalf("%q from %d: got %d, want %d", text, at, got, want)
			}
			if got, want := m.passes(text, at), m.plain(text[at:]); got != want {
				t.Fatalf("%q from %d: the vector version gives %b, and the plain one %b", text, at, got, want)
			}
		}
	}
}

func TestAClassHoldsExactlyItsMembers(t *testing.T) {
	member := func(c byte) bool { return c|0x20-'a' < 26 || c-'0' < 10 || c == '_' || c == 0 || c >= 0xe0 }
	class := NewClass(member)
	for text, at := range texts("abcdeFGH", "01234_", "\xe4\xff\x00") {
		var want uint64
		for i := at; i < min(len(text), at+Block); i++ {
			if member(text[i]) {
				want |= 1 << (i - at)
			}
		}
		if got, plain := class.Members(text, at), class.plain(text[at:]); got != want || plain != want {
			t.Fatalf("%q from %d: got %b and %b, want %b", text, at, got, plain, want)
		}
		for _, length := range []int{1, 10, 16, 17, 32} {
			want := firstPlace(text, at, func(rest string) bool {
				return firstPlace(rest+" ", 0, func(s string) bool { return !member(s[0]) }) >= length
			})
			if got := class.Run(text, at, length); got != want {
				t.Fatalf("%q from %d: a run of %d starts at %d, want %d", text, at, length, got, want)
			}
		}
	}
}
