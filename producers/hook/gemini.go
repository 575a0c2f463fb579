package hook

import (
	"os"
	"slices"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/ancestor"
	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/producers/internal/convert"
	"github.com/chainwatch/chainwatch/schemas"
)

func readGemini(fields rawjson.Object, event schemas.Event) step {
	if at, err := time.Parse(time.RFC3339Nano, fields["timestamp"].Str); err == nil {
		event.Time = at.UTC()
	}
	// The joined name in tool_name is ambiguous, and may have lost its middle.
	if mcp := fields.Object("mcp_context"); mcp.Has("tool_name") {
		event.Server, event.Tool = mcp["server_name"].Str, mcp["tool_name"].Str
	}
	var s step
	switch fields["hook_event_name"].Str {
	case "BeforeTool":
		s = step{phase: before, event: event, ask: askGemini}
	case "AfterTool":
		response := fields.Object("tool_response")
		event.Result, event.IsError = response.Raw("llmContent"), response.Has("error")
		if event.Result == nil {
			event.Result = fields.Raw("tool_response")
		}
		if event.Tool == "run_shell_command" && event.Server == "" && !event.IsError {
			event.IsError, event.Outcome = convert.GeminiShell(convert.Text(response["llmContent"]))
		}
		s = step{phase: after, event: event}
	case "BeforeAgent":
		typed, files := convert.GeminiPrompt(fields["prompt"].Str)
		if s = said(event, schemas.KindPrompt, typed); len(files) > 0 {
			event.Kind, event.Text = schemas.KindPrompt, typed
			s = step{phase: single, event: event, files: files}
		}
	case "AfterAgent":
		s = said(event, schemas.KindReply, fields["prompt_response"].Str)
		if fields["stop_hook_active"].Bool() {
			return s
		}
	case "SessionEnd":
		return said(event, schemas.KindEnd, "")
	}
	s.named = true
	s.block = func(message string) any { return object{"decision": "deny", "reason": message} }
	return s
}

// askGemini looks first, since without its terminal interface Gemini waits for the answer for ever.
func askGemini(message string) any {
	args, ok := ancestor.OnTerminal()
	headless := func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return name == "--prompt" || !strings.HasPrefix(name, "--") && strings.HasPrefix(name, "-") && strings.Contains(name, "p")
	}
	if !ok || slices.ContainsFunc(args, headless) || os.Getenv("CI") == "true" || os.Getenv("GITHUB_ACTIONS") == "true" {
		return nil
	}
	return object{"decision": "ask", "systemMessage": message}
}
