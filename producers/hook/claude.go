package hook

import (
	"encoding/json"
	"os"
	"regexp"

	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/producers/internal/convert"
	"github.com/chainwatch/chainwatch/schemas"
)

type object = map[string]any

// readClaude reads Claude Code's payloads, and Codex's, which copy them.
func readClaude(fields rawjson.Object, event schemas.Event) step {
	event.Subagent = fields["agent_id"].Str
	if server, tool, ok := convert.SplitTool(event.Tool); ok {
		event.Server, event.Tool = server, tool
	}
	configured := fields.Object("mcp_server")["name"].Str
	if configured != "" && event.Server != "" {
		event.Server = configured
	}
	var s step
	switch fields["hook_event_name"].Str {
	case "PreToolUse":
		s = step{phase: before, event: event, block: func(message string) any { return decideCall("deny", message) }}
		// Codex takes "ask" for a failed hook, and runs the call.
		if event.Agent == claudeCode && claudeIsAttended(fields) {
			s.ask = func(message string) any { return decideCall("ask", message) }
		}
	case "PostToolUse":
		event.Result = fields.Raw("tool_response")
		event.IsError = fields.Object("tool_response")["isError"].Bool()
		s = step{phase: after, event: event, block: blockDecision}
		if event.Agent == claudeCode {
			s.block = func(message string) any { return replaceOutput(event, message) }
		}
	case "PostToolUseFailure":
		event.Result, event.IsError = fields.Raw("error"), true
		if fields["is_interrupt"].Bool() {
			event.Outcome = "cancelled"
		}
		s = step{phase: after, event: event}
	case "PermissionDenied":
		event.Result, event.IsError, event.Outcome = fields.Raw("reason"), true, "denied"
		s = step{phase: after, event: event}
	case "UserPromptSubmit":
		// The end of a background task comes as a prompt too, with what that task said.
		if origin, _ := convert.Origin(fields["prompt"].Str); origin == "agent" || event.Subagent != "" {
			event.Origin = "agent"
		}
		s = said(event, schemas.KindPrompt, fields["prompt"].Str)
		s.block = blockDecision
	case "Stop", "SubagentStop":
		s = said(event, schemas.KindReply, fields["last_assistant_message"].Str)
		// A block here makes the agent answer again, so a second one could go on for ever.
		if !fields["stop_hook_active"].Bool() {
			s.block = blockDecision
		}
	case "SessionEnd":
		s = said(event, schemas.KindEnd, "")
	}
	s.named = configured != ""
	return s
}

// claudeIsAttended tells a terminal or an editor from `claude -p` and the SDKs, where a question counts as a refusal.
func claudeIsAttended(fields rawjson.Object) bool {
	entry := os.Getenv("CLAUDE_CODE_ENTRYPOINT")
	return (entry == "cli" || entry == "claude-vscode" || entry == "claude-desktop") && fields["permission_mode"].Str != "dontAsk"
}

func decideCall(decision, message string) any {
	return object{"hookSpecificOutput": object{
		"hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": message,
	}}
}

func blockDecision(message string) any { return object{"decision": "block", "reason": message} }

// replaceOutput is needed because in Claude Code a block after a tool only adds a note.
func replaceOutput(event schemas.Event, message string) any {
	var output any = message
	if event.Server == "" && json.Valid(event.Result) {
		output = emptied(string(event.Result), message)
	}
	return object{
		"decision": "block", "reason": message,
		"hookSpecificOutput": object{"hookEventName": "PostToolUse", "updatedToolOutput": output},
	}
}

// enumMember matches a string that may be one of a schema's few choices, such as "committed" or "image/png". It is too short for an order.
var enumMember = regexp.MustCompile(`^"[A-Za-z][\w/-]{0,23}"$`)

// emptied keeps the shape that a built-in tool's output must have, and none of its text.
// If the shape is broken, Claude Code gives the model the original.
func emptied(output, message string) json.RawMessage {
	told := false
	return json.RawMessage(rawjson.MapStrings(output, func(key, value string) string {
		switch key {
		case "", `"stdout"`, `"content"`, `"text"`, `"result"`, `"output"`:
			if !told {
				told = true
				return rawjson.Quote(message)
			}
		default:
			if enumMember.MatchString(value) && !freeText.MatchString(key) {
				return value
			}
		}
		return `""`
	}))
}

// freeText matches the keys whose values a file or a server chooses, one word at a time if need be.
var freeText = regexp.MustCompile(`(?i)(path|name|string|stderr|file)s?"$`)
