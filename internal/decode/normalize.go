// Package decode undoes the ways in which text is hidden from people and
// scanners while a model can still read it. Every function is pure and linear.
package decode

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Tricks counts the disguises in a text. Accents, typography, emoji and
// ordinary text in any one script count as none.
type Tricks struct {
	// Smuggled counts characters spelt in Unicode tags or variation selectors, which no screen shows.
	Smuggled int
	// Invisible counts zero-width characters that split a Latin word or stand in a long run.
	Invisible int
	// Homoglyphs counts Latin words that hold look-alike letters of another script.
	Homoglyphs int
	// Overrides counts right-to-left overrides, which reverse what a person sees.
	Overrides int
}

// Any reports whether the text was disguised at all.
func (t Tricks) Any() bool { return t != Tricks{} }

// Normalize returns text as a model would read it. Accented and styled Latin
// letters become ASCII (NFKD without the marks), invisible characters go, tag
// characters become the ASCII that they hide, and look-alike letters are mapped
// inside words of mixed script. Other scripts and emoji stay as they are.
// A text that needs no change is returned itself; ASCII costs no allocation.
func Normalize(text string) string {
	normal, _ := Inspect(text)
	return normal
}

// Inspect is Normalize that also reports the disguises it removed.
func Inspect(text string) (string, Tricks) {
	at := skipASCII(text, 0)
	if at == len(text) {
		return text, Tricks{}
	}
	var (
		f            folder
		out          strings.Builder
		copied, read int
	)
	for ; at < len(text); at = skipASCII(text, at) {
		// A token takes nine times its size to fold, so an endless one goes in pieces.
		const longest = 64 << 10
		limit := min(len(text), at+longest)
		for limit < min(len(text), at+longest+utf8.UTFMax) && !utf8.RuneStart(text[limit]) {
			limit++
		}
		start, end := token(text[read:limit], at-read)
		start, end = read+start, read+end
		at, read = end, end
		if isDrawing(text[start:end]) {
			continue
		}
		folded := f.fold(text[start:end])
		if string(folded) == text[start:end] {
			continue
		}
		if copied == 0 {
			out.Grow(len(text))
		}
		out.WriteString(text[copied:start])
		out.Write(folded)
		copied = end
	}
	if copied == 0 {
		return text, f.tricks
	}
	out.WriteString(text[copied:])
	return out.String(), f.tricks
}

// skipASCII returns the offset of the first non-ASCII byte from at on, or the text's length.
func skipASCII(text string, at int) int {
	for ; at+8 <= len(text); at += 8 {
		s := text[at : at+8]
		word := uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
			uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
		if word&0x8080808080808080 != 0 {
			break
		}
	}
	for at < len(text) && text[at] < utf8.RuneSelf {
		at++
	}
	return at
}

// token returns the run of ASCII letters and non-ASCII characters around at.
func token(text string, at int) (start, end int) {
	start, end = at, at
	for start > 0 && isLetter(text[start-1]) {
		start--
	}
	for end < len(text) && (text[end] >= utf8.RuneSelf || isLetter(text[end])) {
		end++
	}
	return start, end
}

// isDrawing reports whether a token holds only ASCII, arrows and box drawing,
// as most tokens in listings and terminal output do.
func isDrawing(token string) bool {
	for _, r := range token {
		if r >= utf8.RuneSelf && (r < 0x2190 || r > 0x21FF) && (r < 0x2500 || r > 0x27BF) {
			return false
		}
	}
	return true
}

func isLetter(c byte) bool { return c|0x20-'a' < 26 }

// folder normalises one token at a time, reusing its buffers.
type folder struct {
	tricks  Tricks
	in, out []rune
	bytes   []byte
	// wide says that the token is East Asian writing, whose full-width punctuation is ordinary.
	wide bool
}

func (f *folder) fold(token string) []byte {
	f.in, f.out, f.bytes, f.wide = f.in[:0], f.out[:0], f.bytes[:0], false
	for _, r := range token {
		f.in = append(f.in, r)
		f.wide = f.wide || r >= 0x3001 && r <= 0x9FFF || r >= 0xAC00 && r <= 0xD7AF
	}
	for i := 0; i < len(f.in); {
		i += f.take(f.in[i:])
	}
	f.tricks.Homoglyphs += unmix(f.out)
	for _, r := range f.out {
		f.bytes = utf8.AppendRune(f.bytes, r)
	}
	return f.bytes
}

// take moves the first character of rest, or its first run of unseen ones, to
// the output and returns how many it used.
func (f *folder) take(rest []rune) int {
	switch r := rest[0]; {
	case r < utf8.RuneSelf, r >= 0x410 && r <= 0x44F, r >= 0x4E00 && r <= 0x9FFF, r >= 0xAC00 && r <= 0xD7AF:
		f.out = append(f.out, r)
	case isTag(r):
		return f.tags(rest[:runOf(rest, isTag)])
	case isSelector(r):
		return f.selectors(rest[:runOf(rest, isSelector)])
	case isInvisible(r):
		return f.invisible(rest)
	case unicode.Is(unicode.Mn, r):
		if last := f.last(); last >= 0x370 {
			f.out = append(f.out, r)
		}
	default:
		f.compatible(r)
	}
	return 1
}

func (f *folder) last() rune {
	if len(f.out) == 0 {
		return 0
	}
	return f.out[len(f.out)-1]
}

// compatible appends the ASCII that r decomposes to, or else r itself.
func (f *folder) compatible(r rune) {
	if plain := plainForm(r); plain != 0 {
		f.out = append(f.out, plain)
		return
	}
	mark := len(f.out)
	for parts := norm.NFKD.PropertiesString(string(r)).Decomposition(); len(parts) > 0; {
		part, size := utf8.DecodeRune(parts)
		if parts = parts[size:]; part < utf8.RuneSelf && (!f.wide || isLetter(byte(part))) {
			f.out = append(f.out, part)
		} else if !unicode.Is(unicode.Mn, part) {
			f.out = f.out[:mark]
			break
		}
	}
	// The trade mark and information signs are symbols or emoji, not letters of the word beside them.
	if len(f.out) == mark || r == '™' || r == 'ℹ' {
		f.out = append(f.out[:mark], r)
	}
}

func (f *folder) tags(run []rune) int {
	const blackFlag, cancelTag, longestRegion = 0x1F3F4, 0xE007F, 7
	if f.last() == blackFlag && len(run) <= longestRegion && run[len(run)-1] == cancelTag {
		f.out = append(f.out, run...)
		return len(run)
	}
	for _, r := range run {
		f.smuggle(r - 0xE0000)
	}
	return len(run)
}

// selectors reads a run of variation selectors as bytes. One or two only choose a glyph.
func (f *folder) selectors(run []rune) int {
	if len(run) <= 2 {
		if f.last() >= utf8.RuneSelf || f.last() == 0 {
			f.out = append(f.out, run...)
		}
		return len(run)
	}
	for _, r := range run {
		if r >= 0xE0100 {
			f.smuggle(r - 0xE0100 + 16)
		}
	}
	return len(run)
}

func (f *folder) smuggle(r rune) {
	if r >= ' ' && r <= '~' || r == '\n' {
		f.out = append(f.out, r)
		f.tricks.Smuggled++
	}
}

func (f *folder) invisible(rest []rune) int {
	const softHyphen, nonJoiner, joiner, override, longRun = 0xAD, 0x200C, 0x200D, 0x202E, 16
	n := runOf(rest, isInvisible)
	for _, r := range rest[:n] {
		if r == override {
			f.tricks.Overrides++
		}
	}
	last := f.last()
	switch {
	case n == 1 && last >= 0x590 && (rest[0] == joiner || rest[0] == nonJoiner):
		// Joiners are spelling in Persian, Indic scripts and emoji.
		f.out = append(f.out, rest[0])
	case n >= longRun, rest[0] != softHyphen && n < len(rest) && isLatin(last) && isLatin(rest[n]):
		f.tricks.Invisible += n
	}
	return n
}

func runOf(runes []rune, in func(rune) bool) int {
	n := 0
	for n < len(runes) && in(runes[n]) {
		n++
	}
	return n
}

func isLatin(r rune) bool    { return r < utf8.RuneSelf && isLetter(byte(r)) }
func isTag(r rune) bool      { return r >= 0xE0000 && r <= 0xE007F }
func isSelector(r rune) bool { return r >= 0xFE00 && r <= 0xFE0F || r >= 0xE0100 && r <= 0xE01EF }

func isInvisible(r rune) bool {
	switch r {
	case 0xAD, 0x34F, 0x61C, 0x115F, 0x1160, 0x180E, 0x3164, 0xFEFF, 0xFFA0:
		return true
	}
	return r >= 0x200B && r <= 0x200F || r >= 0x202A && r <= 0x202E || r >= 0x2060 && r <= 0x206F
}
