//go:build unix

// Package costtest holds that no shape of input costs an emitter or the collector more than its size explains.
package costtest

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/internal/eventfile"
	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/internal/shapetest"
	"github.com/chainwatch/chainwatch/producers/client"
	"github.com/chainwatch/chainwatch/producers/hook"
	"github.com/chainwatch/chainwatch/producers/otlp"
	"github.com/chainwatch/chainwatch/producers/proxy"
	"github.com/chainwatch/chainwatch/producers/transcript"
	"github.com/chainwatch/chainwatch/schemas"
)

var (
	size  = flag.Int("size", 4<<20, "the larger size, in bytes, of BenchmarkShapes")
	match = flag.String("shapes", "", "make BenchmarkShapes take only the shapes whose name holds this")
)

// reader takes an input with @ in each place where content can go. The content is JSON, and @@ is the same as a string.
type reader struct {
	name, input string
	read        func(t testing.TB, input string)
}

func readers() []reader {
	const attribute = `{"key":"%s","value":{"stringValue":@@}}`
	span := func(attributes ...string) string {
		return `{"resourceSpans":[{"scopeSpans":[{"spans":[{"name":"execute_tool a","attributes":[` + strings.Join(attributes, ",") + "]}]}]}]}"
	}
	const isTool = `{"key":"gen_ai.tool.name","value":{"stringValue":"a"}}`
	return []reader{
		{"events", `{"session":"s","kind":"call","args":@,"result":@}`, readEvents},
		{"hook", `{"session_id":"s","hook_event_name":"PostToolUse","tool_name":"a","tool_input":@,"tool_response":@}`, readHook},
		{"Cursor's hook", `{"conversation_id":"s","cursor_version":"1","hook_event_name":"postToolUse","tool_input":@@,"tool_output":@@,"workspace_roots":@}`, readHook},
		{"proxy", `{"id":1,"method":"tools/call","params":{"name":"a","arguments":@}}` + "\n" + `{"id":2,"result":{"data":1,"content":@}}` + "\n@\n", readProxy},
		{"Claude Code", `{"type":"user","sessionId":"s","message":{"content":[{"type":"tool_use","id":"a","input":@},{"type":"tool_result","tool_use_id":"a","content":@}]}}` +
			"\n" + `{"type":"user","sessionId":"s","message":{"content":@}}`, readEvents},
		{"Codex", `{"type":"response_item","payload":{"type":"custom_tool_call","name":"exec","call_id":"a","input":@@}}` + "\n" +
			`{"type":"event_msg","payload":{"item":{"type":"CommandExecution","id":"b","command":@}}}`, readEvents},
		{"Gemini CLI", `{"sessionId":"s","projectHash":"p","messages":@}` + "\n" + `{"type":"gemini","id":"m","toolCalls":[{"id":"a","args":@,"result":@}]}`, readEvents},
		{"messages", `{"tools":@,"messages":[{"role":"assistant","tool_calls":@},{"role":"tool","content":@}]}`, readEvents},
		{"messages with calls as text", `{"messages":[{"role":"assistant","content":@@},{"role":"user","content":@},{"role":"assistant","parts":@},{"role":"tool"}]}`, readEvents},
		{"opencode", `{"info":{"id":"s"},"messages":[{"parts":@},{"parts":[{"type":"tool","state":{"input":@,"output":@}}]}]}`, readEvents},
		{"OTLP call", span(isTool, fmt.Sprintf(attribute, "input.value"), fmt.Sprintf(attribute, "output.value")), readOTLP},
		{"OTLP messages", span(fmt.Sprintf(attribute, "gen_ai.input.messages")), readOTLP},
	}
}

func (r reader) fill(e schemas.Event) string {
	content := string(e.Args) + string(e.Result) + string(e.Tools)
	if len(e.Text+e.Instructions+e.Tool) > len(content) {
		content = rawjson.Quote(e.Text + e.Instructions + e.Tool)
	}
	return strings.NewReplacer("@@", rawjson.Quote(content), "@", content).Replace(r.input)
}

func readEvents(t testing.TB, input string) {
	count := 0
	for item := range (eventfile.Files{Paths: []string{"-"}, Stdin: strings.NewReader(input), Recognise: transcript.Recognise}).All {
		if _, err := item.Event(); err == nil {
			count++
		}
	}
	if count == 0 && len(input) < schemas.MaxEventBytes {
		t.Errorf("no event in %.200s", input)
	}
}

// emitter leaves out redaction, which has cost tests of its own.
func emitter(t testing.TB) *client.Client {
	cfg := client.DefaultConfig()
	cfg.URL, cfg.Dir, cfg.KeepSecrets = "file:"+os.DevNull, "", true
	events, err := client.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	return events
}

func readHook(t testing.TB, input string) {
	if _, err := hook.Handle(t.Context(), hook.Config{Agent: "claude-code", Dir: t.TempDir()}, emitter(t), []byte(input)); err != nil {
		t.Error(err)
	}
}

// readProxy has a server that echoes, so each message passes both ways.
func readProxy(t testing.TB, input string) {
	var out bytes.Buffer
	out.Grow(len(input))
	cfg := proxy.Config{Base: schemas.Event{Session: "s"}, Warn: func(err error) { t.Error(err) }}
	if _, err := proxy.Stdio(cfg, emitter(t), exec.Command("cat"), strings.NewReader(input), &out, nil); err != nil || out.Len() != len(input) {
		t.Errorf("%d of %d bytes passed: %v", out.Len(), len(input), err)
	}
}

func readOTLP(t testing.TB, input string) {
	receiver := otlp.NewReceiver(otlp.Config{}, func(*http.Request) string { return "" }, func(context.Context, []schemas.Event) error { return nil })
	request, answer := httptest.NewRequest(http.MethodPost, "/v1/traces", strings.NewReader(input)), httptest.NewRecorder()
	request.Header.Set("Content-Type", "application/json")
	if receiver.ServeHTTP(answer, request); answer.Code != http.StatusOK {
		t.Errorf("got %d %s", answer.Code, answer.Body)
	}
}

// allocated returns the bytes that reading allocates for each byte of input.
func allocated(t testing.TB, read func(testing.TB, string), input string) float64 {
	const fixed = 1 << 20 // Buffers.
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	read(t, input)
	runtime.ReadMemStats(&after)
	return (float64(after.TotalAlloc-before.TotalAlloc) - fixed) / float64(len(input))
}

const mostAllocated = 150

func TestAllocationsAreBoundedBySize(t *testing.T) {
	shapes, random := shapetest.Shapes(), rand.New(rand.NewPCG(1, 2))
	for range 30 {
		shapes = append(shapes, shapetest.Random(random))
	}
	for _, shape := range shapes {
		if strings.HasPrefix(shape.Name, "labelled secrets") {
			continue // The ids of converted events come from redacted text, and here the redactor's own cost would show.
		}
		event := shape.Event(32 << 10)
		for _, r := range readers() {
			if got := allocated(t, r.read, r.fill(event)); got > mostAllocated {
				t.Errorf("%s, %s: %.0f bytes for each byte", r.name, shape.Name, got)
			}
		}
	}
}

// Here a long text is given once, and many small records could each repeat it.
func TestLongNamesAreNotMultiplied(t *testing.T) {
	for _, r := range []reader{
		{"Claude Code", `{"type":"user","sessionId":@@,"cwd":@@,"uuid":@@,"message":{"content":[@{"type":"tool_use"},@{}]}}`, readEvents},
		{"Codex", `{"type":"session_meta","payload":{"id":@@,"cwd":@@}}` + "\n" + `@{"type":"function_call"}` + "\n@", readEvents},
		{"Gemini CLI", `{"sessionId":@@,"projectHash":"p","messages":[{"id":@@,"toolCalls":[@{"name":"a"},@{}]}]}`, readEvents},
		{"messages", `{"session_id":@@,"messages":[@{"role":"tool"},@{}]}`, readEvents},
		{"proxy", `{"id":1,"result":{"instructions":@@}}` + "\n" + `@{"result":{"tools":[]}}` + "\n@", readProxy},
		{"OTLP", `{"resourceSpans":[{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":@@}}]},"scopeSpans":[{"spans":[` +
			`@{"name":"claude_code.tool","attributes":[{"key":"tool_use_id","value":{"stringValue":"id-#"}}]},@{}]}]}]}`, readOTLP},
	} {
		parts := strings.Split(strings.ReplaceAll(r.input, "@@", rawjson.Quote(strings.Repeat("n", 100_000))), "@")
		var many strings.Builder
		for n := range 300 {
			many.WriteString(strings.ReplaceAll(parts[1], "#", fmt.Sprint(n)))
		}
		if got := allocated(t, r.read, parts[0]+many.String()+parts[2]); got > mostAllocated {
			t.Errorf("%s: %.0f bytes for each byte", r.name, got)
		}
	}
}

func cpu(read func()) time.Duration {
	used := func() time.Duration {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	runtime.GC()
	before := used()
	read()
	return used() - before
}

// BenchmarkShapes gives each reader's worst shape: by the CPU time for a MiB of input, and by its growth from a tenth of the size.
func BenchmarkShapes(b *testing.B) {
	for _, r := range readers() {
		b.Run(r.name, func(b *testing.B) {
			var slowest, steepest float64
			var slowestName, steepestName string
			for b.Loop() {
				for _, shape := range shapetest.Shapes() {
					if !strings.Contains(shape.Name, *match) {
						continue
					}
					small, large := r.fill(shape.Event(*size/10)), r.fill(shape.Event(*size))
					if len(large) < 2*len(small) {
						continue // This reader has no place for the shape.
					}
					less := cpu(func() {
						for range 10 {
							r.read(b, small)
						}
					}) / 10
					more := cpu(func() { r.read(b, large) })
					if rate := more.Seconds() * 1000 / (float64(len(large)) / (1 << 20)); rate > slowest {
						slowest, slowestName = rate, shape.Name
					}
					if growth := float64(more) / float64(less); growth > steepest {
						steepest, steepestName = growth, shape.Name
					}
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(slowest, "CPU-ms/MiB")
			b.ReportMetric(steepest, "growth")
			b.Logf("slowest: %s; steepest: %s", slowestName, steepestName)
		})
	}
}
