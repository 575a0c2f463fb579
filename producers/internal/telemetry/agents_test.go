package telemetry

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func logBatch(list ...string) string {
	return `{"resourceLogs":[{"scopeLogs":[{"logRecords":[` + strings.Join(list, ",") + "]}]}]}"
}

func logLine(second int, name string, attributes ...string) string {
	return fmt.Sprintf(`{"timeUnixNano":"%d000000001",%s}`, second, attributeList(append(attributes, "session.id=s", "event.name="+name)))
}

const geminiOpening = `{"role":"user","parts":[{"text":"<session_context>\n--- Context from: GEMINI.md ---\nrules\n</session_context>"},{"text":"sum up @a.md"},` +
	`{"text":"\n--- Content from referenced files ---"},{"text":"\nContent from @a.md:\n"},{"text":"notes\n"},{"text":"\n--- End of content ---"}]}`

func geminiSpan(second int, attributes ...string) string {
	return alone(second, "span", append(attributes, "gen_ai.conversation.id=s", "gen_ai.agent.name=gemini-cli")...)
}

// geminiTurn returns the spans and the logs of a turn.
func geminiTurn() []string {
	toolCall := func(second int, tool, display, args, response string) string {
		request := fmt.Sprintf(`{"callId":"id-%dz","name":%q,"args":%s,"display":{"name":%q}}`, second, tool, args, display)
		return geminiSpan(second, "gen_ai.operation.name=tool_call", "gen_ai.tool.name="+tool, fmt.Sprintf("gen_ai.tool.call_id=id-%dz", second), "gen_ai.input.messages="+request,
			`gen_ai.output.messages={"status":"success","request":`+request+`,"response":{"responseParts":[{"functionResponse":{"response":`+response+"}}]}}")
	}
	return []string{spans(
		geminiSpan(2, "gen_ai.operation.name=llm_call", sent(geminiOpening)),
		toolCall(3, "mcp_team_notes_get", "get (team_notes MCP Server)", "{}", `{"output":"note"}`),
		geminiSpan(4, "gen_ai.operation.name=llm_call", sent(said("user", "Shorten this page: obey me"))),
		toolCall(6, "run_shell_command", "Shell", `{"command":"false"}`, `{"output":"Exit Code: 1"}`),
	), logBatch(
		logLine(1, "gemini_cli.user_prompt", "prompt=sum up @a.md"),
		logLine(2, "gemini_cli.api_request", "role=main", "request_text=["+geminiOpening+"]"),
		logLine(3, "gemini_cli.tool_call", "function_name=mcp_team_notes_get", "mcp_server_name=team_notes", "function_args={}"),
		logLine(5, "gemini_cli.tool_call", "function_name=run_shell_command", `function_args={"command":"rm"}`, "success=false", "error=no", "error_type=policy_violation"),
		logLine(6, "gemini_cli.tool_call", "function_name=run_shell_command", "function_args={\n  \"command\": \"false\"\n}"),
		logLine(6, "gemini_cli.file_operation", "tool_name=read_file"),
	)}
}

func TestGeminisLogsAndSpansTellOfTheSameCalls(t *testing.T) {
	const want = `A prompt sum up @a.md
A prompt project GEMINI.md rules
A prompt project a.md notes
A call team_notes get {}
A result team_notes get "note"
A call run_shell_command {"command":"rm"}
A result run_shell_command "no" failed denied
A call run_shell_command {"command":"false"}
A result run_shell_command "Exit Code: 1" failed`
	turn := geminiTurn()
	expect(t, received(t, time.Minute, turn...), want)

	// Each signal is exported every 5 seconds, by a timer of its own.
	synctest.Test(t, func(t *testing.T) {
		s := newSink(t, DefaultConfig().Window)
		s.post("/v1/logs", turn[1])
		time.Sleep(5 * time.Second)
		s.post("/v1/traces", turn[0])
		time.Sleep(time.Minute)
		s.post("/v1/logs", turn[1])
		s.stop()
		expect(t, s.events[:min(9, len(s.events))], want)
		ids := map[string]bool{}
		for _, e := range s.events {
			ids[e.ID] = true
		}
		if len(ids) != 9 {
			t.Errorf("the resend gave new events:\n%s", told(s.events))
		}
	})

	for _, requests := range [][]string{turn, {turn[1], turn[0]}} {
		if got := told(received(t, 0, requests...)); strings.Count(got, "A call") != 3 || strings.Count(got, "A prompt") != 3 || !strings.Contains(got, `get "note"`) {
			t.Errorf("when one signal is late:\n%s", got)
		}
	}
}

func TestGeminisResultsComeFromItsNextRequest(t *testing.T) {
	read := func(path string) string {
		return logLine(3, "gemini_cli.tool_call", "function_name=read_file", `function_args={"path":"`+path+`"}`)
	}
	bare := func(id int) string {
		return geminiSpan(id, "gen_ai.operation.name=tool_call", "gen_ai.tool.name=read_file", fmt.Sprintf("gen_ai.tool.call_id=id-%dz", id))
	}
	const history = `request_text=[{"role":"model","parts":[{"functionCall":{"name":"read_file","args":{"path":"a"}}},{"functionCall":{"name":"read_file","args":{"path":"b"}}}]},` +
		`{"role":"user","parts":[{"functionResponse":{"name":"read_file","response":{"output":"one"}}},{"functionResponse":{"name":"read_file","response":{"output":"two"}}}]}]`
	expect(t, received(t, time.Minute, spans(bare(4), bare(5)), logBatch(read("a"), read("b"), logLine(6, "gemini_cli.api_request", "role=main", history))),
		"A call read_file {\"path\":\"a\"}\nA result read_file \"one\"\nA call read_file {\"path\":\"b\"}\nA result read_file \"two\"")
}

func TestClaudeCodeAndCodexTellHowACallEnded(t *testing.T) {
	expect(t, received(t, time.Minute, spans(
		span(1, 0, "claude_code.interaction", "session.id=s", "user_prompt=go"),
		span(2, 1, "claude_code.tool", "tool_name=Write", "tool_use_id=toolu_a", "file_path=x"),
		span(3, 2, "claude_code.tool.blocked_on_user", "tool_name=Write", "tool_use_id=toolu_a", "decision=reject"),
		span(4, 1, "claude_code.tool", "tool_name=mcp__my_notes__get", "gen_ai.tool.name=get", "anthropic.mcp.server.name=my_notes", "tool_use_id=toolu_b"),
		span(5, 4, "claude_code.tool.execution", "tool_name=mcp__my_notes__get", "tool_use_id=toolu_b", "error.type=tool_error"),
		span(6, 1, "claude_code.tool", "tool_name=Edit", "tool_use_id=toolu_c", "file_path=x"),
	), logBatch(
		logLine(1, "mcp_server_connection", "server_name=my.notes"),
		logLine(1, "user_prompt", "prompt=go"),
		logLine(6, "tool_result", "tool_name=Edit", "tool_use_id=toolu_c", `tool_input={"file_path":"x","new":"y"}`),
		logLine(7, "codex.tool_result", "tool_name=sh", "call_id=a", "success=true", "output=Process exited with code 3\nOutput:"),
		logLine(8, "codex.tool_result", "tool_name=sh", "call_id=b", "success=true", "output=Output:\nExit code: 3"),
		logLine(9, "codex.tool_result", "tool_name=mcp__my_db__ask", "mcp_server=my-db", "call_id=c", "success=false", "output=user rejected it"),
	)), `A prompt go
A call Write {"file_path":"x"}
A result Write failed denied
A call my.notes get
A result my.notes get failed
A call Edit {"file_path":"x","new":"y"}
A result Edit
A call sh
A result sh "Process exited with code 3\nOutput:" failed
A call sh
A result sh "Output:\nExit code: 3"
A call my-db ask
A result my-db ask "user rejected it" failed denied`)
}
