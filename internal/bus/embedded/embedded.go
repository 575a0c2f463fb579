// Package embedded runs a NATS server inside the process, on loopback, behind a generated token.
package embedded

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/disk"
)

const checkEvery = time.Second

// Server is a running broker. After a failed write NATS takes no more until it is
// started again, so it is stopped then, and started once its disk has room.
type Server struct {
	// Config is the config that Start was given, pointed at this server.
	Config bus.Config

	options server.Options
	log     zerolog.Logger
	nats    *server.Server
	logger  *logger
	ledger  *ledger
	stop    context.CancelFunc
	stopped chan struct{}
}

// Start runs a server that keeps its data in dataDir/bus. The caller must have the directory to itself.
func Start(dataDir string, config bus.Config, log zerolog.Logger) (*Server, error) {
	s := &Server{log: log, stopped: make(chan struct{}), options: server.Options{
		ServerName: "chainwatch", Host: "127.0.0.1", Port: server.RANDOM_PORT, Authorization: rand.Text(), AuthTimeout: 10, NoSigs: true,
		JetStream: true, StoreDir: filepath.Join(dataDir, "bus"), SyncAlways: config.Fsync, SyncInterval: 10 * time.Second,
		// By default the limit is a share of what is free at the start, however much is freed later.
		JetStreamMaxStore: 1 << 60,
	}}
	if err := os.MkdirAll(s.options.StoreDir, 0o700); err != nil {
		return nil, err
	}
	s.ledger = openLedger(dataDir, s.options.StoreDir, config.Prefix)
	if err := s.launchChecked(); err != nil {
		return nil, fmt.Errorf("start embedded NATS: %w", err)
	}
	s.options.Port = s.nats.Addr().(*net.TCPAddr).Port
	config.URL, config.User, config.Password, config.CredentialsFile = s.nats.ClientURL(), "", s.options.Authorization, ""
	config.TLS, config.Fsync = bus.Config{}.TLS, false
	s.Config = config
	life, stop := context.WithCancel(context.Background())
	s.stop = stop
	go s.supervise(life)
	return s, nil
}

// launchChecked is launch for files that may have been damaged since the last run.
func (s *Server) launchChecked() error {
	if err := s.ledger.checkFiles(); err != nil {
		return err
	}
	if err := s.launch(); err != nil {
		return err
	}
	entries := entriesOf(s.nats)
	err := errors.New("JetStream did not start")
	if entries != nil {
		s.ledger.checkStreams(entries)
		err = s.ledger.write(entries, false)
	}
	if err != nil {
		s.shutdown()
	}
	return err
}

func (s *Server) launch() (err error) {
	if s.nats, err = server.NewServer(s.options.Clone()); err != nil {
		return err
	}
	s.logger = &logger{log: s.log, failed: make(chan struct{}, 1)}
	s.nats.SetLogger(s.logger, false, false)
	s.nats.Start()
	if fatal := s.logger.fatal.Load(); fatal != nil {
		err = errors.New(*fatal)
	} else if !s.nats.ReadyForConnections(time.Minute) {
		err = errors.New("not ready after a minute")
	}
	if err != nil {
		s.shutdown()
	}
	return err
}

func (s *Server) shutdown() {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}

func (s *Server) supervise(life context.Context) {
	defer close(s.stopped)
	for {
		select {
		case <-life.Done():
			entries := entriesOf(s.nats)
			s.shutdown()
			if err := s.ledger.write(entries, true); err != nil {
				s.log.Warn().Err(err).Msg("cannot note how the broker's files were left")
			}
			return
		case <-s.logger.failed:
		case <-time.After(checkEvery):
			if s.nats.JetStreamEnabled() {
				_ = s.ledger.write(entriesOf(s.nats), false) // An earlier page finds less, and nothing false.
				continue
			}
		}
		s.log.Error().Str("dir", s.options.StoreDir).Msg("the embedded NATS cannot write to its disk, and stops until that has room")
		s.shutdown()
		if !s.relaunch(life) {
			return
		}
		s.log.Info().Msg("the embedded NATS runs again")
	}
}

// relaunch reports false if life ended first.
func (s *Server) relaunch(life context.Context) bool {
	for disk.AwaitFloor(life, s.options.StoreDir) {
		err := s.launch()
		if err == nil {
			return true
		}
		s.log.Error().Err(err).Msg("cannot start the embedded NATS again yet")
	}
	return false
}

// Stop flushes and stops the server. Close the buses on it first.
func (s *Server) Stop() {
	s.stop()
	<-s.stopped
}

// logger passes on what the server has to say of trouble.
type logger struct {
	log   zerolog.Logger
	fatal atomic.Pointer[string]
	// failed tells of a write error, for which the server has no other hook.
	failed chan struct{}
}

func (l *logger) Noticef(string, ...any)        {}
func (l *logger) Debugf(string, ...any)         {}
func (l *logger) Tracef(string, ...any)         {}
func (l *logger) Warnf(format string, v ...any) { l.say(l.log.Warn(), format, v) }

func (l *logger) Errorf(format string, v ...any) { l.say(l.log.Error(), format, v) }

func (l *logger) Fatalf(format string, v ...any) {
	l.fatal.Store(new(fmt.Sprintf(format, v...)))
	l.Errorf(format, v...)
}

func (l *logger) say(event *zerolog.Event, format string, v []any) {
	event.Msg("NATS: " + fmt.Sprintf(format, v...))
	if isWriteFailure(format, v) {
		select {
		case l.failed <- struct{}{}:
		default:
		}
	}
}

// isWriteFailure believes only the lines of the storage layer, which it knows by how their format begins.
// A line about a client quotes what that sent, also in the format, and needs no token.
func isWriteFailure(format string, v []any) bool {
	storage := []string{"Filestore [", "JetStream ", "Stream create failed", "Consumer create failed", "  Error "}
	if !slices.ContainsFunc(storage, func(start string) bool { return strings.HasPrefix(format, start) }) {
		return false
	}
	// A stream that could not be opened for lack of space stays closed. NATS keeps only the text of that error.
	return strings.Contains(strings.ToLower(format), "critical write error") || slices.ContainsFunc(v, func(arg any) bool {
		err, ok := arg.(error)
		return ok && strings.Contains(fmt.Sprint(err), "no space left on device")
	})
}
