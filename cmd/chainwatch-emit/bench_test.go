//go:build unix

package main

import (
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// race times a baseline and its rival in turns, and reports both and what the rival adds.
func race(b *testing.B, baseline, rival func()) {
	var times [2][]time.Duration
	for b.Loop() {
		for i, run := range []func(){baseline, rival} {
			start := time.Now()
			run()
			times[i] = append(times[i], time.Since(start))
		}
	}
	b.ReportMetric(0, "ns/op")
	for name, percent := range map[string]int{"p50": 50, "p99": 99} {
		var ms [2]float64
		for i := range times {
			slices.Sort(times[i])
			ms[i] = times[i][len(times[i])*percent/100].Seconds() * 1000
		}
		b.ReportMetric(ms[1], name+"-ms")
		b.ReportMetric(ms[1]-ms[0], name+"-added-ms")
	}
}

// BenchmarkHook times a hook from start to exit, against a process that does nothing.
func BenchmarkHook(b *testing.B) {
	up := startSystem(b).machine
	down := newMachine(b, "CHAINWATCH_URL=http://"+freeAddress(b))
	for _, c := range []struct {
		name string
		*machine
		flag string
	}{{"collector up", up, "--enforce=false"}, {"collector down", down, "--enforce=false"}, {"enforcing", up, "--enforce"}} {
		b.Run(c.name, func(b *testing.B) {
			n := int(time.Now().UnixNano())
			race(b, func() { must(b, exec.Command("true").Run()) }, func() {
				n++
				if got := c.run(c.emit("hook", "claude-code", c.flag), preToolUse(n)); got != (outcome{}) {
					b.Fatalf("%+v", got)
				}
			})
		})
	}
}

// BenchmarkProxy times a call with a result of 1 KB, against the same call without the proxy.
func BenchmarkProxy(b *testing.B) {
	s := startSystem(b)
	server := testServer(b)
	echo := func(session *mcp.ClientSession) func() {
		return func() {
			if text, failed := call(b, session, "echo", arguments{"text": "some text ", "repeat": 100}); failed {
				b.Fatal(text)
			}
		}
	}
	direct := echo(s.connect(s.command(server[0], server[1:]...)))
	observing, enforcing := echo(s.proxied(server, "--session=a")), echo(s.proxied(server, "--session=b", "--enforce", "--fail-closed"))
	b.Run("observing", func(b *testing.B) { race(b, direct, observing) })
	b.Run("enforcing", func(b *testing.B) { race(b, direct, enforcing) })
}

func BenchmarkBinarySize(b *testing.B) {
	info, err := os.Stat(emitPath())
	must(b, err)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(info.Size())/1e6, "MB")
}
