package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/termtext"
)

func deadLetterCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "deadletter",
		Short: "List and resend the records that could not be processed",
		Long: `A record becomes a dead letter when it cannot be read, makes a detector panic,
or takes a worker down three times. It is kept as long as the logs are.`,
		Example: "  chainwatch deadletter list\n  chainwatch deadletter resend --all",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	a.addDataFlag(cmd)
	cmd.AddCommand(deadLetterListCommand(a), deadLetterResendCommand(a))
	return cmd
}

func deadLetterListCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the dead letters, oldest first",
		Example: "  chainwatch deadletter list\n  chainwatch deadletter list --json | jq -r .value",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			b, _, err := a.openBus(cmd.Context())
			if err != nil {
				return err
			}
			defer b.Close()
			if asJSON {
				return b.DeadLetters(cmd.Context(), func(letter bus.DeadLetter) error {
					return json.NewEncoder(cmd.OutOrStdout()).Encode(struct {
						bus.DeadLetter
						Key   string `json:"key"`
						Value string `json:"value"`
					}{letter, string(letter.Key), string(letter.Value)})
				})
			}
			table, count := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0), 0
			err = b.DeadLetters(cmd.Context(), func(letter bus.DeadLetter) error {
				if count++; count == 1 {
					fmt.Fprintln(table, "ID\tTIME\tGROUP\tSESSION\tRESENT\tREASON")
				}
				session, resent := strings.Replace(string(letter.Key), "\x00", "/", 1), "no"
				if !letter.Resent.IsZero() {
					resent = "yes"
				}
				_, err := fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", termtext.Line(letter.ID, 12), letter.Time.Format(time.RFC3339),
					termtext.Line(letter.Group, 20), termtext.Line(session, 50), resent, termtext.Line(letter.Reason, 200))
				return err
			})
			if err == nil && count == 0 {
				fmt.Fprintln(cmd.ErrOrStderr(), "No dead letters.")
			}
			return errors.Join(err, table.Flush())
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object a line, with the record itself")
	return cmd
}

func deadLetterResendCommand(a *app) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "resend ID... | --all",
		Short: "Put dead letters back on their log",
		Long: `Resend after fixing the cause. A record goes to the end of its log, so it is judged
after its session's later events. If it fails again, it becomes a new dead letter.`,
		Example: "  chainwatch deadletter resend 4f1c09ab22de\n  chainwatch deadletter resend --all",
		RunE: func(cmd *cobra.Command, ids []string) error {
			if all == (len(ids) > 0) {
				return errors.New("give either the ids to resend or --all")
			}
			b, _, err := a.openBus(cmd.Context())
			if err != nil {
				return err
			}
			defer b.Close()
			count := 0
			err = b.DeadLetters(cmd.Context(), func(letter bus.DeadLetter) error {
				if letter.Erased && slices.Contains(ids, letter.ID) {
					return fmt.Errorf("the record of the dead letter %s was erased", letter.ID)
				}
				if wanted := slices.Contains(ids, letter.ID) || all && letter.Resent.IsZero() && !letter.Erased; !wanted {
					return nil
				}
				if err := b.Resend(cmd.Context(), letter); err != nil {
					return err
				}
				count, ids = count+1, slices.DeleteFunc(ids, func(id string) bool { return id == letter.ID })
				return nil
			})
			fmt.Fprintf(cmd.OutOrStdout(), "Resent %d.\n", count)
			if err == nil && len(ids) > 0 {
				err = fmt.Errorf("no dead letter has the id %q", ids[0])
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "resend every dead letter that has not been resent")
	return cmd
}
