//go:build unix

package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/chainwatch/chainwatch/internal/emittest"
	"github.com/chainwatch/chainwatch/internal/releasetest"
	"github.com/chainwatch/chainwatch/producers/client"
)

func TestReleasedCommands(t *testing.T) {
	releasetest.Keeps(t, "emit-commands.txt", releasetest.Commands(newRoot()))
}

func TestReleasedConfigKeys(t *testing.T) {
	releasetest.Keeps(t, "emit-keys.txt", releasetest.Keys[client.Config]())
}

// spoolMachine sends to the same URL in every run, since a spool's name comes from it. The test's collector is its proxy.
func spoolMachine(t *testing.T) (*machine, *emittest.Collector) {
	server := emittest.NewCollector(t)
	return newMachine(t, "CHAINWATCH_URL=http://collector.invalid", "HTTP_PROXY="+server.URL, "CHAINWATCH_TOKEN=made-up.key", "USER=dana"), server
}

// saveSpool keeps a home folder in an outage, and in it the events that the release itself delivers afterwards.
func saveSpool(t *testing.T, archive string) {
	const calls = 5
	m, server := spoolMachine(t)
	tried := make(chan struct{})
	try := sync.OnceFunc(func() { close(tried) })
	server.Fail(func(w http.ResponseWriter, r *http.Request) bool { try(); return emittest.Faults()["down"](w, r) })
	for n := range calls {
		if got := m.run(m.emit("hook", "claude-code"), preToolUse(n)); got != (outcome{}) {
			t.Fatalf("%+v", got)
		}
		// The courier's first try seals a segment, so the spool has a sealed one and an open one.
		<-tried
	}
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(m.home)))
	server.Fail(nil)
	var delivered []byte
	for _, event := range server.Await(t, calls) {
		delivered = append(event.AppendJSON(delivered), '\n')
	}
	must(t, os.WriteFile(filepath.Join(dir, "delivered.jsonl"), delivered, 0o600))
	hideHost(t, dir)
	releasetest.Pack(t, archive, dir)
}

// hideHost keeps this machine's name and the courier's log out of the repository.
func hideHost(t *testing.T, dir string) {
	field := func(host string) []byte { return fmt.Appendf(nil, `"host":%q`, host) }
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if strings.HasSuffix(path, ".log") {
			return os.Remove(path)
		}
		data, err := os.ReadFile(path)
		must(t, err)
		return os.WriteFile(path, bytes.ReplaceAll(data, field(new(settings).here().Host), field("laptop.example")), 0o600)
	}))
}

func TestReleasedSpool(t *testing.T) {
	t.Parallel()
	releasetest.Each(t, "spool.tar.gz", saveSpool, func(t *testing.T, archive string) {
		m, server := spoolMachine(t)
		releasetest.Unpack(t, archive, m.home)
		want := emittest.ReadFile(t, m.path("delivered.jsonl"))
		m.start(m.emit("courier"))
		if got := server.Await(t, len(want)); len(want) == 0 || !reflect.DeepEqual(got, want) {
			t.Errorf("delivered %+v\nwant %+v", got, want)
		}
	})
}
