package transcript

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/chainwatch/chainwatch/internal/eventfile"
	"github.com/chainwatch/chainwatch/schemas"
)

// story writes each event on a line, and each change of session as a heading.
func story(t *testing.T, input string) string {
	var lines []string
	var session string
	ids := map[string]bool{}
	for item := range (eventfile.Files{Paths: []string{"-"}, Stdin: strings.NewReader(input), Recognise: Recognise}).All {
		e, err := item.Event()
		if err != nil {
			lines = append(lines, err.Error())
			continue
		}
		if ids[e.Session+e.ID] {
			t.Errorf("the id %s is used twice", e.ID)
		}
		if ids[e.Session+e.ID] = true; e.Session != session {
			session, lines = e.Session, append(lines, "# "+e.Session)
		}
		failed := map[bool]string{true: "failed"}[e.IsError]
		lines = append(lines, strings.Join(strings.Fields(strings.Join([]string{
			e.Subagent, string(e.Kind), e.Origin, e.Attrs["path"], e.Text, e.Server, e.Tool, string(e.Args), string(e.Result), string(e.Tools), failed, e.Outcome,
		}, " ")), " "))
	}
	return strings.Join(lines, "\n")
}

var examples = map[string]struct{ input, want string }{
	"Claude Code": {`{"type":"summary","summary":"unknown records come first"}
{"type":"user","sessionId":"s","uuid":"1","message":{"content":[{"type":"text","text":"<system-reminder>rules"},{"type":"text","text":"fix it"}]}}
{"type":"assistant","sessionId":"s","uuid":"2","message":{"content":[{"type":"thinking","thinking":"hm"},{"type":"tool_use","id":"a","name":"mcp__git__log","input":{"n": 1}},{"type":"tool_use","id":"b","name":"Bash","input":{}}]}}
{"type":"user","sessionId":"s","message":{"content":[{"type":"tool_result","tool_use_id":"b","is_error":true,"content":"The user doesn't want to proceed"}]}}
{"type":"user","sessionId":"s","message":{"cont
{"type":"user","sessionId":"s","message":{"content":[{"type":"tool_result","tool_use_id":"a","content":[{"type":"text","text":"one"},{"type":"image","source":{}}]}]}}
{"type":"user","sessionId":"s","uuid":"3","message":{"content":"<task-notification>done"}}
{"type":"user","sessionId":"s","uuid":"4","isCompactSummary":true,"message":{"content":"so far"}}
{"type":"attachment","sessionId":"s","uuid":"5","attachment":{"type":"queued_command","prompt":"also this"}}
{"type":"user","sessionId":"s","uuid":"6","isSidechain":true,"agentId":"sub","message":{"content":"explore"}}`, `# s
prompt project <system-reminder>rules
prompt fix it
call git log {"n":1}
call Bash {}
result Bash "The user doesn't want to proceed" failed denied
stdin:5: invalid JSON: the record is cut short
result git log "one"
prompt agent <task-notification>done
prompt agent so far
prompt also this
sub prompt agent explore`},

	"Codex": {`{"type":"session_meta","payload":{"id":"child","source":{"subagent":{"thread_spawn":{"parent_thread_id":"s"}}}}}
{"type":"response_item","payload":{"type":"message","role":"user","content":[{"type":"input_text","text":"<environment_context>"},{"type":"input_text","text":"look"}]}}
{"type":"response_item","payload":{"type":"function_call","call_id":"a","namespace":"mcp__git__","name":"log","arguments":"{\"n\":1}"}}
{"type":"event_msg","payload":{"type":"mcp_tool_call_end","call_id":"a","invocation":{"server":"git","tool":"log"},"result":{"Ok":"copy"}}}
{"type":"response_item","payload":{"type":"function_call_output","call_id":"a","output":"Exit code: 2\nOutput:"}}
{"type":"response_item","payload":{"type":"custom_tool_call","call_id":"b","name":"exec","input":"tools.exec_command({cmd:'ls \"a\"'})"}}
{"type":"event_msg","payload":{"type":"item_completed","item":{"type":"CommandExecution","id":"x1","command":["sh","-c","ls \"a\""]}}}
{"type":"event_msg","payload":{"type":"item_completed","item":{"type":"CommandExecution","id":"x2","command":["sh","-c","id"],"aggregated_output":"me"}}}`, `# s
child prompt agent look
child call git log {"n":1}
child result git log "Exit code: 2\nOutput:" failed
child call Bash {"command":"ls \"a\""}
child result Bash
child call Bash {"command":"id"}
child result Bash "me"`},

	"Codex without wrappers": {`{"id":"s","timestamp":"2025-06-01T00:00:00Z","instructions":null}
{"record_type":"state"}
{"type":"function_call","call_id":"a","name":"shell","arguments":"{\"command\":[\"ls\"]}"}`, `# s
call shell {"command":["ls"]}`},

	"Gemini CLI": {`{"sessionId":"s","projectHash":"h","kind":"main"}
{"id":"1","type":"user","content":[{"text":"go"}]}
{"id":"2","type":"gemini","content":"on it","toolCalls":[{"id":"a","name":"mcp_git_show_log","displayName":"show_log (git MCP Server)","args":{},"status":"executing"}]}
{"id":"2","type":"gemini","content":"on it","toolCalls":[{"id":"a","name":"mcp_git_show_log","displayName":"show_log (git MCP Server)","args":{},"status":"error","result":[{"functionResponse":{"response":{"error":"no"}}}]}]}
{"$rewindTo":"2"}
{"$set":{"messages":[{"id":"1","type":"user","content":"go"}]}}`, `# s
prompt go
reply on it
call git show_log {}
result git show_log "no" failed`},

	"Gemini CLI in one document": {`{
  "sessionId": "s", "projectHash": "h",
  "messages": [{"id": "1", "type": "user", "content": "go"}]
}`, "# s\nprompt go"},

	"OpenAI list that reuses a call id": {`[{"role":"system","content":"be good"},
{"role":"assistant","content":null,"tool_calls":[{"id":"1","function":{"name":"f","arguments":"{\"a\":1}"}}]},{"role":"tool","tool_call_id":"1","content":"x"},
{"role":"assistant","tool_calls":[{"id":"1","function":{"name":"g","arguments":"{broken"}}]},{"role":"tool","tool_call_id":"1","content":"x"},
{"role":"assistant","function_call":{"name":"old","arguments":"{}"}},{"role":"function","name":"old","content":"y"}]`, `# stdin
prompt system be good
call f {"a":1}
result f "x"
call g {"input":"{broken"}
result g "x"
call old {}
result old "y"`},

	"a request a line": {`{"system":"be good","tools":[{"name":"f","description":"d","input_schema":{"type":"object"}}],"messages":[{"role":"assistant","content":[{"type":"tool_use","id":"1","name":"f","input":{}}]},{"role":"user","content":[{"type":"tool_result","tool_use_id":"1","content":"x"}]}]}
{"messages":[{"role":"user","content":"hi"}],"choices":[{"message":{"role":"assistant","content":"hello"}}]}`, `# stdin
tools [{"name":"f","description":"d","inputSchema":{"type":"object"}}]
prompt system be good
call f {}
result f "x"
# stdin#2
prompt hi
reply hello`},
}

func TestFormats(t *testing.T) {
	for name, example := range examples {
		if got := story(t, example.input); got != example.want {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, example.want)
		}
	}
}

func TestIDsDoNotBetrayASecret(t *testing.T) {
	id := func(text string) string {
		record := []byte(`{"role":"user","content":"` + text + `"}`)
		events, _ := Recognise("file", record).Add(record)
		return events[0].ID
	}
	if id("log in with --password opensesame or tr0ub4dor") != id("log in with --password swordfishy or c0rr3cthx") || id("send it") == id("sell it") {
		t.Error("an id must depend on the words, and not on the secrets")
	}
}

func TestRealTranscripts(t *testing.T) {
	const samples = "../../../shared/formats/transcripts/"
	if _, err := os.Stat(samples); err != nil {
		t.Skip("the samples are not beside the checkout")
	}
	// ! marks a call that failed, and ? one that has no result.
	for path, want := range map[string]string{
		"claude-code/tool-error.jsonl":       "Bash! Bash",
		"claude-code/user-denial.jsonl":      "Bash! Bash",
		"claude-code/subagents-parent.jsonl": "Agent Agent Agent",
		"claude-code/subagents-parent":       "Glob Bash Bash Bash Glob Glob Grep Grep",
		"claude-code/mcp-webfetch.jsonl":     "WebFetch WebFetch Read WebFetch Edit getDiagnostics Read",
		"codex/tool-error.jsonl":             "exec_command! exec_command",
		"codex/apply-patch.jsonl":            "apply_patch exec_command",
		"codex/code-mode.jsonl":              "exec! exec?",
		"codex/subagent-headers":             "",
		"gemini-cli/tool-error.jsonl":        "run_shell_command! run_shell_command",
		"gemini-cli/shell-and-read.jsonl":    "run_shell_command! run_shell_command read_file",
		"gemini-cli/rewind.jsonl":            "list_directory list_directory glob read_file",
		"gemini-cli/turn-error.jsonl":        "",
	} {
		var calls []string
		place := map[string]int{}
		for item := range (eventfile.Files{Paths: []string{samples + path}, Recognise: Recognise}).All {
			switch e, err := item.Event(); {
			case err != nil || e.Time.IsZero() || e.Agent == "":
				t.Errorf("%s: %+v, %v", path, e, err)
			case e.Kind == schemas.KindCall:
				place[e.CallID], calls = len(calls), append(calls, e.Tool+"?")
			case e.Kind == schemas.KindResult:
				calls[place[e.CallID]] = e.Tool + map[bool]string{true: "!"}[e.IsError]
			}
		}
		if got := strings.Join(calls, " "); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

// FuzzTranscript checks that whatever comes out is an event that the collector would take.
func FuzzTranscript(f *testing.F) {
	for _, example := range examples {
		f.Add(example.input)
	}
	f.Add(`{"role":"assistant","tool_calls":[{"name":"f","args":` + strings.Repeat("[", 300) + strings.Repeat("]", 300) + "}]}")
	f.Fuzz(func(t *testing.T, input string) {
		for item := range (eventfile.Files{Paths: []string{"-"}, Stdin: strings.NewReader(input), Recognise: Recognise}).All {
			if e, err := item.Event(); err == nil {
				if _, err := schemas.ParseEvent(e.AppendJSON(nil)); err != nil && !errors.Is(err, schemas.ErrTooLarge) {
					t.Errorf("%s: %v", e.AppendJSON(nil), err)
				}
			}
		}
	})
}

func TestJoinedFormatsAreNotPassedOver(t *testing.T) {
	const claude = `{"type":"user","sessionId":"s","uuid":"1","message":{"content":"fix it"}}`
	for _, other := range []string{
		`{"session":"s","kind":"end"}`, `{"type":"session_meta","payload":{"id":"x"}}`, `{"sessionId":"g","projectHash":"p"}`, `{"resourceSpans":[]}`,
	} {
		if got, want := story(t, claude+"\n"+other), "# s\nprompt fix it\nstdin:2: "+eventfile.ErrMixed.Error(); got != want {
			t.Errorf("after %s:\n%s", other, got)
		}
	}
}

func TestGrowingTranscriptMarksItsLatestEvent(t *testing.T) {
	input := io.MultiReader(strings.NewReader(`{"type":"user","sessionId":"s","uuid":"1","message":{"content":"fix it"}}
{"type":"summary","summary":"a record that is no event"}
`), iotest.ErrReader(errors.New("the reader went on to wait")))
	for item := range (eventfile.Files{Paths: []string{"-"}, Stdin: input, Recognise: Recognise}).All {
		if e, err := item.Event(); err != nil || e.Text != "fix it" || !item.Last {
			t.Errorf("%+v, %v, Last is %v", e, err, item.Last)
		}
		return
	}
	t.Error("no event")
}
