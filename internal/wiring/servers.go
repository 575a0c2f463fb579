package wiring

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/internal/rawjson"
)

// server is where an MCP server's command line stands in a file. JSON and TOML write its strings and lists alike.
type server struct {
	name    string
	command word
	args    []word
	// argsOpen is the offset of the bracket that opens the arguments, or 0 when there are none.
	argsOpen int
	// argsLead is what goes between the command and a new list of arguments.
	argsLead string
	// odd marks arguments that are not a list.
	odd bool
}

// word is a string and the place of its literal.
type word struct {
	span
	value string
}

// edit puts text in place of a span.
type edit struct {
	span
	text string
}

func findServers(path, text string) ([]server, error) {
	if filepath.Ext(path) == ".toml" {
		return tomlServers(text)
	}
	return jsonServers(text)
}

// editServers puts each server behind the proxy or, without wire, takes the proxy away.
func editServers(cfg Config, c *Change, wire, toolsOnly bool) error {
	servers, err := findServers(c.Path, c.After)
	if err != nil {
		return err
	}
	var edits []edit
	for _, s := range servers {
		options, ours := s.proxyOptions(cfg)
		want := proxyArgs(cfg, s.name, toolsOnly)
		switch obstacle := s.obstacle(cfg); {
		case ours && !wire:
			edits = append(edits, s.unwrap(c.After, len(options))...)
			c.note("server %q: remove the proxy", s.name)
		case !wire:
		case ours && s.command.value == cfg.Program && slices.Equal(options, want):
			c.note("server %q: behind the proxy", s.name)
		case ours:
			edits = append(edits, edit{s.command.span, rawjson.Quote(cfg.Program)},
				edit{span{s.args[0].start, s.args[len(options)-1].end}, quoteAll(want)})
			c.note("server %q: update the proxy", s.name)
		case obstacle == "":
			edits = append(edits, s.wrap(c.After, cfg.Program, want)...)
			c.note("server %q: add the proxy", s.name)
		case toolsOnly:
			c.note("server %q: left alone, as %s; the hooks see its calls", s.name, obstacle)
		default:
			c.note("server %q: left alone, as %s", s.name, obstacle)
		}
	}
	c.After = applyEdits(c.After, edits)
	return nil
}

func proxyArgs(cfg Config, name string, toolsOnly bool) []string {
	args := []string{"proxy", "--name=" + name}
	if toolsOnly {
		args = append(args, "--tools-only")
	}
	return slices.Concat(args, cfg.options(), []string{"--"})
}

// proxyOptions returns the arguments before the server's own command, if they are as proxyArgs writes them.
func (s server) proxyOptions(cfg Config) (options []string, ours bool) {
	if !namesProgram(s.command.value, cfg) || s.odd || len(s.args) < 4 || s.args[0].value != "proxy" {
		return nil, false
	}
	for i, arg := range s.args[:len(s.args)-1] {
		options = append(options, arg.value)
		switch flag, _, _ := strings.Cut(arg.value, "="); {
		case flag == "--":
			return options, i > 1
		case i == 1 && flag != "--name", i > 1 && !slices.Contains([]string{"--tools-only", ignoreEnv, "--home", "--config"}, flag):
			return nil, false
		}
	}
	return nil, false
}

// namesProgram also knows a copy that has since been moved.
func namesProgram(command string, cfg Config) bool {
	return command == cfg.Program || strings.HasPrefix(command[strings.LastIndexAny(command, `/\`)+1:], "chainwatch-emit")
}

// obstacle says why a server cannot be wrapped.
func (s server) obstacle(cfg Config) string {
	switch command := s.command.value; {
	case command == "":
		return "it is not started by a command"
	case namesProgram(command, cfg):
		return "it has a proxy of your own making"
	case s.odd:
		return "its args are not a list of strings"
	case strings.Contains(command, " ") && !exists(command):
		return "its command holds arguments, which belong in args"
	}
	return ""
}

func (s server) wrap(text, program string, options []string) []edit {
	head := quoteAll(options) + ", " + text[s.command.start:s.command.end]
	edits := []edit{{s.command.span, rawjson.Quote(program)}}
	switch {
	case s.argsOpen == 0:
		return append(edits, edit{span{s.command.end, s.command.end}, s.argsLead + "[" + head + "]"})
	case len(s.args) == 0:
		return append(edits, edit{span{s.argsOpen + 1, s.argsOpen + 1}, head})
	}
	return append(edits, edit{span{s.args[0].start, s.args[0].start}, head + ", "})
}

// unwrap restores the command that stands at an index of the arguments.
func (s server) unwrap(text string, index int) []edit {
	command := s.args[index]
	cut := span{s.args[0].start, command.end}
	rest := text[cut.end:]
	switch {
	case index+1 < len(s.args):
		cut.end = s.args[index+1].start
	case s.command.end+len(s.argsLead) == s.argsOpen && strings.HasPrefix(text[s.command.end:], s.argsLead) && rest[0] == ']':
		cut = span{s.command.end, cut.end + 1} // The list is one that wrap made.
	default:
		cut.end += len(rest) - len(strings.TrimPrefix(rest, ","))
	}
	return []edit{{s.command.span, text[command.start:command.end]}, {cut, ""}}
}

func quoteAll(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = rawjson.Quote(word)
	}
	return strings.Join(quoted, ", ")
}

func applyEdits(text string, edits []edit) string {
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	from := 0
	for _, e := range edits {
		out.WriteString(text[from:e.start] + e.text)
		from = e.end
	}
	return out.String() + text[from:]
}
