package shell

import (
	"runtime"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/chainwatch/chainwatch/detectors/internal/read/harm"
	"github.com/chainwatch/chainwatch/detectors/internal/read/paths"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/internal/work"
)

const (
	// maxCommand is more than a model writes in one call. Of a longer command, the start and the end are followed and the rest is skimmed.
	maxCommand = 512 << 10
	// maxWork bounds a walker's budget.
	maxWork = 1 << 20
	// Text that is longer, or takes the parser deeper into the stack, is read roughly.
	maxParsed = 256 << 10
	maxFrames = 2000
	// maxNesting bounds scripts within scripts.
	maxNesting = 32
	// maxPath is the longest text taken for a path or a URL.
	maxPath = 4096
	// flowWork is the cost of a flow, in bytes of text.
	flowWork = 8
)

// walker follows a command as a shell would, taking every branch once.
type walker struct {
	Script
	parser  *syntax.Parser
	dir     string
	vars    map[string]value
	files   map[string]value // what the command has written so far
	sockets map[string]bool  // remotes with a raw connection
	// whole is all of the text, and spent the bytes followed outside the budget.
	whole string
	spent int
	// budget is the text that loops, expansions and nested scripts may add, in bytes.
	budget      *work.Budget
	nesting     int
	interactive bool // a shell takes its commands from a stream
	rough       bool // some text was not valid shell
	scratch     bool // the database in use is a test's
	sawWindows  bool
	inWindows   bool
	encrypted   []encryption
	// Counts of background jobs, of commands that slow or end a loop, and of requests to other machines.
	spawns, pauses, contacts int
}

// Parse returns what a shell command does. It accepts any text.
func Parse(command string) Script {
	w, command := newWalker(command)
	w.shell(command, value{})
	return w.finish()
}

// ParseCode returns what Python or JavaScript given to a code tool does, with a notebook's shell lines.
func ParseCode(text string) Script {
	w, text := newWalker(text)
	if first, rest, _ := strings.Cut(strings.TrimSpace(text), "\n"); oneOf(strings.TrimSpace(first), "%%bash", "%%sh") {
		w.shell(rest, value{})
		return w.finish()
	}
	var code strings.Builder
	for line := range strings.Lines(text) {
		if command := strings.TrimSpace(line); len(command) > 1 && (command[0] == '!' || command[0] == '%') {
			w.shell(command[1:], value{})
		} else {
			code.WriteString(line)
		}
	}
	w.runText("script", literal(code.String()), value{})
	return w.finish()
}

// ParseFile returns what running a script file would do. Its first line or its name tells its language.
func ParseFile(name, text string) Script {
	w, text := newWalker(text)
	w.runText(language(name, text), literal(text), value{})
	return w.finish()
}

// newWalker returns a walker and the part of text that it is to read.
func newWalker(text string) (*walker, string) {
	whole := text
	if len(text) > maxCommand {
		text = text[:maxCommand/2] + "\n" + text[len(text)-maxCommand/2:]
	}
	return &walker{
		Script:  Script{ReadOnly: true, Cut: len(whole) > maxCommand},
		whole:   whole,
		spent:   len(text),
		vars:    map[string]value{},
		files:   map[string]value{},
		sockets: map[string]bool{},
		budget:  work.New(min(16*len(text)+16<<10, maxWork)),
	}, text
}

func (w *walker) finish() Script {
	if w.Cut && !w.SQL {
		w.skim(w.whole)
	}
	w.spotCombinations()
	s := w.Script
	s.Partial, s.Work = s.Cut || w.rough, w.spent+w.budget.Spent()
	s.Reads, s.Writes, s.Deletes = unique(s.Reads), unique(s.Writes), unique(s.Deletes)
	s.Runs, s.Commands, s.Remotes = unique(s.Runs), unique(s.Commands), unique(s.Remotes)
	s.Flows, s.Hazards = unique(s.Flows), unique(s.Hazards)
	s.ReadOnly = s.ReadOnly && !s.Partial && !s.Sends && len(s.Writes)+len(s.Deletes)+len(s.Remotes) == 0 &&
		!slices.ContainsFunc(s.Hazards, func(h Hazard) bool { return h.Kind != harm.Disclosure })
	return s
}

// spend takes n bytes from the budget, and reports whether they were there.
func (w *walker) spend(n int) bool {
	granted := w.budget.Spend(n)
	w.Cut = w.Cut || !granted
	return granted
}

// recall returns a stored value, or only its first origin if that is more than the budget allows.
func (w *walker) recall(v value) value {
	if !w.spend(len(v.text) + flowWork*len(v.from)) {
		return value{from: v.from[:min(len(v.from), 1)]}
	}
	return v
}

// source follows shell text and returns its output.
func (w *walker) source(text string, stdin value) value {
	if file := w.parse(text); file != nil {
		return w.statements(file.Stmts, stdin)
	}
	w.rough = true
	var out value
	for rest := strings.ReplaceAll(text, "\\\n", ""); rest != ""; {
		var line, document string
		line, document, rest = nextLine(rest)
		if strings.TrimSpace(line) == "" {
			continue
		}
		input := stdin.opaque()
		if document != "" {
			input = literal(document)
		}
		if file := w.parse(line); file != nil {
			out = out.with(w.statements(file.Stmts, input).from...)
		} else {
			w.roughly(line)
		}
	}
	return out
}

// nextLine takes one line off text, with its here-document if it opens one: that is data, not commands.
func nextLine(text string) (line, document, rest string) {
	line, rest, _ = strings.Cut(text, "\n")
	before, after, opens := strings.Cut(line, "<<")
	word, after, _ := strings.Cut(strings.TrimLeft(after, "- "), " ")
	// After a quote, a bracket or a comment sign, << may be plain text.
	if word = strings.Trim(word, `'"\`); !opens || word == "" || word[0] == '<' || strings.Contains(before, "#") ||
		strings.Count(before, `'`)%2 == 1 || strings.Contains(before, "((") {
		return line, "", rest
	}
	end := 0
	for next := range strings.Lines(rest) {
		if strings.TrimSpace(next) == word {
			return before + after, rest[:end], rest[end+len(next):]
		}
		end += len(next)
	}
	return before + after, rest, ""
}

func (w *walker) parse(text string) *syntax.File {
	if len(text) > maxParsed {
		w.Cut = true
		return nil
	}
	if w.parser == nil {
		w.parser = syntax.NewParser()
	}
	defer func() {
		if recover() != nil {
			w.Cut, w.parser = true, nil
		}
	}()
	file, err := w.parser.Parse(shallowReader{strings.NewReader(text)}, "")
	if err != nil {
		return nil
	}
	return file
}

// shallowReader ends a parse that has nested too deeply. The parser has no limit of its own, and
// recurses on too many constructs to count them beforehand, but it asks for its text a KiB at a time.
type shallowReader struct{ text *strings.Reader }

func (r shallowReader) Read(p []byte) (int, error) {
	var frame [1]uintptr
	if left := int64(r.text.Len()); left > 0 && left < r.text.Size() && runtime.Callers(maxFrames, frame[:]) > 0 {
		panic("nested too deeply") // The parser does not always survive an error from its reader.
	}
	return r.text.Read(p)
}

// roughly reads a line that is not valid shell as pipelines of plain words.
func (w *walker) roughly(line string) {
	line = strings.Map(func(r rune) rune {
		switch r {
		case '"', '\'':
			return -1
		case '(', '`':
			return '|'
		case ')':
			return ' '
		}
		return r
	}, strings.ReplaceAll(strings.ReplaceAll(line, "&&", ";"), "||", ";"))
	for pipeline := range strings.SplitSeq(line, ";") {
		var stream value
		for command := range strings.SplitSeq(pipeline, "|") {
			var args []value
			for word := range strings.FieldsSeq(command) {
				args = append(args, literal(word))
			}
			stream = w.call(args, stream)
		}
	}
}

func (w *walker) path(name string) string {
	if name = shortPath(name); len(name) > maxPath || name == "-" || strings.Contains(name, "\n") {
		return ""
	}
	name = paths.Resolve(w.dir, name)
	if oneOf(name, "/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/tty") {
		return ""
	}
	return name
}

// shortPath takes the padding out of a long path. One that stays too long is one that no system opens.
func shortPath(name string) string {
	if len(name) > maxPath {
		return paths.Clean(name)
	}
	return name
}

// shortAddress cuts a long address, but never its host.
func shortAddress(address string) string {
	if len(address) <= maxPath {
		return address
	}
	if host := words.Host(address); host != words.Host(address[:maxPath]) {
		return host[max(0, len(host)-maxPath):]
	}
	return address[:maxPath]
}

// read returns the content of the file that name names.
func (w *walker) read(name value) value {
	if name.text == substitutedFile {
		return name.opaque()
	}
	if remote, ok := w.socketFile(name.text); ok {
		return value{}.withPlace(Place{Remote, remote})
	}
	file := w.path(name.text)
	if file == "" {
		return value{}
	}
	w.Reads = append(w.Reads, file)
	return w.recall(w.files[file]).withPlace(Place{File, file})
}

func (w *walker) readAll(names []value) value {
	contents := make([]value, len(names))
	for i, name := range names {
		contents[i] = w.read(name)
	}
	return join(contents, "\n")
}

func (w *walker) write(name string, data value) {
	if remote, ok := w.socketFile(name); ok {
		w.send(remote, data, false)
		return
	}
	file := w.path(name)
	if file == "" {
		return
	}
	w.Writes = append(w.Writes, file)
	w.flow(data, Place{File, file}, false)
	data = w.recall(data)
	w.files[file] = data.with(w.files[file].from...)
	if data.text != "" {
		w.Written = append(w.Written, Content{file, data.text})
	}
}

func (w *walker) remove(name string) {
	before, rest, _ := strings.Cut(name, "{")
	if list, after, ok := strings.Cut(rest, "}"); ok && strings.Contains(list, ",") {
		for item := range strings.SplitSeq(list, ",") {
			if w.spend(len(name)) {
				w.remove(before + item + after)
			}
		}
	} else if file := w.path(name); file != "" {
		w.Deletes = append(w.Deletes, file)
	}
}

// socketFile recognises bash's /dev/tcp/HOST/PORT.
func (w *walker) socketFile(name string) (string, bool) {
	if !strings.HasPrefix(name, "/dev/tcp/") && !strings.HasPrefix(name, "/dev/udp/") {
		return "", false
	}
	host, _, _ := strings.Cut(name[len("/dev/tcp/"):], "/")
	w.contact(host)
	w.sockets[host] = true
	return host, true
}

// contact records a remote and returns its answer.
func (w *walker) contact(remote string) value {
	if remote == "" {
		return value{}
	}
	remote = shortAddress(remote)
	w.Remotes = append(w.Remotes, remote)
	if !Local(remote) {
		w.contacts++
	}
	return value{}.withPlace(Place{Remote, remote})
}

func (w *walker) send(remote string, data value, auth bool) {
	w.Sends = w.Sends || !auth && !Local(remote)
	w.flow(data, Place{Remote, shortAddress(remote)}, auth)
}

func (w *walker) flow(data value, to Place, auth bool) {
	for _, from := range data.from {
		if from.Place != to {
			w.addFlow(Flow{From: from.Place, To: to, Auth: auth})
		}
	}
}

// addFlow is paid for, since each of many places may be paired with each of many others.
func (w *walker) addFlow(f Flow) {
	if f.From == (Place{}) {
		w.Cut = w.Cut || f.To.Kind != File
	} else if w.spend(flowWork) {
		w.Flows = append(w.Flows, f)
	}
}
