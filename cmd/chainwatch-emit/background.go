package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/internal/config"
	"github.com/chainwatch/chainwatch/producers/client"
)

// startBackground runs a command of this program that outlives the hook or proxy, and logs beside the spool.
func startBackground(cfg client.Config, command string, flags ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	process := exec.Command(self, append([]string{command}, flags...)...)
	// Not on the command line, which other users can read.
	others := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(strings.ToUpper(variable), "CHAINWATCH_") })
	process.Env = append(others, "CHAINWATCH_URL="+cfg.URL, "CHAINWATCH_TOKEN="+cfg.Token,
		"CHAINWATCH_CA_FILE="+cfg.CAFile, "CHAINWATCH_HTTP_PROXY="+cfg.HTTPProxy, "CHAINWATCH_TENANT="+cfg.Tenant,
		fmt.Sprint("CHAINWATCH_MANAGED=", cfg.Managed), fmt.Sprint("CHAINWATCH_ENFORCE=", cfg.Enforce))
	log, err := os.OpenFile(filepath.Join(cfg.Dir, command+".log"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err == nil {
		defer log.Close()
		process.Stderr = log
	}
	detach(process)
	if err := process.Start(); err != nil {
		return err
	}
	return errors.Join(err, process.Process.Release())
}

// backgroundSettings returns the settings that startBackground has passed.
func backgroundSettings() (client.Config, error) {
	cfg := client.DefaultConfig()
	cfg.Warn = warn
	err := config.Load(&cfg, "", os.Environ())
	return cfg, err
}
