package telemetry

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/internal/eventfile"
)

func TestWhatLooksLikeACallIsReported(t *testing.T) {
	user := said("user", "go")
	for shape, request := range map[string]string{
		"a span with the attribute acme.tool.input":      spans(span(1, 0, "step", "acme.tool.input=private")),
		"a span with the attribute acme.span.type":       spans(span(1, 0, "step", `acme.span.type="TOOL"`, "acme.input=private")),
		"the attribute langfuse.observation.type":        spans(span(1, 0, "step", "langfuse.observation.type=private")),
		"a span that is named as a tool's call":          spans(span(1, 0, "agent.tool_call", "input=private")),
		"a span with an attribute about a tool":          spans(span(1, 0, "step", "private 1.tool_name=a")),
		"a log record with the attribute toolName":       logBatch(logLine(1, "acme.step", "toolName=private")),
		"a log record with the attribute tool_arguments": logBatch(logLine(1, "codex.renamed", "tool_arguments=private")),
		"a result whose call is not among the messages":  spans(alone(1, "chat", sent(`{"role":"tool","tool_call_id":"c","content":"private"}`))),
		"a list of messages that was cut short":          spans(alone(1, "chat", strings.TrimSuffix(sent(user, ran("c", "a", "{}", "private")), `"}]}]`))),
		"keeps only the id":                              spans(alone(1, "chat", sent(user, `{"role":"user","parts":[],"id":"fc_1"}`))),
		"an unknown sort of tool block":                  spans(alone(1, "chat", sent(`{"role":"assistant","parts":[{"type":"tool-search","input":"private"}]}`))),
		"unknown sort of tool block":                     spans(alone(1, "chat", sent(user, `{"role":"assistant","actions":[{"tool":"private"}]}`))),
		"sort of tool block":                             spans(alone(1, "chat", sent(user, `{"role":"assistant","parts":[{"executableCode":{"code":"private"}}]}`))),
		"and not the type tool":                          spans(span(2, 1, "bash", "langfuse.observation.type=span", `langfuse.observation.input={"command":"private"}`)),
		"worded as the user's message":                   spans(alone(1, "chat", sent(user, said("assistant", "Action: a"), said("user", "Observation: x")))),
	} {
		s := newSink(t, 0)
		answer := s.post(route(request), request)
		s.stop()
		if body := answer.Body.String(); answer.Code != http.StatusOK || !strings.Contains(body, shape+" (1)") || strings.Contains(body, "private") || strings.Contains(body, "rejected") {
			t.Errorf("%s: the answer is %d %s", shape, answer.Code, body)
		}
		if got := told(s.events); strings.Count(got, " unread ") != 1 || !strings.Contains(got, shape) || strings.Contains(got, "private") {
			t.Errorf("%s: got\n%s", shape, got)
		}
	}
}

func TestOrdinaryRecordsAreNotReported(t *testing.T) {
	expect(t, received(t, 0, spans(
		span(1, 0, "GET /tools", "http.route=/tools", "code.function.name=tool"),
		span(2, 0, "SELECT tools", "db.operation.name=SELECT", "db.collection.name=tool"),
		span(3, 0, "tools", "openinference.span.kind=CHAIN", "input.value={}"),
		span(4, 0, "tools/list", "mcp.method.name=tools/list"),
		span(5, 0, "chat", "llm.request.functions.0.name=a", "llm.tools.0.tool.json_schema={}", "gen_ai.tool.definitions=[]", "gen_ai.response.finish_reasons=tool_calls"),
		span(6, 0, "exec_command", "target=codex_core::tools", "tool_name=exec_command", "call_id=a"),
		tool(7, "a"),
		span(8, 7, "check permission", "tool.name=a"),
		span(9, 0, "chat", sent(`{"role":"tool","tool_call_id":"c","content":"1"}`)),
	), logBatch(logLine(1, "tool_decision", "tool_name=a", "decision=accept"))), "A call a {}\nA result a 1")
}

func TestAnUntypedToolThatTheHistoryTellsIsNotReported(t *testing.T) {
	got := told(received(t, 0, spans(
		span(2, 1, "a", "langfuse.observation.type=span", `langfuse.observation.input={"path":"b"}`),
		span(3, 1, "chat", sent(ran("c", "a", `{"path":"b"}`, "1"))),
	)))
	if strings.Contains(got, " unread ") || !strings.Contains(got, " call a ") {
		t.Errorf("got\n%s", got)
	}
}

func TestCallsUnderOtherNames(t *testing.T) {
	for name, request := range map[string]string{
		"attributes": spans(span(1, 0, "execute_tool f", "gen_ai.tool.name=f", `gen_ai.tool.input={"a":1}`, "gen_ai.tool.output=2")),
		"Bedrock": spans(alone(1, "chat", sent(`{"role":"assistant","content":[{"toolUse":{"toolUseId":"1","name":"f","input":{"a":1}}}]}`,
			`{"role":"user","content":[{"toolResult":{"toolUseId":"1","content":"2"}}]}`))),
		"roles": spans(alone(1, "chat", sent(`{"role":"Bot","toolCalls":[{"id":"1","name":"f","args":{"a":1}}]}`, `{"role":"ipython","tool_call_id":"1","content":"2"}`))),
	} {
		if got := received(t, 0, request); len(got) != 2 || string(got[0].Args) != `{"a":1}` || string(got[1].Result) != "2" {
			t.Errorf("%s: got\n%s", name, told(got))
		}
	}
}

func TestAFileGivesItsEventsAndCountsTheRest(t *testing.T) {
	input := spans(tool(1, "a"), span(2, 0, "step", "acme.tool.input=1"), span(3, 0, "step", "acme.tool.input=2"))
	var events int
	var problems []error
	for item := range (eventfile.Files{Paths: []string{"-"}, Stdin: strings.NewReader(input), Recognise: Recognise}).All {
		if _, err := item.Event(); err != nil {
			problems = append(problems, err)
		} else {
			events++
		}
	}
	if events != 2 || len(problems) != 1 || !errors.Is(problems[0], eventfile.ErrNotUnderstood) || !strings.Contains(problems[0].Error(), "acme.tool.input (2)") {
		t.Errorf("%d events, and %q", events, problems)
	}
}
