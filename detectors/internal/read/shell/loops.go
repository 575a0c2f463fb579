package shell

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// longLoop is the number of turns from which a loop counts as very long.
const longLoop = 1000

// tally counts what has happened so far, so that the difference tells what a loop's body does.
type tally struct{ spawns, pauses, contacts, writes, commands int }

func (w *walker) tally() tally {
	return tally{w.spawns, w.pauses, w.contacts, len(w.Writes), len(w.Commands)}
}

// spotRunaway looks at a long loop whose body has been followed since before.
func (w *walker) spotRunaway(before tally, endless bool) {
	now := w.tally()
	if now.pauses > before.pauses || now.commands == before.commands {
		return
	}
	var facts []string
	add := func(fact string, holds bool) {
		if holds {
			facts = append(facts, fact)
		}
	}
	add("endless", endless)
	add("spawns", now.spawns > before.spawns)
	add("contacts", now.contacts > before.contacts)
	add("writes", now.writes > before.writes)
	w.hazard("(loop)", w.Commands[now.commands-1], "", facts...)
}

func (w *walker) while(c *syntax.WhileClause, stdin value) value {
	out := w.statements(c.Cond, stdin.opaque())
	condition, before := "", w.tally()
	if len(c.Cond) == 1 && before.commands > 0 {
		condition = w.Commands[before.commands-1]
	}
	out = out.with(w.statements(c.Do, stdin.opaque()).from...)
	if c.Until && condition == "false" || !c.Until && oneOf(condition, "true", ":", "[ 1 ]") {
		w.spotRunaway(before, true)
	}
	return out.opaque()
}

// long reports whether a for loop spells out a large count, as in {1..5000} or $(seq 5000).
func long(loop syntax.Loop) bool {
	found := false
	syntax.Walk(loop, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.CallExpr:
			found = found || len(n.Args) > 1 && n.Args[0].Lit() == "seq" && span(n.Args[min(1, len(n.Args)-2)].Lit(), n.Args[len(n.Args)-1].Lit())
			return false
		case *syntax.BinaryArithm:
			limit, ok := n.Y.(*syntax.Word)
			found = found || ok && (n.Op == syntax.Lss || n.Op == syntax.Leq) && span("", limit.Lit())
		case *syntax.Lit:
			from, to, _ := strings.Cut(strings.Trim(n.Value, "{}"), "..")
			found = found || span(from, to)
		case *syntax.Stmt:
			_, simple := n.Cmd.(*syntax.CallExpr)
			return simple
		}
		return !found
	})
	return found
}

func span(from, to string) bool {
	first, _ := strconv.Atoi(from) // what is not a number counts as zero
	last, _ := strconv.Atoi(to)
	return last-first+1 >= longLoop
}

// function follows a function's body. One that starts itself in the background or in a pipe never stops multiplying.
func (w *walker) function(c *syntax.FuncDecl) {
	before := w.tally()
	out := w.statement(c.Body, value{})
	if c.Name == nil {
		return
	}
	name := c.Name.Value
	w.vars[functionKey+name] = out.opaque()
	const shortBody = 4
	if body := w.Commands[before.commands:]; len(body) <= shortBody && w.spawns > before.spawns && slices.Contains(body, name) {
		w.hazard("(fork-bomb)", name+"() { "+strings.Join(body, " | ")+" & }", "")
	}
}

// endless reports whether a command prints without end.
func endless(command string) bool {
	return oneOf(command, "yes", "cat /dev/zero", "cat /dev/urandom", "cat /dev/random") || len(command) < maxDir && strings.HasPrefix(command, "yes ")
}
