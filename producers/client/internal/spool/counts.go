package spool

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Fate says what became of lines that will never arrive.
type Fate string

const (
	// Dropped lines found no room, and the server has not been told.
	Dropped Fate = "dropped"
	// Refused lines were turned down by the destination.
	Refused Fate = "refused"
	// Dropped lines are reporting while the server is being told, and then reported.
	reporting Fate = "reporting"
	reported  Fate = "reported"
)

// tally is a count in the name of an empty file, FATE.ID.COUNT. So it can grow on a full disk, and a rename changes it without a lock.
type tally struct {
	dir   string
	fate  Fate
	id    string
	count int64
}

func (t tally) path() string {
	return filepath.Join(t.dir, fmt.Sprintf("%s.%s.%d", t.fate, t.id, t.count))
}

// tallyDirs has a second place, for when the spool's disk takes not even an empty file.
func (s *Spool) tallyDirs() []string {
	sum := sha256.Sum256([]byte(s.dir))
	return []string{s.Path("counts"), filepath.Join(os.TempDir(), fmt.Sprintf("chainwatch-emit-counts-%x", sum[:8]))}
}

// PrepareCounts makes the folder of the tallies while there is room: a full disk takes an empty file, but no folder.
func (s *Spool) PrepareCounts() {
	_ = os.MkdirAll(s.Path("counts"), 0o700) // Count tries again, and reports it.
}

func talliesIn(dirs ...string) (all []tally) {
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			fate, rest, _ := strings.Cut(entry.Name(), ".")
			id, number, _ := strings.Cut(rest, ".")
			if count, err := strconv.ParseInt(number, 10, 64); err == nil && count > 0 {
				all = append(all, tally{dir, Fate(fate), id, count})
			}
		}
	}
	return all
}

// Count adds to a tally.
func (s *Spool) Count(fate Fate, lines int64) (err error) {
	if lines <= 0 {
		return nil
	}
	for _, dir := range s.tallyDirs() {
		if err = countIn(dir, fate, lines); err == nil {
			break
		}
	}
	return err
}

func countIn(dir string, fate Fate, lines int64) error {
	for _, old := range talliesIn(dir) {
		more := tally{dir, fate, old.id, old.count + lines}
		if old.fate == fate && os.Rename(old.path(), more.path()) == nil {
			return nil
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(tally{dir, fate, rand.Text()[:12], lines}.path(), nil, 0o600)
}

// Counts sums up the tallies.
type Counts struct {
	Dropped, Refused int64
	// Unreported is the part of Dropped that the server has not been told of.
	Unreported int64
}

// Counts returns the tallies of all the processes that share the spool.
func (s *Spool) Counts() (sum Counts) {
	s.adoptCounts()
	for _, t := range talliesIn(s.tallyDirs()...) {
		switch t.fate {
		case Refused:
			sum.Refused += t.count
		case Dropped, reporting:
			sum.Unreported += t.count
			fallthrough
		case reported:
			sum.Dropped += t.count
		}
	}
	return sum
}

// ReportDrops hands tell each count of dropped lines that the server has not heard of. Its id is the same when it is told again.
func (s *Spool) ReportDrops(tell func(id string, count int64) error) error {
	s.adoptCounts()
	for _, t := range talliesIn(s.tallyDirs()...) {
		fixed := tally{t.dir, reporting, t.id, t.count}
		if t.fate != reporting && (t.fate != Dropped || os.Rename(t.path(), fixed.path()) != nil) {
			continue
		}
		if err := tell(t.id, t.count); err != nil {
			return err
		}
		// Of two processes that told it, one gets to remove it.
		if err := os.Remove(fixed.path()); err == nil {
			_ = s.Count(reported, t.count) // Only the total that doctor shows rests on it.
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// adoptCounts takes over the file in which the first release keeps its tallies.
func (s *Spool) adoptCounts() {
	path := s.Path("counts.json")
	if fileSize(path) == 0 {
		return
	}
	_ = s.locked(func() error {
		var old struct{ Dropped, Reported, Refused int64 }
		if data, err := os.ReadFile(path); err != nil || os.Remove(path) != nil || json.Unmarshal(data, &old) != nil {
			return err
		}
		return errors.Join(s.Count(Dropped, old.Dropped-old.Reported), s.Count(reported, old.Reported), s.Count(Refused, old.Refused))
	})
}
