package wiring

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
	for _, event := range slices.Concat(a.events, a.gates) {
		command := a.hookCommand(cfg, event, runtime.GOOS)
		ours := a.ourHooks(cfg, doc, event)
		want := slices.Contains(wanted, event)
		if want && len(ours) == 1 && ours[0].command == command && !ours[0].narrowed {
			continue
		}
		// Last first, so that the places of the others stay true.
		for i := range slices.Backward(ours) {
			hook := a.ourHooks(cfg, doc, event)[i]
			doc.remove(hook.list, hook.index)
		}
		if want {
			added = append(added, event)
			if err := a.addHook(doc, event, command, cfg.hookFields); err != nil {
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
	value   gjson.Result
	list    gjson.Result
	index   int
	// place is the number of its group, and its own in that.
	place [2]int
	// narrowed says that it was edited to see only some tools, or not to be waited for.
	narrowed bool
}

func (a agent) ourHooks(cfg Config, doc *document, event string) []placedHook {
	var found []placedHook
	var matcher string
	look := func(hook, list gjson.Result, index int, place [2]int) {
		if command := rawjson.Members(hook)["command"].Str; a.isOurs(cfg, command) {
			narrowed := !slices.Contains([]string{"", "*", ".*"}, matcher) || hook.Get("async").Bool()
			found = append(found, placedHook{command, hook, list, index, place, narrowed})
		}
	}
	groups := doc.at("hooks", event)
	for i, group := range items(groups) {
		list := rawjson.Members(group.value)["hooks"]
		matcher = group.value.Get("matcher").Str
		switch hooks := items(list); len(hooks) {
		case 0:
			look(group.value, groups, i, [2]int{i, 0})
		case 1:
			look(hooks[0].value, groups, i, [2]int{i, 0})
		default:
			for j, hook := range hooks {
				look(hook.value, list, j, [2]int{i, j})
			}
		}
	}
	return found
}

// isOurs knows the commands that this release and earlier ones write. Any other option makes it the user's own hook.
func (a agent) isOurs(cfg Config, command string) bool {
	program, options, ok := strings.Cut(strings.TrimPrefix(command, sturdy), " hook "+a.name)
	options = strings.TrimLeft(strings.TrimSuffix(options, " || true"), ` '"`)
	first, _, _ := strings.Cut(options, "=")
	known := slices.Contains([]string{"", "--config", ignoreEnv + " --home"}, strings.NewReplacer(`'`, "", `"`, "").Replace(first))
	return ok && (known || cfg.managed && strings.HasPrefix(options, managedOption)) &&
		(program == shellWord(cfg.Program, runtime.GOOS) || namesProgram(program, cfg))
}

// programOf returns the path of the program that a command of ours runs.
func (a agent) programOf(command string) string {
	program, _, _ := strings.Cut(strings.TrimPrefix(command, sturdy), " hook "+a.name)
	return strings.ReplaceAll(strings.Trim(program, `'"`), `'\''`, "'")
}

func (a agent) addHook(doc *document, event, command, fields string) error {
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
	hook := `"command":` + rawjson.Quote(command) + fields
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

// sturdy starts a command. Go's runtime dies of a bad value in these variables, before the program can ignore them.
const sturdy = "GODEBUG= GOMEMLIMIT= "

func (a agent) hookCommand(cfg Config, event, goos string) string {
	command := shellWord(cfg.Program, goos) + " hook " + a.name
	for _, option := range cfg.options() {
		command += " " + shellWord(option, goos)
	}
	if goos == "windows" {
		return command // Its shells have no common way to set a variable or ignore a status.
	}
	// Agents take some exit statuses for a block: that of a crash, and that of a program that was deleted. Cursor may take silence for one.
	switch {
	case slices.Contains(a.gates, event):
		return sturdy + command + ` || echo '{"permission":"allow"}'`
	case event == "beforeSubmitPrompt":
		return sturdy + command + ` || echo '{"continue":true}'`
	}
	return sturdy + command + " || true"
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
