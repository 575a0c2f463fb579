package schemas

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
)

var errTime = errors.New("want RFC 3339, such as 2026-06-01T12:00:00Z, or Unix seconds or milliseconds")

func (f field) integer() (int64, error) {
	text := strings.TrimSpace(f.text())
	if text == "" {
		return 0, nil
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n, nil
	}
	if n, err := strconv.ParseFloat(text, 64); err == nil && n == math.Trunc(n) && math.Abs(n) < 1<<62 {
		return int64(n), nil
	}
	return 0, f.wrongType("a whole number")
}

// time returns UTC, so that one instant has one spelling from here on.
func (f field) time() (time.Time, error) {
	text := strings.TrimSpace(f.text())
	if text == "" {
		return time.Time{}, nil
	}
	t, ok := calendarTime(text)
	if !ok {
		t, ok = unixTime(text)
	}
	if t = t.UTC(); !ok || t.Year() < 1 || t.Year() > 9999 {
		return time.Time{}, errTime
	}
	return t, nil
}

// calendarTime reads RFC 3339 and the ways that loggers bend it. No offset means UTC.
func calendarTime(text string) (time.Time, bool) {
	const date = len("2006-01-02")
	if len(text) <= date || text[4] != '-' {
		return time.Time{}, false
	}
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t, true
	}
	clock := strings.ToUpper(strings.ReplaceAll(text[date:], " ", ""))
	text = text[:date] + "T" + strings.TrimSuffix(strings.TrimPrefix(clock, "T"), "UTC")
	for _, layout := range []string{"15:04:05", "15:04"} {
		for _, zone := range []string{"Z07:00", "Z0700", "Z07", ""} {
			if t, err := time.Parse("2006-01-02T"+layout+zone, text); err == nil {
				return t, true
			}
		}
	}
	return time.Time{}, false
}

// unixTime tells seconds from milliseconds, microseconds and nanoseconds by their size.
func unixTime(text string) (time.Time, bool) {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || !(number >= 0 && number < 1<<62) {
		return time.Time{}, false
	}
	perSecond := int64(1)
	for limit := 1e11; number >= limit && perSecond < 1e9; limit *= 1000 {
		perSecond *= 1000
	}
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		return time.Unix(whole/perSecond, whole%perSecond*(1e9/perSecond)), true
	}
	// A float64 holds today's time to about a microsecond.
	return time.UnixMicro(int64(math.Round(number / float64(perSecond) * 1e6))), true
}
