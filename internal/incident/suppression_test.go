package incident

import (
	"fmt"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/internal/destinations"
	"github.com/chainwatch/chainwatch/schemas"
)

func TestASuppressionExcusesOnlyItsDestinations(t *testing.T) {
	call := func(rule, value, kind, summary string, to ...string) *schemas.Alert {
		return &schemas.Alert{Rule: rule, Evidence: schemas.Evidence{
			Value: value, ValueKind: kind, Chain: []schemas.Link{{Role: schemas.RoleSink, Summary: summary}},
			Details: map[string]string{destinations.Detail: string(destinations.Of(to))},
		}}
	}
	r3 := func(value string, to ...string) *schemas.Alert { return call("R3", value, "", "", to...) }
	like := func(a *schemas.Alert) Suppression {
		return Suppression{Match: MatchOf(a), Like: "i", Sole: true, Attack: Digest("")}
	}
	const bob, eve, hook = "bob@partner.example", "eve@evil.example", "https://partner.example/hook"
	var many []string
	for i := range 40 {
		many = append(many, fmt.Sprintf("a%d@partner.example", i))
	}
	for name, c := range map[string]struct {
		Suppression
		alert *schemas.Alert
		held  bool
	}{
		"no value, same place":           {like(r3("", hook+"?n=1")), r3("", hook+"?n=2"), true},
		"no value, another page":         {like(r3("", hook)), r3("", hook+"2"), false},
		"the value is what was read":     {like(r3(".env", bob)), r3(".env", eve), false},
		"copied before they were listed": {like(r3(".env")), r3(".env", eve), false},
		"copied before, the same":        {like(r3(bob)), r3(bob, bob), true},
		"typed, what was read":           {Suppression{Match: Match{Value: ".env"}, Sole: true}, r3(".env", eve), true},
		"another beside it":              {like(r3(bob, bob)), r3(bob, bob, eve), false},
		"another among many":             {like(r3(bob, many...)), r3(bob, append(many[:39:39], eve)...), false},
		"as many":                        {like(r3(bob, many...)), r3(bob, many...), true},
		"typed":                          {Suppression{Match: Match{Value: bob}, Sole: true}, r3("", bob), true},
		"typed, with another":            {Suppression{Match: Match{Value: bob}, Sole: true}, r3(bob, bob, eve), false},
		"typed, last of many":            {Suppression{Match: Match{Value: bob}, Sole: true}, r3(bob, append(many[:39:39], bob)...), false},
		"stored earlier, another":        {Suppression{Match: Match{Value: bob}}, r3(bob, bob, eve), true},
		"stored earlier, no value":       {Suppression{Match: Match{Rule: "R3"}}, r3("", eve), true},
		"the same read":                  {like(call("R1", "", "", "path=.env")), call("R1", "", "", "path=.env"), true},
		"another read":                   {like(call("R1", "", "", "path=.env")), call("R1", "", "", "path=id_rsa"), false},
		"a hit on the place":             {like(r3(hook, hook)), call("known-destination", "partner.example", "destination", "", hook), true},
		"a hit with another":             {like(r3(hook, hook)), call("known-destination", "partner.example", "destination", "", hook, eve), false},
		"a hit elsewhere":                {like(r3(hook, hook)), call("known-destination", "evil.example", "destination", ""), false},
	} {
		if c.Expires = time.Now(); c.Holds(c.alert) != c.held {
			t.Errorf("%s: held is not %v", name, c.held)
		}
	}
}
