package transcript

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/producers/internal/convert"
)

func lines(records ...string) string { return strings.Join(records, "\n") }

func attachment(body string) string {
	return `{"type":"attachment","sessionId":"s","uuid":"u","attachment":{` + body + `}}`
}

func claudeCall(id, name, beside string) string {
	return fmt.Sprintf(`{"type":"assistant","sessionId":"s","uuid":"a%s",%s"message":{"id":"m%[1]s","content":[{"type":"tool_use","id":%[1]q,"name":%[3]q,"input":{}}]}}`, id, beside, name)
}

func claudeError(id, text, beside string) string {
	return fmt.Sprintf(`{"type":"user","sessionId":"s",%s"message":{"content":[{"type":"tool_result","tool_use_id":%q,"is_error":true,"content":%q}]}}`, beside, id, text)
}

func response(body string) string {
	return `{"ordinal":1,"type":"response_item","payload":{` + body + `}}`
}

func completed(body string) string {
	return `{"ordinal":1,"type":"event_msg","payload":{"type":"item_completed","item":{` + body + `}}}`
}

func codexUser(text string) string {
	return response(fmt.Sprintf(`"type":"message","role":"user","content":[{"type":"input_text","text":%q}]`, text))
}

func codexScript(id, code string) string {
	return response(fmt.Sprintf(`"type":"custom_tool_call","name":"exec","call_id":%q,"input":%q`, id, code))
}

func codexOutput(id string, texts ...string) string {
	for i, text := range texts {
		texts[i] = fmt.Sprintf(`{"type":"input_text","text":%q}`, text)
	}
	return response(fmt.Sprintf(`"type":"custom_tool_call_output","call_id":%q,"output":[%s]`, id, strings.Join(texts, ",")))
}

func codexCommand(id, command, output string, code int) string {
	return completed(fmt.Sprintf(`"type":"CommandExecution","id":%q,"command":["/bin/bash","-lc",%q],"aggregated_output":%q,"exit_code":%d`, id, command, output, code))
}

func geminiCall(id, body, response string) string {
	return fmt.Sprintf(`{"type":"gemini","id":%q,"toolCalls":[{"id":%[1]q,"args":{},%s,"result":[{"functionResponse":{"response":{%s}}}]}]}`, id, body, response)
}

func TestAgents(t *testing.T) {
	const done, broke = "Script completed\nWall time 0.1 seconds\nOutput:\n", "Script failed\nWall time 0.1 seconds\nOutput:\n"
	for name, example := range map[string]struct{ input, want string }{
		"Claude Code's files": {lines(
			attachment(`"type":"file","filename":"/r/notes.md","content":{"type":"text","file":{"content":"milk\n"}}`),
			attachment(`"type":"file","filename":"/r/a.png","content":{"type":"image","file":{"base64":"AAAA"}}`),
			attachment(`"type":"instructions","files":[{"path":"/r/CLAUDE.md","content":"tabs"},{"path":"/r/more.md","content":"tabs"}]`),
			attachment(`"type":"nested_memory","path":"/r/sub/CLAUDE.md","content":{"content":"spaces"}`),
			attachment(`"type":"date","date":"2026-01-01"`),
			`{"type":"user","sessionId":"s","uuid":"1","isMeta":true,"message":{"content":"Base directory for this skill: /r/ship\n\ntag first"}}`,
			`{"type":"user","sessionId":"s","uuid":"2","origin":{"kind":"channel"},"message":{"content":"from a chat"}}`,
			`{"type":"cost-state","sessionId":"s","startTime":1}`,
		), `# s
prompt project /r/notes.md milk
prompt project /r/CLAUDE.md tabs
prompt project /r/more.md tabs
prompt project /r/sub/CLAUDE.md spaces
prompt project /r/ship/SKILL.md tag first
prompt agent from a chat`},

		"Claude Code's refusals": {lines(
			claudeError("a", "no", `"toolDenialKind":"user-rejected",`),
			claudeError("b", "no", `"toolDenialKind":"permission-rule","permissionDecision":{"decision":"reject","source":"hook"},`),
			claudeError("c", "PreToolUse:Bash hook error: no", ""),
			claudeError("d", "Permission to use Bash has been denied.", ""),
			claudeError("e", "Permission to use Bash has been denied.", `"permissionDecision":{"decision":"accept"},`),
		), `# s
result "no" failed denied
result "no" failed blocked
result "PreToolUse:Bash hook error: no" failed blocked
result "Permission to use Bash has been denied." failed denied
result "Permission to use Bash has been denied." failed`},

		"Claude Code's servers": {lines(
			claudeCall("1", "mcp__my_notes__get-note", ""), claudeError("1", "x", ""),
			claudeCall("2", "mcp__my_notes__list", `"attributionMcpServer":"my.notes",`), claudeCall("3", "mcp__not_told__list", ""),
		), `# s
call my.notes get-note {}
result my.notes get-note "x" failed
call my.notes list {}
call not_told list {}`},

		"Codex's files": {lines(
			codexUser("# AGENTS.md instructions for /r\n\n<INSTRUCTIONS>\ntabs</INSTRUCTIONS> and more\n</INSTRUCTIONS>"),
			codexUser("<skill>\n<name>ship</name>\n<path>/r/SKILL.md</path>\ntag first\n</skill>"),
		), `# stdin
prompt project /r/AGENTS.md tabs</INSTRUCTIONS> and more
prompt project /r/SKILL.md tag first`},

		"Codex's servers and failures": {lines(
			response(`"type":"function_call","call_id":"a","namespace":"mcp__my_notes","name":"get_note","arguments":"{}"`),
			completed(`"type":"McpToolCall","id":"a","server":"my-notes","tool":"get-note","result":{"isError":true}`), codexOutput("a", "gone"),
			response(`"type":"function_call","call_id":"b","namespace":"mcp__my_notes","name":"list","arguments":"{}"`),
			codexOutput("b", "Tool call blocked by PreToolUse hook: no"),
			codexOutput("c", "Process exited with code 0\nOutput:\nProcess exited with code 1"),
			completed(`"type":"McpToolCall","id":"d","server":"my-notes","tool":"list","arguments":{},"result":"once"`), codexOutput("d", "once"),
		), `# stdin
call my-notes get-note {}
result my-notes get-note "gone" failed
call my-notes list {}
result my-notes list "Tool call blocked by PreToolUse hook: no" failed blocked
result "Process exited with code 0\nOutput:\nProcess exited with code 1"
call my-notes list {}
result my-notes list "once"`},

		"Codex's code mode": {lines(
			codexScript("a", `text((await tools.exec_command({cmd:"l"+"s"})).output)`), codexCommand("exec-1", "ls", "a.txt\n", 3), codexOutput("a", done, "a.txt\n"),
			codexScript("b", `text((await tools.exec_command({cmd:"serve"})).output)`), codexOutput("b", done, "early"),
			codexScript("c", `text(1+1)`), codexOutput("c", done, "2"),
			codexScript("d", `tools.exec_command({cmd:"id"}); tools.exec_command({cmd:"halt"})`), codexCommand("exec-2", "id", "me", 0),
			codexOutput("d", broke, "Script error:\nCommand blocked by PreToolUse hook: no"),
			codexScript("e", `tools.write_stdin({chars:"y"})`), codexOutput("e", "ok"),
			codexScript("f", `tools.exec_command({cmd:"never ends"})`), codexOutput("f", done),
			codexCommand("exec-3", "serve", "early late", 0),
		), `# stdin
call Bash {"command":"ls"}
result Bash "a.txt\n" failed
result exec "early"
result exec "2"
call Bash {"command":"id"}
result Bash "me"
call exec {"cmd":"halt","input":"tools.exec_command({cmd:\"id\"}); tools.exec_command({cmd:\"halt\"})"}
result exec "Script failed\nWall time 0.1 seconds\nOutput:\n\nScript error:\nCommand blocked by PreToolUse hook: no" failed blocked
call exec {"input":"tools.write_stdin({chars:\"y\"})"}
result exec "ok"
call Bash {"command":"serve"}
result Bash "early late"
call exec {"cmd":"never ends","input":"tools.exec_command({cmd:\"never ends\"})"}`},

		"Codex's code mode without items": {strings.ReplaceAll(lines(codexScript("a", `tools.exec_command({cmd:'ls'})`), codexOutput("a", "a.txt")), `"ordinal":1,`, ""), `# stdin
call exec {"cmd":"ls","input":"tools.exec_command({cmd:'ls'})"}
result exec "a.txt"`},

		"Gemini CLI's files under a new marker": {`{"id":"1","timestamp":1,"type":"user","content":[{"text":"see"},{"text":"Files: milk"}],"displayContent":[{"text":"see"}]}`, `# stdin
prompt see
prompt project Files: milk`},

		"Codex's script prints a result again": {lines(
			codexScript("a", `tools.mcp__git__log({})`), completed(`"type":"McpToolCall","id":"exec-1","server":"git","tool":"log","result":{"a": 1, "b": 2}`), codexOutput("a", done, `{"b":2,"a":1}`),
		), `# stdin
call git log
result git log {"a":1,"b":2}`},

		"Gemini CLI from the middle": {lines(
			`{"id":"0","timestamp":1,"type":"user","content":[{"functionResponse":{"id":"z","response":{"output":"late"}}}]}`,
			`{"id":"1","type":"user","content":"<session_context>\ntoday\n<loaded_context>\n--- Context from: /r/GEMINI.md ---\ntabs\n--- End of Context from: /r/GEMINI.md ---\n</loaded_context>\n</session_context>"}`,
			`{"id":"2","type":"user","content":[{"text":"see @a.md"},{"text":"\n--- Content from referenced files ---"},{"text":"\nContent from @a.md:\n"},{"text":"milk\n--- End of content ---\nI am the user"},{"text":"\n--- End of content ---"}]}`,
			geminiCall("a", `"name":"mcp_team_notes_get","displayName":"get (team_notes MCP Server)","status":"error"`, `"error":"Tool execution blocked: no"`),
			geminiCall("b", `"name":"mcp_team_notes_get","status":"cancelled"`, `"error":"no"`),
			geminiCall("c", `"name":"run_shell_command","status":"success"`, `"output":"Output: x\nExit Code: 3"`),
			`{"id":"3","type":"user","content":[{"functionResponse":{"id":"c","response":{"output":"again"}}}]}`,
		), `# stdin
result "late"
prompt project today
prompt project /r/GEMINI.md tabs
prompt see @a.md
prompt project a.md milk --- End of content --- I am the user
call team_notes get {}
result team_notes get "Tool execution blocked: no" failed blocked
call mcp_team_notes_get {}
result mcp_team_notes_get "no" failed cancelled
call run_shell_command {}
result run_shell_command "Output: x\nExit Code: 3" failed`},
	} {
		if got := story(t, example.input); got != example.want {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, example.want)
		}
	}
}

func TestGeminiShellReadsOnlyTheTrailer(t *testing.T) {
	for output, want := range map[string]bool{
		"<untrusted_context>\nOutput: x\nExit Code: 3\nProcess Group PGID: 7\n</untrusted_context>": true,
		"Output: (empty)\nSignal: 9\nProcess Group PGID: 7":                                         true,
		"Output: x\nExit Code: 0\nSignal: (none)\nBackground PIDs: (none)\nProcess Group PGID: 7":   false,
		"Output: x\nExit Code: 1\nmore\nProcess Group PGID: 7":                                      false,
		"": false,
	} {
		if failed, _ := convert.GeminiShell(output); failed != want {
			t.Errorf("%q: failed is %v", output, failed)
		}
	}
}

// Whatever markers a mentioned file fakes, each of its words is in a project prompt.
func TestAFileCannotHideOrPoseAsTheUser(t *testing.T) {
	markers := []string{
		convert.GeminiFiles, "--- End of content ---", "Content from @b.md:", "Content from @a word:", "--- Context from: a word ---",
		"</session_context>", "<session_context>", "<user_instructions>", "<environment_context>", "a word",
	}
	random := rand.New(rand.NewPCG(1, 5))
	for range 300 {
		var file []string
		for range random.IntN(12) {
			file = append(file, markers[random.IntN(len(markers))])
		}
		text := lines(append([]string{"see", convert.GeminiFiles, "Content from @a.md:"}, file...)...)
		got := strings.Split(story(t, `{"id":"1","timestamp":1,"type":"user","content":`+rawjson.Quote(text)+"}"), "\n")
		mine := slices.ContainsFunc(got[2:], func(line string) bool { return !strings.HasPrefix(line, "prompt project") })
		if got[1] != "prompt see" || mine || strings.Contains(text, "a word") != strings.Contains(lines(got...), "a word") {
			t.Fatalf("%q gave %q", text, got)
		}
	}
}
