package client

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/internal/sharedfile"
	"github.com/chainwatch/chainwatch/schemas"
)

const memoryLife = 7 * 24 * time.Hour

// hideSecrets redacts an event. A password that one process saw with its label
// may pass bare through the next, so a session's memory of them is kept in a file.
func (c *Client) hideSecrets(event *schemas.Event) {
	path := filepath.Join(c.cfg.Dir, "secrets", digest(c.cfg.givenKey(), event.Tenant, event.Session))
	if c.cfg.givenKey() != "" {
		// The key is one tenant's own, and the collector leaves the name out too.
		defer func(tenant string) { event.Tenant = tenant }(event.Tenant)
		event.Tenant = ""
	}
	if c.cfg.Dir == "" {
		c.redactor().Event(event)
		return
	}
	raw := *event
	if !c.redactor().EventWith(readMemory(path), event) {
		return
	}
	if err := c.remember(path, &raw); err != nil {
		c.cfg.Warn(fmt.Errorf("a secret was hidden, but will not be recognised later: %w", err))
	}
}

// remember learns from the event once more, under the lock, so that no other process's secret is overwritten.
func (c *Client) remember(path string, raw *schemas.Event) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	unlock, err := sharedfile.Lock(ctx, filepath.Dir(path)+".lock")
	if err != nil {
		return err
	}
	defer unlock()
	memory := readMemory(path)
	if memory.Empty() {
		sharedfile.Expire(filepath.Dir(path), memoryLife)
	}
	c.redactor().EventWith(memory, raw)
	data, err := memory.MarshalBinary()
	if err != nil {
		return err
	}
	return sharedfile.Replace(path, data, 0o600)
}

// readMemory takes a missing or damaged file for an empty one.
func readMemory(path string) *redact.Memory {
	var memory redact.Memory
	if data, err := os.ReadFile(path); err == nil {
		_ = memory.UnmarshalBinary(data)
	}
	return &memory
}
