//go:build unix

package clustertest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/canonical"
	"github.com/chainwatch/chainwatch/schemas"
)

func (r *trial) check(faults map[string]int) {
	t := r.t
	bustest.CatchUp(t, r.bus, bus.Events, "workers")
	bustest.CatchUp(t, r.bus, bus.Events, "store")
	bustest.CatchUp(t, r.bus, bus.Findings, "store")

	sent, judged := map[string]int{}, map[string]int{}
	var unmixed []schemas.Event
	for _, e := range r.acknowledged {
		if sent[e.Session+" "+e.ID] = 1; e.ID == fatalEvent || e.ID == panickyEvent {
			continue
		}
		if judged[e.Session+" "+e.ID] = 1; !r.mixed[e.Session] {
			unmixed = append(unmixed, e)
		}
	}
	r.compare("events", sent, "SELECT session || ' ' || id FROM events", nil)
	r.compare("findings", judged, "SELECT session || ' ' || event_id FROM findings", nil)

	// Two releases have different rules, so a session that both have seen has no list of alerts to be held against.
	alerts := r.scan(unmixed)
	r.compare("alerts", alerts, "SELECT session || ' ' || rule || ' ' || id FROM alerts WHERE rule != 'fleet-limit'", r.mixed)
	if n := r.count("(SELECT 1 FROM alerts GROUP BY session, event_id, rule, severity HAVING count() > 1)"); n > 0 {
		t.Errorf("%d alerts are stored twice, under different ids", n)
	}

	if letters, err := r.deadLetters(); err != nil || !maps.Equal(letters, r.poisons) {
		t.Errorf("the dead letters are %v, want %v: %v", letters, r.poisons, err)
	}
	if gaps, err := r.bus.Gaps(t.Context()); len(gaps) > 0 || err != nil {
		t.Errorf("gaps %v: %v", gaps, err)
	}
	for _, p := range slices.Concat([]*process{r.front}, r.others, r.workers) {
		bustest.Eventually(t, fmt.Sprint(p.ready().name(), " to pass /readyz"), func() bool { _, ok := p.get("/readyz"); return ok })
	}
	n := 0
	for _, count := range faults {
		n += count
	}
	t.Logf("%d faults, %d events, %d alerts of which %d are held against scan, %d dead letters:\n%v", n, len(sent), r.count("alerts"), len(alerts), len(r.poisons), faults)
}

// scan returns the alerts that one process finds, and waits for the pages of the critical ones.
func (r *trial) scan(events []schemas.Event) map[string]int {
	alerts := map[string]int{}
	if len(events) == 0 {
		return alerts
	}
	scan := exec.Command(binary(r.t), "scan", "--json", "-")
	scan.Stdin, scan.Env = bytes.NewReader(lines(events)), withoutSettings()
	output, err := scan.Output()
	if scan.ProcessState.ExitCode() != 1 {
		r.t.Fatalf("scan should find something critical: %v", err)
	}
	for line := range bytes.Lines(output) {
		var a schemas.Alert
		must(r.t, json.Unmarshal(line, &a))
		// This cluster has no fleet role. Two of that role's rules join a hostile definition's own group.
		if a.Group != "" && !canonical.IsGroup(a.Group) || a.Rule == "definition-rollout" || a.Rule == "definition-targeted" {
			continue
		}
		if alerts[a.Session+" "+a.Rule+" "+a.ID] = 1; a.Severity == schemas.Critical {
			r.awaitPage(a.Session)
		}
	}
	return alerts
}

// deadLetters returns the causes of each session's dead letters.
func (r *trial) deadLetters() (map[string]string, error) {
	causes := map[string]string{}
	return causes, r.bus.DeadLetters(r.t.Context(), func(l bus.DeadLetter) error {
		_, session, _ := strings.Cut(string(l.Key), "\x00")
		cause, _, _ := strings.Cut(l.Reason, ":")
		causes[session] += cause
		return nil
	})
}

// compare holds a query's keys, which start with their session, against those that are wanted.
func (r *trial) compare(what string, want map[string]int, query string, leaveOut map[string]bool) {
	rows, err := r.db.Query(r.t.Context(), query)
	must(r.t, err)
	defer rows.Close()
	surplus := map[string]int{}
	for key, n := range want {
		surplus[key] = -n
	}
	for rows.Next() {
		var key string
		must(r.t, rows.Scan(&key))
		if session, _, _ := strings.Cut(key, " "); !leaveOut[session] {
			surplus[key]++
		}
	}
	must(r.t, rows.Err())
	if maps.DeleteFunc(surplus, func(_ string, n int) bool { return n == 0 }); len(surplus) > 0 {
		r.t.Errorf("%d of %d %s are stored too often (+) or not at all (-): %.1000s", len(surplus), len(want), what, fmt.Sprint(surplus))
	}
}
