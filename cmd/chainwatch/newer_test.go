package main

import (
	"context"
	"encoding"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/consumers/worker"
	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/keyed"
	"github.com/chainwatch/chainwatch/schemas"
)

// newerState is of a later version of any stage's state, with fields that have changed their shape.
const newerState = `{"version":1000,"v":1000,"steps":7,"tool":7,"cases":7}`

func TestEachStateTellsNewerFromDamaged(t *testing.T) {
	for _, state := range []encoding.BinaryUnmarshaler{new(detectors.Session), new(detectors.Subject), new(incident.File)} {
		if err := state.UnmarshalBinary([]byte(`{"version":1,"v":1,"ste`)); err == nil || errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("a damaged %T gives %v", state, err)
		}
		if err := state.UnmarshalBinary([]byte(newerState)); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("a newer %T gives %v", state, err)
		}
	}
}

type newerSession struct{}

func (*newerSession) MarshalBinary() ([]byte, error) { return []byte(newerState), nil }

func TestANewerSessionFailsReadiness(t *testing.T) {
	t.Parallel()
	config := bustest.NATS(t)
	b := bustest.Open(t, config)
	event := bus.Message{Key: bus.SessionKey(schemas.DefaultTenant, "s"), Value: []byte(`{"session":"s","kind":"end"}`)}
	newer := keyed.Stage[string, newerSession]{
		Name: worker.Group, Input: bus.Events,
		Decode: func(r bus.Record) (string, string, error) { return r.Key, "", nil },
		Apply:  func(_, _ *newerSession, _ string, _ *keyed.Output) error { return nil },
	}
	often := keyed.DefaultConfig()
	often.Checkpoint = 20 * time.Millisecond
	stop := bustest.Go(t, func(ctx context.Context) error {
		return newer.Run(ctx, b, often, zerolog.Nop(), prometheus.NewRegistry())
	})
	must(t, b.Publish(t.Context(), bus.Events, event))
	bustest.CatchUp(t, b, bus.Events, worker.Group)
	stop()
	must(t, b.Publish(t.Context(), bus.Events, event))

	address := fmt.Sprint("127.0.0.1:", bustest.FreePorts(t, 1)[0])
	env := []string{"CHAINWATCH_BUS_URL=" + config.URL, "CHAINWATCH_BUS_PASSWORD=" + config.Password, "CHAINWATCH_BUS_PARTITIONS=4"}
	s := &system{daemon: startDaemon(t, env, "serve", "worker", "--listen", address), url: "http://" + address}
	s.await("/readyz to fail", func() bool {
		status, answer := s.call(http.MethodGet, "/readyz", "", nil)
		return status == http.StatusServiceUnavailable && strings.Contains(answer, "states: away")
	})
	if log := s.log(); !strings.Contains(log, "a newer release") || !strings.Contains(log, "its version is 1000") {
		t.Error("the log does not name the cause")
	}
	if status, answer := s.call(http.MethodGet, "/healthz", "", nil); status != http.StatusOK {
		t.Errorf("/healthz: %d %s", status, answer)
	}
	if code := s.stop(syscall.SIGTERM); code != 0 || bustest.Lag(t, b, bus.Events, worker.Group) == 0 {
		t.Errorf("the worker stopped with the status %d, or went past the event", code)
	}
}
