package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/chainwatch/chainwatch/consumers/backtest"
	"github.com/chainwatch/chainwatch/internal/canonical"
)

const deployRule = `rules:
  - name: deploys
    severity: %s
    when: event.tool == 'deploy_it'
    examples: [{fires: true, events: [{tool: %s}]}]
`

func writeRules(t *testing.T, path, text string) string {
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func deployLine(session string) []byte {
	return fmt.Appendf(nil, `{"session":%q,"id":"1","kind":"call","tool":"deploy_it","args":{}}`+"\n", session)
}

func TestRulesCommandsAndScan(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	good := writeRules(t, filepath.Join(dir, "good"), fmt.Sprintf(deployRule, "critical", "deploy_it")+"tune: [{rule: R2, off: true}]")
	shadow := writeRules(t, filepath.Join(dir, "shadow"), fmt.Sprintf(deployRule, "critical", "deploy_it")+"    shadow: true")
	wrong := writeRules(t, filepath.Join(dir, "wrong"), fmt.Sprintf(deployRule, "critical", "other"))
	bad := writeRules(t, filepath.Join(dir, "bad"), fmt.Sprintf(deployRule, "high", "deploy_it"))
	events := writeRules(t, filepath.Join(dir, "events.jsonl"), string(deployLine("s")))
	for _, c := range []struct {
		args []string
		code int
		want string
	}{
		{[]string{"rules", "test", good}, 0, "Examples passed: 1"},
		{[]string{"rules", "test", wrong}, 1, `line 5: deploys, "example 1": the rule did not fire`},
		{[]string{"rules", "test", bad}, 2, `line 2: rule deploys: severity is "high"`},
		{[]string{"rules", "test", os.DevNull}, 2, "the file is empty"},
		{[]string{"rules", "list", "--rules", good}, 0, "deploys critical on file"},
		{[]string{"rules", "explain", "r2", "--rules", good}, 0, "Status off"},
		{[]string{"rules", "explain", "R9"}, 2, "no rule"},
		{[]string{"scan", "--rules", good, events}, 1, "deploys"},
		{[]string{"scan", "--json", "--rules", shadow, events}, 0, `"shadow":true`},
	} {
		got := runProgram(t, nil, c.args...)
		if got.code != c.code || !strings.Contains(strings.Join(strings.Fields(got.stdout+got.stderr), " "), c.want) {
			t.Errorf("%v: %+v", c.args, got)
		}
	}
}

func (s *system) awaitQuery(query, want string) {
	s.t.Helper()
	s.await(query, func() bool { return s.run("query", query) == want })
}

func TestRulesReloadAndBacktest(t *testing.T) {
	t.Parallel()
	dir, path := t.TempDir(), filepath.Join(t.TempDir(), "rules.yaml")
	env := []string{"CHAINWATCH_RULES_FILE=" + path, "CHAINWATCH_RULES_RELOAD=100ms"}
	first := fmt.Sprintf(deployRule, "warning", "deploy_it")
	writeRules(t, path, first)
	s := startUp(t, dir, env...)
	lines := append(fleetLines(t), deployLine("it's \\ ? first"))
	s.post(lines)
	s.awaitQuery("SELECT (SELECT count() FROM findings), (SELECT count() FROM events)", fmt.Sprint(len(lines), "\t", len(lines)))

	// The same rules give the stored alerts.
	stored := s.run("query", "SELECT count() FROM alerts WHERE `group` = '' OR startsWith(`group`, '"+canonical.GroupPrefix+"')")
	if got := s.run("backtest", "--rules", path); len(stored) < 2 || strings.Contains(got, "incomplete") ||
		!strings.Contains(got, fmt.Sprintf("Replayed %d events", len(lines))) || !strings.Contains(got, "stay: "+stored+". Alerts that differ: 0.") {
		t.Errorf("%s alerts are stored, and the backtest says:\n%s", stored, got)
	}

	// Without the rule, a true positive is lost.
	const incidents = " FROM incidents WHERE rule = 'deploys'"
	s.awaitQuery("SELECT count()"+incidents, "1")
	s.run("incidents", "mark", s.run("query", "SELECT id"+incidents), "true_positive")
	s.awaitQuery("SELECT state"+incidents, "true_positive")
	got := runProgram(t, nil, "backtest", "--data", dir, "--json")
	var change backtest.Change
	if err := json.Unmarshal([]byte(got.stdout), &change); err != nil || got.code != 1 ||
		change.Change != "vanishes" || change.Triage != "true_positive" || change.Before.Rule != "deploys" {
		t.Errorf("%v: %+v", err, got)
	}

	// A change applies without a restart. It outlasts a bad file and a crash, and ends with the setting.
	probe := func(session, want string) {
		t.Helper()
		s.post([][]byte{deployLine(session)})
		s.awaitQuery("SELECT count() FROM findings WHERE session = '"+session+"'", "1")
		if got := s.run("query", "SELECT severity, ruleset FROM alerts WHERE rule = 'deploys' AND session = '"+session+"'"); got != want {
			t.Errorf("%s: got %q, want %q", session, got, want)
		}
	}
	writeRules(t, path, fmt.Sprintf(deployRule, "critical", "deploy_it"))
	_, ruleset, _ := strings.Cut(strings.TrimSpace(runProgram(t, nil, "rules", "test", path).stdout), "Ruleset: ")
	s.await("the reload", func() bool { return strings.Contains(s.log(), ruleset) })
	probe("reloaded", "critical\t"+ruleset)
	writeRules(t, path, first+"    wen: true")
	s.await("the refusal", func() bool { return strings.Contains(s.log(), "line 6: unknown key") })
	probe("refused", "critical\t"+ruleset)
	s.stop(syscall.SIGKILL)
	s.awaitNoChild()
	s = startUp(t, dir, env...)
	probe("restarted", "critical\t"+ruleset)
	s.stop(syscall.SIGTERM)
	s = startUp(t, dir)
	probe("withdrawn", "")
}
