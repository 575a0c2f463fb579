package decode

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Each look-alike is followed by the Latin letter that it passes for.
const (
	cyrillicPairs = "аaеeоoрpсcуyхxАAВBЕEКKМMНHОOРPСCТTХXУYкkіiјjѕsԁdһhԛqԝwӏlІIЈJЅSԚQԜWӀI"
	otherPairs    = "αaεeιiκkνvοoρpτtυuχxϲcϳjΑAΒBΕEΖZΗHΙIΚKΜMΝNΟOΡPΤTΥYΧXօoսuոnհhցg"
	// Small capitals and other Latin letters that NFKD leaves alone.
	latinPairs = "ᴀaʙbᴄcᴅdᴇeꜰfɢgʜhɪiᴊjᴋkʟlᴍmɴnᴏoᴘpʀrꜱsᴛtᴜuᴠvᴡwʏyᴢzɑaɡgıi"
)

// plainForm returns the ASCII for a character that has no decomposition, or 0.
func plainForm(r rune) rune {
	switch {
	case r == '’':
		return '\''
	case r >= 0x131 && r <= 0x29F, r >= 0x1D00 && r <= 0x1D22, r == 'ꜰ', r == 'ꜱ':
		return twin(latinPairs, r)
	}
	return 0
}

func twin(pairs string, r rune) rune {
	at := strings.IndexRune(pairs, r)
	if at < 0 {
		return 0
	}
	return rune(pairs[at+utf8.RuneLen(r)])
}

func latinTwin(r rune) rune {
	if r < utf8.RuneSelf {
		return r
	}
	return twin(cyrillicPairs+otherPairs, r)
}

func cyrillicTwin(r rune) rune {
	if r >= utf8.RuneSelf {
		return r
	}
	at := strings.IndexRune(cyrillicPairs, r)
	if at < 0 {
		return 0
	}
	found, _ := utf8.DecodeLastRuneInString(cyrillicPairs[:at])
	return found
}

// isAlphabetic reports whether r is a Latin, Greek, Cyrillic or Armenian letter.
func isAlphabetic(r rune) bool {
	return isLatin(r) || r >= 0x370 && r <= 0x58F && unicode.IsLetter(r)
}

// unmix rewrites each word of mixed script in one script, where look-alikes
// allow it, and returns how many disguised Latin words it met.
func unmix(runes []rune) int {
	disguised := 0
	for len(runes) > 0 {
		word := runes[:runOf(runes, isAlphabetic)]
		runes = runes[max(len(word), 1):]
		latin := 0
		for _, r := range word {
			if isLatin(r) {
				latin++
			}
		}
		if latin == 0 || latin == len(word) || isNotation(word, latin) {
			continue
		}
		if rewrite(word, latinTwin) {
			disguised++
		} else {
			rewrite(word, cyrillicTwin)
		}
	}
	return disguised
}

// isNotation reports whether a word is a short symbol with one Greek letter at an end, such as TNFα.
func isNotation(word []rune, latin int) bool {
	return len(word) <= 4 && latin == len(word)-1 &&
		(unicode.Is(unicode.Greek, word[0]) || unicode.Is(unicode.Greek, word[len(word)-1]))
}

// rewrite maps every letter of the word, or none if one has no twin.
func rewrite(word []rune, twinOf func(rune) rune) bool {
	for _, r := range word {
		if twinOf(r) == 0 {
			return false
		}
	}
	for i, r := range word {
		word[i] = twinOf(r)
	}
	return true
}
