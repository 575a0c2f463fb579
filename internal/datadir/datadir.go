// Package datadir is the directory of one `chainwatch up`: its admin token, and
// the note by which other commands of the same user find the running system.
package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/disk"
)

const (
	formatVersion = "1"
	noteName      = "running.json"
)

// ErrNotRunning says that no started process has the directory.
var ErrNotRunning = errors.New("no chainwatch is running")

// Dir is the path of a data directory.
type Dir string

// Default is CHAINWATCH_DATA, or chainwatch under the user's data directory.
func Default() string {
	if dir := os.Getenv("CHAINWATCH_DATA"); dir != "" {
		return dir
	}
	if base := os.Getenv("XDG_DATA_HOME"); base != "" {
		return filepath.Join(base, "chainwatch")
	}
	home, _ := os.UserHomeDir()
	return filepath.Join(home, ".local", "share", "chainwatch")
}

// Path names a file in the directory.
func (d Dir) Path(name string) string { return filepath.Join(string(d), name) }

// Claim creates the directory if need be, and keeps other processes off it until release.
func (d Dir) Claim() (release func(), err error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, fmt.Errorf("data directory: %w", err)
	}
	lock := flock.New(d.Path("lock"))
	// Find holds the lock for an instant, and a process that was just killed may not have let go.
	for deadline := time.Now().Add(time.Second); !lock.Locked(); {
		if locked, err := lock.TryLock(); err != nil {
			return nil, fmt.Errorf("data directory: %w", err)
		} else if !locked && time.Now().After(deadline) {
			return nil, fmt.Errorf("another chainwatch is running on %s: stop it, or choose another directory with --data", d)
		} else if !locked {
			time.Sleep(20 * time.Millisecond)
		}
	}
	release = func() {
		_ = os.Remove(d.Path(noteName))
		_ = lock.Close()
	}
	if err := d.checkFormat(); err != nil {
		release()
		return nil, err
	}
	_ = os.Remove(d.Path(noteName)) // A killed process leaves its note.
	return release, nil
}

func (d Dir) checkFormat() error {
	stored, err := os.ReadFile(d.Path("format"))
	// An empty file was cut short. The bus and each state carry versions of their own.
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(stored) == 0 {
		return d.write("format", []byte(formatVersion+"\n"))
	}
	if version := strings.TrimSpace(string(stored)); err == nil && version != formatVersion {
		return fmt.Errorf("%s is in format %.20q and this build reads %s: upgrade chainwatch", d, version, formatVersion)
	}
	return err
}

func (d Dir) write(name string, content []byte) error { return disk.WriteFile(d.Path(name), content) }

// LockToken makes collectors that share the directory take turns at issuing the first admin token.
func (d Dir) LockToken() (unlock func(), err error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, fmt.Errorf("data directory: %w", err)
	}
	lock := flock.New(d.Path(".token-lock"))
	return func() { _ = lock.Close() }, lock.Lock()
}

// SaveToken writes the first admin token.
func (d Dir) SaveToken(text string) error { return d.write("token", []byte(text+"\n")) }

// Token reads the first admin token.
func (d Dir) Token() (string, error) {
	text, err := os.ReadFile(d.Path("token"))
	return strings.TrimSpace(string(text)), err
}

// Running says how to reach a running system's parts. It holds their passwords.
type Running struct {
	URL string
	// CertFile is the certificate that URL presents, if it uses TLS.
	CertFile   string
	Bus        bus.Config
	ClickHouse clickhouse.Config
	// Disk is set if the broker's data is in the directory.
	Disk *disk.Config
}

// Announce leaves the note that Find reads. The release of Claim removes it.
func (d Dir) Announce(r Running) error {
	// The reader may have another working directory.
	for _, path := range []*string{
		&r.CertFile, &r.Bus.CredentialsFile, &r.Bus.TLS.CAFile, &r.Bus.TLS.CertFile, &r.Bus.TLS.KeyFile,
		&r.ClickHouse.TLS.CAFile, &r.ClickHouse.TLS.CertFile, &r.ClickHouse.TLS.KeyFile,
	} {
		if absolute, err := filepath.Abs(*path); err == nil && *path != "" {
			*path = absolute
		}
	}
	note, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return d.write(noteName, note)
}

// Find returns the note of the process that has the directory.
func (d Dir) Find() (r Running, err error) {
	note, err := os.ReadFile(d.Path(noteName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return r, err
	}
	if err != nil || !d.claimed() {
		return r, fmt.Errorf("%w on %s: start one with `chainwatch up`, or name its directory with --data", ErrNotRunning, d)
	}
	return r, json.Unmarshal(note, &r)
}

func (d Dir) claimed() bool {
	lock := flock.New(d.Path("lock"))
	defer lock.Close()
	free, _ := lock.TryRLock()
	return !free
}
