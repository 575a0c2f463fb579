package main

import (
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/desk/terminal"
	"github.com/chainwatch/chainwatch/internal/policy"
)

func liftCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lift BLOCK",
		Short: "Let the retry of a wrongly blocked step pass, for a time",
		Long: `Let the retry of a wrongly blocked step pass, for a time. BLOCK is the id in the block's message.

Only the same step passes, for the same person on the same machine. Its alerts are still raised.`,
		Example: `  chainwatch lift 8c1f0e5a7b3d4c2e9f6a0b1d2c3e4f5a --for 1h --reason "our own coverage service"
  chainwatch lift list
  chainwatch lift end 3f9c0a1b2d4e5f60`,
		Args: asInUsage(1),
	}
	a.addAPIFlags(cmd)
	addJSONFlag(cmd)
	var request desk.LiftRequest
	cmd.Flags().StringVar(&request.For, "for", "1d", "last for this `SPAN`, up to 30d")
	cmd.Flags().StringVar(&request.Reason, "reason", "", "say why, in `TEXT`")
	change := func(cmd *cobra.Command, method, path string, request any) error {
		var lift policy.Lift
		if err := a.ask(cmd.Context(), method, path, request, &lift); err != nil {
			return err
		}
		return show(cmd, terminal.Lifts([]policy.Lift{lift}), lift)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request.Block = args[0]
		return change(cmd, http.MethodPost, "/v1/lifts", request)
	}
	cmd.AddCommand(&cobra.Command{
		Use:     "list",
		Short:   "List lifts, also those that ended lately",
		Example: "  chainwatch lift list --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var answer struct{ Lifts []policy.Lift }
			if err := a.ask(cmd.Context(), http.MethodGet, "/v1/lifts", nil, &answer); err != nil {
				return err
			}
			return show(cmd, terminal.Lifts(answer.Lifts), answer.Lifts...)
		},
	}, &cobra.Command{
		Use:     "end ID",
		Short:   "End a lift now",
		Example: "  chainwatch lift end 3f9c0a1b2d4e5f60",
		Args:    asInUsage(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return change(cmd, http.MethodDelete, "/v1/lifts/"+url.PathEscape(args[0]), nil)
		},
	})
	return cmd
}
