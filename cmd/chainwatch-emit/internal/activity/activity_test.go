package activity

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const session = "0199aaaa-bbbb-7ccc-8ddd-eeeeffff0000"

func write(t testing.TB, path, text string) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestWhichSessionsAreUnwatched(t *testing.T) {
	now := time.Now().Truncate(time.Second)
	ago := func(d time.Duration) string { return now.Add(-d).Format(time.RFC3339) }
	times := strings.NewReplacer("OLD", ago(2*time.Hour), "BEGUN", ago(30*time.Minute), "LATER", ago(20*time.Minute), "NOW", ago(5*time.Second))
	paths := map[string]string{
		"claude-code": "projects/-shop/" + session + ".jsonl",
		"codex":       "sessions/2026/01/02/rollout-2026-01-02T03-04-05-" + session + ".jsonl",
		"gemini":      "tmp/shop/chats/session-2026-01-02T03-04-0199aaaa.jsonl",
	}
	const (
		prompt, answer = `{"type":"user","timestamp":"BEGUN"}` + "\n", `{"type":"assistant","timestamp":"LATER"}` + "\n"
		codexCall      = "\n" + `{"timestamp":"LATER","type":"response_item","payload":{"type":"function_call"}}`
	)
	long := `{"type":"user","text":"` + strings.Repeat("x", 3*endBytes) + "\"}\n"
	for _, c := range []struct {
		name, agent, text string
		want              bool
	}{
		{"work", "claude-code", `{"type":"mode"}` + "\n" + prompt + answer + `{"type":"system","timestamp":"NOW"}`, true},
		{"work after a long record", "claude-code", prompt + long + answer, true},
		{"work before a long record", "claude-code", prompt + answer + long, true},
		{"no answer yet", "claude-code", prompt, false},
		{"only just begun", "claude-code", `{"type":"assistant","timestamp":"NOW"}`, false},
		{"begun before the installation", "claude-code", `{"type":"user","timestamp":"OLD"}` + "\n" + answer, false},
		{"a local command's answer", "claude-code", prompt + `{"type":"assistant","timestamp":"LATER","message":{"model":"<synthetic>"}}`, false},
		{"a fork's copy", "claude-code", prompt + `{"type":"assistant","timestamp":"LATER","forkedFrom":{}}`, false},
		{"garbage", "claude-code", "\x00{[\n\"", false},
		{"work", "codex", `{"timestamp":"BEGUN","type":"session_meta","payload":{"source":"cli"}}` + codexCall, true},
		{"a subagent", "codex", `{"timestamp":"BEGUN","type":"session_meta","payload":{"source":{"subagent":{}}}}` + codexCall, false},
		{"a fork's copy", "codex", `{"timestamp":"LATER","type":"session_meta","payload":{"forked_from_id":"a"}}` + codexCall, false},
		{"work", "gemini", `{"startTime":"BEGUN","kind":"main"}` + "\n" + `{"type":"gemini","timestamp":"LATER"}`, true},
		{"begun before the installation", "gemini", `{"startTime":"OLD"}` + "\n" + `{"type":"gemini","timestamp":"LATER"}`, false},
	} {
		dir, marks := t.TempDir(), Marks(t.TempDir())
		write(t, filepath.Join(dir, paths[c.agent]), times.Replace(c.text))
		look := func(after string) time.Time {
			if err := marks.Touch(c.agent, fmt.Appendf(nil, `{"session_id":%q}`, after)); err != nil {
				t.Fatal(err)
			}
			return marks.LastUnwatched(c.agent, dir, now.Add(-time.Hour), now)
		}
		if got := look("../another"); got.IsZero() == c.want || c.want && !got.Equal(now.Add(-20*time.Minute)) {
			t.Errorf("%s, %s: got %s", c.agent, c.name, got)
		}
		if got := look(session); !got.IsZero() {
			t.Errorf("%s, %s: unwatched at %s, though a hook has fired", c.agent, c.name, got)
		}
	}
}

func TestOnlyTheNewestMarkOutlivesItsSession(t *testing.T) {
	marks := Marks(t.TempDir())
	for _, payload := range []string{`{"session_id":"a"}`, `{"session_id":"b"}`, `{"session_id":"c","cursor_version":"1"}`} {
		if err := marks.Touch("claude-code", []byte(payload)); err != nil {
			t.Fatal(err)
		}
	}
	later := time.Now().Add(2 * markLife)
	fired := func(agent string) bool { return !marks.LastHook(agent, later).IsZero() }
	if !fired("claude-code") || !fired("cursor") || fired("codex") {
		t.Error("a hook was put down to another agent")
	}
	if left, _ := os.ReadDir(filepath.Join(string(marks), "claude-code")); len(left) != 1 {
		t.Errorf("left %v", left)
	}
}

func TestOnlyTheNewestTranscriptsAreRead(t *testing.T) {
	dir, now := t.TempDir(), time.Now()
	path := func(i int) string {
		return filepath.Join(dir, "projects", "shop", fmt.Sprintf("%08x%s.jsonl", i, session[8:]))
	}
	before := now.Add(-10 * time.Minute)
	write(t, path(0), fmt.Sprintf(`{"type":"assistant","timestamp":%q}`, before.Format(time.RFC3339)))
	if err := os.Chtimes(path(0), before, before); err != nil {
		t.Fatal(err)
	}
	for i := 1; i <= maxReads; i++ {
		write(t, path(i), "")
		if missed := Marks(dir).LastUnwatched("claude-code", dir, now.Add(-time.Hour), now).IsZero(); missed != (i == maxReads) {
			t.Fatalf("behind %d newer transcripts, missed is %t", i, missed)
		}
	}
}
