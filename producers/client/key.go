package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/chainwatch/chainwatch/internal/sharedfile"
)

func (c Config) givenKey() string { return cmp.Or(c.tenantKey(), c.RedactKey) }

// redactionKey never fails: with a throwaway key, secrets are still hidden,
// and only their tracing from one process to the next is lost.
func redactionKey(cfg Config) []byte {
	if key := cfg.givenKey(); key != "" {
		return []byte(key)
	}
	key, err := machineKey(cfg.Dir)
	if err != nil {
		cfg.Warn(fmt.Errorf("redacting with a throwaway key: %w", err))
		return []byte(rand.Text())
	}
	return key
}

func machineKey(dir string) ([]byte, error) {
	if dir == "" {
		return nil, errors.New("the home folder is not known")
	}
	path := filepath.Join(dir, "redact.key")
	if key, err := os.ReadFile(path); err == nil && len(key) > 0 {
		return key, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	unlock, err := sharedfile.Lock(ctx, path+".lock")
	if err != nil {
		return nil, err
	}
	defer unlock()
	key, err := os.ReadFile(path)
	if len(key) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	key = []byte(rand.Text())
	return key, sharedfile.Replace(path, key, 0o600)
}
