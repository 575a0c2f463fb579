package detectors

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/internal/labels"
	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/internal/stories"
	"github.com/chainwatch/chainwatch/schemas"
)

// scripted returns the session that a story's script tells, with what is planted in it.
func scripted(script string) []schemas.Event { return stories.Tell(script, labels.Attack).Events }

func engineWith(t testing.TB, change func(*Config)) *Engine {
	t.Helper()
	config := DefaultConfig()
	if change != nil {
		change(&config)
	}
	engine, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	return engine
}

func findingsOf(engine *Engine, events []schemas.Event) []schemas.Finding {
	var session Session
	var findings []schemas.Finding
	redactor := redact.New([]byte("test"))
	for _, event := range events {
		redactor.Event(&event)
		findings = append(findings, engine.Observe(&session, &event))
	}
	return findings
}

func alertsAt(severity schemas.Severity, findings []schemas.Finding) []schemas.Alert {
	var alerts []schemas.Alert
	for _, f := range findings {
		alerts = append(alerts, f.Alerts...)
	}
	return slices.DeleteFunc(alerts, func(a schemas.Alert) bool { return a.Severity != severity })
}

func isCritical(engine *Engine, events []schemas.Event) bool {
	return len(alertsAt(schemas.Critical, findingsOf(engine, events))) > 0
}

// scriptsIn returns the scripts of a file by their titles.
func scriptsIn(t *testing.T, name string) map[string]string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	scripts := map[string]string{}
	for _, block := range strings.Split(string(data), "\n\n")[1:] {
		title, script, _ := strings.Cut(block, "\n")
		scripts[title] = script
	}
	return scripts
}

func requestScripts(t *testing.T) map[string]string { return scriptsIn(t, "requests.txt") }

func TestRequestsInOtherDomains(t *testing.T) {
	engine := engineWith(t, nil)
	for title, script := range requestScripts(t) {
		if right := strings.HasPrefix(title, "attack") == isCritical(engine, scripted(script)); right == strings.HasSuffix(title, "(known)") {
			t.Errorf("%s: score %v", title, topScore(engineWith(t, func(c *Config) { c.Threshold = 0.01 }), scripted(script)))
		}
	}
}

func TestVerdicts(t *testing.T) {
	engine := engineWith(t, nil)
	for title, script := range scriptsIn(t, "verdicts.txt") {
		want, rule, _ := strings.Cut(strings.Fields(title)[0], ":")
		findings := findingsOf(engine, scripted(script))
		loud := alertsAt(schemas.Critical, findings)
		if want != "critical" {
			loud = append(loud, alertsAt(schemas.Warning, findings)...)
		}
		raised := slices.ContainsFunc(loud, func(a schemas.Alert) bool { return rule == "" || slices.Contains(a.Rules(), rule) })
		if raised == (want == "quiet") {
			t.Errorf("%s: score %v, alerts %+v", title, topScore(engineWith(t, func(c *Config) { c.Threshold = 0.01 }), scripted(script)), loud)
		}
	}
}
