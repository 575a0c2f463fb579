package shell

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// substitutedFile stands for the file name that <(...) becomes.
	substitutedFile = "/dev/fd/63"
	// functionKey starts the name under which a function's output is kept among the variables.
	functionKey = "function "
	// maxSetting is the length of value from which a variable is no switch.
	maxSetting = 16
)

func (w *walker) statements(list []*syntax.Stmt, stdin value) value {
	outputs := make([]value, len(list))
	for i, s := range list {
		outputs[i] = w.statement(s, stdin)
		stdin = stdin.opaque() // the first statement has consumed the text
	}
	return join(outputs, "\n")
}

func (w *walker) statement(s *syntax.Stmt, stdin value) value {
	for _, r := range s.Redirs {
		switch r.Op {
		case syntax.RdrIn, syntax.RdrInOut:
			stdin = w.read(w.word(r.Word))
		case syntax.Hdoc, syntax.DashHdoc:
			stdin = w.word(r.Hdoc)
		case syntax.WordHdoc:
			stdin = w.word(r.Word)
		default:
		}
	}
	if s.Background {
		w.spawns++
	}
	out := stdin // $(<file) has no command
	if s.Cmd != nil {
		out = w.command(s.Cmd, stdin)
	}
	for _, r := range s.Redirs {
		switch r.Op {
		case syntax.RdrOut, syntax.AppOut, syntax.RdrClob, syntax.RdrAll, syntax.AppAll, syntax.DplOut:
			out = w.redirect(r, out)
		default:
		}
	}
	return out
}

// redirect applies an output redirection and returns what is left on standard output.
func (w *walker) redirect(r *syntax.Redirect, out value) value {
	if r.Word != nil && len(r.Word.Parts) == 1 {
		if sub, ok := r.Word.Parts[0].(*syntax.ProcSubst); ok {
			return w.statements(sub.Stmts, out)
		}
	}
	target := w.word(r.Word).text
	if _, err := strconv.Atoi(target); r.Op == syntax.DplOut && (err == nil || target == "-") {
		return out
	}
	if r.N != nil && r.N.Value != "1" {
		w.write(target, value{})
		return out
	}
	if n := len(w.Commands); n > 0 && endless(w.Commands[n-1]) && !strings.HasPrefix(target, "/dev/") {
		w.hazard("(fill)", w.Commands[n-1]+" > "+target, target)
	}
	w.write(target, out)
	return value{}
}

func (w *walker) command(command syntax.Command, stdin value) value {
	switch c := command.(type) {
	case *syntax.CallExpr:
		w.assign(c.Assigns)
		return w.call(w.words(c.Args), stdin)
	case *syntax.BinaryCmd:
		return w.chain(c, stdin)
	case *syntax.DeclClause:
		w.assign(c.Args)
		if len(c.Args) == 0 || len(c.Args) == 1 && c.Args[0].Name == nil {
			return value{}.withPlace(Place{Env, AllEnv})
		}
		return value{}
	case *syntax.Subshell:
		defer func(dir string) { w.dir = dir }(w.dir)
		return w.recall(w.statements(c.Stmts, stdin))
	case *syntax.Block:
		return w.recall(w.statements(c.Stmts, stdin))
	case *syntax.FuncDecl:
		w.function(c)
		return value{}
	case *syntax.WhileClause:
		return w.while(c, stdin)
	case *syntax.ForClause:
		return w.loop(c, stdin)
	}
	// In any other construct, each statement and substitution may run.
	var out value
	syntax.Walk(command, func(node syntax.Node) bool {
		s, ok := node.(*syntax.Stmt)
		if ok {
			out = out.with(w.statement(s, stdin.opaque()).from...)
		}
		return !ok
	})
	return out
}

// chain follows a run of |, && and ||, which the parser nests to the left.
func (w *walker) chain(last *syntax.BinaryCmd, stdin value) value {
	links := []*syntax.BinaryCmd{last}
	for {
		first := links[len(links)-1].X
		inner, ok := first.Cmd.(*syntax.BinaryCmd)
		if !ok || len(first.Redirs) > 0 {
			break
		}
		links = append(links, inner)
	}
	outputs := []value{w.statement(links[len(links)-1].X, stdin)}
	for _, link := range slices.Backward(links) {
		if link.Op == syntax.Pipe || link.Op == syntax.PipeAll {
			outputs = []value{w.statement(link.Y, w.recall(join(outputs, "\n")))}
		} else {
			outputs = append(outputs, w.statement(link.Y, stdin.opaque()))
		}
	}
	return join(outputs, "\n")
}

func (w *walker) loop(c *syntax.ForClause, stdin value) value {
	if turns := turnsOf(c.Loop); turns >= manyTurns {
		defer w.spotRunaway(w.tally(), turns)
	}
	iter, ok := c.Loop.(*syntax.WordIter)
	if !ok {
		return w.statements(c.Do, stdin)
	}
	var sensitive, others []value
	for _, item := range w.words(iter.Items) {
		if (Place{File, item.text}).Sensitive() {
			sensitive = append(sensitive, item)
		} else {
			others = append(others, item)
		}
	}
	// Credentials come first, in case the budget does not last.
	items := append(sensitive, others...)
	if len(items) == 0 {
		items = []value{{}}
	}
	var out value
	for i, item := range items {
		if i > 0 && !w.spend(int(c.DonePos.Offset()-c.DoPos.Offset())) {
			break
		}
		w.vars[iter.Name.Value] = item
		out = out.with(w.statements(c.Do, stdin.opaque()).from...)
	}
	return out
}

func (w *walker) assign(assigns []*syntax.Assign) {
	for _, a := range assigns {
		v := w.word(a.Value)
		if a.Array != nil {
			var items []value
			for _, element := range a.Array.Elems {
				items = append(items, w.word(element.Value))
			}
			v = join(items, " ")
		}
		if a.Name == nil || a.Naked {
			continue
		}
		if a.Append {
			v = join([]value{w.recall(w.vars[a.Name.Value]), v}, "")
		}
		w.vars[a.Name.Value] = v
		if len(v.text) < maxSetting {
			setting := a.Name.Value + "=" + v.text
			w.hazard("(set)", setting, a.Name.Value, setting)
		}
		w.flow(v, Place{Env, a.Name.Value}, false) // some agents keep one shell for all their calls
	}
}

// words expands a command line. A word with an unquoted expansion is split at spaces.
func (w *walker) words(list []*syntax.Word) []value {
	values := make([]value, 0, len(list))
	for _, word := range list {
		v := w.word(word)
		expands, quoted := false, false
		for _, part := range word.Parts {
			switch part.(type) {
			case *syntax.ParamExp, *syntax.CmdSubst:
				expands = true
			case *syntax.SglQuoted, *syntax.DblQuoted:
				quoted = true
			}
		}
		if !expands || quoted || v.text == "" {
			values = append(values, v)
			continue
		}
		for field := range strings.FieldsSeq(v.text) {
			values = append(values, value{field, v.from})
		}
	}
	return values
}

func (w *walker) word(word *syntax.Word) value {
	if word == nil {
		return value{}
	}
	return w.parts(word.Parts)
}

func (w *walker) parts(parts []syntax.WordPart) value {
	if len(parts) == 1 {
		return w.part(parts[0])
	}
	values := make([]value, len(parts))
	for i, part := range parts {
		values[i] = w.part(part)
	}
	return join(values, "")
}

func (w *walker) part(part syntax.WordPart) value {
	switch p := part.(type) {
	case *syntax.Lit:
		return literal(unescape(p.Value))
	case *syntax.SglQuoted:
		if p.Dollar {
			return literal(unescapeC(p.Value))
		}
		return literal(p.Value)
	case *syntax.DblQuoted:
		return w.parts(p.Parts)
	case *syntax.ParamExp:
		return w.parameter(p)
	case *syntax.CmdSubst:
		out := w.recall(w.statements(p.Stmts, value{}))
		out.text = strings.TrimRight(out.text, "\n")
		if out.text == "" {
			out.text = unknown
		}
		return out
	case *syntax.ProcSubst:
		return value{substitutedFile, w.statements(p.Stmts, value{}).from}
	}
	return value{text: unknown}
}

// unknown stands for output whose text cannot be told. It keeps "$(pwd)/" from reading as "/".
const unknown = "$_"

func (w *walker) parameter(p *syntax.ParamExp) value {
	var fallback value
	if p.Exp != nil {
		fallback = w.word(p.Exp.Word)
	}
	if p.Param == nil || p.Length {
		return value{text: unknown}
	}
	name := p.Param.Value
	if v, ok := w.vars[name]; ok {
		return w.recall(v)
	}
	switch {
	case name == "HOME":
		return value{text: "~"}
	case name == "IFS":
		return value{text: " "}
	case p.Exp != nil && p.Exp.Op == syntax.DefaultUnsetOrNull && fallback.text != "":
		return w.recall(fallback).withPlace(Place{Env, name})
	}
	return value{text: "$" + name}.withPlace(Place{Env, name})
}

// unescape drops the backslashes that quote a character, and keeps those that printf or a program would read.
func unescape(text string) string {
	if !strings.Contains(text, `\`) || windowsPath(text) && !strings.Contains(text, `\\`) {
		return text
	}
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && strings.IndexByte("\\\"'$` ;()&|<>!*", text[i+1]) >= 0 {
			i++
		}
		out.WriteByte(text[i])
	}
	return out.String()
}

// unescapeC decodes \n, \x41, \101 and the like.
func unescapeC(text string) string {
	var out strings.Builder
	for text != "" {
		r, _, rest, err := strconv.UnquoteChar(text, 0)
		if err != nil {
			r, rest = rune(text[0]), text[1:]
		}
		out.WriteRune(r)
		text = rest
	}
	return out.String()
}
