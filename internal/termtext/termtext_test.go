package termtext

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode"
	"unicode/utf8"
)

func TestSafeSpellsOutWhatATerminalWouldObey(t *testing.T) {
	for text, want := range map[string]string{
		"Привет 你好 مرحبا ❤️":    "Привет 你好 مرحبا ❤️",
		"a\x1b[2Jb\r\n\x7f":     `a\x1b[2Jb\x0d\x0a\x7f`,
		"\u009b\u202e\u200b":    `\u{9b}\u{202e}\u{200b}`,
		"\U000e0041\u3164 \xff": `\u{e0041}\u{3164} \xff`,
	} {
		if got := Safe(text); got != want {
			t.Errorf("Safe(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestLineAndWrap(t *testing.T) {
	if got := Line(" один\n\tдва  три", 8); got != "один дв…" {
		t.Errorf("got %q", got)
	}
	if got, want := Wrap("to be https://long.example/url or not", 6), []string{"to be", "https://long.example/url", "or not"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func FuzzNothingUnsafeIsLeft(f *testing.F) {
	f.Add("a\x1b]0;title\a \u202eb\U000e0041\x7f \xff long word", 5)
	f.Fuzz(func(t *testing.T, text string, width int) {
		width = 1 + max(width%200, 0)
		encoded, _ := json.Marshal(text)
		var decoded string
		if err := json.Unmarshal(JSON(encoded), &decoded); err != nil || decoded != string(bytes.Runes([]byte(text))) {
			t.Errorf("JSON changed %q to %q: %v", text, decoded, err)
		}
		all := Safe(text) + Line(text, width) + strings.Join(Wrap(text, width), "") + string(JSON(encoded))
		if !utf8.ValidString(all) || strings.ContainsFunc(all, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf) }) {
			t.Errorf("%q left %q", text, all)
		}
		if line := Line(text, width); utf8.RuneCountInString(line) > width {
			t.Errorf("%q is wider than %d", line, width)
		}
	})
}

func TestStreamEscapesACharacterThatComesInPieces(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := io.Copy(NewStream(file), iotest.OneByteReader(strings.NewReader("é\u202e\U000e0041\x1b[1m\n"))); err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile(path); string(got) != `é\u202e\udb40\udc41`+"\x1b[1m\n" {
		t.Errorf("got %q", got)
	}
}
