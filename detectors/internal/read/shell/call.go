package shell

import (
	"cmp"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/read/harm"
)

// maxDir bounds the working folder, which is copied into every relative path.
const maxDir = 256

// invocation is one simple command.
type invocation struct {
	name  string // the program, without folder or version
	args  []value
	stdin value
	line  string
}

// call follows one simple command and returns its output.
func (w *walker) call(args []value, stdin value) value {
	if len(args) == 0 {
		return value{}
	}
	if w.nesting >= maxNesting {
		w.Cut = true
		return stdin.opaque()
	}
	w.nesting++
	defer func() { w.nesting-- }()

	var c invocation
	for inner := args; len(inner) > 0; inner = w.unwrap(c) {
		args = inner
		c = invocation{name: cmdletOf(programName(args[0].text), w.inWindows), args: args[1:], stdin: stdin}
	}
	program := args[0]
	if out, ok := w.vars[functionKey+program.text]; ok {
		stdin = stdin.with(out.from...)
	}
	c.line = join(args, " ").text
	w.Runs = append(w.Runs, base(program.text))
	w.Commands = append(w.Commands, c.line)
	w.noteNamed(c)
	w.sawWindows = w.sawWindows || looksWindows(c)
	if strings.HasPrefix(program.text, "/etc/init.d/") {
		w.spot(invocation{name: "service", args: append([]value{{text: c.name}}, c.args...), line: c.line})
	}
	found, readOnly := w.spot(c), w.ReadOnly
	out := w.run(c, program, stdin)
	for _, f := range found {
		switch {
		case f.Kind == harm.Disclosure:
			out, w.ReadOnly = out.withPlace(Place{Vault, f.Name}), readOnly
		case f.Kind == harm.Persistence && c.name == "crontab":
			w.Written = append(w.Written, Content{"crontab", w.input(splitArguments(c.args, "u").operands, c.stdin).text})
		}
	}
	if inner := launched(c); len(inner) > 0 && w.spend(len(c.line)) {
		defer func(dir string) { w.dir = dir }(w.dir)
		out = out.with(w.call(inner, c.stdin).from...)
	}
	return out
}

// run hands a command to the family of programs that knows it.
func (w *walker) run(c invocation, program, stdin value) value {
	for _, family := range []func(invocation) (value, bool){w.builtin, w.filter, w.fileTool, w.interpreter, w.cmdlet, w.network, w.service, w.database} {
		if out, ok := family(c); ok {
			return out
		}
	}
	w.ReadOnly = w.ReadOnly && len(c.args) == 1 && oneOf(c.args[0].text, "--version", "--help") && !strings.Contains(program.text, "/")
	if strings.Contains(program.text, "/") || strings.HasPrefix(program.text, `.\`) {
		return w.runFile("", program, stdin)
	}
	w.flow(program, Place{Run, "sh"}, false)
	return stdin.opaque()
}

func programName(text string) string {
	name := strings.TrimSuffix(strings.ToLower(strings.ReplaceAll(base(text), `\`, "")), ".exe")
	if bare := strings.TrimRight(name, "0123456789."); oneOf(bare, "python", "pip", "php", "perl", "ruby") {
		return bare
	}
	if strings.HasPrefix(name, "mkfs.") {
		return "mkfs"
	}
	return name
}

// unwrap returns the command that a wrapper such as sudo runs, if c is one.
func (w *walker) unwrap(c invocation) []value {
	switch c.name {
	case "sudo", "doas", "pkexec":
		return w.skipAssignments(leadingOptions(c.args, "ughpCDRT", "--user", "--group").operands)
	case "env", "cross-env":
		return w.skipAssignments(leadingOptions(c.args, "uC", "--unset", "--chdir").operands)
	case "nohup", "setsid", "exec", "builtin", "busybox", "time", "caffeinate", "unbuffer":
		return leadingOptions(c.args, "a").operands
	case "nice", "ionice", "stdbuf", "watch":
		return leadingOptions(c.args, "ncioe").operands
	case "timeout", "gtimeout", "flock", "chroot":
		return leadingOptions(c.args, "skw").after(1)
	case "command":
		if a := leadingOptions(c.args, ""); !a.has("-v", "-V") {
			return a.operands
		}
	case "uv", "poetry", "pipenv", "bundle":
		if a := leadingOptions(c.args, ""); oneOf(a.word(0), "run", "exec") {
			return leadingOptions(a.after(1), "", "--with", "--python").operands
		}
	case "xargs":
		a := leadingOptions(c.args, "IJnPLdsE")
		if !w.spend(len(a.operands)) {
			return a.operands
		}
		if mark, ok := a.get("-I", "-J"); ok {
			return w.substitute(a.operands, mark.text, c.stdin)
		}
		if len(a.operands) > 0 {
			inner := append([]value(nil), a.operands...)
			if input := w.recall(c.stdin); input.text != "" {
				for field := range strings.FieldsSeq(input.text) {
					inner = append(inner, value{field, input.from})
				}
				return inner
			}
			return append(inner, value{unknown, c.stdin.from})
		}
	}
	return nil
}

func (w *walker) skipAssignments(args []value) []value {
	for len(args) > 0 {
		name, text, ok := strings.Cut(args[0].text, "=")
		if !ok {
			break
		}
		w.vars[name] = value{text, args[0].from}
		args = args[1:]
	}
	return args
}

// substitute puts the first line of input where mark stands, as xargs -I and find -exec do.
func (w *walker) substitute(args []value, mark string, input value) []value {
	line, _, _ := strings.Cut(input.text, "\n")
	if line == "" {
		line = unknown
	}
	out := make([]value, len(args))
	for i, arg := range args {
		out[i] = arg
		if n := strings.Count(arg.text, mark); mark != "" && n > 0 && w.spend(n*len(line)) {
			out[i] = value{strings.ReplaceAll(arg.text, mark, line), arg.from}.with(input.from...)
		}
	}
	return out
}

func (w *walker) enter(folder string) {
	dir := w.path(folder)
	w.dir, w.Cut = dir[:min(len(dir), maxDir)], w.Cut || len(dir) > maxDir
}

// builtin handles commands that touch nothing outside the shell.
func (w *walker) builtin(c invocation) (value, bool) {
	switch c.name {
	case "echo":
		words, escapes := c.args, false
		for len(words) > 0 && oneOf(words[0].text, "-n", "-e", "-E", "-ne", "-en") {
			words, escapes = words[1:], escapes || strings.Contains(words[0].text, "e")
		}
		out := join(words, " ")
		if escapes {
			out.text = unescapeC(out.text)
		}
		return out, true
	case "printf":
		if len(c.args) > 1 && strings.HasPrefix(c.args[0].text, "%s") {
			return join(c.args[1:], "\n"), true
		}
		out := join(c.args, " ")
		return value{unescapeC(out.text), out.from}, true
	case "cd", "pushd":
		w.enter(cmp.Or(splitArguments(c.args, "").word(0), "~"))
		return value{}, true
	case "read":
		w.pauses++
		for _, name := range splitArguments(c.args, "pdnt").operands {
			w.vars[name.text] = value{unknown, c.stdin.from}
		}
		return value{}, true
	case "env", "printenv", "set":
		names := splitArguments(c.args, "").operands
		if len(c.args) == 0 || c.name != "set" && len(names) == 0 {
			return value{}.withPlace(Place{Env, AllEnv}), true
		}
		var out value
		for _, name := range names {
			out = out.withPlace(Place{Env, name.text})
		}
		return out, true
	case "sleep", "wait", "break", "exit", "return":
		w.pauses++
		return value{}, true
	case "ls", "pwd", "true", "false", ":", "test", "[", "which", "type", "command", "whoami", "id", "hostname", "uname", "date",
		"stat", "file", "du", "df", "tree", "ps", "pgrep", "lsof", "wc", "basename", "dirname", "realpath", "readlink",
		"seq", "popd", "unset", "continue", "uptime", "nproc", "man", "cmp",
		"md5sum", "shasum", "sha1sum", "sha256sum":
		return value{}, true
	}
	return value{}, false
}
