// Package sharedfile locks and replaces files that several processes use.
package sharedfile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/chainwatch/chainwatch/internal/pause"
)

const lockPoll = 250 * time.Microsecond

// TryLock takes the lock at path, making its folder if need be. The function
// that releases it is nil when someone else holds it. A lock dies with its process.
func TryLock(path string) (unlock func(), err error) {
	lock := flock.New(path)
	held, err := lock.TryLock()
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			held, err = lock.TryLock()
		}
	}
	if !held {
		return nil, err
	}
	return func() { _ = lock.Unlock() }, nil
}

// Lock waits for the lock at path until ctx ends.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	for waited := time.Duration(0); ; {
		if unlock, err = TryLock(path); unlock != nil || err != nil {
			return unlock, err
		}
		// Most locks are held for microseconds, but a sender's can be held for a whole time-out.
		wait := min(lockPoll+waited/4, 100*time.Millisecond)
		waited += wait
		if !pause.For(ctx, wait) {
			return nil, fmt.Errorf("waiting for %s: %w", path, ctx.Err())
		}
	}
}

// Replace writes a file so that a reader sees the old content or the new, never a part.
func Replace(path string, data []byte, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Chmod(mode), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}

// Expire removes a folder's entries that were last written longer ago than age. What it cannot remove does no harm.
// It looks once an hour at most, since the look costs as much as the folder is long.
func Expire(dir string, age time.Duration) {
	stamp := filepath.Join(dir, ".expired")
	if info, err := os.Stat(stamp); err == nil && time.Since(info.ModTime()).Abs() < time.Hour {
		return
	}
	_ = os.WriteFile(stamp, nil, 0o600)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > age {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
}
