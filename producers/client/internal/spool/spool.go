// Package spool is a bounded store of lines on disk, shared by several processes.
//
// Each session has a queue of its own, so that its next step waits for no other's backlog.
// Writers append to a queue's open segment under a file lock. A segment is sealed under a
// higher number before it is read, and deleted once it is delivered, so a crash repeats
// lines and never loses them.
package spool

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/chainwatch/chainwatch/internal/sharedfile"
)

// ErrFull is returned for lines that would take the spool past its limit.
var ErrFull = errors.New("the spool is full")

const (
	version = "v1"
	// segmentBytes is the size at which a segment is sealed, and about that of a delivery.
	segmentBytes = 1 << 20
	// A suspended process can hold a lock for ever, and an agent must not wait for it.
	lockPatience = 2 * time.Second
)

// Spool is a folder of queues. It holds no file open, so it needs no closing.
type Spool struct {
	dir   string
	limit int64
}

// New names a spool of at most limit bytes under dir, which is made at the first write.
func New(dir string, limit int64) *Spool {
	return &Spool{dir: filepath.Join(dir, version), limit: limit}
}

// Path returns the place of a file in the spool's folder.
func (s *Spool) Path(name string) string { return filepath.Join(s.dir, name) }

// common is the one queue in which the first release keeps all sessions. It is only read.
func (s *Spool) common() queue { return queue(s.dir) }

func (s *Spool) queueOf(session string) queue {
	sum := sha256.Sum256([]byte(session))
	return queue(filepath.Join(s.dir, "sessions", fmt.Sprintf("%x", sum[:8])))
}

// sessions lists the sessions' queues. A folder that cannot be listed shows up as an error in Append.
func (s *Spool) sessions() (all []queue) {
	entries, _ := os.ReadDir(s.Path("sessions"))
	for _, entry := range entries {
		if entry.IsDir() {
			all = append(all, queue(filepath.Join(s.dir, "sessions", entry.Name())))
		}
	}
	return all
}

// Append adds lines of one session, each of which must end in a newline.
func (s *Spool) Append(session string, lines []byte) error {
	s.PrepareCounts()
	return s.locked(func() error {
		if err := s.reserve(int64(len(lines))); err != nil {
			return err
		}
		q := s.queueOf(session)
		if open := fileSize(q.open()); open > 0 && open+int64(len(lines)) > segmentBytes {
			if err := q.seal(); err != nil {
				return err
			}
		}
		return q.append(lines)
	})
}

// reserve keeps an upper bound of the spool's size in a file, and measures the spool only when that reaches the limit.
func (s *Spool) reserve(size int64) error {
	file, err := os.OpenFile(s.Path("size"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	var stored [8]byte
	_, err = file.ReadAt(stored[:], 0)
	used := int64(binary.BigEndian.Uint64(stored[:]))
	if err != nil || used < 0 || used > s.limit-size {
		used = s.Size()
	}
	if used > s.limit-size {
		return errors.Join(ErrFull, file.Close())
	}
	_, err = file.WriteAt(binary.BigEndian.AppendUint64(nil, uint64(used+size)), 0)
	return errors.Join(err, file.Close())
}

// Size returns the bytes that wait to be delivered.
func (s *Spool) Size() int64 {
	total := s.common().size()
	for _, q := range s.sessions() {
		total += q.size()
	}
	return total
}

// Waiting reports whether Size is above zero, at less cost.
func (s *Spool) Waiting() bool {
	for _, q := range s.sessions() {
		if q.size() > 0 {
			return true
		}
	}
	return s.common().size() > 0
}

func (s *Spool) locked(change func() error) error {
	ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
	defer cancel()
	unlock, err := sharedfile.Lock(ctx, s.Path("write.lock"))
	if err != nil {
		return err
	}
	defer unlock()
	return change()
}
