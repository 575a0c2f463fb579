package main

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rs/zerolog"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/clickhouse/clickhousetest"
	"github.com/chainwatch/chainwatch/producers/otlp"
)

type runningPod struct {
	container
	template gjson.Result
}

// startPod does the kubelet's work: it fills the variables and the ConfigMap's folder. Secrets go by NAME/KEY.
func startPod(all *containers, chart manifests, template gjson.Result, secrets map[string]string) runningPod {
	t, spec := all.t, template.Get("spec.containers.0")
	folder := t.TempDir()
	local := strings.NewReplacer(spec.Get(`volumeMounts.#(name=="config").mountPath`).Str, folder)
	for name, text := range chart["ConfigMap/"+template.Get(`spec.volumes.#(name=="config").configMap.name`).Str].Get("data").Map() {
		appendTo(t, filepath.Join(folder, name), local.Replace(text.Str))
	}
	variables := map[string]string{}
	for _, variable := range spec.Get("env").Array() {
		value, found := variable.Get("value").Str, true
		if from := variable.Get("valueFrom.secretKeyRef"); from.Exists() {
			value, found = secrets[from.Get("name").Str+"/"+from.Get("key").Str]
		}
		if variables[variable.Get("name").Str] = value; !found {
			t.Fatalf("there is no secret for %s", variable)
		}
	}
	// The root file system is read-only, so without a volume the image's /data takes nothing.
	data := os.DevNull
	if spec.Get(`volumeMounts.#(mountPath=="/data")`).Exists() {
		data = t.TempDir()
	}
	var args []string
	for _, arg := range spec.Get("args").Array() {
		args = append(args, arg.Str)
	}
	return runningPod{all.start(args, variables, local, data, freeAddress(t)), template}
}

func (p runningPod) answers(path string) bool {
	status, _ := p.call(http.MethodGet, path, "", nil)
	return status == http.StatusOK
}

func (p runningPod) passes(probe string) bool {
	return p.answers(p.template.Get("spec.containers.0." + probe + ".httpGet.path").Str)
}

func (p runningPod) isBehind(service gjson.Result) bool {
	for label, value := range service.Get("spec.selector").Map() {
		if p.template.Get("metadata.labels").Map()[label].Str != value.Str {
			return false
		}
	}
	return service.Exists()
}

// startIngress routes as Kubernetes specifies, by the longest path that matches, to each of a service's pods in turn.
func startIngress(t *testing.T, chart manifests, pods []runningPod) (address string) {
	var turn atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var best gjson.Result
		for _, ingress := range chart.ofKind("Ingress") {
			for _, rule := range ingress.Get("spec.rules.0.http.paths").Array() {
				path := rule.Get("path").Str
				matches := r.URL.Path == path || rule.Get("pathType").Str == "Prefix" && strings.HasPrefix(r.URL.Path, path+"/")
				if matches && len(path) > len(best.Get("path").Str) {
					best = rule
				}
			}
		}
		service := chart["Service/"+best.Get("backend.service.name").Str]
		behind := slices.DeleteFunc(slices.Clone(pods), func(p runningPod) bool { return !p.isBehind(service) })
		if len(behind) == 0 {
			http.NotFound(w, r)
			return
		}
		target, _ := url.Parse(behind[int(turn.Add(1))%len(behind)].url)
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// publicRoutes lists what emitters and people ask for, as METHOD PATH.
func publicRoutes(t *testing.T) []string {
	routes := append(otlp.Routes(), "GET /", "GET /console/sign-in")
	files, _ := filepath.Glob(repository + "/consumers/api/openapi*.yaml")
	for _, file := range files {
		var api struct{ Paths map[string]map[string]any }
		text, err := os.ReadFile(file)
		must(t, err)
		must(t, yaml.Unmarshal(text, &api))
		for path, methods := range api.Paths {
			for method := range methods {
				if strings.HasPrefix(path, "/v1/") && method != "parameters" {
					routes = append(routes, strings.ToUpper(method)+" "+regexp.MustCompile(`\{.*?\}`).ReplaceAllString(path, "x"))
				}
			}
		}
	}
	if !slices.Contains(routes, "POST /v1/events") {
		t.Fatal("the API's routes were not found")
	}
	return routes
}

// TestHelmAsProcesses starts every pod of the example at once on a new broker, and then follows the chart's notes.
func TestHelmAsProcesses(t *testing.T) {
	t.Parallel()
	clickhousetest.NeedEngine(t)
	bustest.Each(t, func(t *testing.T, broker bus.Config) {
		chart := renderChart(t, fmt.Sprintf(`
config: {bus: {url: %q, user: %q, prefix: %q}}
ingress: {grpc: {enabled: true}}
rules: |
  rules:
    - {name: from-the-chart, severity: warning, when: "event.tool == 'canary'"}
`, broker.URL, broker.User, broker.Prefix))
		engine, err := clickhouse.StartEngine(t.Context(), t.TempDir(), clickhouse.EmbeddedConfig{}, zerolog.Nop())
		must(t, err)
		t.Cleanup(engine.Close)
		dsn, err := url.Parse(engine.DSN())
		must(t, err)
		database := bustest.NewProxy(t, dsn.Host)
		dsn.Host = database.Address

		all := newContainers(t)
		secrets := map[string]string{"chainwatch/dsn": dsn.String(), "chainwatch/bus-password": broker.Password, "chainwatch/slack-url": all.slackURL}
		var pods []runningPod
		for _, deployment := range chart.ofKind("Deployment") {
			for range deployment.Get("spec.replicas").Int() {
				pods = append(pods, startPod(all, chart, deployment.Get("spec.template"), secrets))
			}
		}
		for _, p := range pods {
			p.await("the probes", func() bool { return p.passes("startupProbe") && p.passes("readinessProbe") })
		}
		behind := func(service string) runningPod {
			return pods[slices.IndexFunc(pods, func(p runningPod) bool { return p.isBehind(chart["Service/chainwatch-"+service]) })]
		}
		collector, console := behind("collector"), behind("console")
		rotated := runProgram(t, collector.env, "token", "rotate", "--print")
		if rotated.code != 0 {
			t.Fatalf("%+v", rotated)
		}
		ingress := &system{daemon: collector.daemon, url: startIngress(t, chart, pods), token: strings.TrimSpace(rotated.stdout)}

		for _, route := range publicRoutes(t) {
			method, path, _ := strings.Cut(route, " ")
			if status, answer := ingress.call(method, path, "", nil); status == 0 || status == http.StatusNotFound || status == http.StatusMethodNotAllowed {
				t.Errorf("%s reaches no role that serves it: %d %s", route, status, answer)
			}
		}
		if status, _ := ingress.call(http.MethodGet, "/metrics", "", nil); status != http.StatusNotFound {
			t.Errorf("the ingress answers /metrics with %d", status)
		}

		// The attack comes while ClickHouse is away, which must neither take a pod out nor hold the message up.
		console.await("the migrations", func() bool { return console.answers("/readyz") })
		database.Down()
		console.await("the outage", func() bool { return !console.answers("/readyz") })
		for _, p := range pods {
			p.await("the probes in the outage", func() bool { return p.passes("livenessProbe") && p.passes("readinessProbe") })
		}
		ingress.post(slices.Collect(bytes.Lines(attackLines(t, "", "attacked"))))
		ingress.await("a message in the outage", func() bool { return len(all.messages) > 0 })
		database.Up()
		all.awaitIncident(ingress, "https://chainwatch.example")

		ingress.post([][]byte{[]byte(`{"session":"ruled","kind":"call","tool":"canary"}` + "\n")})
		ingress.await("an alert of the chart's rule", func() bool {
			_, answer := ingress.call(http.MethodGet, "/v1/alerts", ingress.token, nil)
			return strings.Contains(answer, "from-the-chart")
		})
		all.stop()
	})
}
