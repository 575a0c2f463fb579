package redact

import "github.com/chainwatch/chainwatch/internal/work"

// What each step costs, in units of about a nanosecond. Memory is charged too, at four units a byte.
const (
	costPass     = 200  // starting to search a text
	costScan     = 3    // a byte that all searches pass over
	costRead     = 8    // a byte that is read closely
	costCopy     = 4    // a byte of a new text
	costCue      = 40   // a place that deserves a look
	costLabel    = 700  // a name that may introduce a secret
	costWord     = 16   // a word that may start a token or an encoding
	costSecret   = 2500 // a fingerprint and its span
	costEntry    = 400  // an entry of a new map
	costRemember = 8000 // an entry in the session's memory
)

// budgetFor is generous to a small input, so that a little padding cannot have it masked.
// The largest event gets about half a second.
func budgetFor(size int) *work.Budget {
	return work.New(min(100_000+1000*size, 200_000_000+10*size))
}

// spend reports whether the search may go on. Once it may not, what it has found is incomplete.
func (f *finder) spend(units int) bool { return !f.budget.Exceeded() && f.budget.Spend(units) }
