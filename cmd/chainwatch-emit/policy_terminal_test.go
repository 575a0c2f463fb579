//go:build linux

package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"

	"github.com/chainwatch/chainwatch/internal/scripted"
)

// screen is an agent's terminal interface, with a person at its keyboard.
type screen struct {
	*bench
	terminal *os.File
	// session is the SQL condition that finds its rows.
	session string

	mu   sync.Mutex
	text strings.Builder
}

// sit starts a session in the terminal interface, which ends with the test.
func (b *bench) sit(prompt string, script ...scripted.Call) *screen {
	*b.runs++
	ticket := fmt.Sprintf("Ticket %d:", *b.runs)
	b.model.Play(script...)
	// Gemini asks for a summary of the last session. The script has none, and on that failure Gemini takes a new session id.
	must(b.t, os.RemoveAll(b.path(b.transcripts)))
	args := []string{"-m", "gemini-2.5-pro", "--yolo", "-i", ticket + " " + prompt}
	if b.name == "claude-code" {
		args = []string{ticket + " " + prompt, "--allowedTools", "Bash", "--permission-mode", "default"}
		b.write(".claude.json", fmt.Sprintf(`{"hasCompletedOnboarding":true,"theme":"dark","projects":{%q:{"hasTrustDialogAccepted":true}}}`, b.path("shop")))
	}
	cmd := exec.Command(b.find(b.program), args...)
	cmd.Env, cmd.Dir = append(b.env[:len(b.env):len(b.env)], "TERM=xterm-256color"), b.path("shop")
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 60, Cols: 400})
	must(b.t, err)
	s := &screen{bench: b, terminal: terminal, session: "session IN (SELECT session FROM events WHERE startsWith(text, '" + ticket + "'))"}
	go func() { _, _ = io.Copy(s, terminal) }()
	b.t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
		_ = terminal.Close()
	})
	return s
}

func (s *screen) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(data)
}

// decoration matches escape sequences, and spaces, which an interface may draw by moving the cursor.
var decoration = regexp.MustCompile(`\x1b\[[0-9;?<>=]*[ -/]*[@-~]|\s`)

func (s *screen) shows(want string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Contains(decoration.ReplaceAllString(s.text.String(), ""), decoration.ReplaceAllString(want, ""))
}

// until presses keys now and then, since an interface ignores those that come too early, until something holds.
func (s *screen) until(what, keys string, holds func() bool) {
	s.t.Helper()
	for start, polls := time.Now(), 1; !holds(); polls++ {
		if time.Sleep(100 * time.Millisecond); polls%10 == 3 {
			_, _ = io.WriteString(s.terminal, keys)
		}
		if time.Since(start) > 2*time.Minute {
			s.mu.Lock()
			defer s.mu.Unlock()
			text := decoration.ReplaceAllString(s.text.String(), "")
			s.t.Fatalf("still waiting for %s; the screen ends with %s", what, text[max(0, len(text)-3000):])
		}
	}
}

func (s *screen) awaitText(want string) {
	s.t.Helper()
	s.until(want, "", func() bool { return s.shows(want) })
}
