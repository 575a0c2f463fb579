// Package embedded runs a NATS server inside the process, on loopback, behind a generated token.
package embedded

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/bus"
)

// Server is a running broker.
type Server struct {
	// Config is the config that Start was given, pointed at this server.
	Config bus.Config

	nats *server.Server
}

// Start runs a server that keeps its data in dataDir/bus. The caller must have the directory to itself.
func Start(dataDir string, config bus.Config, log zerolog.Logger) (*Server, error) {
	dir := filepath.Join(dataDir, "bus")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	s := new(Server)
	if err := s.start(dir, config, log); err != nil {
		s.Stop()
		return nil, fmt.Errorf("start embedded NATS: %w", err)
	}
	return s, nil
}

func (s *Server) start(dir string, config bus.Config, log zerolog.Logger) (err error) {
	token := rand.Text()
	s.nats, err = server.NewServer(&server.Options{
		ServerName: "chainwatch", Host: "127.0.0.1", Port: server.RANDOM_PORT, Authorization: token, AuthTimeout: 10, NoSigs: true,
		JetStream: true, StoreDir: dir, SyncAlways: config.Fsync, SyncInterval: 10 * time.Second,
	})
	if err != nil {
		return err
	}
	logger := &logger{log: log}
	s.nats.SetLogger(logger, false, false)
	s.nats.Start()
	if fatal := logger.fatal.Load(); fatal != nil {
		return errors.New(*fatal)
	}
	if !s.nats.ReadyForConnections(time.Minute) {
		return errors.New("not ready after a minute")
	}
	config.URL, config.User, config.Password, config.CredentialsFile = s.nats.ClientURL(), "", token, ""
	config.TLS, config.Fsync = bus.Config{}.TLS, false
	s.Config = config
	return nil
}

// Stop flushes and stops the server. Close the buses on it first.
func (s *Server) Stop() {
	if s.nats != nil {
		s.nats.Shutdown()
		s.nats.WaitForShutdown()
	}
}

// logger passes on what the server has to say of trouble.
type logger struct {
	log   zerolog.Logger
	fatal atomic.Pointer[string]
}

func (l *logger) Noticef(string, ...any)         {}
func (l *logger) Debugf(string, ...any)          {}
func (l *logger) Tracef(string, ...any)          {}
func (l *logger) Warnf(format string, v ...any)  { l.log.Warn().Msgf("NATS: "+format, v...) }
func (l *logger) Errorf(format string, v ...any) { l.log.Error().Msgf("NATS: "+format, v...) }

func (l *logger) Fatalf(format string, v ...any) {
	l.fatal.Store(new(fmt.Sprintf(format, v...)))
	l.Errorf(format, v...)
}
