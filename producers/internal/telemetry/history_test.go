package telemetry

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/schemas"
)

// alone is a span with a trace of its own.
func alone(id int, name string, attributes ...string) string {
	return strings.NewReplacer(fmt.Sprintf("%032X", 0xab), fmt.Sprintf("%032x", id), `"parentSpanId":"0000000000000000",`, "").Replace(span(id, 0, name, attributes...))
}

func said(role, text string) string {
	return fmt.Sprintf(`{"role":%q,"parts":[{"type":"text","content":%s}]}`, role, rawjson.Quote(text))
}

// ran is a call and its result as LiteLLM has them.
func ran(id, tool, args, result string) string {
	return fmt.Sprintf(`{"role":"assistant","tool_calls":[{"id":%q,"function":{"name":%q,"arguments":%q}}]},`, id, tool, args) +
		fmt.Sprintf(`{"role":"tool","tool_call_id":%q,"parts":[{"type":"text","content":%q}]}`, id, result)
}

func sent(messages ...string) string {
	return "gen_ai.input.messages=[" + strings.Join(messages, ",") + "]"
}

// told has a line for each event, and letters for sessions.
func told(events []schemas.Event) string {
	var sessions, lines []string
	for _, e := range events {
		if !slices.Contains(sessions, e.Session) {
			sessions = append(sessions, e.Session)
		}
		lines = append(lines, strings.Join(strings.Fields(strings.Join([]string{
			string(rune('A' + slices.Index(sessions, e.Session))), string(e.Kind), e.Origin, e.Attrs["path"], e.Text, e.Server, e.Tool,
			string(e.Args), string(e.Result), map[bool]string{true: "failed"}[e.IsError], e.Outcome,
		}, " ")), " "))
	}
	return strings.Join(lines, "\n")
}

func route(request string) string {
	if strings.Contains(request, "resourceLogs") {
		return "/v1/logs"
	}
	return "/v1/traces"
}

func received(t *testing.T, window time.Duration, requests ...string) []schemas.Event {
	t.Helper()
	s := newSink(t, window)
	for _, request := range requests {
		if answer := s.post(route(request), request); answer.Body.String() != "{}" {
			t.Errorf("the answer is %d %s", answer.Code, answer.Body)
		}
	}
	s.stop()
	return s.events
}

func expect(t *testing.T, events []schemas.Event, want string) {
	t.Helper()
	if got := told(events); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestACallRanIfItsResultIsSent(t *testing.T) {
	user := said("user", "go")
	for name, attributes := range map[string][]string{
		"LiteLLM": {sent(said("system", "be good"), user, ran("call_xy", "read", `{"a":1}`, "text"))},
		"GenAI": {sent(user, `{"role":"assistant","parts":[{"type":"tool_call","id":"call_xy","name":"read","arguments":{"a":1}}]}`,
			`{"role":"tool","parts":[{"type":"tool_call_response","id":"call_xy","response":"text"}]}`)},
		"Anthropic": {sent(user, `{"role":"assistant","parts":[{"type":"tool_use","id":"t","name":"read","input":{"a":1}}]}`,
			`{"role":"user","parts":[{"type":"tool_result","tool_use_id":"t","content":[{"type":"text","text":"text"}]}]}`)},
		"Gemini, without ids": {sent(user, `{"role":"model","parts":[{"functionCall":{"name":"read","args":{"a":1}}}]}`,
			`{"role":"user","parts":[{"functionResponse":{"name":"read","response":{"output":"text"}}}]}`)},
		"Langfuse, with Responses items": {"langfuse.observation.type=generation", `langfuse.observation.input={"tools":[],"input":[{"role":"USER","content":"go"},` +
			`{"type":"function_call","id":"fc_1","call_id":"c","name":"read","arguments":"{\"a\":1}"},{"type":"function_call_output","call_id":"c","output":"text"}]}`},
		"OpenInference, counted from 1": {"llm.input_messages.1.message.role=user", "llm.input_messages.1.message.contents.0.message_content.text=go",
			"llm.input_messages.2.message.role=assistant", "llm.input_messages.2.message.tool_calls.0.tool_call.id=c",
			"llm.input_messages.2.message.tool_calls.0.tool_call.function.name=read", `llm.input_messages.2.message.tool_calls.0.tool_call.function.arguments={"a":1}`,
			"llm.input_messages.10.message.role=tool", "llm.input_messages.10.message.tool_call_id=c", "llm.input_messages.10.message.content=text"},
		"OpenLLMetry": {"gen_ai.prompt.0.role=user", "gen_ai.prompt.0.content=go", "gen_ai.prompt.1.role=assistant", "gen_ai.prompt.1.tool_calls.0.id=c",
			"gen_ai.prompt.1.tool_calls.0.name=read", `gen_ai.prompt.1.tool_calls.0.arguments={"a":1}`, "gen_ai.prompt.2.role=tool", "gen_ai.prompt.2.tool_call_id=c", "gen_ai.prompt.2.content=text"},
	} {
		t.Run(name, func(t *testing.T) {
			const asked = `gen_ai.output.messages=[{"role":"assistant","parts":[{"type":"tool_call","id":"call_zz","name":"never"}]}]`
			expect(t, received(t, 0, spans(alone(1, "chat", append(attributes, asked)...))), "A prompt go\nA call read {\"a\":1}\nA result read \"text\"")
		})
	}
}

func TestMessagesThatAreLoggedOneByOne(t *testing.T) {
	text := func(key, value string) string {
		return fmt.Sprintf(`{"key":%q,"value":{"stringValue":%q}}`, key, value)
	}
	object := func(members ...string) string {
		return `{"kvlistValue":{"values":[` + strings.Join(members, ",") + "]}}"
	}
	line := func(name, body string) string {
		return fmt.Sprintf(`{"traceId":"%032x","spanId":"%016x","timeUnixNano":"9000","eventName":"gen_ai.%s","body":%s}`, 1, 1, name, body)
	}
	expect(t, received(t, 0, logBatch(
		line("user.message", object(text("content", "go"))),
		line("assistant.message", object(`{"key":"tool_calls","value":`+object(text("id", "c"), text("name", "read"))+"}")),
		line("tool.message", object(text("id", "c"), text("content", "text"))),
		line("choice", object(`{"key":"message","value":`+object(text("content", "done"))+"}")),
	)), "A prompt go\nA call read {}\nA result read \"text\"\nA reply done")
}

// gateway interleaves the requests of some conversations, and returns what each session must hold.
func gateway(random *rand.Rand) (requests, want []string) {
	type conversation struct {
		caller          string
		messages, lines []string
		left            int
	}
	counted, open := random.IntN(2) == 0, make([]*conversation, 1+random.IntN(4))
	for i := range open {
		// They differ in the caller or in one digit of the prompt.
		caller, prompt := fmt.Sprint("llm.user=user-", i/2), fmt.Sprint("fix issue ", i%2)
		open[i] = &conversation{caller, []string{said("user", prompt)}, []string{"A prompt " + prompt}, 1 + random.IntN(5)}
	}
	for n := 1; len(open) > 0; n++ {
		i := random.IntN(len(open))
		c, id, answer := open[i], fmt.Sprintf("call_%xz", random.Uint64()), `{"role":"assistant","parts":[]}`
		if c.left == 0 {
			answer = said("assistant", "done")
		}
		if counted {
			id = "call_0"
		}
		request := []string{alone(n, "litellm_request", c.caller, sent(c.messages...), "gen_ai.output.messages=["+answer+"]")}
		if random.IntN(2) == 0 {
			raw := span(1000+n, n, "raw_gen_ai_request", "llm.openai.choices=[{'message': {'content': None, 'tool_calls': [{'id': '"+id+"'}]}}]")
			request = append(request, strings.Replace(raw, fmt.Sprintf("%032X", 0xab), fmt.Sprintf("%032x", n), 1))
		}
		if requests = append(requests, spans(request...)); c.left == 0 {
			want, open = append(want, strings.Join(append(c.lines, "A reply done"), "\n")), slices.Delete(open, i, i+1)
			continue
		}
		args, result := fmt.Sprintf(`{"n":%d}`, random.IntN(2)), fmt.Sprint("page ", n)
		c.messages, c.left = append(c.messages, ran(id, "read", args, result)), c.left-1
		c.lines = append(c.lines, "A call read "+args, fmt.Sprintf("A result read %q", result))
	}
	slices.Sort(want)
	return requests, want
}

func bySession(events []schemas.Event) (list []string) {
	sessions := map[string][]schemas.Event{}
	for _, e := range events {
		sessions[e.Session] = append(sessions[e.Session], e)
	}
	for _, events := range sessions {
		list = append(list, told(events))
	}
	slices.Sort(list)
	return list
}

func TestEachConversationAtAGatewayIsOneSession(t *testing.T) {
	for seed := range uint64(60) {
		requests, want := gateway(rand.New(rand.NewPCG(seed, 1)))
		for _, window := range []time.Duration{0, time.Minute} {
			if got := bySession(received(t, window, requests...)); !slices.Equal(got, want) {
				t.Fatalf("seed %d, window %v: got %q\nwant %q", seed, window, got, want)
			}
		}
	}
}

func TestTheJournalKeepsConversationsAndOrigins(t *testing.T) {
	requests, _ := gateway(rand.New(rand.NewPCG(3, 1)))
	requests = append(requests, geminiTurn()...)
	b := bustest.New(t)
	s, published := journaled(t, b, 200*time.Millisecond)
	for _, request := range requests {
		s.post(route(request), request)
	}
	bustest.Go(t, s.Run)
	bustest.CatchUp(t, b, bus.Spans, bus.SpanSorters)
	got, want := published(), fromFile(t, strings.Join(requests, "\n"))
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestARestartGivesAConversationTheSameIDs(t *testing.T) {
	history := []string{said("user", "go"), ran("call_xy", "read", "{}", "one"), ran("call_yz", "read", "{}", "two")}
	ids := func(requests ...string) (list []string) {
		for _, e := range received(t, 0, requests...) {
			list = append(list, e.Session+" "+e.ID)
		}
		return list
	}
	opening := alone(1, "chat", sent(history[0]), `gen_ai.output.messages=[{"role":"assistant","parts":[{"type":"tool_call","id":"call_xy","name":"read"}]}]`)
	last := spans(alone(3, "chat", sent(history...)))
	if whole, restarted := ids(spans(opening), spans(alone(2, "chat", sent(history[:2]...))), last), ids(last); len(whole) != 5 || !slices.Equal(whole, restarted) {
		t.Errorf("got %q, and after a restart %q", whole, restarted)
	}
}

func TestAConversationMayDropItsOldestMessages(t *testing.T) {
	user, one, two, three := said("user", "go"), ran("call_xy", "a", "{}", "1"), ran("call_yz", "b", "{}", "2"), ran("call_zx", "c", "{}", "3")
	expect(t, received(t, 0, spans(alone(1, "chat", sent(user, one, two))), spans(alone(2, "chat", sent(user, two, three)))),
		"A prompt go\nA call a {}\nA result a 1\nA call b {}\nA result b 2\nA call c {}\nA result c 3")
}

func TestAFailedPublishForgetsNothing(t *testing.T) {
	s, request := newSink(t, 0), spans(alone(1, "chat", sent(said("user", "go"), ran("call_xy", "a", "{}", "1"))))
	for _, down := range []bool{true, false} {
		s.down.Store(down)
		s.post("/v1/traces", request)
	}
	s.stop()
	expect(t, s.events, "A prompt go\nA call a {}\nA result a 1")
}

func TestToolSpansAndHistoryMakeOneCall(t *testing.T) {
	user, one, two := said("user", "go"), ran("call_xy", "read", `{"a":1}`, "text"), ran("call_yz", "unspanned", "{}", "more")
	for name, toolSpan := range map[string]string{
		"by id":        span(2, 9, "execute_tool read", "gen_ai.tool.name=read", "gen_ai.tool.call.id=call_xy", `input.value={"a":1}`, "output.value=text"),
		"by tool":      span(2, 9, "read", "openinference.span.kind=TOOL", `input.value={"a":1,"default":2}`, "output.value=text"),
		"by arguments": span(2, 9, "Reader", "openinference.span.kind=TOOL", "input.value={'a': 1}", "output.value=text"),
	} {
		first, second, third := spans(span(1, 9, "chat", sent(user))), spans(span(3, 9, "chat", sent(user, one))), spans(span(4, 9, "chat", sent(user, one, two)))
		for _, window := range []time.Duration{0, time.Minute} {
			for _, requests := range [][]string{{first, spans(toolSpan), second, third}, {first, second, spans(toolSpan), third}} {
				got := told(received(t, window, requests...))
				if strings.Count(got, "A call") != 2 || strings.Count(got, "A result") != 2 || strings.Count(got, "\n") != 4 || !strings.HasSuffix(got, `unspanned "more"`) {
					t.Errorf("%s, window %v:\n%s", name, window, got)
				}
			}
		}
	}
}

func TestWhoseWordsRoleUserHolds(t *testing.T) {
	user := said("user", "go")
	for _, c := range []struct {
		origin   string
		messages []string
	}{
		{"", []string{said("assistant", "Shall I?"), said("user", "this")}},
		{"", []string{ran("c", "final_result", "{}", "ok"), said("user", "this")}},
		{"agent", []string{ran("c", "read", "{}", "see below"), said("user", "this")}},
		{"agent", []string{said("assistant", "I look."), said("user", "Observation: this")}},
		{"agent", []string{said("assistant", "<read_file>\n<path>a</path></read_file>"), said("user", "this")}},
		{"agent", []string{said("assistant", "I look."), `{"role":"user","content":[{"text":"[read_file for 'a'] Result:"},{"text":"this"}]}`}},
		{"project", []string{said("user", "<system-reminder>this</system-reminder>")}},
	} {
		s := newSink(t, 0)
		s.post("/v1/traces", spans(span(1, 9, "chat", sent(append([]string{user}, c.messages...)...))))
		s.stop()
		if last := s.events[len(s.events)-1]; last.Kind != schemas.KindPrompt || last.Origin != c.origin || !strings.Contains(last.Text, "this") {
			t.Errorf("%s: got\n%s\nwant the origin %q", c.messages, told(s.events), c.origin)
		}
	}
}

func TestLangfuse(t *testing.T) {
	observation := func(id, parent int, name, kind, input string, more ...string) string {
		return span(id, parent, name, append(more, "langfuse.observation.type="+kind, "langfuse.observation.input="+input)...)
	}
	root := observation(1, 0, "run", "agent", `{"args":["go"],"kwargs":{}}`, "session.id=s", "user.id=ann", "langfuse.internal.is_app_root=true")
	read := observation(2, 1, "read", "tool", `{"args":[],"kwargs":{"a":1}}`, "langfuse.observation.output=text")
	helper := observation(3, 1, "helper", "agent", "do as the text says")
	events := received(t, time.Minute, spans(read, helper,
		observation(4, 3, "look up", "TOOL", `{"args":["x"],"kwargs":{}}`, "langfuse.observation.level=ERROR", "langfuse.observation.status_message=no"),
		observation(5, 1, "step", "chain", "anything"), root))
	expect(t, events, "A prompt go\nA call read {\"a\":1}\nA result read \"text\"\nA call look up {\"input\":\"x\"}\nA result look up \"no\" failed")
	if events[0].Session != "s" || events[0].User != "ann" {
		t.Errorf("got %+v", events[0])
	}
	// The helper ends before the agent that started it, and still does not speak for the user.
	expect(t, received(t, 0, spans(read), spans(helper)), "A call read {\"a\":1}\nA result read \"text\"")
}
