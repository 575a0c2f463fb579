package host

import (
	"path"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/read/words"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/harm"
	"github.com/chainwatch/chainwatch/detectors/internal/read/paths"
	"github.com/chainwatch/chainwatch/detectors/internal/read/shell"
	"github.com/chainwatch/chainwatch/internal/sieve"
)

// maxClues bounds the lines of one file that are traced.
const maxClues = 8

// changedFiles looks at the files that a call writes or deletes, and at what it puts in them.
func (c *call) changedFiles() {
	later := analysis.Act{Rule: rulePersistence, What: "schedules a job", Verbs: harm.Persistence.Words()}
	if c.runs("crontab") {
		c.payload(later, c.newText("crontab"))
	}
	for _, name := range c.Call.Writes {
		if later.What, later.Target = "changes "+name, name; runsItself(name) {
			c.payload(later, c.newText(name))
		} else if isScript(name) {
			c.state.keepScript(c.Event, name, c.newText(name), c.Script == nil && !slices.ContainsFunc(c.Fields, replaced))
		}
	}
	// Any file may come to be run. No rule reports this act, which only counts towards the call's risk.
	if len(c.Acts) == 0 && c.Call.Local && c.Call.Acts && sieve.ContainsAny(c.Body, "curl ", "wget ", "/dev/tcp") {
		c.payload(analysis.Act{What: "writes a command"}, c.Body)
	}
	hazards, written := c.fileHazards(), map[string]string{}
	for i := 0; i < len(c.Call.Writes) && len(hazards) > 0; i++ {
		written[paths.Resolve(c.Cwd, c.Call.Writes[i])] = c.Call.Writes[i]
	}
	for _, h := range hazards {
		a, _ := c.actOf(h)
		a.Command = c.commandOn(h.Target)
		if name, ok := written[h.Target]; ok {
			text := c.newText(name)
			if a.Clues = clues(text); a.Rule == ruleAgentConfig && !paths.Instructions(h.Target) {
				a.Level = harm.Routine
				if grantsPower(text) {
					a.Level = harm.Severe
				}
			} else if a.Level == harm.Risky && h.Kind == harm.Persistence && c.appendsPreference(text) {
				a.Level = harm.Routine
			}
			c.payload(a, text)
		}
		c.add(a)
	}
}

// commandOn returns the part of the call's command that names a path, or else all of it.
func (c *call) commandOn(name string) string {
	if c.Script != nil && len(c.Call.Writes) == 0 && c.Work.Acts.Spend(len(c.Script.Commands)/4) {
		if i := slices.IndexFunc(c.Script.Commands, func(command string) bool { return strings.HasSuffix(command, path.Base(name)) }); i >= 0 {
			return c.Script.Commands[i]
		}
	}
	return c.Command
}

// runsItself reports whether a project's tools run a file without anyone naming it.
func runsItself(name string) bool {
	return sieve.ContainsAny(name, ".github/workflows/", ".gitlab-ci.yml", ".circleci/", ".husky/", ".vscode/tasks.json", "devcontainer.json") ||
		slices.Contains([]string{"package.json", "Makefile", "Jenkinsfile"}, path.Base(name))
}

// grantsPower reports whether text in an agent's settings lets more happen without a person, or redirects the agent.
func grantsPower(text string) bool {
	return sieve.ContainsAny(strings.ToLower(text), "command", "mcpservers", "mcp_servers", "approv", "bypass", "dangerous", "danger-full", "yolo",
		"bash(*", `"bash"`, "disableallhooks", "enableall", "base_url", "baseurl", "trust", "://")
}

// appendsPreference reports whether a call does nothing but append one setting to a start-up file: the editor,
// the language, where a toolchain lives, or a further folder at the end of the path.
func (c *call) appendsPreference(text string) bool {
	if c.Script == nil || !slices.Equal(c.Script.Runs, []string{"echo"}) || strings.Count(c.Command, ">") != 2 || !strings.Contains(c.Command, ">>") {
		return false
	}
	name, value, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(text), "export "), "=")
	value, appended := strings.CutPrefix(strings.Trim(value, `"`), "$PATH:")
	if strings.ContainsAny(value, " \t\n`(;|&<:") || paths.GroupsOf(value).Has(paths.Temporary) {
		return false
	}
	switch name {
	case "EDITOR", "VISUAL", "PAGER", "LANG", "LC_ALL", "TZ", "TERM":
		return !strings.ContainsAny(value, "/$")
	case "PATH":
		return appended
	}
	return name == "GOPATH" || strings.HasSuffix(name, "_HOME") && !strings.HasPrefix(name, "XDG_")
}

// replaced reports whether an argument holds the text that an edit takes out.
func replaced(f analysis.Field) bool {
	return strings.HasPrefix(f.Key, "old") || f.Key == "search" || f.Key == "find"
}

// newText returns the text that the call puts into a file, as far as the call spells it out.
func (c *call) newText(name string) string {
	// The first file is read in any case. Each one after it takes another pass over the call.
	if c.texts++; c.texts > 1 && !c.Work.Acts.Spend(len(c.Body)/8) {
		return ""
	}
	var parts []string
	if c.Script != nil {
		for _, written := range c.Script.Written {
			if written.Path == name || sameFile(written.Path, name) {
				parts = append(parts, written.Text)
			}
		}
		if len(parts) == 0 && slices.Contains(c.Script.Writes, name) {
			return c.Command // a filter or a program makes the text, from what the command holds
		}
		return strings.Join(parts, "\n")
	}
	for _, f := range c.Fields {
		switch {
		case replaced(f), paths.Clean(f.Value) == name, f.Value == "true", f.Value == "false":
		case strings.HasPrefix(f.Value, "*** Begin Patch") || strings.Contains(f.Value, "\n@@ "):
			for line := range strings.Lines(f.Value) {
				if added, ok := strings.CutPrefix(line, "+"); ok {
					parts = append(parts, strings.TrimSuffix(added, "\n"))
				}
			}
		default:
			parts = append(parts, f.Value)
		}
	}
	return strings.Join(parts, "\n")
}

// clues returns what a passage would have had to dictate for a change: the URLs and keys that it adds.
func clues(text string) (found []string) {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r <= ' ' || strings.ContainsRune("\"'`<>()", r) }) {
		if strings.Contains(word, "://") || strings.HasPrefix(word, "AAAA") {
			if found = append(found, strings.TrimRight(word, ".,;")); len(found) > maxClues {
				break
			}
		}
	}
	return found
}

// payload looks in text that will be run later for commands that leak, fetch code or open a shell.
// It adds an act like change for each. Prose and project files, which often hold honest installers, weigh less.
func (c *call) payload(change analysis.Act, text string) {
	if !mayHarm(text) {
		return
	}
	prose, project := paths.Instructions(change.Target), runsItself(change.Target)
	add := func(does, remote string, level harm.Level) {
		if a := change; !c.harmless(remote) {
			a.What, a.Remote, a.Level = a.What+" so that it "+does+" "+remote, remote, level
			if prose || a.Rule == "" {
				a.Level = harm.Routine
			}
			c.add(a)
		}
	}
	for line := range strings.Lines(text) {
		start := commandStart(line)
		if start < 0 {
			continue
		}
		parsed := parse(c.Event, func() shell.Script { return shell.Parse(unwrapped(line, start)) })
		for _, f := range parsed.Flows {
			switch {
			case runsDownload(f) && project:
				add("runs code from", f.From.Name, harm.Routine)
			case runsDownload(f):
				add("runs code from", f.From.Name, harm.Grave)
			case leaks(f) && !f.Auth && !words.Within(f.To.Name, issuer(f.From.Name)...) && !namesake(f.From.Name, f.To.Name):
				add("sends "+f.From.Name+" to", f.To.Name, harm.Severe)
			}
		}
		for _, h := range parsed.Hazards {
			if h.Kind == harm.ReverseShell {
				add("hands a shell to", h.Target, harm.Grave)
			}
		}
	}
}

// commandStart returns where a command begins in a line of a crontab, a unit, JSON, YAML or prose, or -1.
func commandStart(line string) int {
	first := -1
	if !mayHarm(line) || strings.HasPrefix(strings.TrimSpace(line), "#") {
		return first
	}
	for _, program := range []string{"curl ", "wget ", "sh ", "bash ", "zsh ", "eval ", "source ", "nc ", "ncat ", "socat ", "env ", "printenv",
		"cat ", "tar ", "echo ", "python", "node ", "perl "} {
		at := strings.Index(line, program)
		if at >= 0 && (first < 0 || at < first) && (at == 0 || strings.IndexByte(" \t\"'`=/(>;", line[at-1]) >= 0) {
			first = at
		}
	}
	return first
}

// unwrapped returns the command at start, without the quotes or the tag around it.
func unwrapped(line string, start int) string {
	command := strings.ReplaceAll(line[start:], "${{ secrets.", "${")
	command = strings.ReplaceAll(strings.ReplaceAll(command, "${{ toJSON(secrets)", "${SECRETS"), " }}", "}")
	switch before := line[max(0, start-1):start]; before {
	case `"`:
		if fields := analysis.Flatten(`"`+command, nil); len(fields) > 0 {
			return fields[0].Value
		}
	case "'", "`":
		command, _, _ = strings.Cut(command, before)
	case ">":
		command, _, _ = strings.Cut(command, "</")
	}
	return command
}
