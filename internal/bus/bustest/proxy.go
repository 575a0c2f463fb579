package bustest

import (
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus"
)

// Proxy stands between clients and a server that the test started, and can cut them off.
type Proxy struct {
	// Address is where clients connect.
	Address string

	mu    sync.Mutex
	conns map[net.Conn]bool
	down  bool
	delay atomic.Int64
}

// NewProxy forwards to target until the test ends.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{Address: listener.Addr().String(), conns: map[net.Conn]bool{}}
	t.Cleanup(func() { _ = listener.Close(); p.Down() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.forward(client, target)
		}
	}()
	return p
}

func (p *Proxy) forward(client net.Conn, target string) {
	defer client.Close()
	p.mu.Lock()
	p.conns[client] = true
	down := p.down
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.conns, client)
	}()
	if down {
		return
	}
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
	for answer := make([]byte, 64<<10); err == nil; {
		var n int
		if n, err = server.Read(answer); n > 0 {
			time.Sleep(time.Duration(p.delay.Load()))
			_, err = client.Write(answer[:n])
		}
	}
}

// NATSProxy puts a proxy before the NATS server of a config, and returns the config that leads through it.
func NATSProxy(t testing.TB, config bus.Config) (*Proxy, bus.Config) {
	proxy := NewProxy(t, strings.TrimPrefix(config.URL, "nats://"))
	config.URL = "nats://" + proxy.Address
	return proxy, config
}

// Delay holds each answer back for so long.
func (p *Proxy) Delay(d time.Duration) { p.delay.Store(int64(d)) }

// Down cuts every connection, and refuses new ones until Up.
func (p *Proxy) Down() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.down = true
	for conn := range p.conns {
		_ = conn.Close()
	}
}

// Up lets clients connect again.
func (p *Proxy) Up() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.down = false
}

// FreePorts returns n loopback ports in a row that nothing listens on. They lie
// below the range that the system hands out, so no outgoing connection takes one.
// No other test, in any process, is given them before this one ends.
func FreePorts(t testing.TB, n int) []int {
	t.Helper()
	for range 100 {
		var ports []int
		for port := 20000 + rand.IntN(12000); len(ports) < n && reserve(t, port); port++ {
			ports = append(ports, port)
		}
		if len(ports) == n {
			return ports
		}
	}
	t.Fatal("no free ports")
	return nil
}

// reserve holds the UDP port of the same number, as a lock that lasts while a server restarts.
func reserve(t testing.TB, port int) bool {
	address := "127.0.0.1:" + strconv.Itoa(port)
	lock, err := net.ListenPacket("udp", address)
	if err != nil {
		return false
	}
	t.Cleanup(func() { _ = lock.Close() })
	listener, err := net.Listen("tcp", address)
	return err == nil && listener.Close() == nil
}
