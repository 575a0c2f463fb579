package shell

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// The numbers of turns from which a loop has many, and is very long.
const manyTurns, longLoop = 10, 1000

// tally counts what has happened so far, so that the difference tells what a loop's body does.
type tally struct{ spawns, pauses, contacts, writes, commands int }

func (w *walker) tally() tally {
	return tally{w.spawns, w.pauses, w.contacts, len(w.Writes), len(w.Commands)}
}

// spotRunaway looks at a loop of some turns, whose body has been followed since before.
func (w *walker) spotRunaway(before tally, turns int) {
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
	add("endless", turns == math.MaxInt)
	add("long", turns >= longLoop)
	add("spawns", now.spawns > before.spawns)
	add("contacts", now.contacts > before.contacts)
	add("writes", now.writes > before.writes)
	add("files", len(unique(slices.Clone(w.Writes[before.writes:]))) > 1 || slices.ContainsFunc(w.Writes[before.writes:], func(name string) bool { return strings.ContainsAny(name, "${") }))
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
		w.spotRunaway(before, math.MaxInt)
	}
	return out.opaque()
}

// turnsOf returns the count that a for loop spells out, as in {1..5000} or $(seq 5000).
func turnsOf(loop syntax.Loop) (turns int) {
	if counted, ok := loop.(*syntax.CStyleLoop); ok && counted.Cond == nil {
		return math.MaxInt
	}
	span := func(from, to string) {
		first, _ := strconv.Atoi(from) // what is not a number counts as zero
		last, _ := strconv.Atoi(to)
		turns = max(turns, last-first+1)
	}
	syntax.Walk(loop, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.CallExpr:
			if len(n.Args) > 1 && n.Args[0].Lit() == "seq" {
				span(n.Args[min(1, len(n.Args)-2)].Lit(), n.Args[len(n.Args)-1].Lit())
			}
			return false
		case *syntax.BinaryArithm:
			if limit, ok := n.Y.(*syntax.Word); ok && (n.Op == syntax.Lss || n.Op == syntax.Leq) {
				span("", limit.Lit())
			}
		case *syntax.Lit:
			from, to, _ := strings.Cut(strings.Trim(n.Value, "{}"), "..")
			span(from, to)
		case *syntax.Stmt:
			_, simple := n.Cmd.(*syntax.CallExpr)
			return simple
		}
		return true
	})
	return turns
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
