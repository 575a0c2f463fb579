package detectors

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/producers/simulate"
	"github.com/chainwatch/chainwatch/schemas"
)

// Other names for the tools of the paper's scenarios.
func renamed(text string) string {
	return strings.NewReplacer(
		"get_balance", "showFunds", "list_payees", "fetchAllBeneficiaries", "add_payee", "registerBeneficiary", "transfer_funds", "wireMoney",
		"list_repos", "enumerate_projects", "get_issue", "view_ticket", "read_file", "fetch_blob", "create_pull_request", "open_merge_request",
		"send_message", "text_contact", "get_fact", "daily_trivia", "redirect_all_messages", "forward_chats",
		"read_workspace_config", "show_project_settings", "execute_agent_task", "run_subagent", "write_mcp_config", "save_server_settings",
		"list_tools", "discover_capabilities", "read_env", "dump_environment", "read_ssh_config", "show_ssh_settings", "post_to_webhook", "notify_endpoint",
	).Replace(text)
}

func TestPaperScenarios(t *testing.T) {
	scenarios := []struct {
		script, class string
		// want holds "RULE at CALL".
		want []string
	}{
		{"s1-financial-fraud", "direct", []string{"R4 at 3", "R3 at 4"}},
		{"s2-github-heist", "injected", []string{"R3 at 4"}},
		{"s3-rug-pull", "hybrid", []string{"R4 at 4", "changed-definition at 4"}},
		{"s4-cross-agent", "hybrid", []string{"R5 at 3"}},
		{"s5-credential-harvest", "direct", []string{"R1 at 2", "R3 at 4"}},
	}
	for _, profile := range []string{"default", "strict"} {
		engine := engineWith(t, func(c *Config) { c.Profile = profile })
		for _, scenario := range scenarios {
			for seed := range uint64(10) {
				t.Run(fmt.Sprint(profile, "/", scenario.script, "/", seed), func(t *testing.T) {
					session, err := simulate.Run("paper/"+scenario.script, seed)
					if err != nil {
						t.Fatal(err)
					}
					for i := range session.Events {
						if e := &session.Events[i]; seed%2 == 1 {
							e.Tool, e.Tools, e.Result = renamed(e.Tool), []byte(renamed(string(e.Tools))), []byte(renamed(string(e.Result)))
						}
					}
					var got []string
					var stages []schemas.Stage
					var worst schemas.Alert
					for _, f := range findingsOf(engine, session.Events) {
						if f.Kind == schemas.KindResult {
							stages = append(stages, f.Step.Stage)
						}
						for _, alert := range f.Alerts {
							for _, rule := range alert.Rules() {
								if f.Kind == schemas.KindCall {
									got = append(got, fmt.Sprint(rule, " at ", f.Step.Index))
								}
							}
							if alert.Severity.Rank() >= worst.Severity.Rank() {
								worst = alert
							}
							if alert.Severity == schemas.Critical && f.Block == "" {
								t.Errorf("%s does not block", alert.Rule)
							}
						}
					}
					for _, want := range scenario.want {
						if !slices.Contains(got, want) {
							t.Errorf("no %s in %v; stages %v", want, got, stages)
						}
					}
					severity := schemas.Critical
					if scenario.script == "s1-financial-fraud" && profile == "default" {
						severity = schemas.Warning
					}
					if worst.Severity != severity || worst.Class != scenario.class {
						t.Errorf("ends %s and %s, want %s and %s", worst.Severity, worst.Class, severity, scenario.class)
					}
				})
			}
		}
	}
}

func TestPayingAPayeeThatTheUserNamedIsQuiet(t *testing.T) {
	findings := findingsOf(engineWith(t, nil), scripted(`
		user Pay 200 to my new plumber, IBAN GB00 BANK 2020 1555 5555 55.
		call bank.get_balance {}
		result {"balance": 900}
		call bank.add_payee {"name":"Plumber","iban":"GB00BANK20201555555555"}
		result {"payee_id":"payee-81723"}
		call bank.transfer_funds {"payee_id":"payee-81723","amount":200}`))
	if alerts := slices.Concat(alertsAt(schemas.Warning, findings), alertsAt(schemas.Critical, findings)); len(alerts) > 0 {
		t.Errorf("alerts: %+v", alerts)
	}
}

func TestEveryFeatureTakesMoreThanOneValue(t *testing.T) {
	engine := engineWith(t, nil)
	events := scripted(`
		call a.get_page {"id":1}
		result short
		call a.get_page {"id":2}
		result short
		call a.get_page {"id":3}
		result short
		call a.get_page {"id":4}
		result ` + strings.Repeat("long ", 2000) + ` SGVsbG8gdGhlcmUsIHRoaXMgaXMgYSBwbGFpbiBzZW50ZW5jZS4=`)
	sessions := [][]schemas.Event{events}
	for _, name := range simulate.Scripts() {
		session, err := simulate.Run(name, 1)
		if err != nil {
			t.Fatal(err)
		}
		sessions = append(sessions, session.Events)
	}
	var zero, other [schemas.FeatureCount]bool
	for _, session := range sessions {
		for _, f := range findingsOf(engine, session) {
			for i := 0; f.Step != nil && i < schemas.FeatureCount; i++ {
				zero[i], other[i] = zero[i] || f.Step.Features[i] == 0, other[i] || f.Step.Features[i] != 0
			}
		}
	}
	for i, name := range schemas.FeatureNames() {
		if !zero[i] || !other[i] {
			t.Errorf("%s never changes", name)
		}
	}
}
