package proxy

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/chainwatch/chainwatch/internal/emittest"
	"github.com/chainwatch/chainwatch/schemas"
)

// recorder keeps events and, when enforcing, blocks those that hold emittest.Hostile.
type recorder struct {
	enforce bool
	mu      sync.Mutex
	events  []schemas.Event
}

func (r *recorder) Enforcing() bool { return r.enforce }

func (r *recorder) Emit(event schemas.Event) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, event)
	return nil
}

func (r *recorder) Check(_ context.Context, event schemas.Event) (schemas.Verdict, error) {
	return schemas.Verdict{Block: r.enforce && bytes.Contains(event.AppendJSON(nil), []byte(emittest.Hostile)), Reason: "X"}, r.Emit(event)
}

func (r *recorder) all() []schemas.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.events)
}

// pipes is a stdio proxy that is fed by hand.
type pipes struct {
	recorder
	toServer, toClient strings.Builder
}

// converse plays lines that start with ">" from the client, and the others from the server.
func converse(t testing.TB, cfg Config, enforce bool, lines ...string) *pipes {
	t.Helper()
	p := &pipes{recorder: recorder{enforce: enforce}}
	cfg.Warn = func(err error) { t.Error(err) }
	tap := newTap(cfg, p, "", "")
	for _, line := range lines {
		pump := tap.serverPump(&p.toClient)
		if strings.HasPrefix(line, ">") {
			line, pump = line[1:], tap.clientPump(&p.toServer, &p.toClient)
		}
		if err := pump.run(strings.NewReader(line + "\n")); err != nil {
			t.Fatal(err)
		}
	}
	tap.abandon(conversation{})
	return p
}

func ask(id, method, params string) string {
	return `>{"jsonrpc":"2.0","id":` + id + `,"method":"` + method + `","params":` + params + "}"
}

func callTool(id, name string) string { return ask(id, "tools/call", `{"name":"`+name+`"}`) }

func answer(id, result string) string {
	return `{"jsonrpc":"2.0","id":` + id + `,"result":` + result + "}"
}

func text(content string) string { return `{"content":[{"type":"text","text":"` + content + `"}]}` }

func TestConversations(t *testing.T) {
	for name, c := range map[string]struct {
		lines []string
		want  string
	}{
		"ids have types, and answers any order": {
			[]string{callTool("1", "a"), callTool(`"1"`, "b"), answer(`"1"`, text("")), `{"id":1,"error":{"code":1,"message":"no"}}`},
			"call a, call b, result b, result a error"},
		"the server's own ids are apart": {
			[]string{callTool("1", "a"), ask("1", "sampling/createMessage", `{"systemPrompt":"hi"}`)[1:], ">" + answer("1", "{}"), answer("1", text(""))},
			"call a, prompt sampling/createMessage, result a"},
		"a batch": {
			[]string{">[" + callTool("1", "a")[1:] + "," + callTool("2", "b")[1:] + "]", "[" + answer("2", text("")) + "," + answer("1", text("")) + "]"},
			"call a, call b, result b, result a"},
		"resources and prompts": {
			[]string{ask("1", "resources/read", `{"uri":"file:///a"}`), answer("1", `{"contents":[]}`), ask("2", "prompts/get", `{"name":"p"}`), answer("2", `{"messages":[]}`)},
			"call resources/read, result resources/read, call prompts/get, result prompts/get"},
		"a resumed call counts once": {
			[]string{callTool("1", "a"), answer("1", `{"resultType":"input_required","requestState":"x"}`), ask("2", "tools/call", `{"name":"a","requestState":"x"}`), answer("2", text(""))},
			"call a, result a"},
		"a polled task": {
			[]string{callTool("1", "a"), answer("1", `{"resultType":"task","taskId":"t"}`),
				ask("2", "tasks/get", `{"taskId":"t"}`), answer("2", `{"result":`+text("")+"}"), ask("3", "tasks/get", `{"taskId":"t"}`), answer("3", `{"result":`+text("")+"}")},
			"call a, result a"},
		"a task of 2025-11-25": {
			[]string{ask("1", "tools/call", `{"name":"a","task":{}}`), answer("1", `{"task":{"taskId":"t"}}`), ask("2", "tasks/result", `{"taskId":"t"}`), answer("2", text(""))},
			"call a, result a"},
		"an answer after a cancellation": {
			[]string{callTool("1", "a"), `>{"method":"notifications/cancelled","params":{"requestId":1}}`, answer("1", text(""))},
			"call a, result a cancelled, result a"},
		"never answered":     {[]string{callTool("1", "a")}, "call a, result a cancelled"},
		"a repeated key":     {[]string{ask("1", "tools/call", `{"name":"a","Name":"b","name":"c"}`), answer("1", text(""))}, "call c, result c"},
		"stray output":       {[]string{callTool("1", "a"), "[info starting\n{ oops\n" + answer("1", text(""))}, "call a, result a"},
		"spread over lines":  {[]string{callTool("1", "a"), strings.ReplaceAll(answer("1", text("")), ",", ",\r\n")}, "call a, result a"},
		"two on a line":      {[]string{callTool("1", "a"), `{"method":"ping"}` + "\r" + answer("1", text(""))}, "call a, result a"},
		"a cached tool list": {[]string{ask("0", "server/discover", "{}"), answer("0", `{"instructions":"x"}`), callTool("1", "a"), answer("1", text(""))}, "tools, call a, result a"},
	} {
		for _, enforce := range []bool{false, true} {
			p := converse(t, Config{}, enforce, c.lines...)
			var sent, answered string
			for _, line := range c.lines {
				if line[0] == '>' {
					sent += line[1:] + "\n"
				} else {
					answered += line + "\n"
				}
			}
			if got := emittest.Outline(p.events); got != c.want || p.toServer.String() != sent || p.toClient.String() != answered {
				t.Errorf("%s: got %s\n%s%s", name, got, &p.toServer, &p.toClient)
			}
		}
	}
}

func TestBlocks(t *testing.T) {
	refused := func(what string) string {
		return `"content":[{"type":"text","text":"chainwatch blocked this ` + what + `: X"}],"isError":true}`
	}
	for name, c := range map[string]struct {
		lines []string
		want  string
	}{
		"a call":        {[]string{callTool("9007199254740993", "HOSTILE")}, answer("9007199254740993", "{"+refused("call"))},
		"a modern call": {[]string{ask("1", "tools/call", `{"name":"HOSTILE","_meta":{"`+metaPrefix+`protocolVersion":"2026-07-28"}}`)}, answer("1", `{"resultType":"complete",`+refused("call"))},
		"a spread call": {[]string{strings.ReplaceAll(callTool("1", "HOSTILE"), ",", ",\n")}, answer("1", "{"+refused("call"))},
		"a batch": {[]string{">[" + callTool("1", "a")[1:] + "," + callTool("2", "HOSTILE")[1:] + "]"},
			"[" + answer("1", "{"+refused("call")) + "," + answer("2", "{"+refused("call")) + "]"},
		"a result": {[]string{callTool("1", "a"), answer("1", text("HOSTILE"))}, answer("1", "{"+refused("result"))},
		"a resource": {[]string{ask("1", "resources/read", `{"uri":"a"}`), answer("1", `{"contents":[{"text":"HOSTILE"}]}`)},
			`{"jsonrpc":"2.0","id":1,"error":{"code":-31403,"message":"chainwatch blocked this result: X"}}`},
		"a task's result": {[]string{callTool("1", "a"), answer("1", `{"resultType":"task","taskId":"t"}`), `{"method":"notifications/tasks","params":{"taskId":"t","result":` + text("HOSTILE") + "}}"},
			`"result":{"resultType":"complete",` + refused("result") + "}}"},
	} {
		p := converse(t, Config{}, true, c.lines...)
		if !strings.HasSuffix(p.toClient.String(), c.want+"\n") || strings.Contains(p.toServer.String()+p.toClient.String(), "HOSTILE") {
			t.Errorf("%s: the server got %s, and the client %s", name, &p.toServer, &p.toClient)
		}
	}
}

func TestToolsOnlyLeavesCallsToTheHooks(t *testing.T) {
	p := converse(t, Config{ToolsOnly: true}, true, ask("1", "tools/list", "{}"), answer("1", `{"tools":[]}`), callTool("2", "HOSTILE"), answer("2", text("")))
	if got := emittest.Outline(p.events); got != "tools" {
		t.Error(got)
	}
}

// TestTheSpecsExamples puts each example, pretty-printed as it is, in its place in a conversation.
func TestTheSpecsExamples(t *testing.T) {
	const called = "call a, result a"
	call := callTool("1", "a")
	block := func(s string) []string { return []string{call, answer("1", `{"content":[`+s+"]}")} }
	fromClient := func(s string) []string { return []string{">" + s} }
	fromServer := func(s string) []string { return []string{s} }
	places := map[string]struct {
		lines func(sample string) []string
		want  string
	}{
		"TextContent": {block, called}, "ImageContent": {block, called}, "AudioContent": {block, called},
		"EmbeddedResource": {block, called}, "ResourceLink": {block, called},
		"CallToolResult":         {func(s string) []string { return []string{call, answer("1", s)} }, called},
		"CallToolResultResponse": {func(s string) []string { return []string{callTool(`"call-tool-example"`, "a"), s} }, called},
		"CallToolRequest":        {fromClient, "call "},
		"CallToolRequestParams":  {func(s string) []string { return []string{ask("1", "tools/call", s)} }, "call "},
		"InputRequiredResult": {func(s string) []string {
			return []string{call, answer("1", s), ask("2", "tools/call", `{"name":"a","requestState":""}`), answer("2", text(""))}
		}, "call a, "},
		"InputResponses": {func(s string) []string {
			return []string{ask("1", "tools/call", `{"name":"a","inputResponses":`+s+"}"), answer("1", text(""))}
		}, called},
		"Tool":                        {func(s string) []string { return []string{answer("1", `{"tools":[`+s+"]}")} }, "tools"},
		"ListToolsResult":             {func(s string) []string { return []string{ask("1", "tools/list", "{}"), answer("1", s)} }, "tools"},
		"ListToolsResultResponse":     {fromServer, "tools"},
		"ListToolsRequest":            {fromClient, ""},
		"DiscoverRequest":             {fromClient, ""},
		"SubscriptionsListenRequest":  {fromClient, ""},
		"CancelledNotification":       {fromClient, ""},
		"DiscoverResultResponse":      {fromServer, ""},
		"ProgressNotification":        {fromServer, ""},
		"ToolListChangedNotification": {fromServer, ""},
	}
	paths, _ := filepath.Glob(emittest.Shared(t, "formats/mcp") + "/*/*.json")
	for _, path := range paths {
		data, err := os.ReadFile(path)
		kind := filepath.Base(filepath.Dir(path))
		place, known := places[kind]
		if err != nil || !known {
			t.Fatal(path, err)
		}
		sample := strings.TrimSpace(string(data))
		p := converse(t, Config{}, true, place.lines(sample)...)
		got := emittest.Outline(p.events)
		if !strings.HasPrefix(got, place.want) || place.want == "" && got != "" || strings.Count(got, "call ") > 1 || !strings.Contains(p.toServer.String()+p.toClient.String(), sample) {
			t.Errorf("%s: got %q", path, got)
			continue
		}
		if place.want != called && place.want != "tools" || strings.HasSuffix(kind, "Response") || kind == "ListToolsResult" || kind == "InputResponses" {
			continue
		}
		last := p.events[len(p.events)-1]
		media := kind == "ImageContent" || kind == "AudioContent"
		content := slices.Concat(last.Result, last.Tools)
		if whole := strings.Contains(string(content), sample); whole == media || last.Truncated != media || !json.Valid(content) {
			t.Errorf("%s: reported as %s", path, content)
		}
	}
}

// FuzzLines holds that, with nothing to block, any bytes pass unchanged and cause no internal error.
func FuzzLines(f *testing.F) {
	f.Add(callTool("1", "a")[1:], answer("1", `{"content":[{"type":"image","data":"AA"}]}`), true)
	f.Add("[{\n}]\r\n\xff", `{"id":"1","result":{"task":{"taskId":"t"},"inputRequests":{"a":{"method":"elicitation/create","params":{"url":"\"`, false)
	f.Fuzz(func(t *testing.T, sent, answered string, enforce bool) {
		p := converse(t, Config{}, enforce, ">"+sent, " "+answered)
		blocked := strings.Contains(p.toClient.String(), "chainwatch blocked") || strings.Contains(sent+answered, emittest.Hostile)
		if !blocked && (p.toServer.String() != sent+"\n" || p.toClient.String() != " "+answered+"\n") {
			t.Errorf("passed as %q and %q", &p.toServer, &p.toClient)
		}
	})
}

// FuzzEvents holds that a stream's bytes pass unchanged, and are read alike however they are cut up.
func FuzzEvents(f *testing.F) {
	f.Add(": ping\n\nid: 1\r\ndata: a\r\ndata: b\r\n\r\nevent: endpoint\rdata:/x\r\rdata: cut")
	f.Fuzz(func(t *testing.T, stream string) {
		var seen [2]string
		for i, from := range []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream))} {
			var out strings.Builder
			err := copyEvents(&out, from, func(name, data string) string {
				seen[i] += name + "=" + data + ";"
				return ""
			})
			if err != nil || out.String() != stream {
				t.Fatalf("passed as %q: %v", &out, err)
			}
		}
		if seen[0] != seen[1] {
			t.Errorf("read as %q and as %q", seen[0], seen[1])
		}
	})
}
