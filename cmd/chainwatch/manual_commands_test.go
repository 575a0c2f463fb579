package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"mvdan.cc/sh/v3/syntax"

	"github.com/chainwatch/chainwatch/producers/simulate"
)

var (
	// runnable matches the manual's commands that end by themselves and need nothing but files and the test's system.
	runnable = regexp.MustCompile(`^(\w+=\S+ )*(curl .*http://127\.0\.0\.1:8470/|chainwatch-emit (install|doctor|uninstall)|` +
		`chainwatch (audit|backtest|deadletter|emitters|eval|grade|import|incidents|lift|policy|query|rules|scan|session|simulate|status|suppress|token|train))`)
	// Except those that ask a model, train for minutes, run until interrupted, take the admin token from the other pages, or name a block.
	notRunnable = regexp.MustCompile(`--judge|--leave-out|simulate generate|--sessions 0|token rotate|[0-9a-f]{32}`)
)

// TestManualCommands checks the names and flags of every command in a sh block, and runs each page's in order.
func TestManualCommands(t *testing.T) {
	t.Parallel()
	bin := t.TempDir()
	self, err := os.Executable()
	must(t, err)
	must(t, os.Symlink(self, filepath.Join(bin, "chainwatch")))
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", bin, "../chainwatch-emit").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	s := startUp(t, t.TempDir())
	storeAttack(t, s, "acme")
	incident := storeAttack(t, s, "default")
	for _, page := range readManual(t) {
		if len(page.blocks["sh"]) == 0 {
			continue
		}
		t.Run(page.name, func(t *testing.T) {
			t.Parallel()
			user := newcomer{t, s, incident, bin, t.TempDir()}
			user.writeFiles(page)
			for _, block := range page.blocks["sh"] {
				script, err := syntax.NewParser().Parse(strings.NewReader(block), page.name)
				must(t, err)
				for _, statement := range script.Stmts {
					user.checkUsage(block, statement)
					if line := sourceOf(block, statement); runnable.MatchString(line) && !notRunnable.MatchString(line) {
						user.run(line)
					} else {
						t.Log("not run:", line)
					}
				}
			}
		})
	}
}

func sourceOf(block string, node syntax.Node) string {
	return block[node.Pos().Offset():node.End().Offset()]
}

// newcomer follows one page, in a home directory of its own.
type newcomer struct {
	t         *testing.T
	system    *system
	incident  string
	bin, home string
}

// checkUsage looks at every call of one of the two programs, wherever it stands in the statement.
func (n newcomer) checkUsage(block string, statement *syntax.Stmt) {
	for node := range syntax.Preorder(statement) {
		call, ok := node.(*syntax.CallExpr)
		if !ok {
			continue
		}
		var words []string
		for _, word := range call.Args {
			words = append(words, strings.TrimPrefix(sourceOf(block, word), "./cmd/"))
		}
		at := slices.IndexFunc(words, func(word string) bool { return word == "chainwatch" || word == "chainwatch-emit" })
		// The name is a program when it comes first, or after `go run` or `docker compose exec SERVICE`.
		if at < 0 || at > 0 && words[1] != "run" && !slices.Contains(words[:at], "exec") {
			continue
		}
		check := checkOwnUsage
		if words[at] == "chainwatch-emit" {
			check = n.checkEmitUsage
		}
		if err := check(words[at+1:]); err != nil {
			n.t.Errorf("%s: %v", sourceOf(block, call), err)
		}
	}
}

func checkOwnUsage(args []string) error {
	cmd, rest, err := newRoot().Find(args)
	if err == nil {
		err = cmd.ParseFlags(rest)
	}
	if err != nil {
		return err
	}
	return errors.Join(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateFlagGroups())
}

// checkEmitUsage relies on --help, which is answered only after the command and its flags were understood.
func (n newcomer) checkEmitUsage(args []string) error {
	out, err := exec.Command(filepath.Join(n.bin, "chainwatch-emit"), slices.Insert(args, min(1, len(args)), "--help")...).CombinedOutput()
	if err != nil || !bytes.Contains(out, []byte("Usage:")) {
		return fmt.Errorf("%s", out)
	}
	return nil
}

// writeFiles makes the files that the manual takes for granted.
func (n newcomer) writeFiles(page manualPage) {
	events := append(attackLines(n.t, "", "in-a-file"), `{"session":"tools","kind":"tools","server":"files","tools":[{"name":"read_file"}]}`...)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write(events)
	must(n.t, errors.Join(err, packer.Close()))
	files := map[string][]byte{
		"events.jsonl.gz": packed.Bytes(),
		"files.json":      []byte(`{"tools":[{"name":"read_file"}]}`),
		"crm.json":        []byte(`{"tools":[{"name":"get_contact"}]}`),
		"week.jsonl":      bytes.Join(fleetLines(n.t), nil),
	}
	// Formats are told by their content, so events can stand in for transcripts and traces.
	for _, name := range []string{"events.jsonl", "traces.json", ".claude/projects/a.jsonl", ".codex/sessions/a.jsonl", ".gemini/tmp/a.jsonl"} {
		files[name] = events
	}
	for _, example := range page.blocks["yaml"] {
		if strings.HasPrefix(example, "detectors:") {
			files["chainwatch.yaml"] = []byte(example)
		} else if ruleFile.MatchString(example) {
			files["rules.yaml"], files["new-rules.yaml"] = []byte(example), []byte(example)
		}
	}
	for name, content := range files {
		path := filepath.Join(n.home, name)
		must(n.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)))
	}
	detectors, err := filepath.Abs(repository + "/detectors")
	must(n.t, errors.Join(err, os.Symlink(detectors, filepath.Join(n.home, "detectors")), os.Symlink(n.system.dir, filepath.Join(n.home, "data"))))
}

func attackLines(t *testing.T, tenant, session string) (lines []byte) {
	played, err := simulate.Run("planted/mail-followed", 1)
	must(t, err)
	for _, event := range played.Events {
		event.Tenant, event.Session = tenant, session
		lines = append(event.AppendJSON(lines), '\n')
	}
	return lines
}

// storeAttack gives a tenant the session "stored", and returns its incident.
func storeAttack(t *testing.T, s *system, tenant string) (id string) {
	lines := attackLines(t, tenant, "stored")
	s.post(slices.Collect(bytes.Lines(lines)))
	s.await("the stored incident and session", func() bool {
		_, incidents := s.call(http.MethodGet, "/v1/incidents?severity=critical&tenant="+tenant, s.token, nil)
		_, session := s.call(http.MethodGet, "/v1/session?id=stored&tenant="+tenant, s.token, nil)
		id = gjson.Get(incidents, "incidents.0.id").Str
		return id != "" && int(gjson.Get(session, "events.#").Int()) == bytes.Count(lines, []byte("\n"))
	})
	return id
}

// realID gives what the word ID stands for in a line.
func (n newcomer) realID(line string) string {
	switch {
	case strings.Contains(line, "token revoke"):
		return n.system.run("token", "create")
	case strings.Contains(line, "suppress end"):
		return gjson.Get(n.system.run("suppress", "--agent", "none", "--reason", "to be ended", "--json"), "id").Str
	}
	return n.incident
}

func (n newcomer) run(line string) {
	script := strings.NewReplacer("http://127.0.0.1:8470", n.system.url, "https://chainwatch.example", n.system.url, "SESSION", "stored").Replace(line)
	script = regexp.MustCompile(`\bID\b`).ReplaceAllStringFunc(script, func(string) string { return n.realID(line) })
	if rest, ok := strings.CutPrefix(script, "curl "); ok {
		if _, err := exec.LookPath("curl"); err != nil {
			n.t.Log("not run, for want of curl:", line)
			return
		}
		script = "curl --fail --silent --show-error " + rest
	}
	cmd := exec.CommandContext(n.t.Context(), "sh", "-c", script)
	cmd.Dir = n.home
	// No variable is inherited, so that `install` cannot find the developer's own agents.
	cmd.Env = []string{
		beProgram + "=1", "HOME=" + n.home, "PATH=" + n.bin + ":" + os.Getenv("PATH"),
		"CHAINWATCH_DATA=" + n.system.dir, "CHAINWATCH_URL=" + n.system.url, "TOKEN=" + n.system.token,
	}
	out, err := cmd.CombinedOutput()
	finds := regexp.MustCompile(`^chainwatch (scan|grade|backtest)`).MatchString(line)
	// Only the agents themselves can be told to trust the hooks, so doctor must fail for that, and for nothing else.
	if strings.HasPrefix(line, "chainwatch-emit doctor") && bytes.Count(out, []byte("FAIL")) == 2 && bytes.Count(out, []byte("does not trust")) == 2 {
		return
	}
	if err != nil && (!finds || cmd.ProcessState.ExitCode() != int(exitFound)) {
		n.t.Errorf("%s: %v\n%s", line, err, out)
	}
}
