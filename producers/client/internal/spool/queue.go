package spool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const sealedSuffix = ".sealed"

// queue is a folder of segments. Only a holder of the spool's write lock may append, seal or remove it.
type queue string

func (q queue) open() string { return filepath.Join(string(q), "open.jsonl") }

// readLock spares the server repeats. Order does not rest on it, as every reader begins at the oldest segment.
func (q queue) readLock() string { return filepath.Join(string(q), "read.lock") }

func (q queue) append(lines []byte) error {
	if err := os.MkdirAll(string(q), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(q.open(), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	end, last := fileSize(q.open()), make([]byte, 1)
	if _, err := file.ReadAt(last, end-1); err == nil && last[0] != '\n' {
		lines = append([]byte{'\n'}, lines...) // A writer died in the middle of the last line.
	}
	if _, err = file.WriteAt(lines, end); err != nil {
		_ = file.Truncate(end) // A full disk takes a part, which would be refused later.
	}
	return errors.Join(err, file.Close())
}

// seal numbers by the clock where it can, so that a name which a reader waits for does not come again.
func (q queue) seal() error {
	if fileSize(q.open()) == 0 {
		return nil
	}
	sealed, err := q.sealed()
	if err != nil {
		return err
	}
	var last int64
	if len(sealed) > 0 {
		if last, err = strconv.ParseInt(strings.TrimSuffix(filepath.Base(sealed[len(sealed)-1]), sealedSuffix), 10, 64); err != nil {
			return fmt.Errorf("stray file in %s: %w", q, err)
		}
	}
	return os.Rename(q.open(), filepath.Join(string(q), fmt.Sprintf("%016d%s", max(last+1, time.Now().UnixMicro()), sealedSuffix)))
}

// sealed lists the paths of the sealed segments, oldest first.
func (q queue) sealed() (paths []string, err error) {
	entries, err := os.ReadDir(string(q))
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), sealedSuffix) {
			paths = append(paths, filepath.Join(string(q), entry.Name()))
		}
	}
	return paths, unlessGone(err)
}

func (q queue) size() int64 {
	// In this order, a segment that is sealed meanwhile is not missed.
	total := fileSize(q.open())
	sealed, _ := q.sealed()
	for _, path := range sealed {
		total += fileSize(path)
	}
	return total
}

func fileSize(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
