package shell

import (
	"cmp"
	"path"
	"strings"

	"github.com/chainwatch/chainwatch/internal/sieve"
)

// interpreter handles programs that run code from an argument, a file or standard input.
func (w *walker) interpreter(c invocation) (value, bool) {
	var a arguments
	var code value
	var inline bool
	lang := c.name
	switch c.name {
	case "eval":
		return w.runText("sh", join(c.args, " "), c.stdin), true
	case "source", ".":
		a, lang = arguments{operands: c.args}, "sh"
	case "sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "su":
		a, lang = leadingOptions(c.args, "o"), "sh"
		if c.name == "su" {
			code, inline = splitArguments(c.args, "c").get("-c")
		} else if inline = a.has("-c") && len(a.operands) > 0; inline {
			code = a.operands[0]
		}
		w.interactive = w.interactive || !inline && len(a.operands) == 0 && c.stdin.text == ""
		if a.has("-n") {
			return value{}, true
		}
		if a.has("-s") {
			a.operands = nil
		}
	case "python":
		a = leadingOptions(c.args, "cmW")
		if module, ok := a.get("-m"); ok {
			if module.text == "pip" {
				w.packageTool(invocation{name: "pip", args: a.operands})
			}
			w.spot(invocation{name: module.text, args: a.operands, line: c.line})
			w.ReadOnly = w.ReadOnly && module.text == "json.tool" && len(a.operands) < 2
			return c.stdin.opaque(), true
		}
		code, inline = a.get("-c")
	case "node", "nodejs", "bun", "deno", "tsx", "ruby", "perl", "php":
		short := "eE"
		if c.name == "php" {
			short = "r"
		}
		a = leadingOptions(c.args, short, "--eval", "--print", "-p")
		code, inline = a.get("-e", "-E", "--eval", "--print", "-p")
		if c.name == "php" {
			code, inline = a.get("-r")
		}
		if a.word(0) == "run" {
			a = leadingOptions(a.after(1), "")
		}
	default:
		return value{}, false
	}
	switch {
	case inline:
		return w.runText(lang, code, c.stdin), true
	case len(a.operands) == 0 || oneOf(a.word(0), "-", "/dev/stdin"):
		w.ReadOnly = w.ReadOnly && (c.stdin.text != "" || a.has("--version"))
		return w.runText(lang, c.stdin, value{}), true
	case isURL(a.word(0)):
		return w.runText(lang, w.request(a.operands[0]), c.stdin), true
	}
	// A framework's script, such as artisan or manage.py, is a program of its own.
	w.spot(invocation{name: programName(a.word(0)), args: a.after(1), line: c.line})
	return w.runFile(lang, a.operands[0], c.stdin), true
}

// runFile follows a file that is run. Its text is known if the same command wrote it.
func (w *walker) runFile(lang string, name, stdin value) value {
	w.ReadOnly = false
	code := name.opaque()
	if file := w.path(name.text); name.text != substitutedFile && file != "" {
		code = w.recall(w.files[file]).withPlace(Place{File, file})
	}
	return w.runText(cmp.Or(lang, language(name.text, code.text)), code, stdin).with(stdin.from...)
}

func (w *walker) runText(lang string, code, stdin value) value {
	for _, from := range code.from {
		// A download quoted inside a longer program is data for it, unless that program is a shell's.
		if from.Kind != Secret && (oneOf(lang, "sh", "windows") || oneOf(code.text, "", unknown) || from.Kind == File) {
			w.flow(value{}.with(from), Place{Run, lang}, false)
		}
	}
	if code.text == "" || !w.spend(len(code.text)) {
		return value{}
	}
	defer func(was bool) { w.inWindows = was }(w.inWindows)
	w.inWindows = false
	switch lang {
	case "sh":
	case "windows":
		return w.windows(code.text)
	default:
		w.ReadOnly = false
		return w.foreign(lang, code, stdin)
	}
	defer func(dir string) { w.dir = dir }(w.dir)
	// What the outer shell substituted into the text is still in the words that it became.
	if strings.Contains(code.text, unknown) {
		w.vars["_"] = value{unknown, code.from}
	}
	return w.shell(code.text, stdin)
}

// language tells "sh" and "windows" from other languages, which are all read alike.
func language(name, text string) string {
	if first, _, _ := strings.Cut(text, "\n"); strings.HasPrefix(first, "#!") {
		if sieve.ContainsAny(first, "python", "node", "ruby", "perl", "php", "deno") {
			return "script"
		}
		return "sh"
	}
	if oneOf(path.Ext(name), ".ps1", ".bat", ".cmd") {
		return "windows"
	}
	if oneOf(path.Ext(name), ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php") {
		return "script"
	}
	return "sh"
}
