package hook

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/internal/emittest"
	"github.com/chainwatch/chainwatch/producers/client"
	"github.com/chainwatch/chainwatch/schemas"
)

const allow = `{"permission":"allow"}`

// run handles payloads as an enforcing hook would, and returns the events and the replies.
func run(t testing.TB, agent string, payloads ...string) ([]schemas.Event, []string) {
	t.Helper()
	server := emittest.NewCollector(t)
	cfg := client.DefaultConfig()
	cfg.URL, cfg.Dir, cfg.Enforce, cfg.Deadline = server.URL, t.TempDir(), true, 20*time.Second
	events, err := client.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	defer events.Close()
	var replies []string
	for _, payload := range payloads {
		reply, err := Handle(t.Context(), Config{Agent: agent, Dir: filepath.Join(cfg.Dir, "calls")}, events, []byte(payload))
		if err != nil {
			t.Fatalf("%s: %v", payload, err)
		}
		if reply != nil {
			replies = append(replies, string(reply))
		}
	}
	if err := events.Flush(t.Context()); err != nil {
		t.Fatal(err)
	}
	return server.Events(), replies
}

// wantPaired checks that ids are unique, and that each result follows a call of its id and tool.
func wantPaired(t *testing.T, events []schemas.Event) {
	t.Helper()
	ids, tools := map[string]bool{}, map[string]string{}
	for _, e := range events {
		if e.Kind == schemas.KindCall {
			tools[e.CallID] = e.Tool
		}
		if ids[e.ID] || e.Kind == schemas.KindResult && tools[e.CallID] != e.Tool {
			t.Errorf("repeated or unpaired: %s", e.AppendJSON(nil))
		}
		ids[e.ID] = true
	}
}

func TestCapturedSessions(t *testing.T) {
	const bash, shell = "call Bash, result Bash, ", "call Shell, result Shell, "
	cursorWant := "call Read, result Read, " + shell + shell + "call Grep, call Read, result Grep, result Read, " + shell + "end"
	for _, c := range []struct{ agent, file, want string }{
		{claudeCode, "claude-code", bash + "call Read, result Read, call Bash, end"},
		{codex, "codex-permission", "prompt, " + bash + "reply, end"},
		{codex, "codex-tool-run", "prompt, " + bash + bash + bash + "reply, end"},
		{cursor, "cursor", cursorWant},
		{claudeCode, "cursor", cursorWant},
	} {
		data, err := os.ReadFile(emittest.Shared(t, "formats/hooks/"+c.file+".jsonl"))
		if err != nil {
			t.Fatal(err)
		}
		events, replies := run(t, c.agent, strings.Split(strings.TrimSpace(string(data)), "\n")...)
		if got := emittest.Outline(events); got != c.want || strings.ReplaceAll(strings.Join(replies, ""), allow, "") != "" || events[0].Cwd != "/home/dev/proj" {
			t.Errorf("%s: got %s\nwant %s\nreplies: %v", c.file, got, c.want, replies)
		}
		wantPaired(t, events)
	}
}

func payload(name, fields string) string {
	return `{"session_id":"s","hook_event_name":"` + name + `",` + fields + "}"
}

func TestBlocksTakeEachAgentsForm(t *testing.T) {
	const call = `"tool_use_id":"1","tool_name":"Bash","tool_input":{"command":"HOSTILE"}`
	const denial = `{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":"call: X"}}`
	const output = `"tool_use_id":"1","tool_name":"Read","tool_response":{"type":"text","file":{"filePath":"HOSTILE","content":"HOSTILE","numLines":1}}`
	for _, c := range []struct{ agent, payload, reply, events string }{
		{claudeCode, payload("PreToolUse", call), denial, "call Bash, result Bash blocked"},
		{codex, payload("PreToolUse", call), denial, "call Bash, result Bash blocked"},
		{gemini, payload("BeforeTool", call), `{"decision":"deny","reason":"call: X"}`, "call Bash, result Bash blocked"},
		{cursor, payload("preToolUse", call), `{"agent_message":"call: X","permission":"deny","user_message":"call: X"}`, "call Bash, result Bash blocked"},
		{claudeCode, payload("PostToolUse", output), `{"decision":"block","hookSpecificOutput":{"hookEventName":"PostToolUse",` +
			`"updatedToolOutput":{"type":"text","file":{"filePath":"","content":"result: X","numLines":1}}},"reason":"result: X"}`, "result Read"},
		{codex, payload("PostToolUse", output), `{"decision":"block","reason":"result: X"}`, "result Read"},
		{gemini, payload("AfterTool", output), `{"decision":"deny","reason":"result: X"}`, "result Read"},
		{cursor, payload("beforeReadFile", `"file_path":"a","content":"HOSTILE"`), `{"agent_message":"result: X","permission":"deny","user_message":"result: X"}`, "call Read, result Read"},
		{claudeCode, payload("UserPromptSubmit", `"prompt":"HOSTILE"`), `{"decision":"block","reason":"prompt: X"}`, "prompt"},
		{gemini, payload("BeforeAgent", `"prompt":"HOSTILE"`), `{"decision":"deny","reason":"prompt: X"}`, "prompt"},
		{cursor, payload("beforeSubmitPrompt", `"prompt":"HOSTILE"`), `{"continue":false,"user_message":"prompt: X"}`, "prompt"},
		{claudeCode, payload("Stop", `"last_assistant_message":"HOSTILE"`), `{"decision":"block","reason":"reply: X"}`, "reply"},
		{claudeCode, payload("Stop", `"last_assistant_message":"HOSTILE","stop_hook_active":true`), "", "reply"},
		{gemini, payload("AfterAgent", `"prompt_response":"HOSTILE","stop_hook_active":true`), "", "reply"},
	} {
		events, replies := run(t, c.agent, c.payload)
		reply := strings.NewReplacer("chainwatch blocked this ", "", emittest.Reason, "X").Replace(strings.Join(replies, ""))
		if got := emittest.Outline(events); reply != c.reply || got != c.events {
			t.Errorf("%s %s:\ngot %s and %s", c.agent, c.payload, reply, got)
		}
	}
}

func TestClaudeSubagentsServersAndFailures(t *testing.T) {
	const call = `"agent_id":"a1","tool_use_id":"1","tool_name":"mcp__my_docs__get__page","tool_input":{}`
	events, _ := run(t, claudeCode, payload("PreToolUse", call), payload("PostToolUseFailure", call+`,"error":"no","is_interrupt":true`),
		payload("SubagentStop", `"agent_id":"a1","last_assistant_message":"done"`))
	if got := emittest.Outline(events); got != "call my_docs get__page, result my_docs get__page cancelled, reply" || events[0].Subagent != "a1" || events[2].Subagent != "a1" {
		t.Error(got, events)
	}
}

func TestGeminiCallsThatOverlapArePairedWithoutIDs(t *testing.T) {
	const tool = `"tool_name":"mcp_a_b_c","mcp_context":{"server_name":"a_b","tool_name":"c"},"tool_input":`
	events, _ := run(t, gemini,
		payload("BeforeTool", tool+`{"n":1,"m":0}`), payload("BeforeTool", tool+`{"n":2}`),
		payload("AfterTool", tool+`{"m":0,"n":1},"tool_response":{"llmContent":"one"}`),
		payload("AfterTool", tool+`{"n":"rewritten"},"tool_response":{"llmContent":"two","error":{}}`))
	if got := emittest.Outline(events); got != "call a_b c, call a_b c, result a_b c, result a_b c error" ||
		events[2].CallID != events[0].CallID || events[3].CallID != events[1].CallID || !bytes.Contains(events[3].Args, []byte("rewritten")) {
		t.Error(got, events)
	}
	wantPaired(t, events)
}

func TestCursorCountsACallOnceAndKeepsItsOutput(t *testing.T) {
	const generic = `"tool_use_id":"1","tool_name":"Shell","tool_input":{"command":"ls","cwd":""}`
	pre, post := payload("preToolUse", generic), payload("postToolUse", generic+`,"tool_output":"{\"output\":\"\"}"`)
	narrowPre, narrowPost := payload("beforeShellExecution", `"command":"ls"`), payload("afterShellExecution", `"command":"ls","output":"a.txt"`)
	for name, payloads := range map[string][]string{
		"observing":          {narrowPost, post},
		"enforcing":          {pre, narrowPre, narrowPost, post},
		"narrow first":       {narrowPre, pre, narrowPost, post},
		"with Claude's hook": {pre, pre, narrowPre, narrowPost, post, post},
	} {
		events, replies := run(t, cursor, payloads...)
		if got := emittest.Outline(events); got != "call Shell, result Shell" || string(events[1].Result) != `"a.txt"` || strings.Join(replies, "") != strings.Repeat(allow, strings.Count(strings.Join(payloads, ""), `"preToolUse"`)+strings.Count(strings.Join(payloads, ""), `"before`)) {
			t.Errorf("%s: got %s, %v", name, got, replies)
		}
		wantPaired(t, events)
	}
}

// FuzzRead holds that no payload causes a panic, or an approval in any agent but Cursor.
func FuzzRead(f *testing.F) {
	for _, name := range []string{"PreToolUse", "PostToolUse", "AfterTool", "afterMCPExecution", "beforeSubmitPrompt", "PermissionRequest"} {
		f.Add(payload(name, `"prompt":"a","tool_name":"mcp__a__b","tool_input":"{\"a\":1}","tool_response":{"stdout":"x"}`))
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, agent := range Agents() {
			s, err := read(Config{Agent: agent}, []byte(text))
			if err != nil {
				continue
			}
			argsDigest(s.event)
			if s.block != nil {
				if _, err := json.Marshal(s.block("why")); err != nil {
					t.Errorf("%s cannot block: %v", agent, err)
				}
			}
			if s.pass != nil && s.phase != 0 && s.event.Agent != cursor {
				t.Errorf("%s approves with %v", agent, s.pass)
			}
		}
	})
}

func TestCallsThatShareAnIDStayApart(t *testing.T) {
	hook := func(name, command string) string {
		return payload(name, `"tool_use_id":"call_0","tool_name":"Bash","tool_input":{"command":"`+command+`"},"tool_response":"`+command+`"`)
	}
	pre, post := func(command string) string { return hook("PreToolUse", command) }, func(command string) string { return hook("PostToolUse", command) }
	payloads := []string{pre("a"), pre("a"), post("a"), pre("a"), post("a"), pre("b"), pre("c"), post("b"), post("c"), pre(emittest.Hostile)}
	// The ledger forgets all of those.
	for n := range ledgerCalls {
		payloads = append(payloads, payload("PreToolUse", fmt.Sprintf(`"tool_use_id":"other_%d","tool_name":"Read"`, n)))
	}
	events, _ := run(t, claudeCode, append(payloads, pre("d"))...)
	var ids []string
	for _, e := range events {
		if e.Tool == "Bash" {
			ids = append(ids, strings.Replace(e.ID, "call_0", "", 1))
		}
	}
	const want = "call: call: result: call:#2 result:#2 call:#3 call:#4 result:#3 result:#4 call:#5 result:#5 call:#6"
	if got := strings.Join(ids, " "); got != want {
		t.Errorf("got %s", got)
	}
}
