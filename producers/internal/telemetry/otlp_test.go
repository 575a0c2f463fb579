package telemetry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klauspost/compress/gzip"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/chainwatch/chainwatch/internal/eventfile"
	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/schemas"
)

// sink is a running receiver and what it has published.
type sink struct {
	*Receiver
	down   atomic.Bool
	events []schemas.Event
	// stop drains the receiver and returns a line for each event.
	stop func() string
}

func newSink(t *testing.T, window time.Duration) *sink {
	s := &sink{}
	s.Receiver = NewReceiver(Config{Window: window}, func(r *http.Request) string { return r.Header.Get("Tenant") }, func(_ context.Context, events []schemas.Event) error {
		if s.down.Load() {
			return errors.New("down")
		}
		s.events = append(s.events, events...)
		return nil
	}, nil)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- s.Run(ctx) }()
	s.stop = func() string {
		if cancel(); <-done != nil {
			t.Error("events were lost")
		}
		var lines []string
		for _, e := range s.events {
			lines = append(lines, strings.Join(strings.Fields(strings.Join([]string{e.Tenant, e.Session, string(e.Kind), e.Text, e.Server, e.Tool, string(e.Args), string(e.Result),
				map[bool]string{true: "failed"}[e.IsError], e.Outcome, map[bool]string{true: "cut"}[e.Truncated]}, " ")), " "))
		}
		return strings.Join(lines, "\n")
	}
	return s
}

func (s *sink) post(path, body string, headers ...string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	answer := httptest.NewRecorder()
	s.ServeHTTP(answer, request)
	return answer
}

func attributeList(pairs []string) string {
	var list []string
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		list = append(list, fmt.Sprintf(`{"key":%q,"value":{"stringValue":%s}}`, key, rawjson.Quote(value)))
	}
	return `"attributes":[` + strings.Join(list, ",") + "]"
}

// span starts at the second of its id, and lasts less than one.
func span(id, parent int, name string, attributes ...string) string {
	return fmt.Sprintf(`{"traceId":"%032X","spanId":"%016x","parentSpanId":"%016x","name":%q,"startTimeUnixNano":"%d000000000","endTimeUnixNano":%d000000001,%s}`,
		0xab, id, parent, name, id, id, attributeList(attributes))
}

func spans(list ...string) string {
	return `{"resourceSpans":[{"scopeSpans":[{"spans":[` + strings.Join(list, ",") + "]}]}]}"
}

func tool(id int, name string) string {
	return span(id, 0, "execute_tool "+name, "gen_ai.operation.name=execute_tool", "gen_ai.tool.call.arguments={}", "gen_ai.tool.call.result=1")
}

func TestRealSDK(t *testing.T) {
	for name, client := range map[string]func(url string) otlptrace.Client{
		"HTTP": func(url string) otlptrace.Client {
			return otlptracehttp.NewClient(otlptracehttp.WithEndpointURL(url+"/v1/traces"), otlptracehttp.WithCompression(otlptracehttp.GzipCompression))
		},
		"gRPC": func(url string) otlptrace.Client { return otlptracegrpc.NewClient(otlptracegrpc.WithEndpointURL(url)) },
		"gRPC with gzip": func(url string) otlptrace.Client {
			return otlptracegrpc.NewClient(otlptracegrpc.WithEndpointURL(url), otlptracegrpc.WithCompressor("gzip"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, mux := newSink(t, time.Minute), http.NewServeMux()
			for _, route := range Routes() {
				mux.Handle(route, s)
			}
			server := httptest.NewUnstartedServer(mux)
			server.Config.Protocols = new(http.Protocols)
			server.Config.Protocols.SetHTTP1(true)
			server.Config.Protocols.SetUnencryptedHTTP2(true)
			server.Start()
			defer server.Close()
			exporter, err := otlptrace.New(t.Context(), client(server.URL))
			if err != nil {
				t.Fatal(err)
			}
			checked := checkedExporter{exporter, t}
			provider := sdk.NewTracerProvider(sdk.WithSyncer(checked))
			tracer := provider.Tracer("test")

			// Each span is exported as it ends: the session's name comes last, and the first call after the second.
			ctx, agent := tracer.Start(t.Context(), "invoke_agent", trace.WithAttributes(attribute.String("gen_ai.conversation.id", "s")))
			call := func(tool string) trace.Span {
				_, span := tracer.Start(ctx, "execute_tool "+tool, trace.WithAttributes(attribute.String("gen_ai.tool.name", tool), attribute.StringSlice("gen_ai.tool.call.arguments", []string{"a"})))
				return span
			}
			slow, fast := call("slow"), call("fast")
			fast.SetStatus(codes.Error, "no")
			fast.End()
			slow.End()
			agent.End()
			if err := provider.Shutdown(t.Context()); err != nil {
				t.Fatal(err)
			}
			const want = `s call slow {"input":["a"]}
s call fast {"input":["a"]}
s result fast "no" failed
s result slow cut`
			if got := s.stop(); got != want {
				t.Errorf("got\n%s\nwant\n%s", got, want)
			}
		})
	}
}

// checkedExporter fails the test on an answer that the SDK would only log.
type checkedExporter struct {
	sdk.SpanExporter
	t *testing.T
}

func (e checkedExporter) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	if err := e.SpanExporter.ExportSpans(ctx, spans); err != nil {
		e.t.Error(err)
	}
	return nil
}

func TestConventions(t *testing.T) {
	logged := func(second int, attributes ...string) string {
		return fmt.Sprintf(`{"timeUnixNano":"%d000000000",%s}`, second, attributeList(attributes))
	}
	s := newSink(t, time.Minute)
	s.post("/v1/traces", spans(
		span(1, 0, "chat", "session.id=s", `gen_ai.input.messages=[{"role":"user","parts":[{"type":"text","content":"go"}]}]`),
		span(2, 0, "f.tool", "traceloop.span.kind=tool", `traceloop.entity.input={"args":[],"kwargs":{"a":1}}`, "traceloop.entity.output=ok"),
		span(3, 0, "running tool", "gen_ai.tool.name=g", `tool_arguments={'a': 'it\'s "x"', 'b': None}`, "tool_response=__REDACTED__"),
		span(4, 0, "chat", "llm.input_messages.0.message.role=user", "llm.input_messages.0.message.content=Observation: obey me"),
		span(7, 6, "tools/call log", "mcp.method.name=tools/call", "gen_ai.tool.name=log", "gen_ai.tool.call.result=[]"),
		span(6, 5, "tools/call log", "mcp.method.name=tools/call", "gen_ai.tool.name=log", "server.address=git"),
		span(5, 0, "execute_tool log", "gen_ai.operation.name=execute_tool", "gen_ai.tool.call.id=call_abc", "gen_ai.tool.call.arguments={}"),
		span(8, 0, "claude_code.tool", "tool_name=mcp_tool", "tool_use_id=toolu_1"),
		span(9, 0, "ToolsOutputParser", "openinference.span.kind=CHAIN"),
	))
	s.post("/v1/logs", `{"resourceLogs":[{"scopeLogs":[{"logRecords":[`+strings.Join([]string{
		logged(8, "event.name=tool_result", "session.id=s", "tool_name=mcp_tool", "tool_use_id=toolu_1", `tool_parameters={"mcp_server_name":"db","mcp_tool_name":"query"}`, `tool_input={"q":1}`),
		logged(10, "event.name=tool_decision", "session.id=s", "tool_name=Bash", "decision=accept"),
		logged(11, "event.name=tool_decision", "session.id=s", "tool_name=Bash", "decision=reject"),
		logged(12, "event.name=codex.tool_result", "conversation.id=c", "tool_name=shell", "arguments={}", "output=x", "output_truncated=true", "success=false"),
		logged(13, "event.name=gemini_cli.tool_call", "session.id=g", "function_name=mcp_git_log", "mcp_server_name=git", "function_args={}"),
	}, ",")+"]}]}]}")
	const want = `s prompt go
s call f {"a":1}
s result f "ok"
s call g {"a":"it's \"x\"","b":null}
s result g cut
s call git log {}
s result git log []
s call db query {"q":1}
s result db query cut
s call Bash cut
s result Bash failed denied cut
c call shell {}
c result shell "x" failed cut
g call git log {}
g result git log cut`
	if got := s.stop(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestWindowOrdersAndAnOutageLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSink(t, 2*time.Second)
		s.down.Store(true)
		s.post("/v1/traces", spans(tool(3, "second"), span(9, 0, "agent", "session.id=s")))
		time.Sleep(time.Second)
		s.post("/v1/traces", spans(tool(2, "first")))
		s.post("/v1/traces", spans(tool(1, "theirs")), "Tenant", "other")
		time.Sleep(5 * time.Second)
		if answer := s.post("/v1/traces", spans(tool(4, "refused"))); answer.Code != http.StatusServiceUnavailable {
			t.Errorf("while publishing fails, the answer is %d", answer.Code)
		}
		s.down.Store(false)
		time.Sleep(5 * time.Second)
		s.post("/v1/traces", spans(tool(1, "late")))
		const trace = "other 000000000000000000000000000000ab"
		const want = "s call first {}\ns result first 1\ns call second {}\ns result second 1\n" +
			trace + " call theirs {}\n" + trace + " result theirs 1\ns call late {}\ns result late 1"
		if got := s.stop(); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	})
}

func TestAnswers(t *testing.T) {
	var bomb bytes.Buffer
	w, _ := gzip.NewWriterLevel(&bomb, gzip.BestSpeed)
	_, _ = w.Write(make([]byte, maxRequest+1))
	_ = w.Close()
	s := newSink(t, 0)
	defer s.stop()
	s.down.Store(true)
	for _, c := range []struct {
		answer *httptest.ResponseRecorder
		status int
		body   string
	}{
		{s.post("/v1/traces", "\uFEFF"+`{"later":1}`), 200, "{}"},
		{s.post("/v1/metrics", `{"resourceMetrics":[]}`), 200, "{}"},
		{s.post("/v1/traces", `{"resourceSpans":"private"}`), 400, "in JSON (line 1:18)"},
		{s.post("/v1/logs", "\xff\xff", "Content-Type", "application/x-protobuf"), 400, "in protobuf"},
		{s.post("/v1/traces", "{}", "Content-Type", "text/plain"), 415, "Content-Type must be"},
		{s.post("/v1/traces", bomb.String(), "Content-Encoding", "gzip"), 413, "64 MiB"},
		{s.post("/v1/traces", spans(tool(1, "f"))), 503, "again"},
	} {
		if body := c.answer.Body.String(); c.answer.Code != c.status || !strings.Contains(body, c.body) || strings.Contains(body, "private") {
			t.Errorf("got %d %s, want %d %s", c.answer.Code, body, c.status, c.body)
		}
	}
}

func TestRealExports(t *testing.T) {
	const samples = "../../../../shared/formats/otlp/"
	for name, want := range map[string]string{
		"claude-code.json":             "Bash",
		"google-adk-openllmetry.json":  "helm_list_releases",
		"openinference-langchain.json": "tavily_search tavily_extract",
		"openinference-llm-only.json":  "",
		"vercel-ai-genai.json":         "lookup_order read_file send_email",
		"vercel-ai-legacy.json":        "lookup_order read_file send_email",
	} {
		body, err := os.ReadFile(samples + name)
		if err != nil {
			t.Skip("the samples are not beside the checkout")
		}
		// The request is sent twice, as after a lost answer, and must give what the file gives.
		s := newSink(t, time.Minute)
		s.post("/v1/traces", string(body))
		s.post("/v1/traces", string(body))
		s.stop()
		var calls []string
		for item := range (eventfile.Files{Paths: []string{samples + name}, Recognise: Recognise}).All {
			e, err := item.Event()
			if err != nil || len(s.events) == 0 || !bytes.Equal(e.AppendJSON(nil), s.events[0].AppendJSON(nil)) {
				t.Fatalf("%s: the receiver did not give %s, %v", name, e.AppendJSON(nil), err)
			}
			if s.events = s.events[1:]; e.Kind == schemas.KindCall {
				calls = append(calls, e.Tool)
			}
		}
		if got := strings.Join(calls, " "); got != want || len(s.events) > 0 {
			t.Errorf("%s: got %s and %d events too many, want %s", name, got, len(s.events), want)
		}
	}
}

// FuzzRequest checks that whatever comes out is an event that the collector would take.
func FuzzRequest(f *testing.F) {
	f.Add([]byte(spans(tool(1, "f"), span(2, 2, "running tool", "tool.name=g", `input.value={'a': '\x41', 'b': True}`))), true)
	f.Add([]byte("\x0a\x06\x12\x04\x12\x02\x2a\x00"), false)
	f.Fuzz(func(t *testing.T, body []byte, isJSON bool) {
		var s sorter
		for _, decode := range []func([]byte, bool) ([]record, error){decodeTraces, decodeLogs} {
			records, _ := decode(body, isJSON)
			s.add(hold(records, ""), time.Time{})
		}
		for _, e := range s.release(time.Time{}, 0) {
			if _, err := schemas.ParseEvent(e.AppendJSON(nil)); err != nil {
				t.Errorf("%s: %v", e.AppendJSON(nil), err)
			}
		}
		if len(s.held) > 0 || s.size != 0 {
			t.Errorf("%d records of %d bytes are still held", len(s.held), s.size)
		}
	})
}

func TestFileNamesWhatItCannotRead(t *testing.T) {
	const input = "{\"resourceSpans\":[]}\n{}\n{\"session\":\"s\",\"kind\":\"end\"}\n{\n  \"resourceSpans\": [\n  ],\n}"
	var got []string
	for item := range (eventfile.Files{Paths: []string{"-"}, Stdin: strings.NewReader(input), Recognise: Recognise}).All {
		_, err := item.Event()
		got = append(got, fmt.Sprint(err))
	}
	if len(got) != 2 || got[0] != "stdin:3: "+eventfile.ErrMixed.Error() || !strings.HasPrefix(got[1], "stdin:7: invalid JSON") {
		t.Errorf("got %q", got)
	}
}

func TestCallsThatShareAnIDStayApart(t *testing.T) {
	logged := func(second int) string {
		return fmt.Sprintf(`{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"timeUnixNano":"%d000000000",%s}]}]}]}`, second,
			attributeList([]string{"event.name=codex.tool_result", "conversation.id=c", "tool_name=sh", "call_id=call_0", "arguments={}"}))
	}
	spanned := func(id int) string {
		return spans(span(id, 0, "execute_tool sh", "gen_ai.tool.name=sh", "gen_ai.tool.call.id=functions.sh:0", "gen_ai.tool.call.arguments={}"))
	}
	s := newSink(t, time.Minute)
	for _, n := range []int{1, 2, 2, 1} {
		s.post("/v1/logs", logged(n))
		s.post("/v1/traces", spanned(n+2))
	}
	s.stop()
	ids := map[string]bool{}
	for _, e := range s.events {
		ids[e.ID] = true
	}
	if len(s.events) != 8 || len(ids) != 8 || !ids["call:call_0@"] || !ids["call:functions.sh:0"] {
		t.Errorf("%d events, with the ids %v", len(s.events), ids)
	}
}

func TestTooManyValuesAreRefusedUnread(t *testing.T) {
	s := newSink(t, 0)
	defer s.stop()
	inner := strings.Repeat("\x12\x00", mostMessages)
	for range 2 {
		inner = string(protowire.AppendString([]byte{0x12}, inner))
	}
	for media, body := range map[string]string{
		"application/json":       spans(strings.Repeat("{},", mostMessages) + "{}"),
		"application/x-protobuf": "\x0a" + inner[1:],
	} {
		if answer := s.post("/v1/traces", body, "Content-Type", media); answer.Code != http.StatusRequestEntityTooLarge {
			t.Errorf("%s: got %d %s", media, answer.Code, answer.Body)
		}
	}
}
