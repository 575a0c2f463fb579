package words

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestShortcutsAgreeWithAFreshScanner(t *testing.T) {
	pieces := []string{
		"send", "Mail", "HTTP", "a", "X", "_", "-", ".", "/", " ", "\n", ":", "'", "7", "2024", "DE89", "3704", "é", "notifications", "Running", "deleted", "REDACTED",
	}
	random := rand.New(rand.NewPCG(1, 2))
	var reader Reader
	var stems Stems
	for range 50_000 {
		var text string
		for range random.IntN(10) {
			text += pieces[random.IntN(len(pieces))]
		}
		if got, plain := plainParts(nil, text); plain && !slices.EqualFunc(got, Tokens(spaced(text)), func(a, b Token) bool {
			same := text[a.Start:a.End] == spaced(text)[b.Start:b.End]
			a.Start, a.End = b.Start, b.End
			return same && a == b
		}) {
			t.Fatalf("the parts of %q are %v, want %v", text, got, Tokens(spaced(text)))
		}
		var tokens []Token
		var terms Terms
		for s := range reader.Sentences(text) {
			tokens = append(tokens, s.Tokens...)
		}
		for _, token := range tokens {
			terms = stems.Add(terms, text, token)
		}
		if want := Tokens(text); !slices.Equal(tokens, want) || !slices.Equal(reader.Tokens(text), want) || !slices.Equal(terms, TermsOf(text)) {
			t.Fatalf("%q reads differently in used memory", text)
		}
	}
}
