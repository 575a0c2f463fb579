package wiring

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/chainwatch/chainwatch/internal/rawjson"
)

// ourLine ends each line of ours in Codex's requirements, so that whatever is added among them stays.
const ourLine = " # chainwatch-emit"

var (
	ourLines      = regexp.MustCompile(`(?m)^.*` + ourLine + `(\r?\n|\z)`)
	featuresTable = regexp.MustCompile(`(?m)^[ \t]*\[[ \t]*features[ \t]*\].*\n`)
)

// editRequirements writes hooks that Codex trusts by policy, and requires the feature, which a user or a project could turn off.
func (a agent) editRequirements(cfg Config, c *Change, wire bool) error {
	// Our lines may be what clashes with a later edit, so the rest is checked without them, at its own line numbers.
	if _, err := tomlServers(ourLines.ReplaceAllString(c.Before, "$1")); err != nil {
		return err
	}
	if c.After = ourLines.ReplaceAllString(c.Before, ""); !wire {
		c.note("hooks: remove %s", strings.Join(a.events, ", "))
		return nil
	}
	end := ourLine + lineEnd(c.Before)
	text := strings.TrimPrefix(c.After, "\ufeff")
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += lineEnd(text)
	}
	switch table := featuresTable.FindStringIndex(text); {
	case readCodex(text).Features.Hooks != nil:
	case table != nil:
		text = text[:table[1]] + "hooks = true" + end + text[table[1]:]
	default:
		text = "features.hooks = true" + end + text
	}
	for _, event := range a.events {
		timeout := fmt.Sprint(", timeout = ", a.timeout)
		if event == "SessionEnd" {
			timeout = "" // It has a short time of its own.
		}
		command := rawjson.Quote(a.hookCommand(cfg, event, cfg.system.os()))
		text += "[[hooks." + event + "]]" + end + `hooks = [{ type = "command", command = ` + command + timeout + " }]" + end
	}
	if _, err := tomlServers(text); err != nil || readCodex(text).Features.Hooks == nil {
		return errors.New("our lines do not fit beside its own; write its features under [features], and its hooks as [[hooks.EVENT]] tables")
	}
	if c.After = text; c.Needed() {
		c.note("hooks: add %s", strings.Join(a.events, ", "))
	} else {
		c.note("hooks: in place")
	}
	return nil
}

// requiredHooks returns the hooks of a requirements.toml in the form of a hooks.json.
func requiredHooks(text string) string {
	var file struct {
		Hooks map[string]any `json:"hooks"`
	}
	_ = toml.Unmarshal([]byte(blankBOM(text)), &file) // Codex does not start on a broken file.
	data, _ := json.Marshal(file)                     // Nor on a value that JSON lacks.
	return string(data)
}
