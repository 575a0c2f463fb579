// Package disk tells whether the file system under a data directory has room.
package disk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/chainwatch/chainwatch/internal/pause"
)

const (
	// Floor is the least room in which the embedded services are started.
	Floor = 8 << 20
	// minFiles is the least number of files that must still be possible. A ClickHouse insert makes dozens.
	minFiles = 1000
)

// Config is the section `disk`.
type Config struct {
	// MinFreeBytes is the room under which `up` takes no events. 0 is 5% of the disk, from 32 MiB to 1 GiB.
	MinFreeBytes int64 `yaml:"min_free_bytes"`
}

// Validate reports a setting that cannot work.
func (c Config) Validate() error {
	if c.MinFreeBytes != 0 && (c.MinFreeBytes < Floor || c.MinFreeBytes > 1<<60) {
		return fmt.Errorf("min_free_bytes must be 0, or from %d to 2^60", Floor)
	}
	return nil
}

// Space is one measurement.
type Space struct {
	Path string `json:"path"`
	// Free is 0 too when hardly any more files can be made.
	Free int64 `json:"free_bytes"`
	// Need is the room in which events are taken.
	Need int64 `json:"need_bytes"`
}

// Full reports whether there is too little room to take events.
func (s Space) Full() bool { return s.Free < s.Need }

func (s Space) String() string {
	return fmt.Sprintf("%d MiB free under %s, and %d MiB needed", s.Free>>20, s.Path, s.Need>>20)
}

// Disk is the file system of a directory. It is safe for concurrent use.
type Disk struct {
	path   string
	config Config
	full   atomic.Bool
}

// At returns the disk on which a directory is, or would be made.
func At(path string, config Config) *Disk { return &Disk{path: path, config: config} }

// Measure costs one system call. Once full, a disk needs a quarter more room, so that it does not flap at the limit.
// A file system that gives no figures has no limit.
func (d *Disk) Measure() Space {
	var stat syscall.Statfs_t
	path, err := d.path, syscall.Statfs(d.path, &stat)
	for errors.Is(err, fs.ErrNotExist) && path != filepath.Dir(path) {
		path = filepath.Dir(path)
		err = syscall.Statfs(path, &stat)
	}
	if err != nil || stat.Blocks == 0 {
		return Space{Path: d.path, Free: 1 << 62}
	}
	bytes := func(blocks uint64) int64 { return int64(blocks * uint64(stat.Bsize)) }
	s := Space{Path: d.path, Free: bytes(stat.Bavail), Need: d.config.MinFreeBytes}
	if stat.Files > 0 && stat.Ffree < minFiles {
		s.Free = 0
	}
	if s.Need == 0 {
		s.Need = min(max(bytes(stat.Blocks)/20, 32<<20), 1<<30)
	}
	if d.full.Load() {
		s.Need += s.Need / 4
	}
	d.full.Store(s.Full())
	return s
}

// AwaitFloor waits for a second or more, until the disk of a directory has Floor free. It reports false if ctx ended first.
func AwaitFloor(ctx context.Context, path string) bool {
	for d := At(path, Config{}); pause.For(ctx, time.Second); {
		if d.Measure().Free >= Floor {
			return true
		}
	}
	return false
}

// NoRoom reports whether a write failed for lack of space or quota.
func NoRoom(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }
