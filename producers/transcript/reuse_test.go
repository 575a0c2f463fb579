package transcript

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/internal/eventfile"
)

func TestCallsThatShareAnIDStayApart(t *testing.T) {
	// Each format has its step: a call with the id call_0 and its result, from the step's number and a command.
	for name, format := range map[string]struct {
		head, step string
		// copies says that a record may come again, and counts once.
		copies bool
	}{
		"Claude Code": {"", `{"type":"assistant","sessionId":"s","uuid":"a%[1]d","message":{"content":[{"type":"tool_use","id":"call_0","name":"sh","input":{"c":%[2]q}}]}}
{"type":"user","sessionId":"s","uuid":"u%[1]d","message":{"content":[{"type":"tool_result","tool_use_id":"call_0","content":%[2]q}]}}`, true},
		"Codex": {`{"type":"session_meta","payload":{"id":"s"}}`, `{"type":"response_item","n":%[1]d,"payload":{"type":"function_call","call_id":"call_0","name":"sh","arguments":{"c":%[2]q}}}
{"type":"response_item","payload":{"type":"function_call_output","call_id":"call_0","output":%[2]q}}`, false},
		"Gemini CLI": {`{"sessionId":"s","projectHash":"p"}`,
			`{"type":"gemini","id":"m%[1]d","toolCalls":[{"id":"call_0","name":"sh","args":{"c":%[2]q},"status":"success","result":%[2]q}]}`, true},
		"OpenAI": {"", `{"role":"assistant","n":%[1]d,"tool_calls":[{"id":"call_0","function":{"name":"sh","arguments":{"c":%[2]q}}}]}
{"role":"tool","tool_call_id":"call_0","content":%[2]q}`, false},
	} {
		input := format.head + "\n"
		for n, command := range []string{"a", "b", "a"} {
			if input += fmt.Sprintf(format.step+"\n", n, command); format.copies {
				input += fmt.Sprintf(format.step+"\n", 0, "a")
			}
		}
		var got []string
		ids := map[string]bool{}
		for item := range (eventfile.Files{Paths: []string{"-"}, Stdin: strings.NewReader(input), Recognise: Recognise}).All {
			e, err := item.Event()
			if err != nil || ids[e.ID] || name != "OpenAI" && e.ID != string(e.Kind)+":"+e.CallID {
				t.Errorf("%s: the id %s, %v", name, e.ID, err)
			}
			ids[e.ID], got = true, append(got, e.CallID+string(e.Args)+string(e.Result))
		}
		const want = `call_0{"c":"a"} call_0"a" call_0#2{"c":"b"} call_0#2"b" call_0#3{"c":"a"} call_0#3"a"`
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestAnUnansweredCallDoesNotTakeALaterResult(t *testing.T) {
	const call = `{"role":"assistant","tool_calls":[{"id":"call_0","function":{"name":"%s","arguments":"{}"}}]}` + "\n"
	const result = `{"role":"tool","tool_call_id":"call_0","content":"ok"}` + "\n"
	got := story(t, fmt.Sprintf(call+`{"role":"user","content":"no"}`+"\n"+call+call+result+result, "lost", "one", "two"))
	if !strings.HasSuffix(got, `result one "ok"`+"\n"+`result two "ok"`) {
		t.Error(got)
	}
}

func TestOnlyACopyIsPassedOver(t *testing.T) {
	const (
		call   = `{"type":"assistant","sessionId":"s","uuid":%q,"message":{"content":[{"type":"tool_use","id":"call_fetch","name":"f","input":{}}]}}` + "\n"
		result = `{"type":"user","sessionId":"s","uuid":%q,"message":{"content":[{"type":"tool_result","tool_use_id":"call_fetch","content":%q}]}}` + "\n"
		event  = `{"type":"event_msg","payload":{"item":{"type":"McpToolCall","id":"call_fetch","tool":"f","arguments":{"n":%d},"result":%q}}}` + "\n"
	)
	for want, input := range map[string]string{
		`call:call_fetch result:call_fetch"a" call:call_fetch#2 result:call_fetch#2"b"`: fmt.Sprintf(call+result+call+result, "1", "2", "a", "3", "4", "b"),
		`call:call_fetch result:call_fetch"a" result:call_fetch+1"b"`:                   fmt.Sprintf(call+result+call+result+result, "1", "2", "a", "1", "2", "b", "2", "b"),
		`call:call_fetch result:call_fetch"a" result:call_fetch+1"a"`:                   fmt.Sprintf(call+result+result, "1", "2", "a", "3", "a"),
		`call:call_fetch result:call_fetch"a" call:call_fetch#2 result:call_fetch#2"a"`: fmt.Sprintf(event+event+event, 1, "a", 1, "a", 2, "a"),
	} {
		var got []string
		for item := range (eventfile.Files{Paths: []string{"-"}, Stdin: strings.NewReader(input), Recognise: Recognise}).All {
			e, _ := item.Event()
			got = append(got, e.ID+string(e.Result))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
