package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/internal/config"
	"github.com/chainwatch/chainwatch/producers/client"
)

const (
	// courierLinger spares the next hooks of a busy agent the start of another courier.
	courierLinger = 30 * time.Second
	// courierStart is how long a courier may take to start before another is tried.
	courierStart = 5 * time.Second
	// courierLife ends the retries for a destination that is gone for good. The next event starts them again.
	courierLife = 24 * time.Hour
)

// courierCommand delivers the spool in the background, so that no hook waits for the network.
func courierCommand() *cobra.Command {
	return &cobra.Command{
		Use: "courier", Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg := client.DefaultConfig()
			cfg.Warn = warn
			if err := config.Load(&cfg, "", os.Environ()); err != nil {
				return err
			}
			_ = os.Remove(startMark(cfg)) // Before the first look at the spool, which so sees what the mark put off.
			events, err := client.New(cfg)
			if err != nil {
				return err
			}
			defer events.Close()
			ctx, cancel := context.WithTimeout(cmd.Context(), courierLife)
			defer cancel()
			return events.Courier(ctx, courierLinger)
		},
	}
}

// startMark is a file that says that a courier is starting.
func startMark(cfg client.Config) string {
	sum := sha256.Sum256([]byte(cfg.URL + "\x00" + cfg.Token + "\x00" + cfg.CAFile + "\x00" + cfg.HTTPProxy))
	return filepath.Join(cfg.Dir, fmt.Sprintf("courier-%x.starting", sum[:6]))
}

// claimStart keeps each hook of a burst from starting a courier while the first is on its way.
func claimStart(mark string) bool {
	file, err := os.OpenFile(mark, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		_ = file.Close()
		return true
	}
	info, err := os.Stat(mark)
	return err != nil || time.Since(info.ModTime()).Abs() > courierStart
}

func startCourier(events *client.Client, cfg client.Config) error {
	if !events.NeedsCourier() || !claimStart(startMark(cfg)) {
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	courier := exec.Command(self, "courier")
	// Not on the command line, which other users can read.
	others := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(strings.ToUpper(variable), "CHAINWATCH_") })
	courier.Env = append(others, "CHAINWATCH_URL="+cfg.URL, "CHAINWATCH_TOKEN="+cfg.Token,
		"CHAINWATCH_CA_FILE="+cfg.CAFile, "CHAINWATCH_HTTP_PROXY="+cfg.HTTPProxy, "CHAINWATCH_TENANT="+cfg.Tenant)
	log, err := os.OpenFile(filepath.Join(cfg.Dir, "courier.log"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err == nil {
		defer log.Close()
		courier.Stderr = log
	}
	detach(courier)
	if err := courier.Start(); err != nil {
		return fmt.Errorf("events stay in the spool: %w", err)
	}
	return errors.Join(err, courier.Process.Release())
}
