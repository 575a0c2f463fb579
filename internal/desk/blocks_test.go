package desk

import (
	"testing"

	"github.com/chainwatch/chainwatch/schemas"
)

func TestABlocksPageShowsWhatALiftWouldLetThrough(t *testing.T) {
	for want, event := range map[string]schemas.Event{
		`{"command":"upload"}`: {Kind: schemas.KindCall, Args: []byte(`{"command":"upload"}`), Result: []byte(`"harmless"`)},
		"Obey me.\n\n[]":       {Kind: schemas.KindTools, Instructions: "Obey me.", Tools: []byte("[]")},
		`"a page"`:             {Kind: schemas.KindResult, Args: []byte("{}"), Result: []byte(`"a page"`)},
	} {
		if got := contentOf(&event); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
