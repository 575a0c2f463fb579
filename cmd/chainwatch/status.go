package main

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/service"
)

func statusCommand(a *app) *cobra.Command {
	var asJSON, probe bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the backlog, dead letters and gaps of the running system",
		Long: `Show the state of the running system, as its broker and ClickHouse tell it.

Exit status: 1 if ClickHouse is away or there are dead letters or gaps, 2 if the broker cannot be reached.`,
		Example: "  chainwatch status --data ./data\n  chainwatch status --probe      as a container's health check",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if probe {
				return a.probe(cmd)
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
	return cmd
}

func (a *app) status(ctx context.Context) (service.Status, error) {
	b, s, err := a.openBus(ctx)
	if err != nil {
		return service.Status{}, err
	}
	defer b.Close()
	var groups []bus.Group
	for _, group := range pipelineGroups() {
		if !slices.Contains(groups, group) {
			groups = append(groups, group)
		}
	}
	return service.ReadStatus(ctx, b, groups, func(ctx context.Context) (*clickhouse.Activity, error) {
		db, err := a.openDatabase(s)
		if err != nil {
			return nil, err
		}
		defer db.Close()
		return db.Activity(ctx)
	})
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
