//go:build unix

package clustertest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/clickhouse/clickhousetest"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

// section is one section of the config file.
type section = map[string]any

// cluster is a config, the services that it names, and a webhook that hears the alerts.
type cluster struct {
	t      testing.TB
	dir    string
	config map[string]section
	db     *clickhouse.DB
	// front is the process that takes events.
	front *process

	mu sync.Mutex
	// paged holds the sessions with a critical page, and delays each first page's time since its event was accepted.
	paged  map[string]bool
	delays []time.Duration
	// opened counts the incidents that were delivered.
	opened int
}

func newCluster(t testing.TB) *cluster {
	binary(t)
	c := &cluster{t: t, dir: t.TempDir(), paged: map[string]bool{}}
	webhook := httptest.NewServer(http.HandlerFunc(c.hear))
	t.Cleanup(webhook.Close)
	c.config = map[string]section{
		"bus":       {},
		"worker":    {},
		"collector": {"events_per_second": 0, "bytes_per_second": 0},
		"notify": {"burst": 1 << 30, "routes": []section{
			{"name": "test", "sink": "webhook", "url": webhook.URL, "secret": "whsec_" + strings.Repeat("A", 32)},
		}},
	}
	return c
}

func (c *cluster) hear(_ http.ResponseWriter, r *http.Request) {
	var message struct {
		Type     string
		Incident incident.Incident
	}
	_ = json.NewDecoder(r.Body).Decode(&message)
	lead := message.Incident.Lead()
	c.mu.Lock()
	defer c.mu.Unlock()
	if strings.HasSuffix(message.Type, "opened") {
		c.opened++
	}
	if lead.Severity == schemas.Critical && !c.paged[lead.Session] {
		c.paged[lead.Session], c.delays = true, append(c.delays, time.Since(lead.Received))
	}
}

func (c *cluster) awaitPage(session string) {
	c.t.Helper()
	bustest.Eventually(c.t, "a page for "+session, func() bool { c.mu.Lock(); defer c.mu.Unlock(); return c.paged[session] })
}

// useClickHouse gives the cluster an empty database, behind a proxy if it is to fail.
func (c *cluster) useClickHouse(faulty bool) (proxy *bustest.Proxy) {
	config := clickhousetest.Config(c.t)
	c.db = clickhousetest.Open(c.t, config)
	dsn, err := url.Parse(config.DSN)
	must(c.t, err)
	if faulty {
		proxy = bustest.NewProxy(c.t, dsn.Host)
		dsn.Host = proxy.Address
	}
	c.config["clickhouse"] = section{"dsn": dsn.String()}
	return proxy
}

// run starts chainwatch with the config as it is now.
func (c *cluster) run(args ...string) *process { return c.runProgram(binary(c.t), args...) }

func (c *cluster) runProgram(program string, args ...string) *process {
	config, err := yaml.Marshal(c.config)
	must(c.t, err)
	path, address := filepath.Join(c.t.TempDir(), "config.yaml"), fmt.Sprint("127.0.0.1:", bustest.FreePorts(c.t, 1)[0])
	must(c.t, os.WriteFile(path, config, 0o600))
	p := newProcess(c.t, append(append([]string{program}, args...), "--config", path, "--data", c.dir, "--listen", address)...)
	p.url = "http://" + address
	return p
}

func lines(events []schemas.Event) (body []byte) {
	for _, e := range events {
		body = append(e.AppendJSON(body), '\n')
	}
	return body
}

// post sends event lines until they are acknowledged, as an emitter does.
func (c *cluster) post(query string, body []byte) (receipt schemas.Receipt, err error) {
	token, err := os.ReadFile(filepath.Join(c.dir, "token"))
	if err != nil {
		return receipt, err
	}
	ctx, cancel := context.WithTimeout(c.t.Context(), 10*time.Minute)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(250 * time.Millisecond) {
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, c.front.url+"/v1/events"+query, bytes.NewReader(body))
		request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
		response, err := emitters.Do(request)
		if err != nil {
			continue
		}
		answer, err := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if err != nil || response.StatusCode == http.StatusServiceUnavailable || response.StatusCode == http.StatusTooManyRequests {
			continue
		}
		if json.Unmarshal(answer, &receipt) != nil || response.StatusCode/100 != 2 || len(receipt.Refused) > 0 {
			return receipt, fmt.Errorf("the collector answered %d: %.300s", response.StatusCode, answer)
		}
		return receipt, nil
	}
	return receipt, fmt.Errorf("no acknowledgement: %w", ctx.Err())
}

var emitters = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}

func (c *cluster) send(events []schemas.Event) {
	c.t.Helper()
	_, err := c.post("", lines(events))
	must(c.t, err)
}

func (c *cluster) count(table string) int {
	c.t.Helper()
	var n uint64
	must(c.t, c.db.QueryRow(c.t.Context(), "SELECT count() FROM "+table).Scan(&n))
	return int(n)
}
