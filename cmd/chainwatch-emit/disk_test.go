//go:build linux

package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/emittest"
	"github.com/chainwatch/chainwatch/producers/client"
	"github.com/chainwatch/chainwatch/schemas"
)

// smallDisk mounts a tmpfs in a private namespace, and returns a path that leads to it from here.
func smallDisk(t *testing.T, options string) string {
	dir := t.TempDir()
	holder := exec.Command(tool(t, "unshare"), "-Urm", "sh", "-c", `mount -t tmpfs -o "$0" tmpfs "$1" && echo mounted && read -r _`, options, dir)
	stdin, err := holder.StdinPipe()
	must(t, err)
	stdout, err := holder.StdoutPipe()
	must(t, err)
	must(t, holder.Start())
	t.Cleanup(func() { _, _ = stdin.Close(), holder.Wait() })
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil && os.Getenv("CI") == "true" {
		t.Fatal("cannot mount a tmpfs")
	} else if err != nil {
		t.Skip("cannot mount a tmpfs")
	}
	return fmt.Sprintf("/proc/%d/root%s", holder.Process.Pid, dir)
}

func TestAFullOrUnwritableDisk(t *testing.T) {
	t.Parallel()
	for name, disk := range map[string]struct{ options, remedy string }{
		"full":      {"size=64k", "free some space"},
		"no inodes": {"size=8m,nr_inodes=2", "free some space"},
		"read-only": {"ro", "writable for this user"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, home := emittest.NewCollector(t), smallDisk(t, disk.options)
			m := newMachine(t, "CHAINWATCH_URL="+server.URL, "CHAINWATCH_TOKEN=made-up.key", "HOME="+home)
			m.env = append(m.env, "TMPDIR="+m.home)
			_ = os.WriteFile(home+"/filler", make([]byte, 1<<20), 0o600)

			for n := range 5 {
				m.run(m.emit("hook", "claude-code"), preToolUse(n))
			}
			hostile := strings.Replace(preToolUse(5), "ls -la", emittest.Hostile, 1)
			if got := m.run(m.emit("hook", "claude-code", "--enforce", "--deadline=20s"), hostile); !strings.Contains(got.stdout, "deny") {
				t.Errorf("no denial: %+v", got)
			}
			session := m.proxied(testServer(t))
			call(t, session, "echo", arguments{"text": "hi"})
			must(t, session.Close())
			want := strings.Repeat("call Bash, ", 6) + "result Bash blocked, call web echo, result web echo"
			if got := emittest.Outline(server.Events()); got != want {
				t.Fatalf("got %s", got)
			}

			server.Fail(emittest.Faults()["down"])
			for n := range 3 {
				if got := m.run(m.emit("hook", "claude-code"), preToolUse(6+n)); got.status != 0 || !strings.Contains(got.stderr, fmt.Sprint(n+1, " events dropped so far")) {
					t.Errorf("%+v", got)
				}
			}
			server.Fail(nil)
			if got := m.run(m.emit("doctor"), ""); got.status != 1 || !strings.Contains(got.stdout, disk.remedy) || !strings.Contains(got.stdout, "3 events were lost") {
				t.Errorf("%+v", got)
			}
			reported := map[string]int{}
			bustest.Eventually(t, "the report of the loss", func() bool {
				total := 0
				for _, event := range server.Events() {
					if event.Kind == "dropped" {
						reported[event.ID], _ = strconv.Atoi(event.Attrs["count"])
					}
				}
				for _, count := range reported {
					total += count
				}
				return total == 3
			})
		})
	}
}

func TestADiskThatFillsUpKeepsTheOrder(t *testing.T) {
	t.Parallel()
	server := emittest.NewCollector(t)
	cfg := client.DefaultConfig()
	cfg.URL, cfg.Token, cfg.Dir = server.URL, "made-up.key", smallDisk(t, "size=64k")
	events, err := client.New(cfg)
	must(t, err)
	defer events.Close()
	const count = 30
	for n := range count {
		must(t, events.Emit(schemas.Event{Session: "s", Kind: schemas.KindReply, ID: fmt.Sprint(n), Text: strings.Repeat("word ", 2000)}))
	}
	must(t, events.Flush(t.Context()))
	got := server.Events()
	for n, event := range got {
		if event.ID != fmt.Sprint(n) {
			t.Fatalf("event %s came in place %d", event.ID, n)
		}
	}
	if status := events.Status(); len(got) != count || status.Dropped+status.Refused > 0 {
		t.Errorf("%d events arrived, and %+v", len(got), status)
	}
}
