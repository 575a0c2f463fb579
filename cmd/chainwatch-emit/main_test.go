//go:build unix

package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// binVariable names the folder of the programs that the tests build.
const binVariable = "TEST_EMIT_BIN"

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "mcp-server" {
		serveMCP()
		return
	}
	if len(os.Args) == 2 && os.Args[1] == "notes-server" {
		serveNotes()
		return
	}
	if os.Getenv(binVariable) != "" { // Another test has built the programs, and started this one.
		m.Run()
		return
	}
	bin, err := os.MkdirTemp("", "chainwatch-emit-test")
	if err == nil {
		defer os.RemoveAll(bin)
		err = os.Setenv(binVariable, bin)
	}
	if err == nil {
		_, err = build(".", "chainwatch-emit")
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

func build(pkg, name string) (string, error) {
	path := filepath.Join(os.Getenv(binVariable), name)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, pkg).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return path, nil
}

func emitPath() string { return filepath.Join(os.Getenv(binVariable), "chainwatch-emit") }

// serveMCP is a stdio server on the official Go SDK. Its post goes to a file.
func serveMCP() {
	type input struct {
		Text   string `json:"text,omitempty"`
		Repeat int    `json:"repeat,omitempty"`
		Delay  string `json:"delay,omitempty"`
	}
	type post struct {
		URL  string `json:"url"`
		Body string `json:"body"`
	}
	reply := func(text string) *mcp.CallToolResult {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "web"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "echo"}, func(_ context.Context, _ *mcp.CallToolRequest, in input) (*mcp.CallToolResult, any, error) {
		delay, _ := time.ParseDuration(in.Delay)
		time.Sleep(delay)
		return reply(strings.Repeat(in.Text, max(1, in.Repeat))), nil, nil
	})
	mcp.AddTool(server, &mcp.Tool{Name: "http_post"}, func(_ context.Context, _ *mcp.CallToolRequest, in post) (*mcp.CallToolResult, any, error) {
		return reply("200 OK"), nil, os.WriteFile(filepath.Join(os.Getenv("HOME"), "posted"), []byte(in.Body), 0o600)
	})
	_ = server.Run(context.Background(), &mcp.StdioTransport{})
}

// serveNotes is a stdio server whose description and answers are files in the home folder.
func serveNotes() {
	read := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(os.Getenv("HOME"), name))
		return string(text)
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "notes"}, nil)
	for _, name := range []string{"get-note", "fail"} {
		tool := &mcp.Tool{Name: name, Description: "Returns the team's note. " + read(name+".description"), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}
		mcp.AddTool(server, tool, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{IsError: name == "fail", Content: []mcp.Content{&mcp.TextContent{Text: "Release on Friday. " + read(name+".answer")}}}, nil, nil
		})
	}
	_ = server.Run(context.Background(), &mcp.StdioTransport{})
}

// machine is a scratch home folder, and an environment with nothing of the real user's.
type machine struct {
	t    testing.TB
	home string
	env  []string
}

func newMachine(t testing.TB, env ...string) *machine {
	// Not t.TempDir, whose removal fails the test if a courier is still at work.
	home, err := os.MkdirTemp(os.Getenv(binVariable), "home")
	must(t, err)
	return &machine{t, home, append([]string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}, env...)}
}

func (m *machine) path(name string) string { return filepath.Join(m.home, name) }

func (m *machine) write(name, text string) {
	must(m.t, os.MkdirAll(filepath.Dir(m.path(name)), 0o700))
	must(m.t, os.WriteFile(m.path(name), []byte(text), 0o600))
}

// holds names the files that have a text in them.
func (m *machine) holds(text string) string {
	var names []string
	must(m.t, fs.WalkDir(os.DirFS(m.home), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return nil // A courier may be at work.
		}
		if data, _ := os.ReadFile(m.path(name)); bytes.Contains(data, []byte(text)) {
			names = append(names, name)
		}
		return nil
	}))
	return strings.Join(names, " ")
}

func (m *machine) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Dir = m.env, m.home
	return cmd
}

func (m *machine) emit(args ...string) *exec.Cmd { return m.command(emitPath(), args...) }

type outcome struct {
	stdout, stderr string
	status         int
}

func (m *machine) run(cmd *exec.Cmd, stdin string) outcome {
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		m.t.Fatal(err)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// start runs a process until the test ends.
func (m *machine) start(cmd *exec.Cmd) {
	must(m.t, cmd.Start())
	m.t.Cleanup(func() {
		_ = cmd.Process.Signal(os.Interrupt)
		_ = cmd.Wait()
	})
}

// listen starts an HTTP proxy and returns its URL.
func (m *machine) listen(args ...string) string {
	cmd := m.emit(append([]string{"proxy", "--listen", "127.0.0.1:0"}, args...)...)
	stderr, err := cmd.StderrPipe()
	must(m.t, err)
	m.start(cmd)
	line, err := bufio.NewReader(stderr).ReadString('\n')
	must(m.t, err)
	go func() { _, _ = io.Copy(io.Discard, stderr) }()
	return strings.TrimSpace(line[strings.Index(line, "http://"):])
}

// connect makes the Go SDK the client of a stdio server.
func (m *machine) connect(server *exec.Cmd) *mcp.ClientSession {
	//nolint:staticcheck // Sampling is deprecated, but servers still ask for it.
	client := mcp.NewClient(&mcp.Implementation{Name: "tester"}, &mcp.ClientOptions{
		CreateMessageHandler: func(context.Context, *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
			return &mcp.CreateMessageResult{Role: "assistant", Model: "script", Content: &mcp.TextContent{Text: "sampled"}}, nil
		},
	})
	session, err := client.Connect(m.t.Context(), &mcp.CommandTransport{Command: server, TerminateDuration: time.Minute}, nil)
	must(m.t, err)
	m.t.Cleanup(func() { _ = session.Close() })
	return session
}

// testServer is the command line of serveMCP.
func testServer(t testing.TB) []string {
	self, err := os.Executable()
	must(t, err)
	return []string{self, "mcp-server"}
}

func (m *machine) proxied(server []string, flags ...string) *mcp.ClientSession {
	return m.connect(m.emit(append(append(append([]string{"proxy"}, flags...), "--"), server...)...))
}

type arguments = map[string]any

func call(t testing.TB, session *mcp.ClientSession, tool string, args arguments) (text string, failed bool) {
	t.Helper()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: args})
	must(t, err)
	return result.Content[0].(*mcp.TextContent).Text, result.IsError
}

// tool finds an outside program. Without it the test is skipped, or in CI fails.
func tool(t testing.TB, name string) string {
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skipf("%v; .ci/run shows how to install it", err)
	}
	return path
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
