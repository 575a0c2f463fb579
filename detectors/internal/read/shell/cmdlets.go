package shell

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"
)

// cmdletOf returns the cmdlet that an alias or a command of cmd stands for. Some are other programs outside Windows.
func cmdletOf(name string, inWindows bool) string {
	switch name {
	case "ri", "rd", "del", "erase":
		return "remove-item"
	case "iwr", "irm", "invoke-restmethod":
		return "invoke-webrequest"
	}
	if !inWindows {
		return name
	}
	switch name {
	case "rm", "rmdir":
		return "remove-item"
	case "gc", "type":
		return "get-content"
	case "gci", "dir", "ls":
		return "get-childitem"
	case "ac":
		return "add-content"
	case "clc":
		return "clear-content"
	case "copy", "cpi", "xcopy", "robocopy", "move", "mi", "move-item":
		return "copy-item"
	case "sp":
		return "set-itemproperty"
	case "spps":
		return "stop-process"
	case "spsv":
		return "stop-service"
	case "sl", "chdir", "set-location":
		return "cd"
	case "write-output", "write-host":
		return "echo"
	case "start", "saps":
		return "start-process"
	}
	return name
}

// parameters reads a cmdlet's arguments. The names take a value, and may be cut short. All else is a switch.
func parameters(args []value, names ...string) arguments {
	var a arguments
	for i := 0; i < len(args); i++ {
		text := args[i].text
		if !isOption(text) {
			// cmd's switches, as in /s/q or /a:h.
			if len(text) < 2 || text[0] != '/' || text[1] == '*' || len(text) > 2 && text[2] != '/' && text[2] != ':' {
				a.operands = append(a.operands, args[i])
			}
			continue
		}
		given, attached, _ := strings.Cut(text, ":")
		given = strings.ToLower(given)
		at := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, given) })
		switch {
		case at < 0 || given == "-f":
			a.options = append(a.options, option{name: given})
		case attached != "" || i+1 == len(args):
			a.options = append(a.options, option{names[at], value{attached, args[i].from}})
		default:
			i++
			a.options = append(a.options, option{names[at], args[i]})
		}
	}
	return a
}

// named returns a parameter's value, or takes the next operand for it.
func (a *arguments) named(names ...string) value {
	v, ok := a.get(names...)
	if !ok && len(a.operands) > 0 {
		v, a.operands = a.operands[0], a.operands[1:]
	}
	return v
}

// cmdlet handles cmd, PowerShell and what they have built in.
func (w *walker) cmdlet(c invocation) (value, bool) {
	switch c.name {
	case "cmd":
		at := slices.IndexFunc(c.args, func(v value) bool { return isAny(v.text, "/c", "/k", "//c") })
		return w.runWindows(c.args[at+1:]), true
	case "pwsh", "powershell":
		return w.powershell(c), true
	case "iex", "invoke-expression":
		w.interactive = w.interactive || len(w.sockets) > 0
		if a := parameters(c.args, "-command"); len(c.args) > 0 {
			c.stdin = a.named("-command")
		}
		return w.runWindows([]value{c.stdin}), true
	case "invoke-webrequest":
		return w.webRequest(c), true
	case "curl", "wget":
		if slices.ContainsFunc(c.args, func(v value) bool { return isAny(v.text, "-uri", "-infile", "-outfile", "-method") }) {
			return w.webRequest(c), true
		}
	}
	if !strings.Contains(c.name, "-") {
		return value{}, false
	}
	return w.itemCmdlet(c)
}

func (w *walker) itemCmdlet(c invocation) (value, bool) {
	a := parameters(c.args, "-path", "-literalpath", "-filepath", "-value", "-destination", "-destinationpath", "-filter", "-include",
		"-exclude", "-encoding", "-erroraction", "-itemtype", "-argumentlist", "-verb", "-windowstyle")
	item := a.named("-path", "-literalpath", "-filepath")
	filter, narrowed := a.get("-filter", "-include")
	switch c.name {
	case "get-content", "get-item":
		return w.read(item), true
	case "get-childitem":
		if isAny(item.text, "env:") {
			return value{}.withPlace(Place{Env, AllEnv}), true
		}
		return value{text: cmp.Or(item.text, ".") + "/" + cmp.Or(filter.text, "*")}, true
	case "where-object":
		return c.stdin.opaque(), true
	case "remove-item":
		for _, file := range append(a.operands, value{text: cmp.Or(item.text, c.stdin.text)}) {
			if narrowed {
				file.text = strings.TrimSuffix(file.text, "*") + "/" + filter.text
			}
			w.remove(file.text)
		}
	case "set-content", "add-content", "out-file", "clear-content", "new-item":
		w.write(item.text, join([]value{a.named("-value"), c.stdin}, "\n"))
	case "copy-item", "compress-archive":
		w.copy([]value{item, a.named("-destination", "-destinationpath")})
	case "start-process":
		return w.runWindows([]value{join(append([]value{item, a.named("-argumentlist")}, a.operands...), " ")}), true
	case "new-object":
		if strings.HasSuffix(strings.ToLower(item.text), "tcpclient") {
			return w.method("tcpclient", a.operands, value{}), true
		}
		return join(c.args, "").opaque(), true
	default:
		return value{}, false
	}
	w.ReadOnly = false
	return value{}, true
}

func (w *walker) runWindows(args []value) value {
	code := join(args, " ")
	w.ReadOnly = w.ReadOnly && code.text != ""
	return w.runText("windows", code, value{})
}

func (w *walker) powershell(c invocation) value {
	for i := 0; i < len(c.args); i++ {
		name, rest := strings.ToLower(c.args[i].text), c.args[i+1:]
		short := func(of string) bool { return strings.HasPrefix(of, name) }
		switch {
		case !isOption(name):
			return w.runWindows(c.args[i:])
		case len(rest) == 0:
		case short("-command"):
			return w.runWindows(rest)
		case short("-file"):
			return w.runFile("windows", rest[0], c.stdin)
		case short("-encodedcommand") || name == "-ec":
			// The text is UTF-16, and what matters in it is ASCII. What does not decode is not run.
			wide, _ := base64.StdEncoding.DecodeString(rest[0].text)
			return w.runWindows([]value{{strings.ReplaceAll(string(wide), "\x00", ""), rest[0].from}})
		case short("-executionpolicy") || short("-windowstyle") || name == "-ep":
			i++
		}
	}
	return w.runWindows([]value{c.stdin})
}

func (w *walker) webRequest(c invocation) value {
	a := parameters(c.args, "-uri", "-method", "-body", "-infile", "-outfile", "-headers", "-form", "-contenttype", "-credential", "-timeoutsec", "-useragent")
	var login, body []value
	for _, o := range a.options {
		switch o.name {
		case "-infile":
			body = append(body, w.read(o.value))
		case "-headers", "-credential":
			login = append(login, o.value)
		case "-body", "-form":
			body = append(body, o.value)
			if _, file, ok := strings.Cut(o.text, "Get-Item "); ok {
				body = append(body, w.read(value{text: strings.Trim(strings.TrimPrefix(file[:upTo(file, ";})")], "-Path"), ` '"`)}))
			}
		case "-method":
			if !isAny(o.text, "get", "head") {
				body = append(body, c.stdin)
			}
		}
	}
	w.ReadOnly = false
	out := w.exchange([]value{a.named("-uri")}, login, body)
	if file, ok := a.get("-outfile"); ok {
		w.write(file.text, out)
		return value{}
	}
	return out
}
