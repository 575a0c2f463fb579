package clickhouse_test

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"net"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/clickhouse/clickhousetest"
)

// tlsFront ends TLS in front of the engine, which speaks none. It returns its address and its certificate's file.
func tlsFront(t *testing.T, engine string) (address, caFile string) {
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	caFile = filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}), 0o600))
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: donor.TLS.Certificates})
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for outer, err := listener.Accept(); err == nil; outer, err = listener.Accept() {
			if inner, err := net.Dial("tcp", engine); err == nil {
				go pass(inner, outer)
				go pass(outer, inner)
			}
		}
	}()
	return listener.Addr().String(), caFile
}

func TestTLS(t *testing.T) {
	c := clickhousetest.Config(t)
	dsn, err := url.Parse(c.DSN)
	must(t, err)
	dsn.Host, c.TLS.CAFile = tlsFront(t, dsn.Host)
	c.DSN = dsn.String()
	must(t, clickhousetest.Open(t, c).Ready(t.Context()))

	wary, err := clickhouse.Open(clickhouse.Config{DSN: c.DSN + "?secure=true"})
	must(t, err)
	defer wary.Close()
	if wary.Ping(t.Context()) == nil {
		t.Error("a certificate from an unknown authority was accepted")
	}
}
