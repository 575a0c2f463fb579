package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

// tally is what a result must add up to: its rows are grouped by the key columns, and the others are summed.
type tally struct {
	keys, sums []string
	totals     map[string]float64
	seen       map[string]bool
}

// tallyOf takes columns as in "Rule, Server: Alerts". With none to sum, it counts rows.
func tallyOf(columns string) *tally {
	keys, sums, _ := strings.Cut(columns, ":")
	list := func(text string) []string {
		return slices.DeleteFunc(strings.Split(strings.TrimSpace(text), ", "), func(name string) bool { return name == "" })
	}
	return &tally{list(keys), list(sums), map[string]float64{}, map[string]bool{}}
}

func (t *tally) add(column string, n float64, keys ...any) {
	if n != 0 {
		t.totals[fmt.Sprintf("%s of %v", column, keys)] += n
	}
}

func (t *tally) row(keys ...any) { t.add("rows", 1, keys...) }

func (t *tally) addIf(holds bool, column string, keys ...any) {
	if holds {
		t.add(column, 1, keys...)
	}
}

// once counts the different items under a key. Without a column it counts them as rows.
func (t *tally) once(item, column string, keys ...any) {
	id := fmt.Sprintf("%q %q %v", item, column, keys)
	t.addIf(!t.seen[id], cmp.Or(column, "rows"), keys...)
	t.seen[id] = true
}

// differences lists where a result departs from the tally.
func (t *tally) differences(f frame) (found []string) {
	got := tallyOf("")
	for _, name := range slices.Concat(t.keys, t.sums) {
		if !slices.Contains(f.names, name) {
			return []string{"there is no column " + name}
		}
	}
	for _, row := range f.rows {
		var keys []any
		for _, name := range t.keys {
			keys = append(keys, row[name])
		}
		got.addIf(len(t.sums) == 0, "rows", keys...)
		for _, name := range t.sums {
			n, _ := row[name].(float64)
			got.add(name, n, keys...)
		}
	}
	both := maps.Clone(t.totals)
	maps.Copy(both, got.totals)
	for _, key := range slices.Sorted(maps.Keys(both)) {
		if got.totals[key] != t.totals[key] {
			found = append(found, fmt.Sprintf("%s is %v, want %v", key, got.totals[key], t.totals[key]))
		}
	}
	return found
}

// world is the logs as one dashboard should see them, given its variables and a range that covers everything.
type world struct {
	values    map[string]string
	events    []schemas.Event
	findings  []schemas.Finding
	alerts    []schemas.Alert
	incidents []incident.Incident
	updates   []incident.Update
}

// has reports whether a variable lets one of the names through.
func (w *world) has(variable string, names ...string) bool {
	chosen, declared := w.values[variable]
	return !declared || chosen == "*" || slices.Contains(names, chosen)
}

func (l logs) seenWith(values map[string]string) *world {
	w, seen := &world{values: values}, map[[3]string]bool{}
	first := func(id ...string) bool {
		defer func() { seen[[3]string(id)] = true }()
		return !seen[[3]string(id)]
	}
	passes := func(tenant, session, agent, server string) bool {
		return w.has("tenant", tenant) && w.has("session", session) && w.has("agent", agent) && w.has("server", server)
	}
	for _, logged := range l.events {
		if e := logged.Record; passes(e.Tenant, e.Session, e.Agent, e.Server) && first(e.Tenant, e.Session, e.ID) {
			w.events = append(w.events, e)
		}
	}
	for _, logged := range l.findings {
		f := logged.Record
		if f.Step == nil {
			f.Step = &schemas.Step{}
		}
		if !f.Repeat && (!f.Kind.Reserved() || f.Step.Index > 0) && passes(f.Tenant, f.Session, f.Agent, f.Step.Server) {
			w.findings = append(w.findings, f)
		}
		for _, a := range f.Alerts {
			if passes(a.Tenant, a.Session, a.Agent, a.Server) && w.has("rule", a.Rule) && first("alert", a.Tenant, a.ID) {
				w.alerts = append(w.alerts, a)
			}
		}
	}
	for _, logged := range slices.Backward(l.updates) {
		i := logged.Record.Incident
		if !w.has("tenant", i.Tenant) {
			continue
		}
		w.updates = append(w.updates, logged.Record)
		if first("incident", i.Tenant, i.ID) && w.has("session", i.Sessions...) && w.has("agent", i.Agent) && w.has("rule", rulesOf(i)...) && w.has("campaign", i.ID) {
			w.incidents = append(w.incidents, i)
		}
	}
	return w
}

func rulesOf(i incident.Incident) []string {
	names := slices.Collect(maps.Keys(i.Rules))
	for _, a := range i.Alerts {
		names = append(names, a.Rule)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func isUndecided(i incident.Incident) bool {
	return i.State == incident.Open || i.State == incident.Acknowledged
}
func isSerious(a schemas.Alert) bool { return a.Severity != schemas.Info && !a.Shadow }
func isCall(f schemas.Finding) bool  { return f.Kind == schemas.KindCall }

// heading turns true_positive into True positive.
func heading[S ~string](word S) string {
	return strings.ToUpper(string(word[:1])) + strings.ReplaceAll(string(word[1:]), "_", " ")
}

func each[T any](items []T, columns string, count func(*tally, T)) *tally {
	t := tallyOf(columns)
	for _, item := range items {
		count(t, item)
	}
	return t
}

func only[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// expected gives the tally of each panel and variable.
func (w *world) expected() map[string]*tally {
	all := map[string]*tally{}
	for _, part := range []map[string]*tally{w.fleet(), w.incidentPanels(), w.campaigns(), w.session(), w.tools(), w.rules(), w.coverage(), w.pipeline()} {
		maps.Copy(all, part)
	}
	return all
}

func listed(incidents []incident.Incident) *tally {
	return each(incidents, "Incident, Severity, State, Session, Rule: Alerts", func(t *tally, i incident.Incident) {
		t.add("Alerts", float64(i.AlertCount), i.ID, i.Severity, i.State, i.Lead().Session, i.Lead().Rule)
	})
}

func (w *world) fleet() map[string]*tally {
	waiting := only(w.incidents, func(i incident.Incident) bool { return isUndecided(i) && i.Severity != schemas.Info })
	calls := only(w.findings, isCall)
	return map[string]*tally{
		"fleet/Critical, undecided":    each(waiting, ": Incidents", func(t *tally, i incident.Incident) { t.addIf(i.Severity == schemas.Critical, "Incidents") }),
		"fleet/Warnings, undecided":    each(waiting, ": Incidents", func(t *tally, i incident.Incident) { t.addIf(i.Severity == schemas.Warning, "Incidents") }),
		"fleet/Block verdicts":         each(w.findings, ": Events", func(t *tally, f schemas.Finding) { t.addIf(f.Block != "", "Events") }),
		"fleet/Sessions":               each(w.events, ": Sessions", func(t *tally, e schemas.Event) { t.once(e.Session, "Sessions") }),
		"fleet/Tool calls":             each(w.events, ": Calls", func(t *tally, e schemas.Event) { t.addIf(e.Kind == schemas.KindCall, "Calls") }),
		"fleet/Events":                 each(w.events, ": Events", func(t *tally, _ schemas.Event) { t.add("Events", 1) }),
		"fleet/Waiting for a decision": listed(waiting),
		"fleet/Alerts":                 each(w.alerts, ": Critical, Warning", func(t *tally, a schemas.Alert) { t.addIf(isSerious(a), heading(a.Severity)) }),
		"fleet/Calls by category":      each(calls, "Series: Calls", func(t *tally, f schemas.Finding) { t.add("Calls", 1, f.Step.Category) }),
		"fleet/Agents": each(w.events, "Agent: Sessions, Hosts, Calls", func(t *tally, e schemas.Event) {
			t.once(e.Session, "Sessions", e.Agent)
			t.once(e.Host, "Hosts", e.Agent)
			t.addIf(e.Kind == schemas.KindCall, "Calls", e.Agent)
		}),
		"fleet/Calls by kill-chain stage": each(calls, "Stage: Calls", func(t *tally, f schemas.Finding) { t.add("Calls", 1, int(f.Step.Stage)) }),
	}
}

func (w *world) incidentPanels() map[string]*tally {
	var waits []float64
	for _, i := range only(w.incidents, func(i incident.Incident) bool { return i.State.Decided() }) {
		waits = append(waits, float64(i.LastTriage().At.Unix()-i.Opened.Unix()))
	}
	median := tallyOf(": Seconds")
	if slices.Sort(waits); len(waits) > 0 {
		median.add("Seconds", waits[len(waits)/2])
	}
	return map[string]*tally{
		"incidents/By state": each(w.incidents, ": Open, Acknowledged, True positive, False positive, Suppressed", func(t *tally, i incident.Incident) {
			t.addIf(i.Severity != schemas.Info, heading(i.State))
		}),
		"incidents/Review queue":      each(w.incidents, ": Incidents", func(t *tally, i incident.Incident) { t.addIf(i.Review && isUndecided(i), "Incidents") }),
		"incidents/Time to a verdict": median,
		"incidents/Opened":            each(w.incidents, ": Critical, Warning", func(t *tally, i incident.Incident) { t.addIf(i.Severity != schemas.Info, heading(i.Severity)) }),
		"incidents/Incidents":         listed(w.incidents),
		"incidents/Decisions": each(w.incidents, "Incident, State, Author, Note", func(t *tally, i incident.Incident) {
			for _, decision := range i.History {
				t.row(i.ID, decision.State, decision.By, decision.Note)
			}
		}),
		"incidents/References": each(w.incidents, "Reference: Incidents", func(t *tally, i incident.Incident) {
			for _, reference := range i.References {
				t.add("Incidents", 1, reference)
			}
		}),
	}
}

func (w *world) campaigns() map[string]*tally {
	grouped := only(w.incidents, func(i incident.Incident) bool { return i.Group != "" })
	hosts := map[string]string{}
	for _, e := range w.events {
		hosts[e.Session] = e.Host
	}
	return map[string]*tally{
		"campaigns/Undecided": each(grouped, ": Campaigns", func(t *tally, i incident.Incident) { t.addIf(isUndecided(i), "Campaigns") }),
		"campaigns/Sessions reached": each(grouped, ": Sessions", func(t *tally, i incident.Incident) {
			for _, session := range i.Sessions {
				t.once(session, "Sessions")
			}
		}),
		"campaigns/Campaigns": each(grouped, "Campaign, Server, Tool, Value: Victims", func(t *tally, i incident.Incident) {
			lead := i.Lead()
			chain := append(only(lead.Evidence.Chain, func(l schemas.Link) bool { return l.Role == schemas.RoleSource }), schemas.Link{Server: lead.Server, Tool: lead.Tool})
			t.add("Victims", float64(i.SessionCount), i.ID, chain[0].Server, chain[0].Tool, lead.Evidence.Value)
		}),
		"campaigns/Spread": each(w.updates, ": Sessions", func(t *tally, u incident.Update) {
			if u.Alert != nil && u.Alert.Session != "" && u.Incident.Group != "" && w.has("campaign", u.Incident.ID) {
				t.once(u.Alert.Session, "Sessions")
			}
		}),
		"campaigns/Victims": each(grouped, "Campaign, Session, Host", func(t *tally, i incident.Incident) {
			for _, session := range i.Sessions {
				t.row(i.ID, session, hosts[session])
			}
		}),
	}
}

func (w *world) session() map[string]*tally {
	latest := map[int]*schemas.Step{}
	for _, f := range only(w.findings, func(f schemas.Finding) bool { return f.Step.Index > 0 }) {
		latest[f.Step.Index] = f.Step
	}
	steps := slices.Collect(maps.Values(latest))
	return map[string]*tally{
		"session/Session": each(w.events, "Agent, Host: Events, Calls", func(t *tally, e schemas.Event) {
			t.add("Events", 1, e.Agent, e.Host)
			t.addIf(e.Kind == schemas.KindCall, "Calls", e.Agent, e.Host)
		}),
		"session/Kill-chain stage of each call": each(steps, "Call, Stage", func(t *tally, s *schemas.Step) { t.row(s.Index, int(s.Stage)) }),
		"session/Calls":                         each(steps, "Call, Stage, Tool, Confidence", func(t *tally, s *schemas.Step) { t.row(s.Index, int(s.Stage), s.Tool, s.Confidence) }),
		"session/Alerts":                        each(w.alerts, "Rule, Severity, Value, Shadow", func(t *tally, a schemas.Alert) { t.row(a.Rule, a.Severity, a.Evidence.Value, a.Shadow) }),
		"session/Timeline":                      each(w.events, "Time, Kind, Tool", func(t *tally, e schemas.Event) { t.row(e.Time.UTC(), e.Kind, e.Tool) }),
		"session/Incidents":                     listed(w.incidents),
	}
}

func (w *world) tools() map[string]*tally {
	inventory, several := tallyOf("Server, Tool: Calls, Agents, Definitions, Alerts"), tallyOf("Server, Tool: Sessions")
	served := map[[2]string]map[string][]string{}
	for _, e := range w.events {
		var definitions []json.RawMessage
		_ = json.Unmarshal(e.Tools, &definitions) // Most events list none.
		for _, definition := range definitions {
			var tool struct{ Name string }
			_ = json.Unmarshal(definition, &tool)
			key := [2]string{e.Server, tool.Name}
			if served[key] == nil {
				served[key] = map[string][]string{}
			}
			served[key][string(definition)] = append(served[key][string(definition)], e.Session)
			inventory.once(string(definition), "Definitions", e.Server, tool.Name)
		}
		if e.Kind == schemas.KindCall {
			inventory.add("Calls", 1, e.Server, e.Tool)
			inventory.once(e.Agent, "Agents", e.Server, e.Tool)
		}
	}
	for key, definitions := range served {
		for definition, sessions := range definitions {
			for _, session := range only(sessions, func(string) bool { return len(definitions) > 1 }) {
				several.once(definition+session, "Sessions", key[0], key[1])
			}
		}
	}
	for _, a := range w.alerts {
		inventory.addIf(isSerious(a) && a.Server+a.Tool != "", "Alerts", a.Server, a.Tool)
	}
	flags := only(w.alerts, func(a schemas.Alert) bool { return strings.HasPrefix(a.Rule, "shield-") })
	return map[string]*tally{
		"tools/Inventory": inventory, "tools/Changed and added definitions": several,
		"tools/Definition alerts": each(w.alerts, "Server, Tool, Rule, Session", func(t *tally, a schemas.Alert) {
			t.addIf(slices.Contains(a.References, "MCP03:2025"), "rows", a.Server, a.Tool, a.Rule, a.Session)
		}),
		"tools/Shield flags": each(flags, "Series: Flags", func(t *tally, a schemas.Alert) { t.add("Flags", 1, a.Rule) }),
		"tools/Drifting tools": each(flags, "Server, Tool: Warnings, Flags, Sessions", func(t *tally, a schemas.Alert) {
			t.addIf(a.Severity != schemas.Info, "Warnings", a.Server, a.Tool)
			t.add("Flags", 1, a.Server, a.Tool)
			t.once(a.Session, "Sessions", a.Server, a.Tool)
		}),
	}
}

func (w *world) rules() map[string]*tally {
	serious := only(w.alerts, isSerious)
	share := each(w.incidents, "Rule: Incidents, Confirmed, Dismissed, Share", func(t *tally, i incident.Incident) {
		for _, rule := range only(rulesOf(i), func(rule string) bool { return w.has("rule", rule) }) {
			t.add("Incidents", 1, rule)
			t.addIf(i.State == incident.TruePositive, "Confirmed", rule)
			t.addIf(i.State == incident.FalsePositive, "Dismissed", rule)
		}
	})
	held := tallyOf("Rule, Reason: Held")
	if w.has("tenant", otherTenant) && w.has("rule", "noisy") {
		share.add("Share", 0.8, "noisy")
	}
	held.addIf(w.has("tenant", otherTenant) && w.has("rule", "muted"), "Held", "muted", hostile)
	return map[string]*tally{
		"rules/Warnings and criticals": each(serious, "Series: Alerts", func(t *tally, a schemas.Alert) { t.add("Alerts", 1, a.Rule) }),
		"rules/Volume": each(w.alerts, "Rule: Critical, Warning, Info, Shadow, Sessions", func(t *tally, a schemas.Alert) {
			t.addIf(!a.Shadow, heading(a.Severity), a.Rule)
			t.addIf(a.Shadow, "Shadow", a.Rule)
			t.once(a.Session, "Sessions", a.Rule)
		}),
		"rules/False-positive share": share, "rules/Suppressions": held,
		"rules/Noisiest tools": each(serious, "Rule, Server, Tool: Alerts", func(t *tally, a schemas.Alert) { t.add("Alerts", 1, a.Rule, a.Server, a.Tool) }),
	}
}

// coverage has the machines of demo.checkIn, and every other host and user that sent events.
func (w *world) coverage() map[string]*tally {
	list, states := tallyOf("Host, State, Version, Agents, Spool, Lost"), tallyOf("State: Machines")
	totals, trouble := tallyOf(": Machines"), tallyOf(": Machines")
	add := func(host, user, state, release, agents string, spool, lost int) {
		list.once(user, "", host, state, release, agents, spool, lost)
		states.once(host+user, "Machines", state)
		totals.once(host+user, "Machines")
		trouble.addIf(state != "ok" && state != "events_only", "Machines")
	}
	if w.has("tenant", otherTenant) {
		add(hostile, "", "dropping", "see �gpj.exe", hostile[:40]+": firing", 5, 3)
		add("idle", "", "ok", "1.0.0", "codex: never_fired", 0, 0)
	}
	agents := map[[2]string][]string{}
	for _, e := range only(w.events, func(e schemas.Event) bool { return e.Host != hostile }) {
		agents[[2]string{e.Host, e.User}] = append(agents[[2]string{e.Host, e.User}], e.Agent+": unknown")
	}
	for sender, names := range agents {
		slices.Sort(names)
		add(sender[0], sender[1], "events_only", "", strings.Join(slices.Compact(names), ", "), 0, 0)
	}
	return map[string]*tally{"coverage/Machines": totals, "coverage/In trouble": trouble, "coverage/By state": states, "coverage/Every machine": list}
}

func (w *world) pipeline() map[string]*tally {
	return map[string]*tally{
		"pipeline/Events by kind": each(w.events, "Series: Events", func(t *tally, e schemas.Event) {
			if !slices.Contains(strings.Fields("prompt call result tools reply end"), string(e.Kind)) {
				e.Kind = "other"
			}
			t.add("Events", 1, e.Kind)
		}),
		"pipeline/Emitter trouble": each(w.events, ": Dropped, Unchecked", func(t *tally, e schemas.Event) {
			t.addIf(e.Kind == "dropped" || e.Kind == "unchecked", heading(e.Kind))
		}),
		"pipeline/Hosts, longest silent first": each(w.events, "Tenant, Host: Events", func(t *tally, e schemas.Event) { t.add("Events", 1, e.Tenant, e.Host) }),
	}
}

// choices gives the entries of each drop-down list. They depend on the tenant alone.
func (w *world) choices() map[string]*tally {
	named := func(t *tally, name string) {
		if name != "" {
			t.once("", "", name)
		}
	}
	return map[string]*tally{
		"$tenant": each([]string{schemas.DefaultTenant, otherTenant}, "tenant", named),
		"$agent":  each(w.events, "agent", func(t *tally, e schemas.Event) { named(t, e.Agent) }),
		"$server": each(w.findings, "server", func(t *tally, f schemas.Finding) { named(t, f.Step.Server) }),
		"$rule":   each(w.alerts, "rule", func(t *tally, a schemas.Alert) { named(t, a.Rule) }),
		"$campaign": each(w.incidents, "id", func(t *tally, i incident.Incident) {
			t.addIf(i.Group != "", "rows", i.ID)
		}),
	}
}
