//go:build unix

package clustertest

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/chainwatch/chainwatch/internal/clickhouse/clickhousetest"
)

// built is the chainwatch binary, which the first test to need it builds.
var built struct {
	once sync.Once
	dir  string
	err  error
}

func TestMain(m *testing.M) {
	// The test binary doubles as a NATS server that can be killed.
	if len(os.Args) == 3 && os.Args[1] == "nats-server" {
		options, err := server.ProcessConfigFile(os.Args[2])
		if err != nil {
			panic(err)
		}
		s, err := server.NewServer(options)
		if err != nil {
			panic(err)
		}
		s.ConfigureLogger()
		s.Start()
		s.WaitForShutdown()
		return
	}
	clickhousetest.Main(m)
	if built.dir != "" {
		_ = os.RemoveAll(built.dir)
	}
}

func binary(t testing.TB) string {
	t.Helper()
	if testing.Short() {
		t.Skip("runs several processes")
	}
	built.once.Do(func() {
		if built.dir, built.err = os.MkdirTemp("", "chainwatch-cluster-"); built.err != nil {
			return
		}
		built.err = command("../..", "go", "build", "-ldflags=-w", "-o", built.dir, "./cmd/chainwatch")
	})
	must(t, built.err)
	return filepath.Join(built.dir, "chainwatch")
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
