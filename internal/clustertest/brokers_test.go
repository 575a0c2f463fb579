//go:build unix

package clustertest

import (
	"context"
	"fmt"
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

	kafkago "github.com/segmentio/kafka-go"

	"github.com/chainwatch/chainwatch/internal/bus/bustest"
)

// brokers are NATS or Kafka servers for one test alone, each behind a proxy and on a disk of its own.
type brokers struct {
	t         testing.TB
	kind, dir string
	// url reaches them through the proxies.
	url     string
	proxies []*bustest.Proxy
	disks   *disks
	// ports has three for each broker: for clients, for monitoring or TLS, and for the other brokers.
	ports []int
	nats  []*process
}

func newBrokers(t testing.TB, kind string, n int) *brokers {
	if testing.Short() {
		t.Skip("runs several processes")
	}
	if kind == "kafka" {
		bustest.Need(t, "TEST_KAFKA_URL") // as the sign that Kafka can run here
	}
	b := &brokers{t: t, kind: kind, dir: t.TempDir(), ports: bustest.FreePorts(t, 3*n)}
	var dirs, hosts []string
	for i := range n {
		must(t, os.Mkdir(b.data(i), 0o700))
		b.proxies = append(b.proxies, bustest.NewProxy(t, b.address(i, 0)))
		dirs, hosts = append(dirs, b.data(i)), append(hosts, b.proxies[i].Address)
	}
	b.url, b.disks = kind+"://"+strings.Join(hosts, ","), newDisks(t, dirs)
	if kind == "kafka" {
		t.Cleanup(func() {
			b.script("kill")
			for i := 0; i < n && t.Failed(); i++ {
				log := b.log(i)
				t.Logf("Kafka %d:\n%s", i+1, log[max(0, len(log)-3000):])
			}
		})
		b.script("start")
	} else {
		for i := range n {
			b.nats = append(b.nats, b.newNATS(i))
		}
	}
	b.awaitWhole()
	return b
}

func (b *brokers) data(i int) string { return filepath.Join(b.dir, fmt.Sprint("data-", i+1)) }

func (b *brokers) address(i, port int) string { return fmt.Sprint("127.0.0.1:", b.ports[3*i+port]) }

func (b *brokers) newNATS(i int) *process {
	config := fmt.Sprintf("server_name: n%d\nlisten: %q\nhttp: %q\njetstream {store_dir: %q}\n", i+1, b.address(i, 0), b.address(i, 1), b.data(i))
	if len(b.proxies) > 1 {
		var routes []string
		for j := range b.proxies {
			routes = append(routes, strconv.Quote("nats://"+b.address(j, 2)))
		}
		// Clients must not learn a way around the proxies.
		config += fmt.Sprintf("cluster {name: test, listen: %q, no_advertise: true, routes: [%s]}\n", b.address(i, 2), strings.Join(routes, ","))
	}
	path := b.data(i) + ".conf"
	must(b.t, os.WriteFile(path, []byte(config), 0o600))
	self, err := os.Executable()
	must(b.t, err)
	return newProcess(b.t, b.disks.inside(self, "nats-server", path)...)
}

func (b *brokers) script(args ...string) {
	script, err := filepath.Abs("../../deploy/kafka.sh")
	must(b.t, err)
	var advertised []string
	for _, proxy := range b.proxies {
		advertised = append(advertised, strings.TrimPrefix(proxy.Address, "127.0.0.1:"))
	}
	command := b.disks.inside(append([]string{script}, args...)...)
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(os.Environ(), "KAFKA_DIR="+b.dir, fmt.Sprint("KAFKA_PORT=", b.ports[0]), fmt.Sprint("KAFKA_BROKERS=", len(b.proxies)),
		"KAFKA_ADVERTISED_PORTS="+strings.Join(advertised, " "),
		"JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:-UsePerfData -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote") // to start sooner
	if output, err := cmd.CombinedOutput(); err != nil {
		b.t.Fatalf("kafka.sh %s: %v: %s", args, err, output)
	}
}

func (b *brokers) log(i int) string {
	path := filepath.Join(b.dir, fmt.Sprint("log-", i+1))
	if b.kind == "nats" {
		path = b.nats[i].log
	}
	log, _ := os.ReadFile(path)
	return string(log)
}

func (b *brokers) kill(i int) {
	if b.kind == "nats" {
		b.nats[i].stop(syscall.SIGKILL)
	} else {
		b.script("kill", strconv.Itoa(i+1))
	}
}

// start returns once the broker has caught up, so that another may fail.
func (b *brokers) start(i int) {
	if b.kind == "nats" {
		b.nats[i].start()
	} else {
		b.script("start", strconv.Itoa(i+1))
	}
	b.awaitWhole()
}

func (b *brokers) awaitWhole() {
	b.t.Helper()
	for i := range b.proxies {
		bustest.Eventually(b.t, fmt.Sprint("broker ", i+1, " to be in sync"), func() bool {
			time.Sleep(100 * time.Millisecond)
			ctx, cancel := context.WithTimeout(b.t.Context(), 5*time.Second)
			defer cancel()
			if b.kind == "nats" {
				request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+b.address(i, 1)+"/healthz", http.NoBody)
				response, err := http.DefaultClient.Do(request)
				return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
			}
			transport := &kafkago.Transport{}
			defer transport.CloseIdleConnections()
			cluster, err := (&kafkago.Client{Addr: kafkago.TCP(b.address(i, 0)), Transport: transport}).Metadata(ctx, &kafkago.MetadataRequest{})
			return err == nil && len(cluster.Brokers) == len(b.proxies) && !slices.ContainsFunc(cluster.Topics, func(topic kafkago.Topic) bool {
				return slices.ContainsFunc(topic.Partitions, func(p kafkago.Partition) bool { return p.Error != nil || len(p.Isr) < len(p.Replicas) })
			})
		})
	}
}
