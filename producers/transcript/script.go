package transcript

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/producers/internal/convert"
	"github.com/chainwatch/chainwatch/schemas"
)

// script is JavaScript that Codex runs in code mode. The calls that it makes are items of their own,
// so it becomes a call only for what no item shows: a refused command, typed input, or all in an old rollout.
type script struct {
	// base is the writer's at the script's start.
	base     schemas.Event
	id, code string
	// expected counts the places in the code that make an item, less the items so far.
	expected int
	// hidden says that it may have used tools in a way that makes no item.
	hidden bool
	// ran has the commands of its items, and seen the digests of their output.
	ran, seen map[string]bool
	answered  bool
}

// mostScripts bounds the scripts that wait for their output or their items.
const mostScripts = 32

var (
	scriptCommand = regexp.MustCompile(`\bcmd["']?\s*:\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`]*`)")
	scriptTool    = regexp.MustCompile(`\btools(?:\.(\w+)\s*\(|\[)|=\s*tools\b(?:\.\w+)?\s*[;,\n]`)
)

func (c *codex) startScript(id, code string) {
	if len(c.scripts) >= mostScripts {
		oldest := c.scripts[0]
		c.releaseScripts(func(s *script) bool { return s == oldest })
	}
	s := &script{base: c.base, id: id, code: code, ran: map[string]bool{}, seen: map[string]bool{}}
	for _, use := range scriptTool.FindAllStringSubmatch(code, -1) {
		if startsWith(use[1], "exec_command", "shell_command", "apply_patch", "mcp__") {
			s.expected++
		} else {
			s.hidden = true
		}
	}
	c.scripts = append(c.scripts, s)
}

// credit notes an item with the script that made it. A command that outlives its script has its item late.
func (c *codex) credit(command string, result json.RawMessage) {
	// The command is looked for in the start of each script, which keeps the cost of an item bounded.
	holds := func(s *script) bool {
		start, literal := s.code[:min(len(s.code), 1<<10)], command[:min(len(command), 30)]
		return command != "" && (strings.Contains(start, `"`+literal) || strings.Contains(start, "'"+literal))
	}
	for _, made := range []func(*script) bool{
		func(s *script) bool { return s.expected > 0 && !s.answered && holds(s) },
		func(s *script) bool { return s.expected > 0 && holds(s) },
		func(s *script) bool { return s.expected > 0 && !s.answered },
		func(s *script) bool { return !s.answered },
		func(*script) bool { return true },
	} {
		if i := slices.IndexFunc(c.scripts, made); i >= 0 {
			s := c.scripts[i]
			s.ran[command], s.seen[textDigest(string(result))] = true, true
			s.seen[textDigest(gjson.ParseBytes(result).Str)] = true
			if s.expected--; s.answered && s.expected <= 0 {
				c.scripts = slices.Delete(c.scripts, i, i+1)
			}
			return
		}
	}
}

// textDigest is the same for an object however it was printed.
func textDigest(text string) string {
	var object map[string]any
	if text = strings.TrimSpace(text); strings.HasPrefix(text, "{") && json.Unmarshal([]byte(text), &object) == nil {
		sorted, _ := json.Marshal(object) // It was decoded from JSON.
		text = string(sorted)
	}
	return convert.Digest(text)
}

// endScript writes a script's output, and reports whether the id was that of a script.
func (c *codex) endScript(id string, content gjson.Result, end ending) bool {
	i := slices.IndexFunc(c.scripts, func(s *script) bool { return s.id == id && !s.answered })
	if i < 0 {
		return false
	}
	s := c.scripts[i]
	// No more items will come for a script that failed, or in an old rollout.
	final := end.failed || !c.paginated
	if s.hidden = s.hidden || end.outcome != "" || !c.paginated && len(s.ran) == 0; s.hidden || final && s.expected > 0 {
		c.releaseScripts(func(other *script) bool { return other == s })
		c.result(id, output(content), end)
		return true
	}
	if s.answered = true; s.expected <= 0 {
		c.scripts = slices.Delete(c.scripts, i, i+1)
	}
	// The model may have seen more than the items hold. That is a result without a call.
	unseen := slices.DeleteFunc(convert.Texts(content), func(text string) bool {
		return s.seen[textDigest(text)] || scriptHead.MatchString(text) || strings.Trim(text, "{} \n") == ""
	})
	if len(unseen) > 0 {
		c.open = append(c.open, openCall{given: id, id: id, tool: "exec", turn: c.turn})
		c.result(id, convert.Quote(strings.Join(unseen, "\n")), end)
	}
	return true
}

var scriptHead = regexp.MustCompile(`^Script (?:completed|failed)\nWall time [\d.]+ seconds\nOutput:\n?$`)

// releaseScripts ends the wait of the chosen scripts. One that its items do not explain becomes a call, with the commands that they lack.
func (c *codex) releaseScripts(chosen func(*script) bool) {
	c.scripts = slices.DeleteFunc(c.scripts, func(s *script) bool {
		if !chosen(s) {
			return false
		} else if !s.hidden && s.expected <= 0 && len(s.ran) > 0 {
			return true
		}
		var commands []string
		asJSON := strings.NewReplacer(`\\`, `\\`, `\"`, `\"`, `\'`, `'`, `"`, `\"`, "\n", `\n`)
		for _, match := range scriptCommand.FindAllStringSubmatch(s.code, -1) {
			if command := gjson.Parse(`"` + asJSON.Replace(match[1][1:len(match[1])-1]) + `"`).Str; !s.ran[command] {
				commands = append(commands, command)
			}
		}
		now := c.base
		c.base, c.place = s.base, c.place+"+"
		c.call(s.id, "", "exec", object("cmd", strings.Join(commands, "\n"), "input", s.code))
		c.base = now
		return true
	})
}
