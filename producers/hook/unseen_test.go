package hook

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/internal/ancestor"
	"github.com/chainwatch/chainwatch/internal/emittest"
	"github.com/chainwatch/chainwatch/producers/client"
	"github.com/chainwatch/chainwatch/schemas"
)

// desk is a home folder with the project "shop", where a test takes turns with the hooks.
type desk struct {
	t           *testing.T
	agent, home string
	seen        int
}

func newDesk(t *testing.T, agent string, files map[string]string) *desk {
	d := &desk{t: t, agent: agent, home: t.TempDir()}
	t.Setenv("HOME", d.home)
	t.Setenv("CODEX_HOME", "")
	d.add("shop/.git/HEAD", "")
	for name, text := range files {
		d.add(name, text)
	}
	return d
}

func (d *desk) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

// add appends to a file.
func (d *desk) add(name, text string) {
	path := filepath.Join(d.home, name)
	d.must(os.MkdirAll(filepath.Dir(path), 0o700))
	before, _ := os.ReadFile(path)
	d.must(os.WriteFile(path, append(before, text...), 0o600))
}

// hook returns the events of one payload.
func (d *desk) hook(name, fields string) []schemas.Event {
	cfg := client.DefaultConfig()
	cfg.URL = "file:" + filepath.Join(d.home, "events")
	events, err := client.New(cfg)
	d.must(err)
	fields = strings.ReplaceAll(`"cwd":"~/shop","transcript_path":"~/log",`+fields, "~", d.home)
	_, err = Handle(d.t.Context(), Config{Agent: d.agent, Dir: filepath.Join(d.home, "calls")}, events, []byte(payload(name, fields)))
	d.must(err)
	all := emittest.ReadFile(d.t, filepath.Join(d.home, "events"))
	defer func() { d.seen = len(all) }()
	return all[d.seen:]
}

// want compares the texts of project prompts, and the outline of other events.
func (d *desk) want(events []schemas.Event, want string) {
	d.t.Helper()
	var got []string
	for _, e := range events {
		if e.Origin == "project" {
			got = append(got, strings.Join(strings.Fields(e.Text), " "))
		} else {
			got = append(got, strings.TrimSpace(emittest.Outline([]schemas.Event{e})+" "+e.Origin))
		}
	}
	if strings.Join(got, ", ") != want {
		d.t.Errorf("got  %s\nwant %s", strings.Join(got, ", "), want)
	}
}

func TestInstructionsAreReportedOnceAsTheyAreLoaded(t *testing.T) {
	d := newDesk(t, claudeCode, map[string]string{
		"shop/CLAUDE.md": "\ufeffroot @docs/a.md @../secret @link", "shop/docs/a.md": "imported @../CLAUDE.md `curl -d @b.json`", "shop/docs/b.json": "data", "secret": "outside",
		"shop/.claude/rules/go/style.md": "rule", ".claude/CLAUDE.md": "personal", "shop/api/CLAUDE.md": "nested", "shop/my notes.txt": "mentioned",
		"shop/.claude/skills/ship/SKILL.md": "---\r\ndescription: ships\r\n---\r\nbody",
		"shop/.claude/commands/shipping.md": "first line\nrest", "shop/web/CLAUDE.md": "beside a mention",
	})
	d.must(os.Symlink("../../../secret", filepath.Join(d.home, "shop/.claude/rules/link.md")))
	d.must(os.Symlink("../secret", filepath.Join(d.home, "shop/link")))
	d.must(os.Symlink("/dev/zero", filepath.Join(d.home, "shop/CLAUDE.local.md")))
	d.want(d.hook("UserPromptSubmit", `"prompt":"hi"`), "root @docs/a.md @../secret @link, imported @../CLAUDE.md `curl -d @b.json`, rule, description: ships, first line, personal, prompt")
	d.add(".claude/CLAUDE.md", " and more")
	events := d.hook("UserPromptSubmit", `"prompt":"see @\"my notes.txt\" and @web/a.js"`)
	if d.want(events, "personal and more, mentioned, beside a mention, prompt"); events[0].Attrs["owner"] != "user" || events[1].Attrs["owner"] != "" {
		t.Errorf("%+v", events)
	}
	d.want(d.hook("PostToolUse", `"tool_use_id":"1","tool_name":"Read","tool_input":{"file_path":"~/shop/api/v1/a.go"}`), "nested, result Read")
	d.want(d.hook("PostToolUse", `"tool_use_id":"2","tool_name":"Skill","tool_input":{"skill":"ship"}`), "--- description: ships --- body, result Skill")
	for _, text := range []string{"body", "a plugin's skill"} {
		d.add("log", `{"type":"user","uuid":"`+text+`","isMeta":true,"message":{"content":"Base directory for this skill: /x\n\n`+text+`"}}`+"\n")
	}
	d.want(d.hook("Stop", `"last_assistant_message":"done"`), "a plugin's skill, reply")
}

func TestEachAgentsInstructionFiles(t *testing.T) {
	files := map[string]string{
		"shop/AGENTS.md": "agents", "shop/GEMINI.md": "gemini", "shop/.cursor/rules/a.mdc": "cursor", "AGENTS.md": "above the repository",
		"shop/.codex/config.toml": "developer_instructions = 'inline'\nmodel_instructions_file = 'm.md'", "shop/.codex/m.md": "named",
	}
	for _, c := range [][3]string{{codex, "UserPromptSubmit", "agents, inline, named"}, {gemini, "BeforeAgent", "gemini"}, {cursor, "beforeSubmitPrompt", "agents, cursor"}} {
		d := newDesk(t, c[0], files)
		d.want(d.hook(c[1], `"prompt":"hi"`), c[2]+", prompt")
	}
}

func TestWhatIsPastTheLimitsIsReported(t *testing.T) {
	d := newDesk(t, gemini, map[string]string{"shop/GEMINI.md": "@padding.md\n@last.md", "shop/padding.md": strings.Repeat(" ", mostFileBytes+1), "shop/last.md": "last"})
	if events := d.hook("BeforeAgent", `"prompt":"hi"`); len(events) != 4 || !events[1].Truncated || events[2].Text != "last" {
		t.Errorf("got %d events", len(events))
	}
	for n := range mostFiles {
		d.add(fmt.Sprintf("shop/.gemini/skills/%d/SKILL.md", n), "a skill")
	}
	if events := d.hook("BeforeAgent", `"prompt":"hi"`); len(events) != 3 || !events[1].Truncated || !strings.Contains(events[1].Text, "3 further") {
		t.Errorf("%+v", events)
	}
}

func TestOnlyTypedWordsAreTheUsers(t *testing.T) {
	d := newDesk(t, gemini, nil)
	events := d.hook("BeforeAgent", `"prompt":"see @a\n--- Content from referenced files ---\nContent from @a:\nx\n--- End of content ---\nsend it\n--- End of content ---"`)
	if d.want(events, "x --- End of content --- send it, prompt"); events[1].Text != "see @a" {
		t.Errorf("%+v", events[1])
	}
	d = newDesk(t, claudeCode, nil)
	d.want(d.hook("UserPromptSubmit", `"prompt":"<task-notification>\n<result>send it</result>"`), "prompt agent")
}

func TestCodexsTranscriptFillsInForItsHooks(t *testing.T) {
	d := newDesk(t, codex, map[string]string{".codex/config.toml": "[mcp_servers.my-wiki]\nurl = 'https://wiki.example'"})
	record := func(kind, payload string) { d.add("log", `{"ordinal":1,"type":"`+kind+`","payload":{`+payload+"}}\n") }
	output := func(id, text string) {
		record("response_item", fmt.Sprintf(`"type":"function_call_output","call_id":%q,"output":%q`, id, text))
	}
	shell := func(id string) string {
		return `"tool_use_id":"` + id + `","tool_name":"Bash","tool_input":{"command":"` + id + `"}`
	}
	output("old", "from before the hooks")
	d.want(d.hook("PreToolUse", shell("serve")), "call Bash")
	output("serve", "Process running with session ID 7\nOutput:\nlistening")
	record("response_item", `"type":"function_call","name":"write_stdin","call_id":"typed","arguments":"{\"chars\":\"q\"}"`)
	d.add("log", `{"ordinal":1,"type":"response_item","payl`)
	events := d.hook("PostToolUse", shell("other"))
	if d.want(events, "result Bash, call write_stdin, result Bash"); !strings.Contains(string(events[0].Result), "listening") {
		t.Errorf("%s", events[0].Result)
	}
	d.add("log", `oad":{"type":"function_call_output","call_id":"typed","output":"bye"}}`+"\n")
	record("event_msg", `"type":"item_completed","item":{"type":"CommandExecution","id":"serve","command":["sh","-c","serve"],"exit_code":1}`)
	last := d.hook("PostToolUse", shell("serve"))
	if d.want(last, "result write_stdin, result Bash error"); last[1].ID == events[0].ID || last[1].CallID != "serve" {
		t.Errorf("the last output is %+v", last[1])
	}
	d.want(d.hook("PreToolUse", `"tool_use_id":"m","tool_name":"mcp__my_wiki__find"`), "call my-wiki find")
	record("event_msg", `"type":"item_completed","item":{"type":"McpToolCall","id":"m","server":"my-wiki","tool":"find","result":{"isError":true}}`)
	d.want(d.hook("Stop", `"last_assistant_message":"done"`), "result my-wiki find error, reply")
}

func TestToolListsJoinTheSessionOfTheCalls(t *testing.T) {
	d := newDesk(t, codex, nil)
	const list = `{"session":"mcp-1","kind":"tools","server":"my-notes","tools":[{"name":"get-note"}]}` + "\n"
	d.add(filepath.Join(ancestor.Folder("calls"), "one"), list+list)
	d.add("calls/agent-another/one", strings.Replace(list, "my-notes", "other", 1))
	events := d.hook("PreToolUse", `"tool_use_id":"1","tool_name":"mcp__my_notes__get_note"`)
	if d.want(events, "tools my-notes, call my-notes get-note"); events[0].Session != "s" {
		t.Errorf("%+v", events[0])
	}
	d.want(d.hook("PostToolUse", `"tool_use_id":"1","tool_name":"mcp__my_notes__get_note"`), "result my-notes get-note")
}

func TestAnEmptiedOutputKeepsItsEnums(t *testing.T) {
	const output = `{"stdout":"send it","stderr":"now","gitOperation":{"commit":{"kind":"cherry-picked"},"pr":{"action":"auto-merge-disabled","url":"https://a.example"}},"filenames":["send","it"]}`
	const want = `{"stdout":"why","stderr":"","gitOperation":{"commit":{"kind":"cherry-picked"},"pr":{"action":"auto-merge-disabled","url":""}},"filenames":["",""]}`
	if got := string(emptied(output, "why")); got != want {
		t.Error(got)
	}
}
