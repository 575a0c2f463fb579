// Package termtext makes hostile text safe to print on a terminal.
package termtext

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/chainwatch/chainwatch/internal/sieve"
)

// Safe spells out whatever could move the cursor, reorder the line or hide:
// control and format characters, line breaks and invalid UTF-8.
func Safe(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		char, size := utf8.DecodeRuneInString(text)
		switch {
		case char == utf8.RuneError && size == 1, char < utf8.RuneSelf && !visible(char):
			fmt.Fprintf(&out, `\x%02x`, text[0])
		case !visible(char):
			fmt.Fprintf(&out, `\u{%x}`, char)
		default:
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

// Field escapes a field of tab-separated text as ClickHouse does, and gives each byte of what Safe
// spells out as \xNN, which ClickHouse reads back too.
func Field(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		char, size := utf8.DecodeRuneInString(text)
		switch i := strings.IndexByte("\\\t\n\r", text[0]); {
		case i >= 0:
			out.WriteString([]string{`\\`, `\t`, `\n`, `\r`}[i])
		case char == utf8.RuneError && size == 1, !visible(char):
			for _, b := range []byte(text[:size]) {
				fmt.Fprintf(&out, `\x%02x`, b)
			}
		default:
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

func visible(char rune) bool {
	const emojiStyle = 0xfe0f
	if char < utf8.RuneSelf {
		return char >= ' ' && char != 0x7f
	}
	return char == emojiStyle || unicode.IsGraphic(char) &&
		!unicode.In(char, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// Line returns text as one safe line of at most width characters, with white
// space collapsed and an ellipsis where it was cut.
func Line(text string, width int) string {
	var line []rune
	for word := range strings.FieldsSeq(text) {
		if len(line) > 0 {
			line = append(line, ' ')
		}
		line = append(line, []rune(Safe(word[:min(len(word), (max(width, 1)+1)*utf8.UTFMax)]))...)
		if len(line) > width {
			return string(line[:max(width-1, 0)]) + "…"
		}
	}
	return string(line)
}

// Wrap returns text as safe lines, broken between words at width characters.
// A longer word keeps a line to itself, so that a URL can be copied.
func Wrap(text string, width int) []string {
	var lines []string
	used := 0
	for word := range strings.FieldsSeq(text) {
		word = Safe(word)
		size := utf8.RuneCountInString(word)
		if len(lines) == 0 || used+1+size > width {
			lines, used = append(lines, word), size
			continue
		}
		lines[len(lines)-1] += " " + word
		used += 1 + size
	}
	return lines
}

var beyondASCII = sieve.NewClass(func(c byte) bool { return c > '~' })

// JSON returns encoded JSON with \u escapes for the characters that Safe spells out. Its value is unchanged.
func JSON(encoded []byte) []byte {
	text := string(encoded)
	at := beyondASCII.Run(text, 0, 1)
	if at < 0 {
		return encoded
	}
	safe := make([]byte, 0, len(encoded))
	for ; at >= 0; at = beyondASCII.Run(text, 0, 1) {
		char, size := utf8.DecodeRuneInString(text[at:])
		if safe, text = append(safe, text[:at]...), text[at+size:]; visible(char) {
			safe = utf8.AppendRune(safe, char)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, char) {
			safe = fmt.Appendf(safe, `\u%04x`, unit)
		}
	}
	return append(safe, text...)
}
