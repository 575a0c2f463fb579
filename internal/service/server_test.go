package service_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/config"
	"github.com/chainwatch/chainwatch/internal/service"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// selfSigned writes a certificate for loopback that is its own authority.
func selfSigned(t *testing.T) config.TLS {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	files := config.TLS{CertFile: filepath.Join(t.TempDir(), "cert.pem"), KeyFile: filepath.Join(t.TempDir(), "key.pem")}
	must(t, os.WriteFile(files.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600))
	must(t, os.WriteFile(files.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	return files
}

// serve returns the server, and a config that names its port.
func serve(t *testing.T, files config.TLS, handler http.Handler) (*service.Server, service.Config) {
	c := service.Config{Listen: "127.0.0.1:0", TLS: files}
	server, err := service.Listen(c, zerolog.Nop())
	must(t, err)
	go func() { _ = server.Serve(handler) }()
	t.Cleanup(func() { server.Shutdown(t.Context()) })
	_, c.Listen, _ = strings.Cut(server.URL(), "://")
	return server, c
}

func get(url string, files config.TLS) (string, error) {
	secure, err := files.Client()
	if err != nil {
		return "", err
	}
	response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: secure}}).Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func TestTLS(t *testing.T) {
	own, other := selfSigned(t), selfSigned(t)
	server, c := serve(t, own, service.Health())
	if body, err := get(server.URL(), config.TLS{CAFile: own.CertFile}); body != "ok\n" {
		t.Errorf("got %q, %v", body, err)
	}
	must(t, service.Probe(t.Context(), c))
	if c.TLS = other; service.Probe(t.Context(), c) == nil {
		t.Error("the probe trusts another certificate")
	}
	if c.TLS = (config.TLS{}); service.Probe(t.Context(), c) == nil {
		t.Error("plain HTTP is served")
	}
}

func TestClientCertificates(t *testing.T) {
	own, client := selfSigned(t), selfSigned(t)
	own.CAFile, client.CAFile = client.CertFile, own.CertFile
	server, _ := serve(t, own, service.Health())
	if body, err := get(server.URL(), client); body != "ok\n" {
		t.Errorf("with a certificate: %q, %v", body, err)
	}
	if _, err := get(server.URL(), config.TLS{CAFile: own.CertFile}); err == nil {
		t.Error("a client without a certificate is served")
	}
}

func TestHealthNamesWhatIsAwayAndNoMore(t *testing.T) {
	server, c := serve(t, config.TLS{}, service.Health(
		service.Check{Name: "bus", Ask: func(context.Context) error { return nil }},
		service.Check{Name: "clickhouse", Ask: func(context.Context) error { return errors.New("db.internal refuses") }}))
	if body, err := get(server.URL(), config.TLS{}); body != "not ready\nbus: ok\nclickhouse: away\n" {
		t.Errorf("got %q, %v", body, err)
	}
	if err := service.Probe(t.Context(), c); err == nil || !strings.Contains(err.Error(), "503") {
		t.Errorf("the probe gives %v", err)
	}
}
