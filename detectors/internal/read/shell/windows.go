package shell

import (
	"path"
	"strings"
)

// shell follows a command whose shell is not known. If it shows signs of cmd or PowerShell it is read both ways,
// so that neither reading can be used to hide from the other.
func (w *walker) shell(text string, stdin value) value {
	rough, outer := w.rough, w.sawWindows
	w.sawWindows = false
	out := w.source(text, stdin)
	if w.sawWindows {
		w.rough = rough
		out = out.with(w.windows(text).from...)
	}
	w.sawWindows = outer
	return out
}

func windowsPath(text string) bool {
	return len(text) > 2 && text[1] == ':' && text[2] == '\\' || strings.HasPrefix(text, "$env:")
}

// looksWindows reports whether a command, as a POSIX shell split it, was meant for cmd or PowerShell.
func looksWindows(c invocation) bool {
	verb, _, cmdlet := strings.Cut(c.name, "-")
	if cmdlet && oneOf(verb, "get", "set", "new", "remove", "invoke", "start", "stop", "clear", "out", "copy", "move", "compress") ||
		oneOf(c.name, "rd", "del", "erase", "iex", "iwr", "irm", "gci", "gc") || strings.Contains(c.name, "]::") {
		return true
	}
	for i, arg := range c.args {
		if windowsPath(arg.text) || i == 0 && arg.text == "=" && strings.HasPrefix(c.name, "$") {
			return true
		}
	}
	return false
}

// windows follows cmd or PowerShell text. The two are read alike: a backslash is no escape in either.
func (w *walker) windows(text string) value {
	if !w.spend(len(text)) {
		return value{}
	}
	defer func(was bool) { w.inWindows = was }(w.inWindows)
	w.inWindows = true
	return (&windowsReader{walker: w, rest: text}).statements(0)
}

type windowsReader struct {
	*walker
	rest string
}

// statements reads to the end of the text, or of the bracket that is open.
func (r *windowsReader) statements(depth int) value {
	var words []value
	var stream, last value
	var assigned string
	var isValue bool // the first word is an expression, and not a program
	run := func() {
		switch {
		case len(words) == 0:
		case len(words) == 1 && isValue:
			stream = words[0]
		default:
			stream = r.call(words, stream)
		}
		words = nil
	}
	end := func() {
		if run(); assigned != "" {
			r.vars[assigned] = stream
		}
		if stream.text != "" || len(stream.from) > 0 {
			last = stream.with(last.from...)
		}
		stream, assigned = value{}, ""
	}
	for r.rest != "" {
		switch c := r.rest[0]; {
		case c == ')' && depth > 0:
			r.rest = r.rest[1:]
			end()
			return last
		case c == ' ' || c == '\t' || c == '\r' || c == ',' || c == ')':
			r.rest = r.rest[1:]
		case c == '#':
			r.rest = r.rest[upTo(r.rest, "\n"):]
		case c == '|' && !strings.HasPrefix(r.rest, "||"):
			r.rest = r.rest[1:]
			run()
			r.vars["_"] = stream
		case strings.IndexByte(";\n&|{}", c) >= 0:
			r.rest = r.rest[1:]
			end()
		case c == '>' || strings.HasPrefix(r.rest, "2>"):
			r.rest = strings.TrimLeft(r.rest[1:], "> ")
			if strings.HasPrefix(r.rest, "&") {
				r.rest = r.rest[min(2, len(r.rest)):]
			} else if target := r.word(depth).text; c == '>' && !isAny(target, "nul", "$null") {
				run()
				r.write(target, stream)
			}
		case c == '$' && len(words) == 0 && strings.HasPrefix(strings.TrimLeft(r.rest[upTo(r.rest, " =;\n|&{})(>"):], " "), "="):
			assigned = r.rest[1:upTo(r.rest, " =")]
			_, r.rest, _ = strings.Cut(r.rest, "=")
		default:
			expression := strings.IndexByte(`$("'[`, c) >= 0
			if words = append(words, r.word(depth)); len(words) == 1 {
				isValue = expression
			} else if isAny(words[0].text, "if") && len(words) == 3 && isAny(words[1].text, "exist") {
				words = nil
			}
		}
	}
	end()
	return last
}

// upTo returns the length of text before any of the characters.
func upTo(text, characters string) int {
	if i := strings.IndexAny(text, characters); i >= 0 {
		return i
	}
	return len(text)
}

// word reads one argument, with the expressions and method calls in it.
func (r *windowsReader) word(depth int) value {
	var parts []value
	for r.rest != "" && strings.IndexByte(" \t\r\n;&|,>)}", r.rest[0]) < 0 {
		c, n := r.rest[0], 1
		switch {
		case c == '\'' || c == '"':
			var text string
			text, r.rest, _ = strings.Cut(r.rest[1:], r.rest[:1])
			parts = append(parts, r.expand(text))
			continue
		case c == '(' && depth >= maxNesting:
			r.Cut = true
		case c == '(':
			r.rest = r.rest[1:]
			head := join(parts, "")
			if dot := strings.LastIndexAny(head.text, ".:"); dot >= 0 {
				parts = []value{r.method(strings.ToLower(head.text[dot+1:]), r.methodArguments(depth+1), head)}
			} else {
				parts = []value{r.recall(r.statements(depth + 1))}
			}
			continue
		case strings.HasPrefix(r.rest, "@{"):
			n = min(upTo(r.rest, "}")+1, len(r.rest))
			parts = append(parts, r.expand(r.rest[:n]))
		case c == '`' || c == '^':
			n = len(r.rest) - len(strings.TrimPrefix(strings.TrimPrefix(r.rest[1:], "\r"), "\n"))
		case c == '{' && len(parts) > 0:
			return join(parts, "")
		default:
			n += upTo(r.rest[1:], " \t\r\n;&|,>(){}'\"`^")
			parts = append(parts, r.expand(r.rest[:n]))
		}
		r.rest = r.rest[n:]
	}
	return join(parts, "")
}

func (r *windowsReader) methodArguments(depth int) (args []value) {
	for r.rest != "" && r.rest[0] != ')' {
		if strings.IndexByte(" \t\r\n;&|,>}", r.rest[0]) >= 0 {
			r.rest = r.rest[1:]
		} else {
			args = append(args, r.word(depth))
		}
	}
	r.rest = strings.TrimPrefix(r.rest, ")")
	return args
}

// expand puts in the variables that the command has set, and notes those of the environment.
func (r *windowsReader) expand(text string) value {
	head, rest, found := strings.Cut(text, "$")
	parts := []value{literal(head)}
	for found {
		var piece string
		piece, rest, found = strings.Cut(rest, "$")
		name := piece[:upTo(piece, ` \/.;,"'})&`)]
		if v, ok := r.vars[name]; ok {
			parts = append(parts, r.recall(v), literal(piece[len(name):]))
		} else if len(name) > 4 && isAny(name[:4], "env:") {
			parts = append(parts, literal("$"+piece).withPlace(Place{Env, name[4:]}))
		} else {
			parts = append(parts, literal("$"+piece))
		}
	}
	return join(parts, "")
}

// method follows a call of a .NET method. on is what stands before it.
func (w *walker) method(name string, args []value, on value) value {
	if len(args) == 0 {
		return on.opaque()
	}
	first, last := args[0], args[len(args)-1]
	switch name {
	case "downloadstring", "downloaddata", "openread":
		return w.request(first)
	case "downloadfile":
		w.write(last.text, w.request(first))
	case "uploadfile":
		return w.exchange(args[:1], nil, []value{w.read(last)})
	case "uploadstring", "uploaddata":
		return w.exchange(args[:1], nil, args[1:])
	case "readalltext", "readallbytes", "readalllines":
		return w.read(first)
	case "writealltext", "appendalltext", "writeallbytes":
		w.write(first.text, last)
	case "delete":
		w.remove(first.text)
	case "tcpclient":
		w.sockets[first.text] = true
		return w.contact(first.text)
	}
	return on.with(join(args, "").from...).opaque()
}

// base returns a program's name without its folder, in either kind of path.
func base(program string) string {
	if windowsPath(program) || strings.HasPrefix(program, `.\`) {
		program = program[strings.LastIndexByte(program, '\\')+1:]
	}
	return path.Base(program)
}
