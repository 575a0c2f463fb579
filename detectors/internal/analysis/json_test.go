package analysis

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func FuzzFlatten(f *testing.F) {
	for _, text := range []string{"plain", "a\n\t\"b\"\\", "é <\x01>", `\`, `"`} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		Body(Content([]byte(text)))
		text = strings.ToValidUTF8(text, "")
		quoted, _ := json.Marshal(text)
		if fast, plain := unquote(string(quoted)), unquoteAny(string(quoted)); fast != text || plain != text {
			t.Fatalf("%s gives %q and %q", quoted, fast, plain)
		}
		document, _ := json.Marshal(map[string]any{"a": []any{text, map[string]any{"b": 1}, nil}, "c": true})
		if got, want := Flatten(string(document), nil), []Field{{Key: "a", Value: text}, {Key: "b", Value: "1"}, {Key: "c", Value: "true"}}; !slices.Equal(got, want) {
			t.Fatalf("%s gives %q", document, got)
		}
	})
}
