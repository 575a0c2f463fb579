package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/chainwatch/chainwatch/internal/config"
)

// manifests holds a chart's objects by KIND/NAME.
type manifests map[string]gjson.Result

// helmTemplate renders the chart with the example's values, and then these.
func helmTemplate(t *testing.T, values string, flags ...string) (output []byte, err error) {
	if _, err := exec.LookPath("helm"); err != nil && os.Getenv("CI") != "true" {
		t.Skipf("%v; .ci/run shows how to install it", err)
	}
	cmd := exec.CommandContext(t.Context(), "helm", append([]string{"template", "chainwatch", repository + "/deploy/helm/chainwatch",
		"-f", repository + "/deploy/helm/example.yaml", "-f", "-"}, flags...)...)
	cmd.Env, cmd.Stdin = []string{"HOME=" + t.TempDir()}, strings.NewReader(values)
	return cmd.CombinedOutput()
}

func renderChart(t *testing.T, values string, flags ...string) manifests {
	output, err := helmTemplate(t, values, flags...)
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	objects := manifests{}
	for decoder := yaml.NewDecoder(bytes.NewReader(output)); ; {
		var object map[string]any
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		must(t, err)
		text, err := json.Marshal(object)
		must(t, err)
		objects[gjson.GetBytes(text, "kind").Str+"/"+gjson.GetBytes(text, "metadata.name").Str] = gjson.ParseBytes(text)
	}
}

func (m manifests) ofKind(kind string) (objects []gjson.Result) {
	for _, object := range m {
		if object.Get("kind").Str == kind {
			objects = append(objects, object)
		}
	}
	return objects
}

func (m manifests) pod(deployment string) gjson.Result {
	return m["Deployment/chainwatch-"+deployment].Get("spec.template")
}

func TestHelmRefusesBadValues(t *testing.T) {
	t.Parallel()
	for values, wants := range map[string][]string{
		`{image: {repository: "", tag: ""}, config: {bus: {url: ""}}, clickhouseDSN: {name: ""}}`: {
			"set image.repository", "set image.tag", "set config.bus.url", "set clickhouseDSN.name"},
		`{config: {bus: {password: hunter2, url: "nats://hunter2@nats.example"}, judge: {key: hunter2, url: "https://me:hunter2@llm.example"},
		  sign_in: {oidc: {client_secret: hunter2}}, clickhouse: {dsn: "clickhouse://me:hunter2@db.example"},
		  notify: {routes: [{sink: slack, url: "https://slack.example/hunter2"}, {secret: hunter2, headers: {Authorization: hunter2}}]}},
		  deployments: {store: {env: {CHAINWATCH_BUS_PASSWORD: hunter2}}}}`: {
			"config.bus.password holds", "config.bus.url holds", "config.judge.key holds", "config.judge.url holds", "config.sign_in.oidc.client_secret holds",
			"remove config.clickhouse.dsn", "routes[0].url", "routes[1].secret holds", "headers.Authorization holds", "env.CHAINWATCH_BUS_PASSWORD holds"},
		`{config: {judge: {key: "${env:LLM_KEY}"}, server: {listen: ":80"}, rules: {file: mine.yaml}}, rules: "rules: []",
		  deployments: {store: null, worker: {resources: {limits: {memory: 1.5G}}}}}`: {
			"names LLM_KEY", "remove config.server.listen", "not both", "no deployment has the role store", "deployments.worker.resources.limits.memory"},
		`{config: {server: {drain: soon}}}`:                                             {"config.server.drain"},
		`{ingres: {}, deployments: {more: {roles: [wroker]}}, secretEnv: {A: hunter2}}`: {"ingres", "more", "secretEnv"},
	} {
		output, err := helmTemplate(t, values)
		for _, want := range wants {
			if err == nil || !bytes.Contains(output, []byte(want)) {
				t.Errorf("%s: want an error with %q, got %v: %.2000s", values, want, err, output)
			}
		}
		if bytes.Contains(output, []byte("hunter2")) {
			t.Errorf("the error quotes a secret: %s", output)
		}
	}
}

func TestHelmValuesReachThePods(t *testing.T) {
	t.Parallel()
	chart := renderChart(t, `
config:
  server: {drain: 1m30s, tls: {cert_file: /etc/chainwatch/secrets/tls/tls.crt, key_file: /etc/chainwatch/secrets/tls/tls.key}}
  collector: {max_held_bytes: 1073741824}
  detectors: {off: [shield]}
secretFiles: [tls]
deployments:
  judge: {replicas: 0, secretEnv: {CHAINWATCH_JUDGE_KEY: {name: llm, key: key}}, secretFiles: [llm]}
  worker: {resources: {limits: {memory: 4Gi}}}
`)
	for _, c := range []struct{ deployment, path, want string }{
		{"worker", `spec.containers.0.env.#(name=="GOMEMLIMIT").value`, "3481MiB"},
		{"worker", "spec.containers.0.resources.requests.cpu", "500m"},
		{"worker", "spec.terminationGracePeriodSeconds", "120"},
		{"worker", "spec.containers.0.livenessProbe.httpGet.scheme", "HTTPS"},
		{"worker", "spec.volumes.#.secret.secretName", `["tls"]`},
		{"judge", "spec.volumes.#.secret.secretName", `["tls","llm"]`},
		{"judge", "spec.containers.0.volumeMounts.1.mountPath", "/etc/chainwatch/secrets/tls"},
	} {
		if got := chart.pod(c.deployment).Get(c.path).String(); got != c.want {
			t.Errorf("%s: %s is %s, want %s", c.deployment, c.path, got, c.want)
		}
	}
	if replicas := chart["Deployment/chainwatch-judge"].Get("spec.replicas").Raw; replicas != "0" {
		t.Errorf("the judge has %s replicas", replicas)
	}
	for variable, want := range map[string]string{"CHAINWATCH_CLICKHOUSE_DSN": "console fleet store", "CHAINWATCH_JUDGE_KEY": "judge"} {
		var holders []string
		for _, deployment := range chart.ofKind("Deployment") {
			if deployment.Get(`spec.template.spec.containers.0.env.#(name=="` + variable + `").valueFrom`).Exists() {
				holders = append(holders, strings.TrimPrefix(deployment.Get("metadata.name").Str, "chainwatch-"))
			}
		}
		if slices.Sort(holders); strings.Join(holders, " ") != want {
			t.Errorf("%s reaches %v, want %s", variable, holders, want)
		}
	}

	path, s := filepath.Join(t.TempDir(), "config.yaml"), defaultSettings()
	appendTo(t, path, chart["ConfigMap/chainwatch"].Get(`data.chainwatch\.yaml`).Str)
	must(t, config.Load(s, path, []string{"BUS_PASSWORD=made-up", "SLACK_WEBHOOK_URL=https://slack.example"}))
	port := chart.pod("collector").Get("spec.containers.0.ports.0.containerPort").Raw
	if s.Server.Listen != ":"+port || s.Collector.MaxHeldBytes != 1<<30 || !slices.Equal(s.Detectors.Off, []string{"shield"}) {
		t.Errorf("the config is %+v", s)
	}
}

func TestHelmRestartsPodsForConfigButNotForRules(t *testing.T) {
	t.Parallel()
	pod := func(values string) string { return renderChart(t, values).pod("worker").Raw }
	before := pod(`rules: "rules: []"`)
	if pod(`rules: "tune: {}"`) != before {
		t.Error("a change of rules restarts the workers")
	}
	if pod(`{rules: "rules: []", config: {log: {level: debug}}}`) == before {
		t.Error("a change of config does not restart the workers")
	}
}
