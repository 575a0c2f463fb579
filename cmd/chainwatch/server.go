package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/internal/service"
)

func addListenFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("listen", "", "serve HTTP on this `ADDR` (default 127.0.0.1:8470)")
}

func upCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run the whole system in one process",
		Long: `Run the whole system in one process, on embedded NATS and ClickHouse unless the config names real ones.

The first start writes an admin token to DIR/token, and fetches the ClickHouse engine with npm.`,
		Example: `  chainwatch up --data ./data
  curl -H "Authorization: Bearer $(cat data/token)" --data-binary @events.jsonl http://127.0.0.1:8470/v1/events`,
		Args: cobra.NoArgs,
	}
	a.addDataFlag(cmd)
	a.addRulesFlag(cmd)
	listen := addListenFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := a.load()
		if err != nil {
			return err
		}
		s.Server.Listen = cmp.Or(*listen, s.Server.Listen)
		return newProcess(s, a.dataDir, true).run(cmd.Context(), allRoles())
	}
	return cmd
}

func serveCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve ROLE...",
		Short: "Run some roles, as part of a cluster",
		Long:  "Run some roles on the broker that bus.url names. Any number of processes may run each role.\nWithout collector or console, the default of --listen is a free port.\n\nRoles:",
		Example: `  chainwatch serve collector --listen :8470 --config chainwatch.yaml
  CHAINWATCH_BUS_URL=nats://127.0.0.1:4222 chainwatch serve worker --listen 127.0.0.1:8471`,
		ValidArgs: roleNames(),
	}
	for _, r := range allRoles() {
		cmd.Long += fmt.Sprintf("\n  %-10s %s", r.name, r.summary)
	}
	a.addDataFlag(cmd)
	a.addRulesFlag(cmd)
	listen := addListenFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		roles, err := rolesNamed(args)
		if err != nil {
			return err
		}
		s, err := a.load()
		if err != nil {
			return err
		}
		if s.Bus.Embedded() {
			return errors.New("serve needs a broker: set bus.url or CHAINWATCH_BUS_URL, or run everything in one process with `chainwatch up`")
		}
		// Roles that serve only health and metrics leave the well-known port to those that need it.
		public := slices.ContainsFunc(roles, func(r role) bool { return r.name == "collector" || r.name == "console" })
		if !public && s.Server.Listen == service.DefaultConfig().Listen {
			s.Server.Listen = "127.0.0.1:0"
		}
		s.Server.Listen = cmp.Or(*listen, s.Server.Listen)
		return newProcess(s, a.dataDir, false).run(cmd.Context(), roles)
	}
	return cmd
}
