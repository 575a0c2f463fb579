//go:build unix

package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/emittest"
)

func TestBytesAndStatusPassEvenWithBrokenSettings(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.write("broken.yaml", "ulr: x")
	const input = "{\"id\":1.0, \"a\":\"<\\u00e9>\"}\r\nnot JSON \xff\n{ no newline"
	for _, flag := range []string{"--out=events", "--config=broken.yaml"} {
		got := m.run(m.emit("proxy", flag, "--", "sh", "-c", "cat; echo log >&2; exit 7"), input)
		if got.stdout != input || got.status != 7 || !strings.HasSuffix(got.stderr, "log\n") || strings.Contains(got.stderr, "unwatched") != (flag != "--out=events") {
			t.Errorf("%s: %+v", flag, got)
		}
	}
	if got := m.run(m.emit("proxy", "--out=events", "no-such-server"), ""); got.status != 127 || !strings.Contains(got.stderr, "no-such-server") {
		t.Errorf("%+v", got)
	}
}

func TestSignalsPassBothWays(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGUSR1} {
		cmd := newMachine(t).emit("proxy", "--out=events", "--", "sh", "-c", "echo ready; exec sleep 100")
		stdout, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		_, err = bufio.NewReader(stdout).ReadString('\n')
		must(t, err)
		must(t, cmd.Process.Signal(sig))
		_ = cmd.Wait()
		if status := cmd.ProcessState.Sys().(syscall.WaitStatus); !status.Signaled() || status.Signal() != sig {
			t.Errorf("after %v: %v", sig, cmd.ProcessState)
		}
	}
}

func TestALargeResultAndASlowCallPass(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	// The SDK's client has a size limit of its own, so this one is played by hand.
	large := `{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"` + strings.Repeat("lorem ipsum ", 20<<20/12) + `the end"}]}}` + "\n"
	m.write("large", large)
	got := m.run(m.emit("proxy", "--out=events", "--name=big", "sh", "-c", "read request; cat large"), `{"id":1,"method":"tools/call","params":{"name":"get"}}`+"\n")
	events := emittest.ReadFile(t, m.path("events"))
	if got.stdout != large || emittest.Outline(events) != "call big get, result big get" || !events[1].Truncated || !strings.Contains(string(events[1].Result), "the end") {
		t.Errorf("%d bytes passed, with the events %s; %s", len(got.stdout), emittest.Outline(events), got.stderr)
	}
	// The call outlasts the proxy's own timers.
	if text, _ := call(t, m.proxied(testServer(t), "--out=events"), "echo", arguments{"text": "late", "delay": "3s"}); text != "late" {
		t.Error(text)
	}
}

func TestTheReferenceServersAnswerAlikeAndShareASession(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.write("docs/note.txt", "héllo <&>\n")
	type step struct {
		tool string
		args arguments
	}
	for _, c := range []struct {
		server []string
		steps  []step
	}{
		{[]string{tool(t, "mcp-server-everything")}, []step{
			{"get-sum", arguments{"a": 1, "b": 2}}, {"get-tiny-image", arguments{}}, {"trigger-sampling-request", arguments{"prompt": "hi"}},
		}},
		// The shell stands between this client and the proxy, as it does for some real ones.
		{[]string{tool(t, "mcp-server-filesystem"), m.path("docs")}, []step{
			{"read_text_file", arguments{"path": m.path("docs/note.txt")}}, {"read_text_file", arguments{"path": m.path("docs/missing")}},
		}},
	} {
		var answers [2][]any
		behindShell := m.command("sh", append([]string{"-c", `"$@"; true`, "sh", emitPath(), "proxy", "--out=events", "--"}, c.server...)...)
		for i, session := range []*mcp.ClientSession{m.connect(m.command(c.server[0], c.server[1:]...)), m.connect(behindShell)} {
			for _, s := range c.steps {
				result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: s.tool, Arguments: s.args})
				must(t, err)
				answers[i] = append(answers[i], result)
			}
			tools, err := session.ListTools(t.Context(), nil)
			must(t, err)
			answers[i] = append(answers[i], tools)
		}
		if !reflect.DeepEqual(answers[0], answers[1]) {
			both, _ := json.Marshal(answers)
			t.Errorf("the answers differ: %s", both)
		}
	}
	events := emittest.ReadFile(t, m.path("events"))
	got := regexp.MustCompile(` mcp-servers/everything| secure-filesystem-server`).ReplaceAllString(emittest.Outline(events), "")
	const want = "tools, call get-sum, result get-sum, call get-tiny-image, result get-tiny-image, " +
		"call trigger-sampling-request, prompt sampling/createMessage, result trigger-sampling-request, tools, " +
		"call read_text_file, result read_text_file, call read_text_file, result read_text_file error, tools"
	if last := events[len(events)-1]; got != want || events[0].Session != last.Session || events[0].ServerID == last.ServerID {
		t.Errorf("got %s, in %s and %s", got, events[0].Session, last.Session)
	}
}

func freeAddress(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// TestConformance runs the official suite, whose client is the TypeScript SDK, on the Go SDK's server for it.
func TestConformance(t *testing.T) {
	t.Parallel()
	suite := tool(t, "conformance")
	server, err := build("github.com/modelcontextprotocol/go-sdk/conformance/everything-server", "everything-server")
	must(t, err)
	m := newMachine(t)
	address := freeAddress(t)
	m.start(m.command(server, "-http", address, "-stateless=false"))
	bustest.Eventually(t, "the server", func() bool {
		conn, err := net.DialTimeout("tcp", address, time.Second)
		return err == nil && conn.Close() == nil
	})
	var checks [2][]string
	for i, url := range []string{"http://" + address + "/mcp", m.listen("--out=events", "--upstream=http://"+address+"/mcp")} {
		results := t.TempDir()
		out := m.run(m.command(suite, "server", "--suite=all", "--url", url, "--output-dir", results), "")
		files, _ := filepath.Glob(filepath.Join(results, "*", "checks.json"))
		for _, file := range files {
			var scenario []struct{ ID, Status string }
			data, err := os.ReadFile(file)
			must(t, errors.Join(err, json.Unmarshal(data, &scenario)))
			for _, check := range scenario {
				checks[i] = append(checks[i], check.ID+" "+check.Status)
			}
		}
		slices.Sort(checks[i])
		if passed := strings.Count(strings.Join(checks[i], " "), "SUCCESS"); passed < 30 {
			t.Fatalf("only %d checks passed: %.2000s", passed, out.stderr)
		}
		t.Log(out.stdout[strings.LastIndex(out.stdout, "Total"):])
	}
	if !slices.Equal(checks[0], checks[1]) {
		t.Errorf("without the proxy: %v\nwith it: %v", checks[0], checks[1])
	}
	if got := emittest.Outline(emittest.ReadFile(t, m.path("events"))); !strings.Contains(got, "result mcp-conformance-test-server test_simple_text") {
		t.Error(got)
	}
}
