package convert

import (
	"slices"
	"strings"
)

// Origin tells what the agent's program put into a message of role user from what the user typed.
func Origin(text string) (origin string, keep bool) {
	text = strings.TrimSpace(text)
	starts := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
	}
	switch {
	case starts("[Request interrupted", "<environment_context>", "<turn_aborted>", "<local-command-caveat>"):
		return "", false
	case starts("# AGENTS.md", "<user_instructions>", "<INSTRUCTIONS>", "<skill>", "<session_context>", "<system-reminder>"):
		return "project", true
	case starts("<task-notification>", "<subagent_notification>", "<teammate-message", "<local-command-std", "<bash-std", "<user_shell_command>", "<state_snapshot>", "<tool_response>", "<tool_result"):
		return "agent", true
	}
	return "", true
}

// File is text that an agent's program put before the model. Its prompt has the origin "project".
type File struct {
	// Path is empty where it cannot be told.
	Path, Text string
	// Own marks the user's own instructions, which come with no repository.
	Own bool
}

// Attrs returns the attributes of the file's prompt.
func (f File) Attrs() map[string]string {
	if f.Path == "" {
		return nil
	}
	attrs := map[string]string{"path": Name(f.Path)}
	if f.Own {
		attrs["owner"] = "user"
	}
	return attrs
}
