package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/datadir"
	"github.com/chainwatch/chainwatch/internal/disk/disktest"
)

// awaitAnswer waits until a GET has a status, and a text in its body.
func (s *system) awaitAnswer(path string, status int, text string) {
	s.t.Helper()
	s.await(fmt.Sprint(path, " to give ", status, " ", text), func() bool {
		got, answer := s.call(http.MethodGet, path, "", nil)
		return got == status && strings.Contains(answer, text)
	})
}

// awaitStatus waits until `chainwatch status` exits with a code, and returns what it printed, which has the text.
func (s *system) awaitStatus(env []string, code int, text string) (printed string) {
	s.t.Helper()
	s.await(fmt.Sprint("status to give ", code, " ", text), func() bool {
		got := runProgram(s.t, env, "status", "--data", s.dir)
		printed = got.stdout + got.stderr
		return got.code == code && strings.Contains(printed, text)
	})
	return printed
}

func (s *system) checkFull() {
	s.t.Helper()
	for _, path := range []string{"/v1/events", "/v1/traces"} {
		response, err := http.Post(s.url+path, "", strings.NewReader("{}"))
		must(s.t, err)
		answer, _ := io.ReadAll(response.Body)
		if response.Body.Close(); response.StatusCode != http.StatusServiceUnavailable || response.Header.Get("Retry-After") == "" || !bytes.Contains(answer, []byte("disk")) {
			s.t.Errorf("%s: %s %s", path, response.Status, answer)
		}
	}
	s.awaitAnswer("/livez", http.StatusOK, "ok")
	s.awaitAnswer("/healthz", http.StatusServiceUnavailable, "disk: full")
	s.awaitAnswer("/readyz", http.StatusServiceUnavailable, "disk: full")
	if printed := s.awaitStatus(nil, 1, "FULL"); strings.Contains(strings.Join(strings.Fields(printed), " "), "Broker ok") {
		s.t.Errorf("status:\n%s", printed)
	}
	s.await("the log to name the disk", func() bool { return strings.Contains(s.log(), "the disk is full") })
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	disktest.Run(t, 160, func(small disktest.Disk) {
		lines, dir := fleetLines(t), filepath.Join(string(small), "data")
		parts := slices.Collect(slices.Chunk(lines, len(lines)/4+1))
		s := startUp(t, dir, "CHAINWATCH_BUS_MEMBER_TIMEOUT=4s")
		s.post(parts[0])

		t.Log("the disk fills slowly")
		body, send := io.Pipe()
		long, err := http.NewRequest(http.MethodPost, s.url+"/v1/events", body)
		must(t, err)
		long.Header.Set("Authorization", "Bearer "+s.token)
		go func() {
			defer send.Close()
			blank := bytes.Repeat([]byte{'\n'}, 128<<10)
			_, _ = send.Write(blank)
			time.Sleep(200 * time.Millisecond)
			small.Leave(t, 24<<20)
			_, _ = send.Write(append(blank, `{"session":"late","kind":"end"}`...))
		}()
		if response, err := http.DefaultClient.Do(long); err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusServiceUnavailable {
			t.Errorf("a request that was under way got %v, %v", response, err)
		}
		s.checkFull()
		s.awaitAnswer("/metrics", http.StatusOK, "chainwatch_disk_full 1")
		small.Free(t)
		s.awaitAnswer("/readyz", http.StatusOK, "disk: ok")
		s.post(parts[1])
		if strings.Contains(s.log(), "no space left") {
			t.Error("a write failed")
		}

		t.Log("the disk fills at once, under a backlog")
		s.post(parts[2])
		small.Leave(t, 0)
		s.await("a write to fail", func() bool {
			// Writes that fit in a file's last page would succeed for a long time.
			runProgram(t, nil, "token", "create", "--data", dir, "--name", strings.Repeat("n", 200))
			small.Leave(t, 0)
			return strings.Contains(s.log(), "cannot write to its disk")
		})
		s.checkFull()
		small.Free(t)
		s.awaitAnswer("/readyz", http.StatusOK, "writes: ok")
		s.post(parts[3][:10])

		t.Log("it is killed, and started on the full disk")
		s.stop(syscall.SIGKILL)
		s.awaitNoChild()
		small.Leave(t, 0)
		address := fmt.Sprint("127.0.0.1:", bustest.FreePorts(t, 1)[0])
		s = &system{daemon: startDaemon(t, quickEnv(), "up", "--data", dir, "--listen", address), dir: dir, url: "http://" + address, token: s.token}
		t.Cleanup(s.awaitNoChild)
		s.awaitAnswer("/livez", http.StatusOK, "ok")
		s.checkFull()
		if !strings.Contains(s.log(), "until 8 MiB are free") {
			t.Errorf("the log does not say what the start waits for:\n%s", s.log())
		}
		small.Free(t)
		s.awaitAnswer("/readyz", http.StatusOK, "clickhouse: ok")
		s.post(parts[3][10:])

		s.awaitStored(lines)
		// A part that ClickHouse was writing as the disk filled is damaged. Its rows are back, as was just seen.
		if s.run("query", "SELECT count() FROM system.detached_parts WHERE startsWith(name, 'broken')") != "0" {
			s.checkDamage("damaged parts of", "Lost: nothing")
		}
		s.awaitStatus(nil, 0, "ok")
	})
}

// awaitStored waits until ClickHouse holds each event and its finding once, and checks the alerts against scan's.
func (s *system) awaitStored(lines [][]byte) {
	s.t.Helper()
	want := scanAlerts(s.t.(*testing.T), lines)
	s.await("every event", func() bool {
		return s.run("query", "SELECT (SELECT count() FROM events), (SELECT uniqExact(tenant, session, event_id) FROM findings WHERE NOT startsWith(kind, 'cw.'))") ==
			fmt.Sprintf("%d\t%[1]d", len(lines))
	})
	if got := strings.Split(s.run("query", alertsQuery), "\n"); !slices.Equal(got, want) {
		s.t.Errorf("only stored: %q\nonly in scan: %q", without(got, want), without(want, got))
	}
}

func TestAnOutsideBrokerThatRefusesWrites(t *testing.T) {
	t.Parallel()
	nats, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true})
	must(t, err)
	nats.Start()
	t.Cleanup(func() { nats.Shutdown(); nats.WaitForShutdown() })
	bustest.Eventually(t, "NATS", func() bool { return nats.ReadyForConnections(time.Second) })
	limit := func(bytes int64) {
		must(t, nats.GlobalAccount().UpdateJetStreamLimits(map[string]server.JetStreamAccountLimits{
			"": {MaxMemory: -1, MaxStore: bytes, MaxStreams: -1, MaxConsumers: -1},
		}))
	}
	env, dir := []string{"CHAINWATCH_BUS_URL=" + nats.ClientURL(), "CHAINWATCH_BUS_PARTITIONS=1"}, t.TempDir()
	address := fmt.Sprint("127.0.0.1:", bustest.FreePorts(t, 1)[0])
	s := &system{daemon: startDaemon(t, env, "serve", "collector", "--data", dir, "--listen", address), dir: dir, url: "http://" + address}
	s.awaitAnswer("/healthz", http.StatusOK, "writes: ok")
	s.awaitStatus(env, 1, "Gaps") // There is no ClickHouse.
	s.token, err = datadir.Dir(dir).Token()
	must(t, err)

	t.Log("it has room for a probe, and not for an event")
	limit(64 << 10)
	event := []byte(`{"session":"s","kind":"reply","text":"` + strings.Repeat("word ", 20_000) + `"}`)
	if status, answer := s.call(http.MethodPost, "/v1/events", s.token, event); status != http.StatusServiceUnavailable {
		t.Fatalf("got %d %s", status, answer)
	}
	s.awaitAnswer("/healthz", http.StatusServiceUnavailable, "writes: refused")
	s.awaitStatus(env, 1, "refuses writes of process")
	limit(-1)
	s.post([][]byte{event})
	s.awaitAnswer("/healthz", http.StatusOK, "writes: ok")

	t.Log("it is full, and nobody sends")
	limit(1)
	s.awaitAnswer("/healthz", http.StatusServiceUnavailable, "writes: refused")
	s.awaitAnswer("/metrics", http.StatusOK, "chainwatch_bus_refusing 1")
	s.awaitStatus(env, 1, "FAILING")
	limit(-1)
	s.awaitAnswer("/healthz", http.StatusOK, "writes: ok")

	t.Log("JetStream is off")
	must(t, nats.ShutdownJetStream())
	s.awaitAnswer("/healthz", http.StatusServiceUnavailable, "bus: away")
	s.awaitStatus(env, 2, "JetStream")
}
