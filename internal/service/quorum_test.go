package service_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/service"
)

func TestNoQuorumFailsHealth(t *testing.T) {
	t.Parallel()
	ports, routes := bustest.FreePorts(t, 2), ""
	for _, port := range ports {
		routes += fmt.Sprint("nats://127.0.0.1:", port, ",")
	}
	var servers []*server.Server
	for _, port := range ports {
		s, err := server.NewServer(&server.Options{
			ServerName: fmt.Sprint(port), Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true,
			Routes: server.RoutesFromStr(strings.TrimSuffix(routes, ",")), Cluster: server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: port},
		})
		if err != nil {
			t.Fatal(err)
		}
		s.Start()
		t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
		servers = append(servers, s)
	}
	bustest.Eventually(t, "the cluster", func() bool {
		return len(servers[0].JetStreamClusterPeers())+len(servers[1].JetStreamClusterPeers()) == 2
	})
	config := bus.DefaultConfig()
	config.URL, config.Replicas = servers[0].ClientURL(), 2
	w := newWatcher(t, config, config.StallAfter)
	bustest.Go(t, w.Run)
	healthy := func() bool {
		answer := httptest.NewRecorder()
		service.Health(w.Intake()...).ServeHTTP(answer, httptest.NewRequestWithContext(context.Background(), http.MethodGet, "/", nil))
		return answer.Code == http.StatusOK
	}
	w.publish("taken")
	bustest.Eventually(t, "health", healthy)
	servers[1].Shutdown()
	bustest.Eventually(t, "health to fail", func() bool { return !healthy() })
}
