// Package callid tells apart the calls that a model server gave one id, alike for hooks and transcripts.
package callid

import (
	"strconv"
	"strings"
)

// Nth returns the id in events of the nth call, from 1, that came with an id. The first keeps it.
func Nth(id string, n int) string {
	if n <= 1 {
		return id
	}
	return id + "#" + strconv.Itoa(n)
}

// Use undoes Nth.
func Use(id, nth string) int {
	number, _ := strings.CutPrefix(nth, id+"#")
	if n, err := strconv.Atoi(number); err == nil && number != nth {
		return n
	}
	return 1
}

// Counted reports whether an id ends in a small number, as "call_0" and "functions.read:2" do.
// Such an id may come again for the very same call. With any other, a hook takes that for a copy.
func Counted(id string) bool {
	stem := strings.TrimRight(id, "0123456789")
	digits := len(id) - len(stem)
	return digits > 0 && digits < 5 && (len(stem) < 5 || strings.ContainsAny(stem[len(stem)-1:], "_-:."))
}
