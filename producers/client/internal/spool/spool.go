// Package spool is a bounded queue of lines on disk, shared by several processes.
//
// Writers append to one open segment under a file lock. A full segment is
// sealed under the next number. One reader at a time takes the sealed segments
// in order and deletes each once it is delivered, so a crash repeats lines and
// never loses them.
package spool

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/producers/internal/sharedfile"
)

// ErrFull is returned for a line that was dropped, and counted, for lack of room.
var ErrFull = errors.New("the spool is full")

const (
	version      = "v1"
	openName     = "open.jsonl"
	sealedSuffix = ".sealed"
	segmentBytes = 1 << 20
	// A suspended process can hold a lock for ever, and an agent must not wait for it.
	lockPatience = 2 * time.Second
)

// Spool is a folder of segments. It holds no file open, so it needs no closing.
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

// Append adds a line, which must end in a newline.
func (s *Spool) Append(line []byte) error {
	return s.locked(func() error {
		if err := s.makeRoom(int64(len(line))); err != nil {
			return err
		}
		file, err := os.OpenFile(s.Path(openName), os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		if torn(file) {
			line = append([]byte{'\n'}, line...)
		}
		_, err = file.Write(line)
		return errors.Join(err, file.Close())
	})
}

// torn reports whether a writer died in the middle of the file's last line.
func torn(file *os.File) bool {
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return false
	}
	var last [1]byte
	_, err = file.ReadAt(last[:], info.Size()-1)
	return err == nil && last[0] != '\n'
}

// makeRoom checks the limit only when a segment is begun, and reserves the whole segment.
func (s *Spool) makeRoom(size int64) error {
	segment := min(segmentBytes, s.limit/8)
	open := fileSize(s.Path(openName))
	if open > 0 && open+size <= segment {
		return nil
	}
	sealed, err := s.sealed()
	if err != nil {
		return err
	}
	if s.total(sealed)+max(size, segment) > s.limit {
		return errors.Join(ErrFull, s.count(func(c *Counts) { c.Dropped++ }))
	}
	if open == 0 {
		return nil
	}
	return s.seal(sealed)
}

func (s *Spool) seal(sealed []string) error {
	var last uint64
	if len(sealed) > 0 {
		var err error
		if last, err = strconv.ParseUint(strings.TrimSuffix(sealed[len(sealed)-1], sealedSuffix), 10, 64); err != nil {
			return fmt.Errorf("stray file in %s: %w", s.dir, err)
		}
	}
	return os.Rename(s.Path(openName), s.Path(fmt.Sprintf("%016d%s", last+1, sealedSuffix)))
}

// sealed lists the sealed segments, oldest first.
func (s *Spool) sealed() ([]string, error) {
	entries, err := os.ReadDir(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), sealedSuffix) {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func (s *Spool) total(sealed []string) int64 {
	total := fileSize(s.Path(openName))
	for _, name := range sealed {
		total += fileSize(s.Path(name))
	}
	return total
}

// Size returns the bytes that wait to be delivered.
func (s *Spool) Size() int64 {
	// A folder that cannot be listed shows up as an error in Append and Drain.
	sealed, _ := s.sealed()
	return s.total(sealed)
}

// Drain hands deliver all that was appended before the call, a segment at a
// time, oldest first. It stops at the first failure and keeps that segment.
func (s *Spool) Drain(ctx context.Context, deliver func(lines []byte) error) error {
	unlock, err := sharedfile.Lock(ctx, s.Path("read.lock"))
	if err != nil {
		return err
	}
	defer unlock()
	// The backlog goes first, so that retries during an outage do not seal a tiny segment each.
	if err := s.drainSealed(deliver); err != nil {
		return err
	}
	err = s.locked(func() error {
		if fileSize(s.Path(openName)) == 0 {
			return nil
		}
		sealed, err := s.sealed()
		if err != nil {
			return err
		}
		return s.seal(sealed)
	})
	if err != nil {
		return err
	}
	return s.drainSealed(deliver)
}

func (s *Spool) drainSealed(deliver func(lines []byte) error) error {
	sealed, err := s.sealed()
	if err != nil {
		return err
	}
	for _, name := range sealed {
		lines, err := os.ReadFile(s.Path(name))
		if err != nil {
			return err
		}
		if err := deliver(lines); err != nil {
			return err
		}
		if err := os.Remove(s.Path(name)); err != nil {
			return err
		}
	}
	return nil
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

func fileSize(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}
