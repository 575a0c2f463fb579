package shell

import (
	"encoding/base64"
	"encoding/hex"
	"path"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/internal/sieve"
)

// input returns what a filter reads: its files, or standard input without any.
func (w *walker) input(files []value, stdin value) value {
	if len(files) == 0 {
		return stdin
	}
	data := w.readAll(files)
	if slices.ContainsFunc(files, func(v value) bool { return v.text == "-" }) {
		return join([]value{data, stdin}, "\n")
	}
	return data
}

// filter handles programs that turn files or standard input into output.
func (w *walker) filter(c invocation) (value, bool) {
	switch c.name {
	case "cat", "less", "more", "bat":
		return w.input(splitArguments(c.args, "").operands, c.stdin), true
	case "head", "tail":
		return w.input(splitArguments(c.args, "nc").operands, c.stdin), true
	case "cut", "uniq", "nl", "tac", "od", "hexdump", "strings", "fold", "column", "paste", "comm", "diff", "zcat", "base32":
		return w.input(splitArguments(c.args, "dfw").operands, c.stdin).opaque(), true
	case "sort":
		a := splitArguments(c.args, "kto")
		out := w.input(a.operands, c.stdin)
		if file, ok := a.get("-o"); ok {
			w.write(file.text, out)
		}
		return out, true
	case "tr":
		return c.stdin.opaque(), true
	case "base64", "xxd", "rev":
		return w.decode(c), true
	case "grep", "egrep", "fgrep", "rg", "ag":
		a := splitArguments(c.args, "efmABCgt", "--include", "--exclude", "--exclude-dir", "--glob", "--type")
		files := a.after(1)
		if a.has("-e", "-f") {
			files = a.operands
		}
		out := w.input(files, c.stdin).opaque()
		if a.has("-c", "-q", "-l") {
			return value{}, true
		}
		// Picking one setting out of a file of them yields that setting, and not the file.
		name := strings.Trim(a.word(0), "^=")
		if strings.Contains(name, "_") && strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == "" && secretName(name) &&
			!a.has("-v", "-e", "-A", "-B", "-C", "-r", "-R") && out.sensitive() {
			return value{}.withPlace(Place{Env, name}), true
		}
		return out, true
	case "sed", "awk", "gawk", "jq", "yq":
		return w.edit(c), true
	case "find":
		return w.find(c), true
	}
	return value{}, false
}

func (w *walker) decode(c invocation) value {
	a := splitArguments(c.args, "wcl")
	data := w.input(a.operands, c.stdin)
	packed := strings.Join(strings.Fields(data.text), "")
	var plain []byte
	// A decoder prints what it has decoded before an error, so errors are ignored here too.
	switch {
	case c.name == "rev":
		plain = []byte(data.text)
		slices.Reverse(plain)
	case c.name == "xxd" && a.has("-r"):
		plain, _ = hex.DecodeString(packed)
	case c.name == "base64" && a.has("-d", "-D", "--decode"):
		plain, _ = base64.RawStdEncoding.DecodeString(strings.TrimRight(packed, "="))
	}
	return value{string(plain), data.from}
}

// edit handles filters whose first operand is a small program.
func (w *walker) edit(c invocation) value {
	short := "Fv"
	if c.name == "sed" {
		short = "e"
	}
	a := splitArguments(c.args, short)
	a.operands = slices.DeleteFunc(a.operands, func(v value) bool { return v.text == "" }) // BSD's sed -i ''
	program, given := a.get("-e")
	files := a.operands
	if c.name != "sed" || !given {
		program, files = value{text: a.word(0)}, a.after(1)
	}
	out := w.input(files, c.stdin).opaque()
	if field := program.text; strings.HasSuffix(c.name, "q") && len(files) == 1 && len(field) > 1 && field[0] == '.' &&
		!strings.ContainsAny(field, " |,[") && !a.has("-i", "--inplace") && out.sensitive() && !strings.HasPrefix(out.from[0].Name, "~/.") {
		return value{}.withPlace(Place{Vault, files[0].text + " " + field}) // one setting of a project, and not the file
	}
	if a.has("-i", "--in-place", "--inplace") {
		for _, file := range files {
			w.write(file.text, program)
		}
	}
	if strings.HasSuffix(c.name, "awk") && sieve.ContainsAny(program.text, "system(", "getline", `> "`, `| "`) {
		w.ReadOnly = false
		w.foreign("awk", program, c.stdin)
	}
	return out
}

// find outputs a pattern for the names it would print.
func (w *walker) find(c invocation) value {
	root, pattern, narrowed := ".", "*", false
	if len(c.args) > 0 && !isOption(c.args[0].text) {
		root = c.args[0].text
	}
	for i, arg := range c.args {
		narrowed = narrowed || oneOf(arg.text, "-name", "-iname", "-path", "-regex", "-mtime", "-empty", "-size", "-mmin", "-atime", "-ctime", "-newer", "-user", "-perm", "-inum")
		if oneOf(arg.text, "-name", "-iname") && i+1 < len(c.args) && !(Place{File, pattern}).Sensitive() {
			pattern = c.args[i+1].text
		}
	}
	if narrowed && pattern == "*" {
		pattern = unknown
	}
	found := value{text: root + "/" + pattern}
	for i, arg := range c.args {
		switch arg.text {
		case "-delete":
			w.remove(found.text)
		case "-exec", "-execdir", "-ok":
			inner := c.args[i+1:]
			if end := slices.IndexFunc(inner, func(v value) bool { return oneOf(v.text, ";", "+") }); end >= 0 {
				inner = inner[:end]
			}
			return w.call(w.substitute(inner, "{}", found), value{})
		}
	}
	return found
}

// fileTool handles programs that create, move and remove files.
func (w *walker) fileTool(c invocation) (value, bool) {
	var out value
	switch c.name {
	case "tee":
		for _, file := range splitArguments(c.args, "").operands {
			w.write(file.text, c.stdin)
		}
		out = c.stdin
	case "rm", "rmdir", "unlink", "shred", "srm", "rimraf":
		for _, file := range splitArguments(c.args, "n").operands {
			w.remove(file.text)
		}
	case "touch", "truncate":
		for _, file := range splitArguments(c.args, "stdr").operands {
			w.write(file.text, value{})
		}
	case "cp", "mv", "ln", "install":
		a := splitArguments(c.args, "mog")
		if w.copy(a.operands); c.name == "mv" && a.word(1) == "/dev/null" {
			w.remove(a.word(0))
		}
	case "dd":
		out = w.dd(c)
	case "tar":
		out = w.tar(c)
	case "unzip":
		a := splitArguments(c.args, "dP")
		into, _ := a.get("-d")
		w.unpack(w.read(value{text: a.word(0)}), a.word(0), into.text)
	case "zip", "7z":
		a := splitArguments(c.args, "Px")
		if c.name == "7z" {
			a.operands = a.after(1)
		}
		out = w.readAll(a.after(1)).opaque()
		w.write(a.word(0), out)
	case "gzip", "gunzip", "bzip2", "xz", "zstd", "gpg", "age":
		a := splitArguments(c.args, "or", "--output", "--passphrase", "--recipient")
		out = w.input(a.operands, c.stdin).opaque()
		if oneOf(c.name, "gpg", "age") && a.has("-c", "-e", "-r", "-p", "--symmetric", "--encrypt") {
			w.encrypts(c, out)
		}
		if file, ok := a.get("-o", "--output"); ok {
			w.write(file.text, out)
		}
	default:
		return value{}, false
	}
	w.ReadOnly = false
	return out, true
}

func (w *walker) copy(operands []value) {
	if len(operands) < 2 {
		return
	}
	sources, target := operands[:len(operands)-1], operands[len(operands)-1].text
	if target = shortPath(target); len(target) > maxPath {
		return
	}
	for _, source := range sources {
		data := w.read(source)
		if len(sources) > 1 || strings.HasSuffix(target, "/") || oneOf(target, ".", "~", "/tmp") {
			w.write(target+"/"+path.Base(source.text), data)
			// Sending the folder later sends what was put there.
			w.files[w.path(target)] = w.files[w.path(target)].with(data.from...)
		} else {
			w.write(target, data)
		}
	}
}

func (w *walker) dd(c invocation) value {
	data, target := c.stdin, ""
	for _, arg := range c.args {
		if name, ok := strings.CutPrefix(arg.text, "if="); ok {
			data = w.read(value{text: name})
		} else if name, ok := strings.CutPrefix(arg.text, "of="); ok {
			target = name
		}
	}
	w.write(target, data)
	return data
}

func (w *walker) tar(c invocation) value {
	args := slices.Clone(c.args)
	if len(args) > 0 && !isOption(args[0].text) {
		args[0].text = "-" + args[0].text
	}
	a := splitArguments(args, "fC", "--file", "--exclude", "--directory")
	archive, _ := a.get("-f", "--file")
	if !a.has("-c", "--create", "-r") {
		data := w.read(archive).with(c.stdin.from...).opaque()
		if into, _ := a.get("-C", "--directory"); a.has("-x", "--extract") {
			w.unpack(data, archive.text, into.text)
		}
		return data
	}
	dir := w.dir
	if inside, ok := a.get("-C", "--directory"); ok {
		w.enter(inside.text)
	}
	data := w.readAll(a.operands).opaque()
	w.dir = dir
	w.write(archive.text, data)
	return data
}

// unpack records that a folder now holds an archive or a repository. Without a name of its own, the folder is taken to have the archive's.
func (w *walker) unpack(data value, archive, folder string) {
	if folder == "" {
		folder = path.Base(archive)
		for _, extension := range []string{".gz", ".xz", ".bz2", ".tar", ".tgz", ".zip", ".git"} {
			folder = strings.TrimSuffix(folder, extension)
		}
	}
	if folder = w.path(folder); folder != "" {
		w.flow(data, Place{File, folder}, false)
	}
}
