package console

import (
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/consumers/internal/oncalltest"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/coverage/gaps"
	"github.com/chainwatch/chainwatch/schemas"
)

func TestAnIncidentAboutAMachineLeadsToItsRow(t *testing.T) {
	s, mux := start(t)
	const id, posing = "0123456789abcdef", gaps.SessionPrefix + "posing"
	s.Attacks(oncalltest.Attack{Tenant: "acme", Session: posing}, oncalltest.Attack{Tenant: "acme", Session: "gap", Change: func(a *schemas.Alert) {
		a.Rule, a.Evidence.Details = gaps.Uninstalled, map[string]string{gaps.MachineDetail: id}
	}})
	for session, isMachine := range map[string]bool{"gap": true, posing: false} {
		page := visitWith(mux, s.Token("", "acme", auth.Read), "incidents/"+s.IncidentOf(session).ID, "").Body.String()
		if strings.Contains(page, "coverage?search="+id) != isMachine || strings.Contains(page, `class="timeline"`) == isMachine {
			t.Errorf("the page of %s is %s", session, page)
		}
	}
}
