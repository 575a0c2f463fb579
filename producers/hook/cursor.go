package hook

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/schemas"
)

func readCursor(fields rawjson.Object, event schemas.Event) step {
	event.Agent = cursor
	event.Session = cmp.Or(fields["conversation_id"].Str, event.Session)
	event.Cwd = cmp.Or(event.Cwd, fields["workspace_roots"].Get("0").Str)
	event.Tool, event.Args = strings.TrimPrefix(event.Tool, "MCP:"), unwrapped(fields["tool_input"])
	name := fields["hook_event_name"].Str
	s := readCursorStep(name, fields, event)
	s.pass = cursorPass(name)
	return s
}

// cursorPass is the reply that lets a step go on, in the releases that take silence for a block and in those that do not.
func cursorPass(name string) any {
	switch name {
	case "preToolUse", "beforeShellExecution", "beforeMCPExecution", "beforeReadFile":
		return object{"permission": "allow"}
	case "beforeSubmitPrompt":
		return object{"continue": true}
	}
	return nil
}

func readCursorStep(name string, fields rawjson.Object, event schemas.Event) step {
	switch name {
	case "preToolUse":
		return step{phase: before, event: event, block: denyPermission}
	case "postToolUse":
		event.Result = unwrapped(fields["tool_output"])
		return step{phase: after, event: event}
	case "postToolUseFailure":
		event.Result, event.IsError = fields.Raw("error_message"), true
		event.Outcome = map[string]string{"timeout": "timed out", "permission_denied": "denied"}[fields["failure_type"].Str]
		return step{phase: after, event: event}
	case "beforeSubmitPrompt", "afterAgentResponse", "sessionEnd":
		return readCursorTurn(name, fields, event)
	default:
		return readCursorNarrow(name, fields, event)
	}
}

func readCursorTurn(name string, fields rawjson.Object, event schemas.Event) step {
	text := cmp.Or(fields["prompt"].Str, fields["text"].Str)
	// One event can reach both Cursor's hook and Claude Code's, and must count once.
	if turn := fields["generation_id"].Str; turn != "" {
		event.ID = name + ":" + digest(turn+"\x00"+text)
	}
	switch name {
	case "sessionEnd":
		return said(event, schemas.KindEnd, "")
	case "afterAgentResponse":
		return said(event, schemas.KindReply, text)
	}
	s := said(event, schemas.KindPrompt, text)
	s.block = func(message string) any { return object{"continue": false, "user_message": message} }
	return s
}

func readCursorNarrow(name string, fields rawjson.Object, event schemas.Event) step {
	s := step{phase: narrowAfter, event: event}
	switch name {
	case "beforeShellExecution", "afterShellExecution":
		s.event.Tool, s.event.Args, s.event.Result = "Shell", only(fields, "command"), fields.Raw("output")
	case "beforeMCPExecution", "afterMCPExecution":
		s.event.Result = unwrapped(fields["result_json"])
	case "beforeReadFile":
		s.event.Tool, s.event.Args, s.event.Result = "Read", only(fields, "file_path"), fields.Raw("content")
		s.block = denyPermission
	case "afterFileEdit":
		s.event.Tool, s.event.Args = "Write", only(fields, "file_path", "edits")
	default:
		return step{}
	}
	if name == "beforeShellExecution" || name == "beforeMCPExecution" {
		s.phase, s.block = narrowBefore, denyPermission
		s.ask = func(message string) any { return object{"permission": "ask", "user_message": message} }
	}
	return s
}

func denyPermission(message string) any {
	return object{"permission": "deny", "user_message": message, "agent_message": message}
}

// unwrapped returns the JSON inside a string, where that is what the string holds.
func unwrapped(value gjson.Result) json.RawMessage {
	if strings.HasPrefix(value.Str, "{") && json.Valid([]byte(value.Str)) {
		return json.RawMessage(value.Str)
	}
	return json.RawMessage(value.Raw)
}

// only makes an object of some of a payload's fields.
func only(fields rawjson.Object, keys ...string) json.RawMessage {
	var members []string
	for _, key := range keys {
		if fields.Has(key) {
			members = append(members, rawjson.Quote(key)+":"+fields[key].Raw)
		}
	}
	return json.RawMessage("{" + strings.Join(members, ",") + "}")
}
