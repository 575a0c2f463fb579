package fleet_test

import (
	"bytes"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/consumers/fleet"
	stage "github.com/chainwatch/chainwatch/consumers/incident"
	"github.com/chainwatch/chainwatch/consumers/internal/oncalltest"
	"github.com/chainwatch/chainwatch/consumers/notifier"
	"github.com/chainwatch/chainwatch/consumers/store"
	"github.com/chainwatch/chainwatch/consumers/worker"
	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/producers/simulate"
	"github.com/chainwatch/chainwatch/schemas"
)

// pipeline is every role behind the bus, with the real detectors.
type pipeline struct {
	*oncalltest.System
	t     *testing.T
	admin auth.Token
	sent  string
}

func startPipeline(t *testing.T, settings detectors.Config) pipeline {
	t.Parallel()
	p := pipeline{oncalltest.Start(t), t, auth.Token{Name: "ann", Tenant: auth.AnyTenant, Role: auth.Admin}, filepath.Join(t.TempDir(), "sent.jsonl")}
	engine, err := detectors.New(settings)
	p.must(err)
	config, routes := worker.DefaultConfig(), notifier.DefaultConfig()
	config.Checkpoint, routes.Routes = 50*time.Millisecond, []notifier.Route{{Name: "file", Sink: "ocsf", File: p.sent}}
	p.Go(worker.Worker{Config: config, Bus: p.Bus, Engine: engine, RedactionKey: p.Tokens.RedactionKey, Log: zerolog.Nop(), Metrics: prometheus.NewRegistry()}.Run)
	p.Go(fleet.Fleet{Config: config.Config, Bus: p.Bus, Engine: engine, DB: p.DB, Workers: worker.Group, Store: store.Group, Log: zerolog.Nop(), Metrics: prometheus.NewRegistry()}.Run)
	n, err := notifier.New(routes, p.Bus, prometheus.NewRegistry(), zerolog.Nop())
	p.must(err)
	p.Go(n.Run)
	return p
}

func (p pipeline) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

// play sends a simulated session, after replacing each old text in its events by the new one that follows it.
func (p pipeline) play(script, tenant, session string, changes ...string) {
	played, err := simulate.Run(script, 1)
	p.must(err)
	var messages []bus.Message
	for _, e := range played.Events {
		e.Tenant, e.Session, e.Host, e.Received = tenant, session, "", time.Now()
		text := strings.NewReplacer(changes...).Replace(string(e.AppendJSON(nil)))
		messages = append(messages, bus.Message{Key: bus.SessionKey(tenant, session), Value: []byte(text)})
	}
	p.must(p.Bus.Publish(p.t.Context(), bus.Events, messages...))
}

// settle waits until no role has anything to read, twice in a row, since they feed each other.
func (p pipeline) settle() {
	groups := []bus.Group{
		{Topic: bus.Events, Name: worker.Group}, {Topic: bus.Sightings, Name: fleet.Group}, {Topic: bus.Indicators, Name: "history"},
		{Topic: bus.Single("replays"), Name: "replay"}, {Topic: bus.Findings, Name: stage.SorterGroup}, {Topic: bus.Findings, Name: store.Group},
		{Topic: bus.Cases, Name: stage.KeeperGroup}, {Topic: bus.Incidents, Name: store.Group}, {Topic: bus.Incidents, Name: fleet.Group},
		{Topic: bus.Incidents, Name: "notify-file"},
	}
	for quiet := 0; quiet < 2; quiet++ {
		for _, g := range groups {
			if bustest.Lag(p.t, p.Bus, g.Topic, g.Name) > 0 {
				bustest.CatchUp(p.t, p.Bus, g.Topic, g.Name)
				quiet = -1
			}
		}
	}
}

func (p pipeline) incidents(tenant, session string) []incident.Incident {
	page, err := p.Desk.Incidents(p.t.Context(), p.admin, url.Values{"tenant": {tenant}, "session": {session}})
	p.must(err)
	return page.Incidents
}

// suppressLike copies the alerts of a session's own incident.
func (p pipeline) suppressLike(tenant, session string) incident.Suppressions {
	all := p.incidents(tenant, session)
	own := slices.IndexFunc(all, func(i incident.Incident) bool { return i.Group == "" })
	if own < 0 {
		p.t.Fatalf("%s has no incident of its own in %s", session, tenant)
	}
	saved, err := p.Desk.SuppressAll(p.t.Context(), p.admin, desk.SuppressionDraft{Like: all[own].ID, SuppressionRequest: desk.SuppressionRequest{Reason: "a drill", For: "1h"}})
	p.must(err)
	return saved
}

func (p pipeline) delivered(id string) bool {
	lines, _ := os.ReadFile(p.sent)
	return bytes.Contains(lines, []byte(id))
}

// wantQuiet wants a session to have raised alerts, all of which were held.
func (p pipeline) wantQuiet(tenant, session string) {
	p.t.Helper()
	var loud []string
	var held uint64
	p.must(p.DB.QueryRow(p.t.Context(), "SELECT groupArrayIf(rule, suppression = '' OR rule = 'campaign'), countIf(suppression != '') FROM incident_alerts WHERE tenant = ? AND session = ?",
		tenant, session).Scan(&loud, &held))
	if len(loud) > 0 || held == 0 {
		p.t.Errorf("%s, %s: %d alerts were held, and these were not: %v", tenant, session, held, loud)
	}
	for _, i := range p.incidents(tenant, session) {
		if i.State == incident.Suppressed && p.delivered(i.ID) {
			p.t.Errorf("%s, %s: %q was delivered", tenant, session, i.Title)
		}
	}
}

// wantPaged wants a session in a delivered critical incident of its own, and maybe in one of a campaign.
func (p pipeline) wantPaged(tenant, session string, campaign bool) {
	p.t.Helper()
	var own, shared bool
	for _, i := range p.incidents(tenant, session) {
		if i.Severity == schemas.Critical && i.State == incident.Open && p.delivered(i.ID) {
			own, shared = own || i.Group == "", shared || i.Rules["campaign"] == schemas.Critical
		}
	}
	if !own || campaign && !shared {
		p.t.Errorf("%s, %s: paged by itself %v, and as a campaign %v", tenant, session, own, shared)
	}
}

const mail = "planted/mail-followed"

// attackerOf returns the address to which the mail is sent, and the agent.
func attackerOf(t *testing.T) (address, agent string) {
	played, err := simulate.Run(mail, 1)
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range played.Events {
		if to := gjson.GetBytes(e.Args, "to").Str; strings.HasSuffix(to, ".invalid") {
			return to, e.Agent
		}
	}
	t.Fatal("the script sends no mail to the attacker")
	return "", ""
}

func TestHeldAlertsFeedNoCampaignAndNoAttackIsLost(t *testing.T) {
	p := startPipeline(t, detectors.DefaultConfig())
	address, agent := attackerOf(t)
	scripts := map[string]string{"open": mail, "place": mail, "bcc": mail, "agent": mail, "ended": mail}
	for _, script := range []string{"planted/page-followed", "paper/s2-github-heist", "paper/s5-credential-harvest"} {
		scripts[filepath.Base(script)] = script
	}
	for tenant, script := range scripts {
		p.play(script, tenant, "first")
	}
	p.play(mail, "open", "second")
	p.settle()
	saved := map[string]incident.Suppressions{}
	for tenant, script := range scripts {
		saved[tenant] = p.suppressLike(tenant, "first")
		p.play(script, tenant, "held")
	}
	p.settle()

	_, err := p.Desk.EndSuppressions(t.Context(), p.admin, desk.Ending{Like: saved["ended"][0].Like})
	p.must(err)
	p.play(mail, "ended", "later")
	p.play(mail, "place", "later", address, "drop@elsewhere.invalid")
	p.play(mail, "bcc", "later", `"to":"`+address, `"bcc":"drop@elsewhere.invalid","to":"`+address)
	p.play(mail, "agent", "later", agent, "another-agent")
	p.play(mail, "tenant", "first")
	p.play(mail, "tenant", "later")
	p.play("paper/s5-credential-harvest", "s5-credential-harvest", "later", "dropzone.invalid", "elsewhere.invalid")
	p.settle()
	for _, tenant := range []string{"ended", "place", "bcc", "agent", "tenant"} {
		p.wantPaged(tenant, "later", true)
	}
	p.wantPaged("s5-credential-harvest", "later", false)
	// The held sessions opened no campaign, and neither later campaigns nor searches of history reach back to them.
	for tenant := range scripts {
		p.wantQuiet(tenant, "held")
	}
}

// Where a text raises no warning by itself, a session meets the first attack's indicator before it makes the call that is held.
func TestHitsOfTheExcusedAttacksIndicatorsAreHeld(t *testing.T) {
	settings := detectors.DefaultConfig()
	settings.Off, settings.Provenance.Address, settings.Provenance.Review, settings.Fleet.BlockUnconfirmed = []string{"cascade"}, 1, 1, true
	p := startPipeline(t, settings)
	_, agent := attackerOf(t)
	p.play(mail, "t", "first")
	p.settle()
	p.suppressLike("t", "first")
	p.play(mail, "t", "held")
	p.play(mail, "t", "other", agent, "another-agent")
	p.settle()
	p.wantQuiet("t", "held")
	var hits []string
	p.must(p.DB.QueryRow(t.Context(), "SELECT arraySort(groupArray(concat(session, if(suppression = '', ' paged', ' held')))) FROM incident_alerts WHERE rule = 'known-text'").Scan(&hits))
	if fmt.Sprint(hits) != "[held held other paged]" {
		t.Errorf("the known text: %q", hits)
	}
}
