//go:build unix

package clustertest

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/clickhouse/clickhousetest"
)

var update = flag.String("update", "", "save testdata/data-`VERSION`.tar.gz from this build; do it once for each release that changes a stored format")

// savedCluster is `up` on its embedded services, with nothing that expires.
func savedCluster(t *testing.T) *cluster {
	c := newCluster(t)
	clickhousetest.NeedEngine(t)
	const century = "876000h"
	c.config["bus"] = section{"partitions": 2, "retention": century}
	c.config["worker"] = section{"expiry": century}
	c.config["clickhouse"] = section{"event_days": 0, "alert_days": 0}
	return c
}

func tar(t *testing.T, args ...string) {
	t.Helper()
	if output, err := exec.Command("tar", args...).CombinedOutput(); err != nil {
		t.Fatalf("tar: %v: %s", err, output)
	}
}

func (c *cluster) query(sql string) string {
	cmd := exec.Command(binary(c.t), "query", "--data", c.dir, sql)
	cmd.Env = withoutSettings()
	output, err := cmd.CombinedOutput()
	if err != nil {
		c.t.Fatalf("%s: %v: %s", sql, err, output)
	}
	return strings.TrimSpace(string(output))
}

// save stops a system that has paged for one attack and is halfway through another.
// The halves are kept in the archive, since the simulator may change. Its token and passwords open nothing else.
func save(t *testing.T, archive string) {
	c := savedCluster(t)
	c.front = c.run("up").ready()
	before, after := splitAttack(t, "finished")
	c.send(before)
	c.send(after)
	c.awaitPage("finished")
	before, after = splitAttack(t, "halfway")
	c.send(before)
	c.front.stop(syscall.SIGTERM)
	must(t, os.WriteFile(filepath.Join(c.dir, "sent.jsonl"), lines(before), 0o600))
	must(t, os.WriteFile(filepath.Join(c.dir, "unsent.jsonl"), lines(after), 0o600))
	tar(t, "-czf", archive, "-C", c.dir, ".")
}

// A data directory of each released format opens: its token works, its rows are
// there, its session knows its repeats, and the attack that it interrupted is caught.
func TestSavedDataDirectories(t *testing.T) {
	t.Parallel()
	if *update != "" {
		save(t, "testdata/data-"+*update+".tar.gz")
	}
	archives, _ := filepath.Glob("testdata/data-*.tar.gz")
	if len(archives) == 0 {
		t.Fatal("no saved directory: make one with -update")
	}
	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			c := savedCluster(t)
			tar(t, "-xzf", archive, "-C", c.dir)
			c.front = c.run("up").ready()
			if got := c.query("SELECT DISTINCT session FROM alerts WHERE severity = 'critical'"); got != "finished" {
				t.Errorf("the saved critical alerts are of %q", got)
			}
			var counts []int
			for _, name := range []string{"sent.jsonl", "unsent.jsonl"} {
				body, err := os.ReadFile(filepath.Join(c.dir, name))
				must(t, err)
				receipt, err := c.post("", body)
				must(t, err)
				counts = append(counts, receipt.Accepted)
			}
			bustest.Eventually(t, "the worker", func() bool {
				return c.front.metric("chainwatch_worker_latency_seconds_count") >= float64(counts[0]+counts[1])
			})
			repeats, reset := c.front.metric("chainwatch_worker_repeats_total"), c.front.metric("chainwatch_stage_states_reset_total")
			if int(repeats) != counts[0] || reset != 0 {
				t.Fatalf("the checkpoint knew %v of %d repeats, and %v states were unreadable", repeats, counts[0], reset)
			}
			c.awaitPage("halfway")
			c.front.stop(syscall.SIGTERM)
		})
	}
}
