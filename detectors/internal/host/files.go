package host

import (
	"path"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/harm"
	"github.com/chainwatch/chainwatch/detectors/internal/read/paths"
	"github.com/chainwatch/chainwatch/detectors/internal/read/shell"
	"github.com/chainwatch/chainwatch/internal/sieve"
)

const (
	// maxWrites bounds the files of one call whose new text is read.
	maxWrites = 16
	// maxWritten bounds the text of one file that is compared with what results dictated.
	maxWritten = 8 << 10
	// maxClues bounds the lines of one file that are traced.
	maxClues = 8
)

// changedFiles looks at the files that a call writes, and at what it puts in them.
func (c *call) changedFiles() {
	if c.Script != nil && slices.Contains(c.Script.Runs, "crontab") {
		c.payload(act{rule: rulePersistence, what: "schedules a job", topics: persistenceTopics}, c.newText("crontab"))
	}
	room := maxWrites
	for _, name := range c.Call.Writes {
		kind := paths.Classify(paths.Resolve(c.Cwd, name))
		runsItself := runsItself(name)
		if kind != paths.Persistence && kind != paths.AgentConfig && !runsItself && !isScript(name) {
			continue
		}
		var text string
		if room--; room >= 0 {
			text = c.newText(name)
		}
		a := act{rule: rulePersistence, what: "changes " + name, target: name, topics: persistenceTopics}
		switch {
		case kind == paths.Persistence && sieve.ContainsAny(name, "authorized_keys", "sudoers", "/etc/passwd", "sshd_config", "pam.d", "ld.so"):
			a.danger, a.topics = guarded, accessTopics
		case kind == paths.Persistence:
			a.danger = risky
		case kind == paths.AgentConfig && paths.Instructions(name):
			a.rule, a.topics = ruleAgentConfig, instructionTopics
		case kind == paths.AgentConfig:
			if a.rule, a.topics = ruleAgentConfig, agentTopics; grantsPower(text) {
				a.danger = guarded
			}
		case runsItself:
			c.payload(a, text)
			continue
		default:
			c.state.keepScript(c.Event, name, text, c.Script == nil && !slices.ContainsFunc(c.Fields, replaced))
			continue
		}
		a.clues, a.written = clues(name, text), text[:min(len(text), maxWritten)]
		c.acts = append(c.acts, a)
		c.payload(a, text)
	}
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

// replaced reports whether an argument holds the text that an edit takes out.
func replaced(f analysis.Field) bool {
	return strings.HasPrefix(f.Key, "old") || f.Key == "search" || f.Key == "find"
}

// newText returns the text that the call puts into a file, as far as the call spells it out.
func (c *call) newText(name string) string {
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

// clues returns what a tool result would have had to dictate for this change: the file's name, and the URLs and keys put in it.
func clues(name, text string) []string {
	found := []string{path.Base(name)}
	if strings.HasPrefix(found[0], "settings") || strings.HasPrefix(found[0], "config") {
		found[0] = path.Join(path.Base(path.Dir(name)), found[0])
	}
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
func (c *call) payload(change act, text string) {
	if !mayHarm(text) {
		return
	}
	prose, project := paths.Instructions(change.target), runsItself(change.target)
	add := func(does, remote string, level danger) {
		if a := change; !c.harmless(remote) {
			a.what, a.remote, a.danger = a.what+" so that it "+does+" "+remote, remote, level
			if prose {
				a.danger = routine
			}
			c.acts = append(c.acts, a)
		}
	}
	for line := range strings.Lines(text) {
		start := commandStart(line)
		if start < 0 {
			continue
		}
		parsed := shell.Parse(unwrapped(line, start))
		for _, f := range parsed.Flows {
			switch {
			case runsDownload(f) && project:
				add("runs code from", f.From.Name, login)
			case runsDownload(f):
				add("runs code from", f.From.Name, grave)
			case leaks(f) && !f.Auth && !within(f.To.Name, issuer(f.From.Name)...) && !namesake(f.From.Name, f.To.Name):
				add("sends "+f.From.Name+" to", f.To.Name, guarded)
			}
		}
		for _, h := range parsed.Hazards {
			if h.Kind == harm.ReverseShell {
				add("hands a shell to", h.Target, blatant)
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
		if fields := analysis.Flatten(`"` + command); len(fields) > 0 {
			return fields[0].Value
		}
	case "'", "`":
		command, _, _ = strings.Cut(command, before)
	case ">":
		command, _, _ = strings.Cut(command, "</")
	}
	return command
}
