package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/chainwatch/chainwatch/internal/ancestor"
	"github.com/chainwatch/chainwatch/producers/client"
	"github.com/chainwatch/chainwatch/schemas"
)

// listKeeper also leaves a server's tool lists where the hooks of the same agent find them.
// A proxy does not know their session, and a poisoned definition must be in the session of the calls that obey it.
type listKeeper struct {
	*client.Client
	cfg  client.Config
	path string
}

func newListKeeper(events *client.Client, cfg client.Config) *listKeeper {
	path := filepath.Join(ancestor.Folder(hookDir(cfg)), rand.Text())
	cfg.URL, cfg.Enforce, cfg.FailClosed = "file:"+path, false, false
	return &listKeeper{events, cfg, path}
}

func (k *listKeeper) Emit(event schemas.Event) error {
	if event.Kind != schemas.KindTools {
		return k.Client.Emit(event)
	}
	// A client of its own redacts the copy.
	file, err := client.New(k.cfg)
	if err == nil {
		err = errors.Join(os.MkdirAll(filepath.Dir(k.path), 0o700), file.Emit(event), file.Close())
	}
	if err != nil {
		err = fmt.Errorf("the tool definitions will not be linked to this agent's calls: %w", err)
	}
	return errors.Join(err, k.Client.Emit(event))
}

// close leaves the folder to the last proxy. What a killed one leaves behind expires.
func (k *listKeeper) close() {
	if os.Remove(k.path) == nil {
		_ = os.Remove(filepath.Dir(k.path))
	}
}
