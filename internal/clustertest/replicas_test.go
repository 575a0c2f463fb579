//go:build unix

package clustertest

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
	kafkago "github.com/segmentio/kafka-go"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/keyed"
)

// kept is what a broker says of a stream or topic.
type kept struct {
	replicas int
	// needed is how many replicas a write must reach.
	needed int
	age    time.Duration
}

// kept asks about each stream or topic, and names it without the prefix.
func (b *brokers) kept(prefix string) map[string]kept {
	ctx, all := b.t.Context(), map[string]kept{}
	if b.kind == "nats" {
		conn, err := nats.Connect(b.address(0, 0))
		must(b.t, err)
		defer conn.Close()
		client, err := js.New(conn)
		must(b.t, err)
		for info := range client.ListStreams(ctx).Info() {
			if name, ok := strings.CutPrefix(info.Config.Name, prefix+"-"); ok {
				n := 1 + len(info.Cluster.Replicas)
				all[strings.TrimSuffix(name, "-0")] = kept{n, n/2 + 1, info.Config.MaxAge}
			}
		}
		return all
	}
	transport := &kafkago.Transport{}
	defer transport.CloseIdleConnections()
	client := &kafkago.Client{Addr: kafkago.TCP(b.address(0, 0)), Transport: transport}
	cluster, err := client.Metadata(ctx, &kafkago.MetadataRequest{})
	must(b.t, err)
	for _, topic := range cluster.Topics {
		name, ok := strings.CutPrefix(topic.Name, prefix+".")
		if !ok {
			continue
		}
		described, err := client.DescribeConfigs(ctx, &kafkago.DescribeConfigsRequest{
			Resources: []kafkago.DescribeConfigRequestResource{{ResourceType: kafkago.ResourceTypeTopic, ResourceName: topic.Name}},
		})
		must(b.t, err)
		settings := map[string]int{}
		for _, entry := range described.Resources[0].ConfigEntries {
			settings[entry.ConfigName], _ = strconv.Atoi(entry.ConfigValue)
		}
		all[name] = kept{len(topic.Partitions[0].Isr), settings["min.insync.replicas"], time.Duration(settings["retention.ms"]) * time.Millisecond}
	}
	return all
}

// checkLimits starts servers with different settings on three brokers, under a prefix of its own.
// It is a step of the fault test, which spares starting three brokers more.
func checkLimits(t *testing.T, b *brokers) {
	plain := bus.DefaultConfig()
	plain.URL, plain.Prefix, plain.Partitions = b.url, "limits", 1
	// serve connects as a server, and works until it has opened its saved states.
	serve := func(config bus.Config, expiry time.Duration) *bus.Bus {
		server, opened := bustest.Open(t, config), make(chan error, 100)
		stop := bustest.Go(t, func(ctx context.Context) error {
			return server.Consume(ctx, bus.Events, "test", func(ctx context.Context, claim *bus.Claim) error {
				_, err := claim.States(ctx, expiry)
				if opened <- err; err == nil {
					err = claim.Each(ctx, func([]bus.Record) error { return nil })
				}
				return err
			})
		})
		bustest.Eventually(t, "the states", func() bool { return len(opened) > 0 && <-opened == nil })
		stop()
		return server
	}
	await := func(what string, retention, expiry time.Duration, more ...string) {
		t.Helper()
		var now map[string]kept
		defer func() {
			if t.Failed() {
				t.Log(now)
			}
		}()
		bustest.Eventually(t, what, func() bool {
			time.Sleep(200 * time.Millisecond)
			now = b.kept(plain.Prefix)
			for _, k := range now {
				if k.replicas != 3 || k.needed != 2 {
					return false
				}
			}
			for _, name := range more {
				if now[name].replicas == 0 {
					return false
				}
			}
			return now["events"].age == retention && now["events-parts"].age == retention+time.Hour && now["state-test"].age == expiry
		})
	}
	const week = 7 * 24 * time.Hour
	usualExpiry := keyed.DefaultConfig().Expiry
	first := serve(plain, usualExpiry)
	must(t, first.Publish(t.Context(), bus.Events, bus.Message{Key: "k", Value: []byte("from before")}))

	full := plain
	full.Replicas, full.Retention = 3, week
	second := serve(full, 4*week)
	await("the limits to be raised", week, 4*week)

	third := serve(plain, usualExpiry)
	command, err := bus.Attach(t.Context(), plain)
	must(t, err)
	defer command.Close()
	must(t, command.Publish(t.Context(), "later", bus.Message{Key: "k", Value: []byte("v")}))
	await("default settings to lower nothing, and a new log to be like the others", week, 4*week, "later")

	full.Retention = time.Hour
	fourth := serve(full, 2*time.Hour)
	await("a chosen retention to apply", time.Hour, 2*time.Hour)
	var values []string
	must(t, fourth.Replay(t.Context(), bus.Events, func(r bus.Record) error { values = append(values, string(r.Value)); return nil }))
	if fmt.Sprint(values) != "[from before]" {
		t.Errorf("the log holds %q", values)
	}
	for _, server := range []*bus.Bus{first, second, third, fourth} {
		server.Close()
	}
}

func TestTooManyReplicasAreRefused(t *testing.T) {
	t.Parallel()
	bustest.Each(t, func(t *testing.T, config bus.Config) {
		bustest.Open(t, config)
		config.Replicas = 3
		b, err := bus.Open(t.Context(), config, zerolog.Nop())
		if err == nil {
			b.Close()
		}
		if err == nil || !strings.Contains(err.Error(), "from 1 to 3") || !strings.Contains(err.Error(), "set bus.replicas back") {
			t.Errorf("three replicas on one broker: %v", err)
		}
	})
}
