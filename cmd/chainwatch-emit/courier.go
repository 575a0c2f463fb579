package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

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
			cfg, err := backgroundSettings()
			if err != nil {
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
	if err := startBackground(cfg, "courier"); err != nil {
		return fmt.Errorf("starting a courier: %w", err)
	}
	return nil
}
