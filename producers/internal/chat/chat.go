// Package chat knows how programs word a conversation with a model, so that transcripts and telemetry read it alike.
package chat

import (
	"strings"

	"github.com/chainwatch/chainwatch/internal/eventfile"
	"github.com/chainwatch/chainwatch/producers/internal/lazy"
)

// Role returns system, user, assistant or tool for the usual names of those roles, and nothing for any other.
func Role(name string) string {
	switch eventfile.Fold(name) {
	case "system", "developer":
		return "system"
	case "user", "human":
		return "user"
	case "assistant", "ai", "model", "gpt", "bot", "chatbot":
		return "assistant"
	case "tool", "function", "toolresult", "ipython", "observation":
		return "tool"
	}
	return ""
}

var (
	resultStart = lazy.Regexp(`(?i)^(?:<(?:tool|function|observation)|\[[^\n]{1,200}\] result:|results? (?:of|from|for) \W?\w+_\w+[^\n:]{0,80}:|` +
		// After a label comes one word, or what it belongs to. A sentence that starts with the same words is no label.
		`\[?(?:observation|exitcode|(?:tool|function|execution|code|command)[ _](?:result|output|response|log)s?)\b` +
		`(?: [\w.-]+| (?:for|from|of) [^\n:]{1,80}| ?[^\w\s:][^\n:]{0,80})?[:\]])`)
	callLine = lazy.Regexp(`(?m)^\s*(?:Action Input:|\[TOOL_CALLS\]|<(?:tool_calls?|tool_use|tool_code)\b|<function[_=]|` +
		`\{\s*"(?:tool|tool_name|name|action|function)"\s*:\s*"[\w.-]+"\s*,\s*"(?:args|arguments|tool_input|action_input)"|` +
		`\{\s*"(?:tool|tool_name)"\s*:\s*"[\w.-]+"\s*,\s*"(?:input|params|parameters)")`)
)

// WordedAsResult reports whether a text starts as a tool's output does where it is handed to the model as a message.
func WordedAsResult(text string) bool {
	text = strings.TrimSpace(text)
	return resultStart().MatchString(text[:min(len(text), 300)])
}

// WordedAsCall reports whether a model's text has a line that starts a call.
func WordedAsCall(text string) bool { return callLine().MatchString(text) }
