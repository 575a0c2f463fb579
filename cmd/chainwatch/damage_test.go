package main

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/datadir"
	"github.com/chainwatch/chainwatch/internal/service"
)

// halve cuts each file whose path matches to half its size.
func halve(t *testing.T, dir, pattern string) {
	t.Helper()
	matches, count := regexp.MustCompile(pattern), 0
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || !matches.MatchString(path) {
			return err
		}
		info, err := entry.Info()
		must(t, err)
		count++
		return os.Truncate(path, info.Size()/2)
	}))
	if count == 0 {
		t.Fatalf("no file matches %s", pattern)
	}
}

// checkDamage wants each text in status and in the log, and then acknowledges them.
func (s *system) checkDamage(texts ...string) {
	s.t.Helper()
	printed := s.awaitStatus(nil, 1, "DAMAGE")
	for _, text := range texts {
		if !strings.Contains(printed, text) || !strings.Contains(s.log(), text) {
			s.t.Errorf("status or the log lacks %q:\n%s", text, printed)
		}
	}
	s.run("status", "--acknowledge")
}

// settle waits until every consumer has caught up, and returns the number of records in each topic.
func (s *system) settle(topics ...bus.Topic) (counts []int) {
	s.t.Helper()
	running, err := datadir.Dir(s.dir).Find()
	must(s.t, err)
	b, err := bus.Attach(s.t.Context(), running.Bus)
	must(s.t, err)
	defer b.Close()
	repairs, err := b.Table(s.t.Context(), bus.RepairTable)
	must(s.t, err)
	bustest.Eventually(s.t, "the rewinds", func() bool {
		for _, row := range repairs.All() {
			if bytes.Contains(row, []byte(`"pending":true`)) {
				return false
			}
		}
		return true
	})
	must(s.t, service.CatchUp(s.t.Context(), b, append(pipelineGroups(), bus.Group{Topic: bus.Incidents, Name: "notify-pager"})...))
	for _, topic := range topics {
		counts = append(counts, 0)
		must(s.t, b.Replay(s.t.Context(), topic, func(bus.Record) error { counts[len(counts)-1]++; return nil }))
	}
	return counts
}

func (s *system) accepts(token string) bool {
	status, _ := s.call(http.MethodPost, "/v1/events", token, nil)
	return status != http.StatusUnauthorized
}

func TestDamage(t *testing.T) {
	t.Parallel()
	lines, dir := fleetLines(t), t.TempDir()
	var pages atomic.Int64
	sink := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { pages.Add(1) }))
	defer sink.Close()
	// The fleet's alerts rest on timing, and would change the counts.
	env := []string{
		"CHAINWATCH_BUS_PARTITIONS=2", "CHAINWATCH_DETECTORS_OFF=fleet", "CHAINWATCH_NOTIFY_BURST=1000",
		"CHAINWATCH_NOTIFY_ROUTES=[{name: pager, sink: slack, url: '" + sink.URL + "'}]",
	}
	s := startUp(t, dir, env...)
	restart := func(signal syscall.Signal, pattern string) {
		t.Helper()
		s.stop(signal)
		s.awaitNoChild()
		halve(t, dir, pattern)
		s = startUp(t, dir, env...)
	}
	kept, revoked := s.run("token", "create"), s.run("token", "create")
	s.run("token", "revoke", revoked)
	half := len(lines) / 2
	s.post(lines[:half])
	counts := func(topics ...bus.Topic) []int { return append(s.settle(topics...), int(pages.Load())) }
	before := counts(bus.Findings, bus.Incidents)

	t.Log("all that can be rebuilt, in the middle of many sessions")
	restart(syscall.SIGTERM, `-(state-workers|state-keeper|table-tokens|table-secrets)-\d/msgs/.*blk$|/data/store/\w+/[\w-]+/\w+/[^/]+$`)
	if after := counts(bus.Findings, bus.Incidents); !slices.Equal(before, after) || before[2] == 0 {
		t.Errorf("the findings, changes of incidents and pages went from %v to %v", before, after)
	}
	var status service.Status
	must(t, json.Unmarshal([]byte(runProgram(t, nil, "status", "--json", "--data", dir).stdout), &status))
	if len(status.Damage) != 5 || slices.ContainsFunc(status.Damage, func(d bus.Damage) bool { return d.Lost != "" }) {
		t.Errorf("got %+v", status.Damage)
	}
	s.checkDamage("state of workers was damaged in partition 0, 1", "state of keeper", "table tokens", "table secrets", "damaged parts of")
	if !s.accepts(kept) || s.accepts(revoked) {
		t.Errorf("the kept token works: %v; the revoked one: %v", s.accepts(kept), s.accepts(revoked))
	}
	s.post(lines[half:])
	s.settle()
	s.awaitStored(lines)
	before = counts(bus.Incidents)

	t.Log("after a kill: findings, commits, cases, and the tokens with their copy")
	admin := s.token
	restart(syscall.SIGKILL, `-(findings-\d|cases-\d|commits)/|-table-tokens-0/msgs/.*blk$|control/.*tokens`)
	if after := counts(bus.Incidents); !slices.Equal(before, after) {
		t.Errorf("the changes of incidents and pages went from %v to %v", before, after)
	}
	s.checkDamage("log findings", "judged again", "log cases", "commits were damaged", "Every token is revoked")
	if s.accepts(kept) || s.accepts(revoked) || s.accepts(admin) || !s.accepts(s.token) {
		t.Error("an old token works, or the new admin token does not")
	}

	t.Log("events, incidents and a route's state, and then ClickHouse's definitions")
	s.stop(syscall.SIGTERM)
	halve(t, dir, `-(events-0|incidents-single-0)/|-notify-pager-0/.*blk$|/metadata/chainwatch.sql$|/token$`)
	if got := runProgram(t, env, "up", "--data", dir, "--listen", "127.0.0.1:0"); got.code != 2 || !strings.Contains(got.stderr, "move it aside") {
		t.Fatalf("got %+v", got)
	}
	must(t, os.RemoveAll(filepath.Join(dir, "clickhouse", "data")))
	s = startUp(t, dir, env...)
	if after := counts(); after[0] != before[1] {
		t.Errorf("the pages went from %d to %d", before[1], after[0])
	}
	s.checkDamage("notify-pager", "after the last message that was sent", "log events was damaged in partition 0", "log incidents", "a new one", "damaged part of events", "token rotate")
	s.run("token", "rotate")
	var err error
	s.token, err = datadir.Dir(dir).Token()
	must(t, err)
	s.post(lines)
	s.settle()
	s.awaitStored(lines)
	s.awaitStatus(nil, 0, "Damage")
}
