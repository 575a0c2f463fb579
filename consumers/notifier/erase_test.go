package notifier

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/internal/erasure"
	"github.com/chainwatch/chainwatch/internal/incident"
)

func TestDigestsLoseAnErasedSender(t *testing.T) {
	config, h, now := quick(), history{}, time.Now()
	config.Burst = 0
	var box outbox
	// One digest is queued, and the next is still being gathered.
	for _, session := range []string{"queued", "held"} {
		box.closeWindows(&config, now.Add(config.Window))
		for _, name := range []string{"bob", "alice"} {
			box.hold(messageFor(&Route{}, h.alert(session+name[:1], "text", warning, func(e *incident.Entry) {
				e.User, e.Host, e.Token, e.Agent = name, name+"-mac", name+"-token", name+"-agent"
			}), ""), &config, now)
		}
	}
	box.erase(erasure.NewSet(erasure.Erasure{
		Tenant: box.Windows[0].Tenant, Before: time.Now(), User: erasure.Hash("alice"), Clients: []uint32{erasure.Client("alice-mac", "alice", "")},
	}))
	for _, d := range []*digest{box.Queue[0].Digest, &box.Windows[0].Held} {
		if text, _ := json.Marshal(d); len(d.Incidents) != 2 || strings.Contains(string(text), "alice") || !strings.Contains(string(text), "bob-token") {
			t.Errorf("%s", text)
		}
	}
}
