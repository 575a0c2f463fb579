package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/consumers/backtest"
	"github.com/chainwatch/chainwatch/internal/incident"
)

func backtestCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backtest",
		Short: "Show what changed rules or settings would have done",
		Long: `Replay stored sessions through the config and rule file given here, and show which alerts would appear, vanish or change,
and how their incidents were triaged. It reads the running system's ClickHouse, changes nothing, and sees every tenant.

Exit status: 1 if a session judged a true positive would lose its critical alerts, or all of them.`,
		Example: `  chainwatch backtest --rules new-rules.yaml --since 30d
  chainwatch backtest --profile strict --json`,
		Args: cobra.NoArgs,
	}
	var test backtest.Backtest
	var profile string
	a.addDataFlag(cmd)
	a.addRulesFlag(cmd)
	addProfileFlag(cmd, &profile)
	since := cmd.Flags().String("since", "7d", "take the sessions that were active in this `SPAN`, such as 12h or 30d")
	cmd.Flags().StringVar(&test.Tenant, "tenant", "", "take only the sessions of this `TENANT`")
	cmd.Flags().StringVar(&test.Session, "session", "", "take only this `SESSION`")
	asJSON := cmd.Flags().Bool("json", false, "print each change as a line of JSON, and the report on standard error")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		span, err := incident.ParseSpan(*since)
		if err != nil {
			return fmt.Errorf("--since: %w", err)
		}
		s, err := a.load()
		if err != nil {
			return err
		}
		s.Detectors.Profile, test.Since = cmp.Or(profile, s.Detectors.Profile), time.Now().Add(-span)
		if test.Engine, err = s.engine(); err != nil {
			return err
		}
		if test.DB, err = a.openDatabase(s); err != nil {
			return err
		}
		defer test.DB.Close()
		out := cmd.OutOrStdout()
		if *asJSON {
			out, test.Each = cmd.ErrOrStderr(), func(c backtest.Change) error { return show(cmd, "", c) }
		}
		report, err := test.Run(cmd.Context())
		if err != nil {
			return err
		}
		if report.Sessions+report.Incomplete == 0 {
			return fmt.Errorf("no stored session that fits was active in the last %s", *since)
		}
		if err := report.WriteText(out); err != nil || report.Lost == 0 {
			return err
		}
		return exitFound
	}
	return cmd
}
