//go:build unix

package clustertest

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus/bustest"
)

// process is a child that can be stopped and started again. It dies with the test.
type process struct {
	t    testing.TB
	args []string
	log  string
	// url is where a chainwatch process listens.
	url    string
	cmd    *exec.Cmd
	exited chan struct{}
}

func newProcess(t testing.TB, args ...string) *process {
	p := &process{t: t, args: args, log: filepath.Join(t.TempDir(), "log")}
	p.start()
	t.Cleanup(func() {
		p.stop(syscall.SIGKILL)
		if log, _ := os.ReadFile(p.log); t.Failed() {
			t.Logf("%s:\n%s", p.name(), log[max(0, len(log)-3000):])
		}
	})
	return p
}

// withoutSettings keeps the developer's own chainwatch out of the tests.
func withoutSettings() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "CHAINWATCH_") })
}

func (p *process) start() {
	log, err := os.OpenFile(p.log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	must(p.t, err)
	defer log.Close()
	cmd, exited := exec.Command(p.args[0], p.args[1:]...), make(chan struct{})
	cmd.Stdout, cmd.Stderr, cmd.Env = log, log, withoutSettings()
	must(p.t, cmd.Start())
	p.cmd, p.exited = cmd, exited
	go func() { _ = cmd.Wait(); close(exited) }()
}

// name is the arguments that tell one process from another.
func (p *process) name() []string {
	at := max(1, slices.Index(p.args, "nats-server"))
	return p.args[at : at+2]
}

func (p *process) signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) }

func (p *process) stop(s syscall.Signal) {
	p.signal(s)
	bustest.Eventually(p.t, "the process to end", func() bool { return !p.alive() })
}

func (p *process) alive() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) get(path string) (body string, ok bool) {
	response, err := (&http.Client{Timeout: 30 * time.Second}).Get(p.url + path)
	if err != nil {
		return "", false
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return string(data), err == nil && response.StatusCode == http.StatusOK
}

func (p *process) ready() *process {
	p.t.Helper()
	bustest.Eventually(p.t, "the process to be ready", func() bool {
		if !p.alive() {
			p.t.Fatalf("%s ended by itself", p.name())
		}
		_, ok := p.get("/healthz")
		if !ok {
			time.Sleep(100 * time.Millisecond)
		}
		return ok
	})
	return p
}

// metric sums the series that start with a name, which may go on into the labels.
func (p *process) metric(name string) (total float64) {
	body, _ := p.get("/metrics")
	for line := range strings.Lines(body) {
		if rest, ok := strings.CutPrefix(line, name); ok && strings.ContainsAny(rest[:1], " {,") {
			value, _ := strconv.ParseFloat(strings.TrimSpace(rest[strings.LastIndexByte(rest, ' '):]), 64)
			total += value
		}
	}
	return total
}

func (p *process) megabytes() float64 { return p.metric("process_resident_memory_bytes") / 1e6 }
