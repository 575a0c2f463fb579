package notifier

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/internal/incident"
)

func TestEveryMessageSaysWhatIsVerified(t *testing.T) {
	for verified, want := range map[bool]string{true: "Verified by the token laptops: bob on mac", false: "Not verified: the token laptops claims bob on mac"} {
		m := messageFor(&Route{}, history{}.alert("s", "R3", critical, func(e *incident.Entry) {
			e.User, e.Host, e.Token, e.Verified = "bob", "mac", "laptops", verified
			e.Agent, e.Evidence.Reason = strings.Repeat("a", 500), strings.Repeat("r", 5000)
		}), "")
		storm := &message{Type: digested, Severity: critical, Digest: &digest{1, []headline{{Sender: m.Incident.Alerts[0].Sender()}}}}
		for sink, bodies := range map[string][]any{
			"webhook": webhookBodies(m), "slack": slackBodies(m), "alertmanager": alertmanagerBodies(m), "ocsf": ocsfBodies(m),
			"pagerduty": pagerDuty("key").bodies(m), "slack digest": slackBodies(storm), "pagerduty digest": pagerDuty("key").bodies(storm),
		} {
			if text, _ := json.Marshal(bodies[0]); !strings.Contains(string(text), want) {
				t.Errorf("%s lacks %q: %s", sink, want, text)
			}
		}
	}
}
