package main

import (
	"context"
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/datadir"
	"github.com/chainwatch/chainwatch/internal/disk"
	"github.com/chainwatch/chainwatch/internal/service"
	"github.com/chainwatch/chainwatch/internal/termtext"
)

func statusCommand(a *app) *cobra.Command {
	var asJSON, probe, acknowledge bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the backlog, stalls, dead letters, gaps and damage of the running system",
		Long: `Show the state of the running system, as its broker and ClickHouse tell it.

Exit status: 1 if anything needs a person, 2 if the broker cannot be reached.`,
		Example: "  chainwatch status --data ./data\n  chainwatch status --probe      as a container's health check",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if probe {
				return a.probe(cmd)
			}
			if acknowledge {
				if err := a.acknowledge(cmd); err != nil {
					return err
				}
			}
			status, err := a.status(cmd.Context())
			if err != nil {
				return err
			}
			if asJSON {
				err = json.NewEncoder(cmd.OutOrStdout()).Encode(status)
			} else {
				err = status.Print(cmd.OutOrStdout())
			}
			if err == nil && !status.Well() {
				return exitFound
			}
			return err
		},
	}
	a.addDataFlag(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	cmd.Flags().BoolVar(&probe, "probe", false, "only ask /healthz at server.listen, and exit with 0 or 1")
	cmd.Flags().BoolVar(&acknowledge, "acknowledge", false, "first end the reports of damage and gaps, which are listed once more")
	return cmd
}

func (a *app) status(ctx context.Context) (service.Status, error) {
	space := a.measureDisk()
	status, err := a.readStatus(ctx)
	if err != nil && space != nil && space.Full() {
		// The embedded broker does not run on a full disk, so it cannot say why.
		return service.Status{Disk: space, BrokerError: "it waits for room on the disk"}, nil
	}
	if space != nil && (status.Disk == nil || space.Full()) {
		status.Disk = space
	}
	return status, err
}

// measureDisk returns nil unless the broker's data is in --data.
func (a *app) measureDisk() *disk.Space {
	dir := datadir.Dir(a.dataDir)
	if running, err := dir.Find(); err == nil && running.Disk != nil {
		return new(disk.At(a.dataDir, *running.Disk).Measure())
	}
	// An `up` that waits for room has left no note.
	if space := disk.At(a.dataDir, disk.Config{}).Measure(); space.Free < disk.Floor {
		if s, err := a.load(); err == nil && s.Bus.Embedded() {
			return &space
		}
	}
	return nil
}

func (a *app) readStatus(ctx context.Context) (service.Status, error) {
	b, s, err := a.openBus(ctx)
	if err != nil {
		return service.Status{}, err
	}
	defer b.Close()
	return service.ReadStatus(ctx, b, watchedGroups(s), func(ctx context.Context) (*clickhouse.Activity, error) {
		db, err := a.openDatabase(s)
		if err != nil {
			return nil, err
		}
		defer db.Close()
		return db.Activity(ctx)
	})
}

func (a *app) acknowledge(cmd *cobra.Command) error {
	b, _, err := a.openBus(cmd.Context())
	if err != nil {
		return err
	}
	defer b.Close()
	damage, err := b.Damage(cmd.Context())
	if err != nil {
		return err
	}
	gaps, err := b.Gaps(cmd.Context())
	if err == nil {
		err = b.Acknowledge(cmd.Context(), damage, gaps)
	}
	if err != nil {
		return err
	}
	for _, d := range damage {
		cmd.PrintErrln("Acknowledged:", termtext.Line(d.String(), 1000))
	}
	for _, gap := range gaps {
		cmd.PrintErrf("Acknowledged: a gap of %d messages for %s on %s, partition %d\n", gap.Messages, gap.Group, gap.Topic, gap.Partition)
	}
	return nil
}

// probe fails with status 1, because Docker reserves 2.
func (a *app) probe(cmd *cobra.Command) error {
	s, err := a.load()
	if err == nil {
		err = service.Probe(cmd.Context(), s.Server)
	}
	if err != nil {
		cmd.PrintErrln("chainwatch:", err)
		return exitFound
	}
	return nil
}
