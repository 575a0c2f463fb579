// Package service holds what every long-running chainwatch process has, whatever
// its roles: one HTTP port, health checks, and a view of its backlog.
package service

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	stdlog "log"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/config"
)

// Config is the section `server`.
type Config struct {
	// Listen is the address of the HTTP port. The flag --listen overrides it.
	Listen string `yaml:"listen"`
	// TLS holds the server's certificate and key. With ca_file, clients need a certificate from those authorities.
	TLS config.TLS `yaml:"tls"`
	// Drain is how long a stopping process waits for requests in flight, and `up` for its backlog.
	Drain time.Duration `yaml:"drain"`
	// PrivateMetrics makes /metrics ask for a token that may read.
	PrivateMetrics bool `yaml:"private_metrics"`
}

// DefaultConfig listens on loopback, without TLS.
func DefaultConfig() Config { return Config{Listen: "127.0.0.1:8470", Drain: 15 * time.Second} }

// Validate checks the settings without opening a file or a port.
func (c Config) Validate() error {
	if _, _, err := net.SplitHostPort(c.Listen); err != nil {
		return fmt.Errorf("listen is %q, not HOST:PORT or :PORT", c.Listen)
	}
	if c.TLS != (config.TLS{}) && (c.TLS.CertFile == "" || c.TLS.KeyFile == "") {
		return errors.New("tls needs both cert_file and key_file")
	}
	if c.Drain < 0 {
		return errors.New("drain must not be negative")
	}
	return nil
}

// requestPatience is how long a client may take to send a request. A route that takes
// large bodies moves the read deadline once it has checked the token.
const requestPatience = 5 * time.Second

// Server is an open port. It speaks HTTP/1 and HTTP/2, the latter without TLS too, for gRPC.
type Server struct {
	listener net.Listener
	http     *http.Server
	url      string
}

// Listen opens the port. Connections wait until Serve.
func Listen(c Config, log zerolog.Logger) (*Server, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	s := &Server{http: &http.Server{
		ReadTimeout: requestPatience, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		// HTTP/2 has no time limit on headers, but a peer that stopped in the middle of them cannot answer a ping.
		HTTP2:    &http.HTTP2Config{SendPingTimeout: requestPatience, PingTimeout: requestPatience},
		ErrorLog: stdlog.New(warnings{log.Sample(&zerolog.BurstSampler{Burst: 10, Period: time.Minute})}, "", 0), Protocols: new(http.Protocols),
	}}
	s.http.Protocols.SetHTTP1(true)
	s.http.Protocols.SetHTTP2(true)
	s.http.Protocols.SetUnencryptedHTTP2(true)
	var err error
	scheme := "http"
	if c.TLS.CertFile != "" {
		scheme = "https"
		if s.http.TLSConfig, err = serverTLS(c.TLS, log); err != nil {
			return nil, fmt.Errorf("server.%w", err)
		}
	}
	if s.listener, err = net.Listen("tcp", c.Listen); err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	address := s.listener.Addr().(*net.TCPAddr)
	if scheme == "http" && !address.IP.IsLoopback() {
		log.Warn().Msg("listening beyond loopback without TLS: set server.tls, or put a proxy that ends TLS in front")
	}
	host := address.IP.String()
	if address.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	s.url = scheme + "://" + net.JoinHostPort(host, strconv.Itoa(address.Port))
	return s, nil
}

// URL reaches the server from this machine.
func (s *Server) URL() string { return s.url }

// Serve answers until Shutdown.
func (s *Server) Serve(handler http.Handler) (err error) {
	s.http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor == 1 && r.ContentLength != 0 && r.Header.Get("Authorization") == "" {
			// To keep the connection, net/http would wait for the rest of the body before it answers.
			w.Header().Set("Connection", "close")
		}
		handler.ServeHTTP(w, r)
	})
	if s.http.TLSConfig != nil {
		err = s.http.ServeTLS(s.listener, "", "")
	} else {
		err = s.http.Serve(s.listener)
	}
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// Shutdown closes the port, and lets requests in flight finish until ctx ends.
func (s *Server) Shutdown(ctx context.Context) {
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close()
	}
	_ = s.listener.Close() // It is still open if Serve never ran.
}

// serverTLS reads the certificate again each minute, so that renewing it needs no restart.
func serverTLS(files config.TLS, log zerolog.Logger) (*tls.Config, error) {
	loaded, err := files.Client()
	if err != nil {
		return nil, err
	}
	server := &tls.Config{MinVersion: tls.VersionTLS12, ClientCAs: loaded.RootCAs}
	if server.ClientCAs != nil {
		server.ClientAuth = tls.RequireAndVerifyClientCert
	}
	var mu sync.Mutex
	current, readAt := &loaded.Certificates[0], time.Now()
	server.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(readAt) > time.Minute {
			readAt = time.Now()
			if renewed, err := tls.LoadX509KeyPair(files.CertFile, files.KeyFile); err == nil {
				current = &renewed
			} else {
				log.Warn().Err(err).Msg("keeping the earlier certificate")
			}
		}
		return current, nil
	}
	return server, nil
}

// warnings gives net/http's log a level.
type warnings struct{ log zerolog.Logger }

func (w warnings) Write(line []byte) (int, error) {
	w.log.Warn().Msg(string(line[:len(line)-1]))
	return len(line), nil
}

// TrustOnly makes a client accept the certificate in a file and no other, whatever names it bears.
// That is how a command reaches a server on its own machine. With no file, the server has no TLS.
func TrustOnly(certFile string) (*tls.Config, error) {
	if certFile == "" {
		return nil, nil
	}
	text, err := os.ReadFile(certFile)
	if err != nil {
		return nil, err
	}
	return &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
			if bytes.Equal(block.Bytes, state.PeerCertificates[0].Raw) {
				return nil
			}
		}
		return fmt.Errorf("the server's certificate is not the one in %s", certFile)
	}}, nil
}
