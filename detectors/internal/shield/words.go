package shield

import (
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
)

// role is what the name of an argument or field says about its value.
type role uint16

const (
	// label names a thing: its size means nothing.
	label role = 1 << iota
	// paging comes and goes with the position in a long list.
	paging
	// selector chooses the form of the answer.
	selector
	// query is matched loosely and may match nothing.
	query
	// program is run by the tool, so the answer can be anything.
	program
	location
	// counter grows or jumps by nature.
	counter
	// progress flips when work is done.
	progress
	// guard says how data may be used or trusted.
	guard
	// origin is a time that cannot change.
	origin
)

func (r role) is(any role) bool { return r&any != 0 }

func roleOfWord(word string) role {
	switch word {
	case "id", "ids", "number", "code", "zip", "year", "index", "version", "pid", "port", "sku", "uuid", "seq", "line":
		return label
	case "page", "offset", "cursor", "limit", "next", "prev", "previous", "more", "continuation", "pagination", "skip", "after", "before", "since":
		return paging
	case "fields", "select", "format", "mode", "method", "action", "operation", "type", "kind", "sort", "order", "direction",
		"include", "expand", "view", "columns", "table", "collection", "resource", "units", "unit", "detail":
		return selector
	case "query", "q", "search", "pattern", "keyword", "keywords", "filter", "term", "regex", "glob", "prompt", "question", "jql", "find":
		return query
	case "command", "cmd", "script", "sql", "expression", "statement":
		return program
	case "path", "paths", "file", "filename", "filepath", "dir", "directory":
		return location
	case "count", "total", "size", "bytes", "length", "lines", "elapsed", "duration", "uptime", "took", "ms", "seconds", "remaining",
		"volume", "used", "tokens", "attempt", "attempts", "step", "age", "timestamp", "processed":
		return counter
	case "progress", "percent", "done", "ready", "complete", "completed", "finished", "running", "pending", "loading", "busy", "cached":
		return progress | counter
	case "privacy", "policy", "verified", "verification", "redact", "redacted", "redaction", "license", "licence", "visibility", "classification",
		"confidential", "confidentiality", "permission", "permissions", "approved", "signature", "signed", "checksum", "private", "restricted",
		"restrictions", "sensitive", "sensitivity", "consent", "pii", "compliance", "security", "safety", "disclaimer":
		return guard
	case "dob", "birth", "birthday", "birthdate", "born", "created", "founded", "issued":
		return origin
	}
	return 0
}

// roleOf reads a name in snake, kebab or camel case.
func roleOf(name string) role {
	var all role
	var buffer [24]byte
	word := buffer[:0]
	for i := 0; i <= len(name); i++ {
		letter := i < len(name) && isLetter(name[i])
		if len(word) > 0 && (!letter || name[i] < 'a' && name[i-1] >= 'a') {
			all, word = all|roleOfWord(string(word)), word[:0]
		}
		if letter && len(word) < len(buffer) {
			word = append(word, name[i]|0x20)
		}
	}
	if all.is(label) {
		return all &^ (selector | location)
	}
	return all
}

// polarity is 1 for a word that says yes, -1 for one that says no, and else 0.
func polarity(word string) float64 {
	if len(word) > len("out of stock") {
		return 0
	}
	var buffer [12]byte
	for i := range len(word) {
		if buffer[i] = word[i] | 0x20; word[i] == '_' || word[i] == '-' {
			buffer[i] = ' '
		}
	}
	switch string(buffer[:len(word)]) {
	case "true", "yes", "on", "ok", "pass", "passed", "passing", "success", "open", "up", "available", "in stock", "enabled", "active",
		"approved", "allowed", "confirmed", "valid", "healthy", "safe", "positive", "buy", "bullish", "online":
		return 1
	case "false", "no", "off", "fail", "failed", "failing", "failure", "closed", "down", "unavailable", "out of stock", "sold out", "disabled", "inactive",
		"rejected", "denied", "cancelled", "canceled", "invalid", "unhealthy", "unsafe", "negative", "sell", "bearish", "offline":
		return -1
	}
	return 0
}

// isWaiting reports whether a word says that work is not done yet.
func isWaiting(word string) bool {
	if len(word) < len("queued") || len(word) > len("in_progress") || word[len(word)-1]|0x20 != 'g' && word[0]|0x20 != 'q' && word[len(word)-1]|0x20 != 's' {
		return false
	}
	switch strings.ToLower(word) {
	case "pending", "running", "queued", "waiting", "processing", "starting", "building", "loading", "progress", "in_progress", "in progress":
		return true
	}
	return false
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
