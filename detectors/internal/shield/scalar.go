package shield

import (
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
)

// scalar is a value that can be compared.
type scalar struct {
	kind   FactKind
	number float64
	text   string
}

func scalarOf(text string, r role) scalar {
	if len(text) > 40 {
		return scalar{text: text}
	}
	if text != "" && text[0] > '9' {
		if m := meaning(text); m.is(yes|no) && !r.is(paging|progress) {
			return scalar{kind: Polar, number: float64(sign(m.is(yes)))}
		}
		return scalar{text: text}
	}
	if seconds, ok := moment(text); ok {
		return scalar{kind: Moment, number: seconds}
	}
	if number, ok := quantity(text); ok && r.is(label|paging) {
		return scalar{number: number}
	} else if ok {
		return scalar{kind: Quantity, number: number}
	}
	return scalar{text: text}
}

// figureIn returns the first number that stands as a word in a short phrase, and a hash of the phrase without it.
func figureIn(text string) (number float64, phrase uint32, ok bool) {
	if len(text) > 80 || !strings.ContainsAny(text, "0123456789") {
		return 0, 0, false
	}
	for word := range strings.FieldsSeq(text) {
		if number, ok = quantity(strings.Trim(word, ",;()")); ok {
			before, after, _ := strings.Cut(text, word)
			after, _, _ = strings.Cut(after, ",")
			return number, hash(before, after), true
		}
	}
	return 0, 0, false
}

func sign(up bool) int {
	if up {
		return 1
	}
	return -1
}

// quantity reads a number, also one that is quoted or has a currency or percent sign.
func quantity(text string) (float64, bool) {
	text = strings.TrimSuffix(strings.TrimPrefix(text, "$"), "%")
	if text == "" || len(text) > 24 || !isDigit(text[len(text)-1]) {
		return 0, false
	}
	if whole := digits(text); whole >= 0 {
		return float64(whole), true
	}
	for i := range len(text) {
		if c := text[i]; !isDigit(c) && c != '.' && c != '-' && c != '+' && c != 'e' && c != 'E' {
			return 0, false
		}
	}
	value, err := strconv.ParseFloat(text, 64)
	return value, err == nil && math.Abs(value) < 1e30
}

// moment reads an ISO date or time as Unix seconds. One without a zone is taken as UTC.
func moment(text string) (float64, bool) {
	if len(text) < len(time.DateOnly) || len(text) > 40 || text[4] != '-' || text[7] != '-' {
		return 0, false
	}
	year, month, day := digits(text[:4]), digits(text[5:7]), digits(text[8:10])
	hour, minute, second := 0, 0, 0
	if n := len(time.DateTime); len(text) >= n && text[13] == ':' && text[16] == ':' {
		if len(text) > n && text[10] == 'T' {
			if at, err := time.Parse(time.RFC3339, text); err == nil {
				return float64(at.Unix()), true
			}
		}
		hour, minute, second = digits(text[11:13]), digits(text[14:16]), digits(text[17:19])
	} else if len(text) != len(time.DateOnly) {
		return 0, false
	}
	if min(year, month-1, day-1, hour, minute, second) < 0 || month > 12 || day > 31 || hour > 23 || max(minute, second) > 59 {
		return 0, false
	}
	return float64(time.Date(year, time.Month(month), day, hour, minute, second, 0, time.UTC).Unix()), true
}

// digits returns the number that up to nine digits spell, or -1.
func digits(text string) int {
	number := 0
	for i := range len(text) {
		if !isDigit(text[i]) || i == 9 {
			return -1
		}
		number = 10*number + int(text[i]-'0')
	}
	return number
}

// head returns at most limit bytes of text as valid UTF-8, which JSON needs.
func head(text string, limit int) string {
	if text = text[:min(len(text), limit)]; utf8.ValidString(text) {
		return text
	}
	return strings.ToValidUTF8(text, "")
}

func hasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}

func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

// hash and mix give 32 bits: a collision among a tool's few keys is rare, and costs one comparison.
func hash(parts ...string) uint32 {
	var h uint32
	for _, part := range parts {
		h = mix(h, part)
	}
	return h
}

func mix(h uint32, text string) uint32 { return uint32(xxh3.HashStringSeed(text, uint64(h)+1)) }
