package notifier

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/incident"
)

const childVariable = "TEST_NOTIFIER_CHILD"

type childSettings struct {
	Bus    bus.Config
	Notify Config
}

// TestMain lets the test binary be a notifier that a test can kill.
func TestMain(m *testing.M) {
	var settings childSettings
	if json.Unmarshal([]byte(os.Getenv(childVariable)), &settings) != nil {
		m.Run()
		return
	}
	log := zerolog.New(os.Stderr)
	b, err := bus.Open(context.Background(), settings.Bus, log)
	if err == nil {
		n, _ := New(settings.Notify, b, prometheus.NewRegistry(), log)
		err = n.Run(context.Background())
	}
	log.Fatal().Err(err).Send()
}

type lockedBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.Lock()
	defer b.Unlock()
	return b.text.String()
}

// spawn starts a process, which kill or the end of the test stops without warning.
func spawn(t *testing.T, cmd *exec.Cmd) (log *lockedBuffer, kill func()) {
	t.Helper()
	log = &lockedBuffer{}
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	kill = sync.OnceFunc(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	t.Cleanup(kill)
	return log, kill
}

func findAlertmanager(t *testing.T) string {
	for _, name := range []string{"prometheus-alertmanager", "alertmanager"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") == "true" {
		t.Fatal("Alertmanager is not installed")
	}
	t.Skip("Alertmanager is not installed")
	return ""
}

func TestAlertmanagerGetsTheIncidentAfterAnOutageAndAKill(t *testing.T) {
	t.Parallel()
	program, dir := findAlertmanager(t), t.TempDir()
	// While the sink is down, its port stays ours and drops every connection.
	down, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer down.Close()
	go func() {
		for conn, err := down.Accept(); err == nil; conn, err = down.Accept() {
			conn.Close()
		}
	}()
	address, busConfig := down.Addr().String(), bustest.NATS(t)
	settings, _ := json.Marshal(childSettings{busConfig, quick(Route{Name: "am", Sink: "alertmanager", URL: "http://" + address})})
	notifier := func() *exec.Cmd {
		cmd := exec.Command(os.Args[0])
		cmd.Env = append(os.Environ(), childVariable+"="+string(settings))
		return cmd
	}
	b, h := bustest.Open(t, busConfig), history{}
	log, kill := spawn(t, notifier())
	publish(t, b, h.alert("a", "text", warning))
	var key string
	bustest.Eventually(t, "a failed attempt", func() bool {
		key = regexp.MustCompile(`msg_[0-9a-f]{16}`).FindString(log.String())
		return key != ""
	})
	kill()

	config := filepath.Join(dir, "alertmanager.yml")
	if err := os.WriteFile(config, []byte("route: {receiver: nobody}\nreceivers: [{name: nobody}]\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	down.Close()
	spawn(t, exec.Command(program, "--config.file="+config, "--storage.path="+dir, "--web.listen-address="+address, "--cluster.listen-address="))
	spawn(t, notifier())
	firing := func(what, query, want string) {
		t.Helper()
		bustest.Eventually(t, what, func() bool {
			response, err := http.Get("http://" + address + "/api/v2/alerts")
			if err != nil {
				return false
			}
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			return gjson.GetBytes(body, query).Raw == want
		})
	}
	firing("the warning, with its first key", "#.[labels.severity,annotations.summary,annotations.idempotency_key]", `[["warning","Title of text","`+key+`"]]`)
	publish(t, b, h.alert("a", "R3", critical))
	firing("the critical in place of the warning", "#.labels.severity", `["critical"]`)
	publish(t, b, h.triage("a", incident.TruePositive))
	firing("the verdict to resolve it", "#", "0")
}
