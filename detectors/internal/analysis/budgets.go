package analysis

import (
	"github.com/chainwatch/chainwatch/internal/work"
	"github.com/chainwatch/chainwatch/schemas"
)

// A budget grows with its event, up to about a second of work.
const (
	leastWork   = 64 << 10
	workPerByte = 8
	mostWork    = 6 << 20
)

// Budgets bound the work that costs more than a pass over an event. Each reader has its own, so that none can starve another.
type Budgets struct {
	// Command only notes a cut: the shell reader also runs on its own, and counts for itself.
	Arguments, Command, Definitions, Encoded, Patterns, Sentences, Passages, Acts work.Budget
}

// BudgetsFor returns the budgets of an event.
func BudgetsFor(e *schemas.Event) Budgets {
	size := len(e.Text) + len(e.Args) + len(e.Result) + len(e.Tools) + len(e.Instructions)
	b := *work.New(min(leastWork+workPerByte*size, mostWork))
	return Budgets{b, b, b, b, b, b, b, b}
}

type namedBudget struct {
	name string
	*work.Budget
}

func (b *Budgets) all() [8]namedBudget {
	return [...]namedBudget{
		{"arguments", &b.Arguments}, {"command", &b.Command}, {"definitions", &b.Definitions}, {"encoded text", &b.Encoded},
		{"attack patterns", &b.Patterns}, {"sentences", &b.Sentences}, {"requests", &b.Passages}, {"acts", &b.Acts},
	}
}

// Exceeded names what was read only in part.
func (b *Budgets) Exceeded() (names []string) {
	for _, budget := range b.all() {
		if budget.Exceeded() {
			names = append(names, budget.name)
		}
	}
	return names
}

// Spent adds up the work.
func (b *Budgets) Spent() (spent int) {
	for _, budget := range b.all() {
		spent += budget.Spent()
	}
	return spent
}
