package bus_test

import (
	"crypto/tls"
	"encoding/pem"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
)

func roundTrip(t *testing.T, config bus.Config) {
	t.Helper()
	b := bustest.Open(t, config)
	var got seen
	consume(t, b, got.committing)
	must(t, b.Publish(t.Context(), bus.Events, numbered(0, 20)...))
	awaitInOrder(t, &got, numbered(0, 20))
}

func refused(t *testing.T, config bus.Config, cause string) {
	t.Helper()
	b, err := bus.Open(t.Context(), config, zerolog.Nop())
	if err == nil {
		b.Close()
	}
	if err == nil || !strings.Contains(err.Error(), cause) || config.Password != "" && strings.Contains(err.Error(), config.Password) {
		t.Errorf("want a refusal for %q without the password, got %v", cause, err)
	}
}

func TestKafkaWithTLSAndSASL(t *testing.T) {
	t.Parallel()
	for _, mechanism := range []string{"plain", "scram-sha-256", "scram-sha-512"} {
		t.Run(mechanism, func(t *testing.T) {
			t.Parallel()
			config := bustest.Kafka(t)
			config.URL, config.SASL = bustest.Need(t, "TEST_KAFKA_SECURE_URL"), mechanism
			refused(t, config, "certificate")
			config.TLS.CAFile = bustest.Need(t, "TEST_KAFKA_CA")
			roundTrip(t, config)
			_, host, _ := strings.Cut(config.URL, "@")
			config.URL, config.User, config.Password = "kafka+tls://"+host, "chainwatch", "not-the-password"
			refused(t, config, "Authentication")
		})
	}
}

func startNATS(t *testing.T, options *server.Options) *server.Server {
	t.Helper()
	options.Host, options.Port, options.NoSigs, options.JetStream, options.StoreDir = "127.0.0.1", -1, true, true, t.TempDir()
	s, err := server.NewServer(options)
	must(t, err)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	return s
}

func TestNATSWithTLSAndPassword(t *testing.T) {
	t.Parallel()
	web := httptest.NewTLSServer(nil) // for its certificate
	web.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}), 0o600))
	s := startNATS(t, &server.Options{
		Username: "u", Password: "the-password", TLSConfig: &tls.Config{Certificates: web.TLS.Certificates}, TLSTimeout: 30, AuthTimeout: 30,
	})
	config := bus.DefaultConfig()
	config.URL, config.User, config.Password, config.Partitions = "nats+tls://"+s.Addr().String(), "u", "the-password", 2
	refused(t, config, "certificate")
	config.TLS.CAFile = ca
	roundTrip(t, config)
	config.Password = "not-the-password"
	refused(t, config, "Authorization")
}

// The permissions are those that docs/delivery.md lists.
func TestAnEmitterNeedsLittleOnNATS(t *testing.T) {
	t.Parallel()
	s := startNATS(t, &server.Options{AuthTimeout: 30, Users: []*server.User{
		{Username: "server", Password: "p"},
		{Username: "emitter", Password: "p", Permissions: &server.Permissions{
			Subscribe: &server.SubjectPermission{Allow: []string{"_INBOX.>"}},
			Publish: &server.SubjectPermission{Allow: []string{
				"chainwatch.events.*", "chainwatch.events-parts.0",
				"$JS.API.STREAM.INFO.chainwatch-format-0", "$JS.API.STREAM.MSG.GET.chainwatch-format-0",
			}},
		}},
	}})
	config := bus.DefaultConfig()
	config.URL, config.User, config.Password, config.Partitions = "nats://"+s.Addr().String(), "server", "p", 2
	bustest.Open(t, config)
	config.User = "emitter"
	emitter, err := bus.Dial(t.Context(), config)
	must(t, err)
	defer emitter.Close()
	must(t, emitter.Publish(t.Context(), bus.Events, bus.Message{Key: "k", Value: noise(0, 2<<20)}))
}

func TestEmbeddedNATSIsPrivate(t *testing.T) {
	t.Parallel()
	config := bustest.NATS(t)
	if !strings.HasPrefix(config.URL, "nats://127.0.0.1:") {
		t.Errorf("it listens at %s", config.URL)
	}
	config.Password = ""
	refused(t, config, "Authorization")
}

func TestNATSClusterOutlivesAServer(t *testing.T) {
	t.Parallel()
	ports := bustest.FreePorts(t, 3)
	var routes []*url.URL
	for _, port := range ports {
		routes = append(routes, &url.URL{Scheme: "nats", Host: "127.0.0.1:" + strconv.Itoa(port)})
	}
	var servers []*server.Server
	var hosts []string
	for i, port := range ports {
		s := startNATS(t, &server.Options{
			ServerName: strconv.Itoa(i), Routes: routes, Cluster: server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: port},
		})
		servers, hosts = append(servers, s), append(hosts, s.Addr().String())
	}
	bustest.Eventually(t, "the cluster", func() bool {
		return len(servers[0].JetStreamClusterPeers())+len(servers[1].JetStreamClusterPeers())+len(servers[2].JetStreamClusterPeers()) == 3
	})
	config := bus.DefaultConfig()
	config.URL, config.Replicas, config.Partitions, config.MemberTimeout = "nats://"+strings.Join(hosts, ","), 3, 2, 4*time.Second
	b := bustest.Open(t, config)
	var got seen
	consume(t, b, got.committing)
	must(t, b.Publish(t.Context(), bus.Events, numbered(0, 50)...))
	got.await(t, 50)
	for _, s := range servers {
		if s.JetStreamIsStreamLeader("$G", "chainwatch-events-0") {
			s.Shutdown()
			break
		}
	}
	bustest.Eventually(t, "a new leader", func() bool { return b.Publish(t.Context(), bus.Events, numbered(50, 100)...) == nil })
	awaitInOrder(t, &got, numbered(0, 100))
	bustest.CatchUp(t, b, bus.Events, "test")
}

func TestCutConnectionsLoseAndReorderNothing(t *testing.T) {
	t.Parallel()
	proxy, config := bustest.NATSProxy(t, bustest.NATS(t))
	b := bustest.Open(t, config)
	var consumed, tailed seen
	consume(t, b, consumed.committing)
	must(t, b.Tail(t.Context(), bus.Events, tailed.add))
	for i := range 4 {
		time.AfterFunc(time.Duration(i)*2*time.Millisecond, func() { proxy.Down(); proxy.Up() })
		bustest.Eventually(t, "a publish", func() bool { return b.Publish(t.Context(), bus.Events, numbered(i*9000, (i+1)*9000)...) == nil })
	}
	awaitInOrder(t, &consumed, numbered(0, 36000))
	awaitInOrder(t, &tailed, numbered(0, 36000))
}

func TestAConsumerThatStartsWithoutTheBrokerWaitsForIt(t *testing.T) {
	t.Parallel()
	proxy, config := bustest.NATSProxy(t, bustest.NATS(t))
	b := bustest.Open(t, config)
	must(t, b.Publish(t.Context(), bus.Events, numbered(0, 10)...))
	proxy.Down()
	var consumed seen
	consume(t, b, consumed.committing)
	time.Sleep(time.Second)
	proxy.Up()
	awaitInOrder(t, &consumed, numbered(0, 10))
}

func TestCommitPastTheEndSkipsNothingNew(t *testing.T) {
	t.Parallel()
	bustest.Each(t, func(t *testing.T, config bus.Config) {
		config.Partitions = 1
		b := bustest.Open(t, config)
		c, leave := claim(t, b)
		must(t, c.Commit(t.Context(), 1<<40))
		leave()
		var got seen
		consume(t, b, got.committing)
		bustest.Eventually(t, "a record", func() bool {
			must(t, b.Publish(t.Context(), bus.Events, numbered(0, 1)...))
			return len(got.all()) > 0
		})
	})
}
