package main

import (
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/internal/clickhouse"
)

func queryCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "query SQL",
		Short: "Ask the running system's ClickHouse",
		Long: `Ask the running system's ClickHouse. The query can change nothing, and sees every tenant.
It prints a table on a terminal, and tab-separated rows without a header when piped. A FORMAT clause has no effect.
With - it reads the SQL from standard input.

The views events, alerts, steps and incidents hold no repeats. DESCRIBE events lists a view's columns.`,
		Example: `  chainwatch query "SELECT rule, severity, count() FROM alerts GROUP BY ALL"
  chainwatch query --json "SELECT * FROM events WHERE session = 's1' ORDER BY time"`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New(`give the SQL as one argument, in quotes: chainwatch query "SELECT count() FROM events"`)
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			query := args[0]
			if query == "-" {
				text, err := io.ReadAll(cmd.InOrStdin())
				if err != nil {
					return err
				}
				query = strings.TrimPrefix(string(text), "\ufeff")
			}
			if strings.TrimSpace(query) == "" {
				return errors.New("the query is empty")
			}
			s, err := a.load()
			if err != nil {
				return err
			}
			db, err := a.openDatabase(s)
			if err != nil {
				return err
			}
			defer db.Close()
			format := clickhouse.TabSeparated
			if asJSON {
				format = clickhouse.JSONLines
			} else if isTerminal(cmd.OutOrStdout()) {
				format = clickhouse.Table
			}
			return db.Print(cmd.Context(), cmd.OutOrStdout(), format, query)
		},
	}
	a.addDataFlag(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object a row")
	return cmd
}
