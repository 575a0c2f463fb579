package convert

import (
	"regexp"
	"strings"
)

// SplitTool takes apart a name of the form mcp__SERVER__TOOL.
func SplitTool(name string) (server, tool string, ok bool) {
	rest, ok := strings.CutPrefix(name, "mcp__")
	if !ok {
		return "", "", false
	}
	return strings.Cut(rest, "__")
}

var notInToolName = regexp.MustCompile(`[^\w-]`)

// ClaudeServer returns a server's name as Claude Code writes it in the names of tools.
func ClaudeServer(configured string) string { return notInToolName.ReplaceAllString(configured, "_") }
