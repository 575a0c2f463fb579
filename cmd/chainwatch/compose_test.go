package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/compose-spec/compose-go/v2/cli"
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/clickhouse/clickhousetest"
	"github.com/chainwatch/chainwatch/internal/datadir"
)

// copyCompose returns a folder with the files that Compose reads, for a test to change as a user would.
func copyCompose(t *testing.T) (dir string) {
	dir = t.TempDir()
	must(t, os.CopyFS(filepath.Join(dir, "deploy"), os.DirFS("../../deploy")))
	file, err := os.ReadFile("../../docker-compose.yml")
	must(t, err)
	appendTo(t, filepath.Join(dir, "docker-compose.yml"), string(file))
	return dir
}

func appendTo(t *testing.T, path, text string) {
	old, _ := os.ReadFile(path)
	must(t, os.WriteFile(path, append(old, text...), 0o600))
}

// loadCompose reads docker-compose.yml, with every profile, by the loader of Docker Compose itself.
func loadCompose(t *testing.T, dir string) (*types.Project, error) {
	options, err := cli.NewProjectOptions([]string{filepath.Join(dir, "docker-compose.yml")},
		cli.WithEnvFiles(), cli.WithDotEnv, cli.WithProfiles([]string{"*"}))
	must(t, err)
	return options.LoadProject(t.Context())
}

// composeWithPasswords adds lines to .env and to the config.
func composeWithPasswords(t *testing.T, env, config string) *types.Project {
	dir := copyCompose(t)
	must(t, exec.Command("../../deploy/passwords.sh", filepath.Join(dir, ".env")).Run())
	appendTo(t, filepath.Join(dir, ".env"), env)
	appendTo(t, filepath.Join(dir, "deploy/chainwatch.yaml"), config)
	project, err := loadCompose(t, dir)
	must(t, err)
	return project
}

func TestComposeGivesPasswordsOnlyToTheirUsers(t *testing.T) {
	t.Parallel()
	project := composeWithPasswords(t, "MY_KEY=mine\n", "")
	for variable, want := range map[string]string{
		"GRAFANA_PASSWORD":           "grafana",
		"CLICKHOUSE_READER_PASSWORD": "clickhouse grafana",
		"CLICKHOUSE_PASSWORD":        "clickhouse collector fleet store",
		"MY_KEY":                     "collector fleet judge notifier store worker",
	} {
		var holders []string
		for _, name := range project.ServiceNames() {
			for _, value := range project.Services[name].Environment {
				if strings.Contains(*value, project.Environment[variable]) && !slices.Contains(holders, name) {
					holders = append(holders, name)
				}
			}
		}
		if got := strings.Join(holders, " "); got != want {
			t.Errorf("%s reaches %s, want %s", variable, got, want)
		}
	}
}

func TestComposeFile(t *testing.T) {
	t.Parallel()
	if _, err := loadCompose(t, copyCompose(t)); err == nil || !strings.Contains(err.Error(), "passwords.sh") {
		t.Errorf("without passwords: %v", err)
	}
	var served []string
	for name, service := range composeWithPasswords(t, "", "").Services {
		if service.Build == nil && !regexp.MustCompile(`:\d+\.\d+`).MatchString(service.Image) {
			t.Errorf("%s: the image %s is not pinned", name, service.Image)
		}
		if service.HealthCheck == nil {
			t.Errorf("%s has no health check", name)
		}
		for _, port := range service.Ports {
			if port.HostIP != "127.0.0.1" {
				t.Errorf("%s is open beyond loopback", name)
			}
		}
		if service.Build != nil && service.Command[0] == "serve" {
			served = append(served, service.Command[1:]...)
		}
	}
	for _, role := range roleNames() {
		if !slices.Contains(served, role) {
			t.Errorf("no service runs the role %s", role)
		}
	}
}

// mounted returns the file of the repository that a service has at a path.
func mounted(t *testing.T, service types.ServiceConfig, path string) string {
	for _, volume := range service.Volumes {
		if volume.Type == types.VolumeTypeBind && volume.Target == path {
			return volume.Source
		}
	}
	t.Fatalf("%s mounts nothing at %s", service.Name, path)
	return ""
}

func startComposeNATS(t *testing.T, service types.ServiceConfig) (url string) {
	t.Setenv("BUS_PASSWORD", *service.Environment["BUS_PASSWORD"])
	options, err := server.ProcessConfigFile(mounted(t, service, service.Command[1]))
	must(t, err)
	options.Host, options.Port, options.HTTPPort, options.StoreDir, options.NoSigs = "127.0.0.1", server.RANDOM_PORT, 0, t.TempDir(), true
	broker, err := server.NewServer(options)
	must(t, err)
	broker.Start()
	t.Cleanup(broker.Shutdown)
	if !broker.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	return broker.ClientURL()
}

// startComposeClickHouse gives the embedded engine the container's files. It merges them as a server does.
func startComposeClickHouse(t *testing.T, service types.ServiceConfig) *clickhouse.Engine {
	t.Setenv("CLICKHOUSE_READER_PASSWORD", *service.Environment["CLICKHOUSE_READER_PASSWORD"])
	dir := t.TempDir()
	for _, name := range []string{"config.d/logs.xml", "users.d/grafana.xml"} {
		content, err := os.ReadFile(mounted(t, service, "/etc/clickhouse-server/"+name))
		must(t, err)
		path := filepath.Join(dir, strings.Replace(name, "config.d", "engine.d", 1))
		must(t, os.Mkdir(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, content, 0o600))
	}
	engine, err := clickhouse.StartEngine(t.Context(), dir, clickhouse.EmbeddedConfig{}, zerolog.Nop())
	must(t, err)
	t.Cleanup(engine.Close)
	return engine
}

// TestComposeAsProcesses runs the containers' commands, variables and files, with loopback for their network.
func TestComposeAsProcesses(t *testing.T) {
	clickhousetest.NeedEngine(t)
	all := newContainers(t)
	const logs = "/var/log/chainwatch"
	data, volume, collector := t.TempDir(), t.TempDir(), freeAddress(t)
	services := composeWithPasswords(t, "SLACK_WEBHOOK_URL="+all.slackURL+"\nCOLLECTOR_ADDRESS="+collector+"\n", `  routes:
    - {name: chat, sink: slack, url: "${env:SLACK_WEBHOOK_URL}"}
    - {name: siem, sink: ocsf, file: `+volume+`/findings.jsonl}
`).Services
	// The containers are read-only, and a new volume takes its owner from the image's folder.
	image, err := os.ReadFile("../../Dockerfile")
	must(t, err)
	if !strings.Contains(string(image), "--chown=65532:65532 /empty "+logs) || !slices.ContainsFunc(services["notifier"].Volumes,
		func(v types.ServiceVolumeConfig) bool { return v.Target == logs && !v.ReadOnly }) {
		t.Errorf("the notifier cannot write to %s", logs)
	}
	engine := startComposeClickHouse(t, services["clickhouse"])
	local := strings.NewReplacer(
		"nats://nats:4222", startComposeNATS(t, services["nats"]),
		fmt.Sprintf("clickhouse://%s:%s@clickhouse:9000/chainwatch",
			*services["clickhouse"].Environment["CLICKHOUSE_USER"], *services["clickhouse"].Environment["CLICKHOUSE_PASSWORD"]), engine.DSN(),
		"/etc/chainwatch.yaml", mounted(t, services["collector"], "/etc/chainwatch.yaml"),
		"collector:8470", collector)
	start := func(service types.ServiceConfig, listen string) container {
		c := all.start(service.Command, service.Environment.ToMapping(), local, data, listen)
		if !service.HealthCheck.Disable {
			c.await(service.Name+" is healthy", func() bool { return runProgram(t, c.env, service.HealthCheck.Test[2:]...).code == 0 })
		}
		return c
	}
	front := start(services["collector"], collector)
	for name, service := range services {
		if service.Build != nil && name != "collector" {
			for range service.GetScale() {
				start(service, freeAddress(t))
			}
		}
	}

	front.token, err = datadir.Dir(data).Token()
	must(t, err)
	all.awaitIncident(front.system, front.url)
	front.await("a line in the file", func() bool {
		lines, _ := os.ReadFile(filepath.Join(volume, "findings.jsonl"))
		return len(lines) > 0
	})
	if got := runProgram(t, front.env, "token", "list"); !strings.Contains(got.stdout, "admin") {
		t.Errorf("token list, as in the collector's container: %+v", got)
	}

	grafana := services["grafana"].Environment
	_, address, _ := strings.Cut(engine.DSN(), "@")
	reader, err := clickhouse.Open(clickhouse.Config{
		DSN: fmt.Sprintf("clickhouse://%s:%s@%s", *grafana["CLICKHOUSE_READER"], *grafana["CLICKHOUSE_READER_PASSWORD"], address)})
	must(t, err)
	defer reader.Close()
	must(t, reader.Exec(t.Context(), "SELECT count() FROM alerts SETTINGS max_execution_time = 60"))
	if reader.Exec(t.Context(), "TRUNCATE TABLE alert_log") == nil {
		t.Error("Grafana's user can change data")
	}
	all.stop()
}
