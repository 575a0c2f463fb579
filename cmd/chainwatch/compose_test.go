package main

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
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

// loadCompose reads docker-compose.yml, with every profile, by the loader of Docker Compose itself.
func loadCompose(t *testing.T, envFile string) (*types.Project, error) {
	options, err := cli.NewProjectOptions([]string{"../../docker-compose.yml"},
		cli.WithEnvFiles(envFile), cli.WithDotEnv, cli.WithProfiles([]string{"*"}))
	must(t, err)
	return options.LoadProject(t.Context())
}

func composeWithPasswords(t *testing.T) *types.Project {
	envFile := filepath.Join(t.TempDir(), "env")
	must(t, exec.Command("../../deploy/passwords.sh", envFile).Run())
	project, err := loadCompose(t, envFile)
	must(t, err)
	return project
}

func TestComposeFile(t *testing.T) {
	t.Parallel()
	empty := filepath.Join(t.TempDir(), "env")
	must(t, os.WriteFile(empty, nil, 0o600))
	if _, err := loadCompose(t, empty); err == nil || !strings.Contains(err.Error(), "passwords.sh") {
		t.Errorf("without passwords: %v", err)
	}
	var served []string
	for name, service := range composeWithPasswords(t).Services {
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

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// TestComposeAsProcesses runs the containers' commands, variables and files, with loopback for their network.
func TestComposeAsProcesses(t *testing.T) {
	clickhousetest.NeedEngine(t)
	services, data, collector := composeWithPasswords(t).Services, t.TempDir(), freeAddress(t)
	engine := startComposeClickHouse(t, services["clickhouse"])
	local := strings.NewReplacer(
		"nats://nats:4222", startComposeNATS(t, services["nats"]),
		fmt.Sprintf("clickhouse://%s:%s@clickhouse:9000/chainwatch",
			*services["clickhouse"].Environment["CLICKHOUSE_USER"], *services["clickhouse"].Environment["CLICKHOUSE_PASSWORD"]), engine.DSN(),
		"/etc/chainwatch.yaml", mounted(t, services["collector"], "/etc/chainwatch.yaml"),
		"collector:8470", collector)
	var daemons []*daemon
	start := func(service types.ServiceConfig, listen string) (env []string) {
		env = []string{"CHAINWATCH_DATA=" + data, "CHAINWATCH_SERVER_LISTEN=" + listen, "CHAINWATCH_BUS_PARTITIONS=4"}
		for name, value := range service.Environment {
			env = append(env, name+"="+local.Replace(*value))
		}
		d := startDaemon(t, env, strings.Fields(local.Replace(strings.Join(service.Command, " ")))...)
		if daemons = append(daemons, d); !service.HealthCheck.Disable {
			d.await(service.Name+" is healthy", func() bool { return runProgram(t, env, service.HealthCheck.Test[2:]...).code == 0 })
		}
		return env
	}
	env := start(services["collector"], collector)
	for name, service := range services {
		if service.Build != nil && name != "collector" {
			for range service.GetScale() {
				start(service, freeAddress(t))
			}
		}
	}

	token, err := datadir.Dir(data).Token()
	must(t, err)
	s := &system{daemon: daemons[0], url: "http://" + collector}
	s.await("a critical incident", func() bool {
		_, answer := s.call(http.MethodGet, "/v1/incidents?severity=critical", token, nil)
		return strings.Contains(answer, `"critical"`)
	})
	if got := runProgram(t, env, "token", "list"); !strings.Contains(got.stdout, "admin") {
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

	for _, d := range slices.Backward(daemons) {
		if code := d.stop(syscall.SIGTERM); code != 0 && d.cmd.Args[1] == "serve" {
			t.Errorf("%v stopped with the status %d", d.cmd.Args[1:], code)
		}
	}
}
