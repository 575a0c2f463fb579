package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/clickhouse/clickhousetest"
	"github.com/chainwatch/chainwatch/internal/datadir"
)

// beProgram makes the test binary act as chainwatch, so that tests run real processes without a second build.
const beProgram = "TEST_BE_CHAINWATCH"

func TestMain(m *testing.M) {
	clickhouse.RunEngineIfChild()
	if os.Getenv(beProgram) != "" {
		main()
	}
	m.Run()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// program prepares a run of chainwatch that sees none of the developer's own settings or data.
func program(t testing.TB, env []string, args ...string) *exec.Cmd {
	self, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "CHAINWATCH_") })
	cmd.Env = slices.Concat(cmd.Env, []string{beProgram + "=1", "XDG_DATA_HOME=" + t.TempDir()}, env)
	return cmd
}

type outcome struct {
	stdout, stderr string
	code           int
}

func runProgram(t testing.TB, env []string, args ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := program(t, env, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// daemon is a chainwatch that runs until it is stopped or the test ends.
type daemon struct {
	t       testing.TB
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

func startDaemon(t testing.TB, env []string, args ...string) *daemon {
	t.Helper()
	d := &daemon{t, program(t, env, args...), filepath.Join(t.TempDir(), "log"), make(chan struct{})}
	log, err := os.Create(d.logPath)
	must(t, err)
	defer log.Close()
	d.cmd.Stdout, d.cmd.Stderr = log, log
	must(t, d.cmd.Start())
	go func() {
		_ = d.cmd.Wait()
		close(d.exited)
	}()
	t.Cleanup(func() {
		if <-d.exited; t.Failed() {
			t.Logf("the output of %v:\n%s", args, d.log())
		}
	})
	return d
}

func (d *daemon) log() string {
	text, err := os.ReadFile(d.logPath)
	must(d.t, err)
	return string(text)
}

// await is Eventually that gives up when the process has ended.
func (d *daemon) await(what string, holds func() bool) {
	d.t.Helper()
	bustest.Eventually(d.t, what, func() bool {
		select {
		case <-d.exited:
			d.t.Fatalf("the process ended before %s", what)
		default:
		}
		return holds()
	})
}

// stop returns the exit status.
func (d *daemon) stop(signal syscall.Signal) int {
	d.t.Helper()
	must(d.t, d.cmd.Process.Signal(signal))
	select {
	case <-d.exited:
	case <-time.After(20 * time.Minute):
		d.t.Fatal("the process did not stop")
	}
	return d.cmd.ProcessState.ExitCode()
}

// system is a running `chainwatch up`.
type system struct {
	*daemon
	dir, url, token string
}

func quickEnv() []string {
	return []string{"CHAINWATCH_BUS_PARTITIONS=4", "CHAINWATCH_WORKER_CHECKPOINT=200ms", "CHAINWATCH_STORE_FLUSH=100ms"}
}

func startUp(t testing.TB, dir string, env ...string) *system {
	t.Helper()
	clickhousetest.NeedEngine(t)
	env = append(quickEnv(), env...)
	s := &system{daemon: startDaemon(t, env, "up", "--data", dir, "--listen", "127.0.0.1:0"), dir: dir}
	t.Cleanup(s.awaitNoChild)
	s.await("the start", func() bool {
		running, err := datadir.Dir(dir).Find()
		s.url = running.URL
		return err == nil && strings.Contains(s.log(), `"started"`)
	})
	var err error
	s.token, err = datadir.Dir(dir).Token()
	must(t, err)
	return s
}

// hasProcess reports whether any process, the engine included, names the directory.
func hasProcess(t testing.TB, dir string) bool {
	listing, err := exec.Command("ps", "-Aww", "-o", "args=").Output()
	must(t, err)
	return bytes.Contains(listing, []byte(dir))
}

func (s *system) awaitNoChild() {
	bustest.Eventually(s.t, "the end of every child process", func() bool { return !hasProcess(s.t, s.dir) })
}

// run runs a command against the system, and returns its output.
func (s *system) run(args ...string) string {
	s.t.Helper()
	got := runProgram(s.t, nil, append(args, "--data", s.dir)...)
	if got.code != 0 {
		s.t.Fatalf("%v: %+v", args, got)
	}
	return strings.TrimSpace(got.stdout)
}

// call makes an HTTP request. A status of 0 means that no answer came.
func (s *system) call(method, path, token string, body []byte) (status int, answer string) {
	request, err := http.NewRequestWithContext(context.Background(), method, s.url+path, bytes.NewReader(body))
	must(s.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	text, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(text)
}
