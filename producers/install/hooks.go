package install

import (
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/rawjson"
)

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// editHooks leaves each wanted event with one hook of ours, and every other event with none.
func (a agent) editHooks(cfg Config, c *Change, wire bool) error {
	doc, err := parseJSON(c.After)
	if err != nil {
		return err
	}
	var wanted, added, removed []string
	if wire {
		wanted = a.events
	}
	if wire && cfg.Enforce {
		wanted = slices.Concat(a.events, a.gates)
	}
	command := hookCommand(cfg, a.name, runtime.GOOS)
	for _, event := range slices.Concat(a.events, a.gates) {
		ours := a.ourHooks(cfg, doc, event)
		want := slices.Contains(wanted, event)
		if want && len(ours) == 1 && ours[0].command == command {
			continue
		}
		// Last first, so that the places of the others stay true.
		for i := range slices.Backward(ours) {
			hook := a.ourHooks(cfg, doc, event)[i]
			doc.remove(hook.list, hook.index)
		}
		if want {
			added = append(added, event)
			if err := a.addHook(doc, event, command); err != nil {
				return err
			}
		} else if len(ours) > 0 {
			removed = append(removed, event)
			doc.removeIfEmpty(doc.at("hooks"), event)
			doc.removeIfEmpty(doc.at(), "hooks")
		}
	}
	a.noteHooks(c, wanted, added, removed)
	if len(added)+len(removed) == 0 {
		return nil
	}
	c.After = doc.text
	_, err = parseJSON(c.After)
	return err
}

func (a agent) noteHooks(c *Change, wanted, added, removed []string) {
	if len(removed) > 0 {
		c.note("hooks: remove %s", strings.Join(removed, ", "))
	}
	if len(added) > 0 {
		c.note("hooks: add %s", strings.Join(added, ", "))
	} else if len(wanted) > 0 {
		c.note("hooks: in place")
	}
	if len(wanted) > 0 && a.advice != "" {
		c.note("%s", a.advice)
	}
}

// placedHook is a hook of ours, and the item to remove to be rid of it.
type placedHook struct {
	command string
	list    gjson.Result
	index   int
}

func (a agent) ourHooks(cfg Config, doc *document, event string) []placedHook {
	var found []placedHook
	look := func(hook, list gjson.Result, index int) {
		command := rawjson.Members(hook)["command"].Str
		program, options, ok := strings.Cut(command, " hook "+a.name)
		// Any other option makes it the user's own hook.
		options = strings.TrimLeft(strings.TrimSuffix(options, " || true"), ` '"`)
		if ok && (options == "" || strings.HasPrefix(options, "--config=")) &&
			(program == shellWord(cfg.Program, runtime.GOOS) || namesProgram(program, cfg)) {
			found = append(found, placedHook{command, list, index})
		}
	}
	groups := doc.at("hooks", event)
	for i, group := range items(groups) {
		list := rawjson.Members(group.value)["hooks"]
		switch hooks := items(list); len(hooks) {
		case 0:
			look(group.value, groups, i)
		case 1:
			look(hooks[0].value, groups, i)
		default:
			for j, hook := range hooks {
				look(hook.value, list, j)
			}
		}
	}
	return found
}

func (a agent) addHook(doc *document, event, command string) error {
	if a.flat && !doc.at("version").Exists() {
		doc.add(doc.at(), "version", "1")
	}
	if _, err := doc.need("{}", "hooks"); err != nil {
		return err
	}
	list, err := doc.need("[]", "hooks", event)
	if err != nil {
		return err
	}
	hook := `"command":` + rawjson.Quote(command)
	// Agents give the end of a session a short time of their own.
	if !strings.EqualFold(event, "SessionEnd") {
		hook += fmt.Sprintf(`,"timeout":%d`, a.timeout)
	}
	if !a.flat {
		hook = `"hooks":[{"type":"command",` + hook + "}]"
	}
	doc.add(list, "", "{"+hook+"}")
	return nil
}

func hookCommand(cfg Config, agent, goos string) string {
	command := shellWord(cfg.Program, goos) + " hook " + agent
	if cfg.SettingsFile != "" {
		command += " " + shellWord("--config="+cfg.SettingsFile, goos)
	}
	if goos == "windows" {
		return command // Its shells have no common way to ignore a status.
	}
	// Agents take some exit statuses for a block: that of a crash, and that of a program that was deleted.
	return command + " || true"
}

func shellWord(word, goos string) string {
	if goos == "windows" {
		word = strings.ReplaceAll(word, `\`, "/")
	}
	switch {
	case plainWord.MatchString(word):
		return word
	case goos == "windows":
		return `"` + word + `"`
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
