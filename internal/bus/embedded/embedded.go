// Package embedded runs a NATS server inside the process, on loopback, behind a generated token.
package embedded

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/bus"
)

var (
	// ErrRunning says that another process has the directory.
	ErrRunning = errors.New("another chainwatch is running on this data directory")
	// ErrNotRunning says that no process has the directory.
	ErrNotRunning = errors.New("no chainwatch is running on this data directory")
)

// Server is a running broker.
type Server struct {
	// Config is the config that Start was given, pointed at this server.
	Config bus.Config

	nats *server.Server
	lock *flock.Flock
	dir  string
}

// address tells other processes of the same user how to reach the server.
type address struct {
	URL   string `json:"url"`
	Token string `json:"token"`
}

func (a address) apply(config bus.Config) bus.Config {
	config.URL, config.User, config.Password, config.CredentialsFile = a.URL, "", a.Token, ""
	config.TLS, config.Fsync = bus.Config{}.TLS, false
	return config
}

// Start runs a server that keeps its data in dataDir/bus.
func Start(dataDir string, config bus.Config, log zerolog.Logger) (*Server, error) {
	dir := filepath.Join(dataDir, "bus")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	s := &Server{dir: dir, lock: flock.New(filepath.Join(dir, "lock"))}
	if locked, err := s.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("%s: %w", dataDir, ErrRunning)
	}
	if err := s.start(config, log); err != nil {
		s.Stop()
		return nil, fmt.Errorf("start embedded NATS: %w", err)
	}
	return s, nil
}

func (s *Server) start(config bus.Config, log zerolog.Logger) (err error) {
	token := rand.Text()
	s.nats, err = server.NewServer(&server.Options{
		ServerName: "chainwatch", Host: "127.0.0.1", Port: server.RANDOM_PORT, Authorization: token, AuthTimeout: 10, NoSigs: true,
		JetStream: true, StoreDir: s.dir, SyncAlways: config.Fsync, SyncInterval: 10 * time.Second,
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
	at := address{s.nats.ClientURL(), token}
	s.Config = at.apply(config)
	data, _ := json.Marshal(at)
	return os.WriteFile(filepath.Join(s.dir, "address.json"), data, 0o600)
}

// Stop flushes and stops the server. Close the buses on it first.
func (s *Server) Stop() {
	_ = os.Remove(filepath.Join(s.dir, "address.json"))
	if s.nats != nil {
		s.nats.Shutdown()
		s.nats.WaitForShutdown()
	}
	_ = s.lock.Unlock()
}

// Find points config at the server that another process runs on dataDir.
func Find(dataDir string, config bus.Config) (bus.Config, error) {
	dir := filepath.Join(dataDir, "bus")
	data, err := os.ReadFile(filepath.Join(dir, "address.json"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return config, err
	}
	if err != nil || !locked(dir) {
		return config, fmt.Errorf("%s: %w", dataDir, ErrNotRunning)
	}
	var at address
	if err := json.Unmarshal(data, &at); err != nil {
		return config, fmt.Errorf("%s: %w", dir, err)
	}
	return at.apply(config), nil
}

// locked tells a live server from the files of a killed one.
func locked(dir string) bool {
	lock := flock.New(filepath.Join(dir, "lock"))
	free, _ := lock.TryRLock()
	_ = lock.Unlock()
	return !free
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
