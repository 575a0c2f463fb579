package incident_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/internal/erasure"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

func TestErasingACampaignLeavesExactlyTheOthers(t *testing.T) {
	random, now := rand.New(rand.NewPCG(1, 2)), time.Now()
	erased := erasure.NewSet(erasure.Erasure{Tenant: "t", Before: now, Sessions: []uint64{erasure.Hash("alice")}})
	people := []string{"alice", "alice", "alice", "bob", "carol"}
	text := func(value any) string {
		data, _ := json.Marshal(value)
		return string(data)
	}
	for round := range 300 {
		var file incident.File
		others := map[string]bool{}
		for n := range 1 + random.IntN(30) {
			who := people[random.IntN(len(people))]
			alert := schemas.Alert{
				ID: fmt.Sprint(n), Tenant: "t", Session: who, User: who, Agent: who, Tool: "mail", Group: "g", Time: now,
				Severity: []schemas.Severity{schemas.Warning, schemas.Critical}[random.IntN(2)],
				Evidence: schemas.Evidence{Reason: who, Text: who, Chain: []schemas.Link{{Role: schemas.RoleStep, Session: "alice", Summary: "alice"}}},
			}
			if who != "alice" {
				others[who] = true
			}
			file.Apply(&incident.Input{Alert: &incident.Entry{Alert: alert}})
		}
		held := file.Cases[0].Incident
		before := text(held)
		file.Erase(erased)
		once := text(file)
		if file.Erase(erased); text(file) != once || text(held) != before || strings.Contains(once, "alice") {
			t.Fatalf("round %d: the erasure left her, changed a copy, or changes more the second time: %s", round, once)
		}
		if len(file.Cases) != min(len(others), 1) {
			t.Fatalf("round %d: %d incidents are left for %v", round, len(file.Cases), others)
		}
		for _, c := range file.Cases {
			left := c.Incident
			if lead := left.Lead(); left.SessionCount != len(others) || left.Severity != held.Severity || incident.FileKey(&lead) != incident.FileKey(new(held.Lead())) {
				t.Fatalf("round %d: %s became %s", round, before, once)
			}
			for _, entry := range held.Alerts {
				if entry.Session != "alice" && !slices.ContainsFunc(left.Alerts, func(e incident.Entry) bool { return e.ID == entry.ID && e.Evidence.Text == e.Session }) {
					t.Fatalf("round %d: the alert %s is lost", round, entry.ID)
				}
			}
		}
	}
}
