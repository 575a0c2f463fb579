package console

import (
	"encoding/json"
	"html"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.yaml.in/yaml/v3"

	"github.com/chainwatch/chainwatch/consumers/api"
	"github.com/chainwatch/chainwatch/consumers/store"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

const marker = "xyzzy"

// plant fills every text that is still empty, so a field that is added later is covered too. Those with a name's role are left alone.
func plant(v reflect.Value, field string) {
	names := "Tenant Session ID EventID CallID Agent Host User Token Server Tool Ruleset Class ValueKind References Ask"
	if slices.Contains(strings.Fields(names), field) {
		return
	}
	switch text := marker + "-" + strings.ToLower(field); v.Kind() {
	case reflect.String:
		if v.String() == "" {
			v.SetString(text)
		}
	case reflect.Pointer:
		plant(v.Elem(), field)
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).IsExported() {
				plant(v.Field(i), v.Type().Field(i).Name)
			}
		}
	case reflect.Map:
		value := reflect.New(v.Type().Elem()).Elem()
		plant(value, field)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf(text), value)
	case reflect.Slice:
		if v.Type() == reflect.TypeFor[json.RawMessage]() {
			object := `{"name":"send","description":"` + text + `"}`
			v.SetBytes([]byte(map[bool]string{false: object, true: "[" + object + "]"}[field == "Tools"]))
			return
		}
		if v.Len() == 0 {
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		}
		for i := range v.Len() {
			plant(v.Index(i), field)
		}
	}
}

// markedFinding has a critical alert at the call, which the session's name turns into a doubt, a campaign or a held one.
func markedFinding(e *schemas.Event) schemas.Finding {
	finding := schemas.Finding{V: 1, Tenant: e.Tenant, Session: e.Session, EventID: e.ID, Kind: e.Kind, Agent: e.Agent, Time: e.Time, Received: e.Received}
	if e.Kind != schemas.KindCall {
		return finding
	}
	finding.Step = &schemas.Step{Index: 1, CallID: e.CallID, Server: e.Server, Tool: e.Tool, Category: schemas.Network, Stage: schemas.Exfiltration}
	finding.Alerts = []schemas.Alert{{
		V: 1, ID: e.Session, Tenant: e.Tenant, Session: e.Session, Agent: e.Agent, User: e.User, Time: e.Time, Received: e.Received,
		EventID: e.ID, CallID: e.CallID, Server: e.Server, Tool: e.Tool, Rule: "rule-" + e.Session, Severity: schemas.Critical, Title: "Data sent",
		Review: e.Session == "doubt", Evidence: schemas.Evidence{Chain: []schemas.Link{
			{Role: schemas.RoleSource, EventID: "tools", Server: "web", Tool: "fetch"}, {Role: schemas.RoleSink, CallID: e.CallID, Server: e.Server, Tool: e.Tool},
		}},
	}}
	// A block's reason is in the product's own words.
	finding.Block, finding.Fingerprint = "Data sent (id "+blockOf(e.Session)+")", marker+"-fingerprint"
	if plant(reflect.ValueOf(&finding), ""); e.Session != "campaign" {
		finding.Alerts[0].Group = ""
	}
	return finding
}

func blockOf(session string) string { return strings.Repeat(incident.Digest(session), 2) }

func TestTheRoleTriageGetsNoContent(t *testing.T) {
	s, mux := start(t)
	api.Mount(mux, s.Desk, s.Tokens, zerolog.Nop())
	mux.Handle("GET /v1/alerts", s.Tokens.Require(auth.Read, store.Alerts(s.DB, zerolog.Nop())))
	ctx, ann := t.Context(), auth.Token{Name: "ann", Tenant: "acme", Role: auth.Admin}
	admin, triage := s.Token("ann", "acme", auth.Admin), s.Token("tom", "acme", auth.Triage)

	_, err := s.Desk.Suppress(ctx, ann, desk.SuppressionRequest{Match: incident.Match{Rule: "rule-held", Value: marker + "-value"}, Reason: marker + "-why", For: "1h"})
	check(t, err)
	sessions := []string{"plain", "doubt", "campaign", "held"}
	var events []schemas.Event
	for _, session := range sessions {
		for _, kind := range []schemas.Kind{schemas.KindPrompt, schemas.KindTools, schemas.KindCall, schemas.KindResult, schemas.KindReply, "other"} {
			event := schemas.Event{
				Tenant: "acme", Session: session, ID: string(kind), Kind: kind, Time: time.Now(), Received: time.Now(),
				Agent: "mailer", User: "uma", CallID: "c1", Server: "web", Tool: "send",
			}
			plant(reflect.ValueOf(&event), "")
			events = append(events, event)
		}
	}
	s.Feed(events, markedFinding)
	id := s.IncidentOf("plain").ID
	_, err = s.Desk.Triage(ctx, ann, id, desk.Decision{State: incident.Acknowledged, Note: marker + "-note"})
	check(t, err)
	_, err = s.Desk.Lift(ctx, ann, desk.LiftRequest{Block: blockOf("plain"), Reason: marker + "-lifted"})
	check(t, err)
	check(t, s.DB.SetControl(ctx, "indicators", map[string][]byte{
		"i": []byte(`{"tenant":"acme","session":"plain","destination":"` + marker + `-indicator","expires":"2100-01-01T00:00:00Z"}`),
	}))

	// Every route that the OpenAPI file has, and every page that a link leads an admin to.
	paths := []string{"/v1/inventory/profile?server=web&tool=send", root, root + "incidents?state=all", "/v1/blocks/" + blockOf("plain")}
	var spec struct{ Paths map[string]map[string]any }
	check(t, yaml.Unmarshal(visitWith(mux, "", "/v1/openapi.yaml", "").Body.Bytes(), &spec))
	for path, methods := range spec.Paths {
		switch {
		case methods["get"] == nil:
		case strings.Contains(path, "{id}") || strings.HasPrefix(path, "/v1/session"):
			for _, session := range sessions {
				paths = append(paths, strings.Replace(path, "{id}", s.IncidentOf(session).ID, 1)+"?id="+session)
			}
		default:
			paths = append(paths, path)
		}
	}
	link, marks := regexp.MustCompile(`href="(/console/[^"]*)"`), regexp.MustCompile(`(?i)`+marker+`-\w*`)
	shownToAdmin, followed, values := map[string]bool{}, map[string]int{}, regexp.MustCompile(`=[^&]*`)
	for i := 0; i < len(paths); i++ {
		full := visitWith(mux, admin, paths[i], "").Body.String()
		for _, mark := range marks.FindAllString(full, -1) {
			shownToAdmin[mark] = true
		}
		for _, found := range link.FindAllStringSubmatch(full, -1) {
			path := html.UnescapeString(found[1])
			// Links that differ only in their values lead to pages of one kind, of which one for each session is enough.
			if kind := values.ReplaceAllString(path, ""); !slices.Contains(paths, path) && !strings.Contains(path, "audit?") && followed[kind] < len(sessions) {
				paths = append(paths, path)
				followed[kind]++
			}
		}
		w := visitWith(mux, triage, paths[i], "")
		if leaks := marks.FindAllString(w.Body.String(), -1); leaks != nil || w.Code >= 500 {
			t.Errorf("%s gave %d and %v", paths[i], w.Code, leaks)
		}
		if w.Header().Get("Content-Type") == "text/html; charset=utf-8" && !strings.Contains(w.Body.String(), "Content is hidden") {
			t.Errorf("%s does not say that content is hidden", paths[i])
		}
	}
	for field := range strings.FieldsSeq("text args result tools instructions cwd attrs origin outcome reason value diff factors details summary group why note lifted fingerprint indicator") {
		if !shownToAdmin[marker+"-"+field] {
			t.Errorf("not even an admin met the marker in %s, in %d pages", field, len(paths))
		}
	}

	gets := func(token, path, form string, status int, wanted ...string) string {
		t.Helper()
		w := visitWith(mux, token, path, form)
		if w.Code != status || token == triage && marks.MatchString(w.Body.String()) ||
			slices.ContainsFunc(wanted, func(want string) bool { return !strings.Contains(w.Body.String(), want) }) {
			t.Errorf("%s gave %d, want %d and %q: %s", path, w.Code, status, wanted, w.Body)
		}
		return w.Body.String()
	}
	gets(admin, "/v1/incidents?search="+marker, "", http.StatusOK, id)
	gets(triage, "/v1/incidents?search="+marker, "", http.StatusOK, `"incidents":[]`)
	gets(triage, "/v1/incidents?search=mailer", "", http.StatusOK, id)
	gets(triage, "review", "", http.StatusOK, s.IncidentOf("doubt").ID, "Harmless")
	gets(triage, "campaigns", "", http.StatusOK, s.IncidentOf("campaign").ID)
	gets(triage, "inventory", "", http.StatusOK, "send")
	if page := gets(triage, "incidents/"+id, "", http.StatusOK, "Data sent", "rule-plain", "web/fetch", "web/send", "exfiltration", "uma", "True positive"); strings.Contains(page, "uppress") {
		t.Error("the page offers to suppress")
	}
	gets(triage, "incidents/"+id+"/suppress", "alert=plain&reason=r&for=1h", http.StatusForbidden)
	gets(triage, "suppressions", "rule=R3&reason=r&for=1h", http.StatusForbidden)
	gets(triage, "/v1/suppressions", `{"rule":"R3","reason":"r","for":"1h"}`, http.StatusForbidden)
	gets(triage, "/v1/incidents/"+id+"/triage", `{"state":"true_positive","note":"my own"}`, http.StatusOK, `"state":"true_positive"`, "my own")
	gets(admin, "/v1/incidents/"+id, "", http.StatusOK, marker+"-value", marker+"-note")

	// The list that stands in while ClickHouse is away.
	check(t, s.DB.Exec(ctx, "DROP VIEW incidents"))
	gets(triage, "incidents?state=all", "", http.StatusServiceUnavailable, id)
}
