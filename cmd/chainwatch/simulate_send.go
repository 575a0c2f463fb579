package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/producers/client"
	"github.com/chainwatch/chainwatch/producers/simulate"
	"github.com/chainwatch/chainwatch/schemas"
)

// sendFleet feeds a running system, at about rate events a second and with the present as their time.
func (a *app) sendFleet(cmd *cobra.Command, fleet *simulate.Fleet, rate int, out *labelledFiles) error {
	cfg := client.DefaultConfig()
	if err := a.destination(&cfg, ""); err != nil {
		return err
	}
	sender, err := client.New(cfg)
	if err != nil {
		return err
	}
	defer sender.Close()
	ctx, size := cmd.Context(), min(max(rate/5, 1), 1000)
	pace := time.NewTicker(max(time.Second*time.Duration(size)/time.Duration(rate), time.Microsecond))
	defer pace.Stop()
	var batch []schemas.Event
	sent := 0
	flush := func() error {
		receipt, err := sender.Send(ctx, batch)
		if sent, batch = sent+receipt.Accepted, nil; err == nil && len(receipt.Refused) > 0 {
			return fmt.Errorf("the system refused an event: %q", receipt.Refused[0].Error)
		}
		return err
	}
	for event, label := range fleet.Events() {
		event.Time = time.Now().UTC()
		if batch, err = append(batch, event), out.label(label); err == nil && len(batch) == size {
			err = flush()
			select {
			case <-ctx.Done():
			case <-pace.C:
			}
		}
		if err != nil || ctx.Err() != nil {
			break
		}
	}
	if err == nil && ctx.Err() == nil {
		err = flush()
	}
	cmd.PrintErrf("Events sent to %s: %d.\n", cfg.Destination(), sent)
	if ctx.Err() != nil {
		// An endless fleet is meant to be interrupted.
		return nil
	}
	return err
}
