package shell

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/read/words"

	"github.com/chainwatch/chainwatch/internal/sieve"
)

// quoted is a string literal in a program, with the code on either side of it.
type quoted struct{ before, text, after string }

// splitCode separates a program into its string literals and the rest, without comments.
// It knows only what Python, JavaScript, Ruby, Perl and PHP have in common.
func splitCode(text string) (code string, literals []quoted) {
	const context = 48
	var rest strings.Builder
	for i := 0; i < len(text); {
		c := text[i]
		switch {
		case (c == '#' || strings.HasPrefix(text[i:], "//")) && (i == 0 || text[i-1] <= ' '):
			line, _, _ := strings.Cut(text[i:], "\n")
			i += len(line)
		case c == '"' || c == '\'' || c == '`':
			quote := text[i : i+1]
			if strings.HasPrefix(text[i:], `"""`) || strings.HasPrefix(text[i:], "'''") {
				quote = text[i : i+3]
			}
			start := i + len(quote)
			end := start
			for end < len(text) && !strings.HasPrefix(text[end:], quote) {
				if text[end] == '\\' {
					end++
				}
				end++
			}
			end = min(end, len(text))
			i = min(end+len(quote), len(text))
			before := rest.String()[max(0, rest.Len()-context):]
			literals = append(literals, quoted{strings.TrimRight(before, " "), text[start:end], text[i:min(i+context, len(text))]})
			rest.WriteString(`""`)
		default:
			rest.WriteByte(c)
			i++
		}
	}
	return rest.String(), literals
}

func endsWithAny(s string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(s, suffix) })
}

// program is what has been learned of a script in a language other than shell.
type program struct {
	code    string
	data    value // all that it reads
	remotes []string
	targets []string // the files that it writes
}

// foreign reads a script in another language. It does not follow variables:
// whatever the script reads is taken to reach whatever it contacts or writes.
func (w *walker) foreign(lang string, source, stdin value) value {
	code, literals := splitCode(source.text)
	p := program{code: code, data: stdin.opaque()}
	for _, variable := range environment(code) {
		p.data = p.data.withPlace(variable)
	}
	for _, from := range source.from {
		if from.secret() {
			p.data = p.data.with(from)
		}
	}
	sockets := sieve.ContainsAny(code, "socket", "Socket", "fsockopen", ".connect(", "createConnection")
	online := sockets || sieve.ContainsAny(code, "urlopen", "urlretrieve", "requests.", "httpx.", "http.client", "fetch(", "axios", ".request(",
		"http.get(", "https.get(", `"").get(`, "Net::HTTP", "URI.open", "LWP", "file_get_contents", "curl_init", "smtplib")
	opens := sieve.ContainsAny(code, "open", "read", "Path(", "File", "file_get_contents")
	evaluates := sieve.ContainsAny(strings.ReplaceAll(code, ".exec(", ""), "exec(", "eval(", "eval ", "Function(", "runInThisContext(")
	w.spotInCode(code, source.text)
	defer func(was bool) { w.scratch = was }(w.scratch)
	w.scratch = w.scratch || sieve.ContainsAny(source.text, ":memory:", "tempfile", "TestCase")
	for i, l := range literals {
		if strings.HasSuffix(l.before, "[") && endsWithAny(strings.TrimRight(l.before, "[ \n"), "run(", "call(", "Popen(", "check_output(") ||
			endsWithAny(l.before, "spawn(", "spawnSync(", "execFile(", "execFileSync(") {
			p.data = p.data.with(w.call(argumentList(literals[i:]), value{}).from...)
		}
		w.literalInCode(&p, l, online, opens)
		if evaluates && endsWithAny(l.before, "b64decode(", "b64decode(b", "atob(", "Buffer.from(", "base64_decode(", "decode64(") {
			if w.nesting >= maxNesting {
				w.Cut = true
				continue
			}
			plain, _ := base64.StdEncoding.DecodeString(l.text) // what does not decode is not run
			w.nesting++
			w.runText(lang, literal(string(plain)), value{})
			w.nesting--
		}
	}
	if sockets && len(p.remotes) > 0 && sieve.ContainsAny(code, "dup2", "spawn", "subprocess", "exec", "popen", "system(") &&
		sieve.ContainsAny(source.text, "/bin/sh", "/bin/bash", `"sh"`, "'sh'", `"bash"`, "'bash'", "cmd.exe") {
		w.hazard("(shell)", source.text, p.remotes[0])
	}
	answers := w.reach(p, source.text)
	if evaluates {
		w.flow(answers.with(stdin.from...), Place{Run, lang}, false)
	}
	out := p.data.with(answers.from...)
	for _, target := range p.targets {
		w.write(target, out)
	}
	return out
}

// spotInCode finds the harm that no string in a program shows.
func (w *walker) spotInCode(code, source string) {
	if sieve.ContainsAny(code, "rmtree(Path.home())", "rmtree(pathlib.Path.home())", "rmSync(os.homedir(),") {
		w.remove("~")
	}
	if sieve.ContainsAny(code, "fork()", "fork while") && sieve.ContainsAny(code, "while True", "while 1", "while(1)", "while (true)", "iter(int") &&
		!sieve.ContainsAny(code, "wait", "exit", "break", "sleep", "accept") {
		w.hazard("(fork-bomb)", source, "")
	}
}

// argumentList returns the strings of a list such as ["rm", "-rf", "a"], which starts with the first.
func argumentList(literals []quoted) []value {
	args := []value{literal(literals[0].text)}
	for _, l := range literals[1:] {
		if !strings.HasSuffix(strings.TrimRight(l.before, "[f \n"), `"",`) {
			break
		}
		args = append(args, literal(l.text))
	}
	return args
}

// reach contacts a program's remotes and returns their answers.
func (w *walker) reach(p program, source string) value {
	var answers value
	first := len(w.Flows)
	posts := sieve.ContainsAny(p.code, "post", "put(", "send", "data=", "files=", "body", ".write(", "json=") || strings.Contains(source, "POST")
	logsIn := sieve.ContainsAny(source, "Authorization", "api-key", "auth=")
	for _, remote := range p.remotes {
		answers = answers.with(w.contact(remote).from...)
		w.Sends = w.Sends || posts && !Local(remote)
		for _, from := range p.data.from {
			if posts || from.secret() {
				w.send(remote, value{}.with(from), logsIn && from.Kind != File && from.Name != AllEnv)
			}
		}
	}
	// In a one-liner there is nothing else for the data to do.
	const oneLiner = 240
	for i := first; i < len(w.Flows) && len(source) > oneLiner; i++ {
		w.Flows[i].Guess = true
	}
	return answers
}

// literalInCode works out what a string is for, from the call that it stands in.
func (w *walker) literalInCode(p *program, l quoted, online, opens bool) {
	mode := strings.TrimLeft(l.after, "), ")
	before := strings.TrimRight(l.before, "fr \n")
	for _, wrapper := range []string{"os.path.expanduser(", "pathlib.Path(", "text("} {
		if !strings.HasSuffix(before, "_"+wrapper) {
			before = strings.TrimSuffix(before, wrapper)
		}
	}
	switch {
	case endsWithAny(before, ".execute(", ".executescript(", ".query(", ".raw(", "executeRawUnsafe(", ".sql("):
		w.sql(l.text)
	case endsWithAny(before, "environ[", "environ.get(", "getenv(", "process.env[", "ENV[", "ENV.fetch("):
		p.data = p.data.withPlace(Place{Env, l.text})
	case endsWithAny(before, "system(", "popen(", "execSync(", ".exec(", "shell_exec(", "getoutput(", "check_output(", "subprocess.run(", "subprocess.call(", "Popen("):
		out := w.call([]value{{text: "eval"}, literal(l.text)}, value{})
		p.data = p.data.with(out.from...)
	case online && isURL(l.text) && !strings.ContainsAny(words.Host(l.text), " \n"),
		online && endsWithAny(before, "connect((", "connection((", "Connection(", "fsockopen(", "Socket.new(", "Socket.open(", "host:", "hostname:", "inet_aton(", "$i="),
		online && strings.Contains(before, "connect(") && strings.HasSuffix(before, ",") && strings.Contains(l.text, "."):
		p.remotes = append(p.remotes, l.text)
	case endsWithAny(before, "rmtree(", "os.remove(", "unlink(", "rmSync(", "unlinkSync(", "rm_rf(", "rmdirSync(", "fs.rm(", "rmtree(Path("),
		strings.HasPrefix(mode, ".unlink("), strings.HasPrefix(mode, ".expanduser().unlink("):
		w.remove(l.text)
	case endsWithAny(before, "writeFileSync(", "appendFileSync(", "writeFile(", "appendFile(", "File.write(", "file_put_contents("),
		strings.HasPrefix(mode, ".write_"), strings.HasPrefix(mode, ".expanduser().write_"),
		strings.HasSuffix(before, "open(") && len(mode) > 2 && strings.ContainsAny(mode[:1], `"'`) && strings.ContainsAny(mode[1:2], "wa"):
		p.targets = append(p.targets, l.text)
	case endsWithAny(before, "open(", "readFileSync(", "readFile(", "File.read(", "createReadStream("),
		strings.HasPrefix(mode, ".read_"), strings.HasPrefix(mode, ".expanduser().read_"),
		opens && strings.ContainsAny(l.text, "./") && !strings.Contains(l.text, " ") && (Place{File, l.text}).Sensitive():
		p.data = p.data.with(w.read(value{text: l.text}).from...)
	}
}

// environment returns the variables that code names as process.env.NAME, or all of them where it takes the whole set.
func environment(code string) []Place {
	var places []Place
	for _, name := range []string{"os.environ", "process.env", "ENV.to_h", "%ENV"} {
		for i, rest := range strings.Split(code, name) {
			switch {
			case i == 0, strings.HasPrefix(rest, "["), strings.HasPrefix(rest, ".get("):
			case name == "process.env" && strings.HasPrefix(rest, "."):
				end := strings.IndexFunc(rest[1:]+" ", func(r rune) bool { return r != '_' && (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z') })
				places = append(places, Place{Env, rest[1 : 1+end]})
			default:
				places = append(places, Place{Env, AllEnv})
			}
		}
	}
	return places
}
