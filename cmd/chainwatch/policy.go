package main

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/desk/terminal"
	"github.com/chainwatch/chainwatch/internal/policy"
	"github.com/chainwatch/chainwatch/schemas"
)

func policyCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "policy",
		Short: "Set whether emitters watch, ask or block",
		Long: `List and set whether emitters watch, ask or block, for a tenant, a group or a person.

The narrowest setting wins. What none sets is left to each machine. Emitters follow within a minute.`,
		Example: `  chainwatch policy
  chainwatch policy preview --group payments
  chainwatch policy set --group payments --mode block`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var answer struct{ Policies []desk.Policy }
			if err := a.ask(cmd.Context(), http.MethodGet, "/v1/policies", nil, &answer); err != nil {
				return err
			}
			return show(cmd, terminal.Policies(answer.Policies), answer.Policies...)
		},
	}
	a.addAPIFlags(cmd)
	addJSONFlag(cmd)
	cmd.AddCommand(previewCommand(a), setPolicyCommand(a))
	return cmd
}

func addScopeFlags(cmd *cobra.Command, scope *policy.Scope) {
	cmd.Flags().StringVar(&scope.Tenant, "tenant", "", "the `TENANT`, for the first admin token (default \"default\")")
	cmd.Flags().StringVar(&scope.Group, "group", "", "only for the tokens of this `GROUP`")
	cmd.Flags().StringVar(&scope.User, "user", "", "only for the tokens that are bound to this `USER`")
	cmd.MarkFlagsMutuallyExclusive("group", "user")
}

func previewCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "preview",
		Short:   "Show what would have been blocked last week",
		Example: "  chainwatch policy preview --group payments --since 30d",
		Args:    cobra.NoArgs,
	}
	var scope policy.Scope
	addScopeFlags(cmd, &scope)
	since := cmd.Flags().String("since", "7d", "look at the last `SPAN`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		query := url.Values{"tenant": {scope.Tenant}, "group": {scope.Group}, "user": {scope.User}, "since": {*since}}
		var preview desk.Preview
		if err := a.ask(cmd.Context(), http.MethodGet, "/v1/policies/preview?"+query.Encode(), nil, &preview); err != nil {
			return err
		}
		doubtScope(cmd, preview.Tokens)
		return show(cmd, terminal.Preview(&preview), preview)
	}
	return cmd
}

func setPolicyCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set",
		Short: "Change a policy",
		Long:  `Change a policy. What you do not name stays. An empty value leaves it to the next wider scope again.`,
		Example: `  chainwatch policy set --mode watch --contact "#security on Slack"
  chainwatch policy set --group payments --mode block --no-verdict pass
  chainwatch policy set --user dana --mode ""`,
		Args: cobra.NoArgs,
	}
	var change desk.PolicyChange
	addScopeFlags(cmd, &change.Scope)
	flags := cmd.Flags()
	flags.String("mode", "", "the `MODE`: watch, ask or block")
	flags.String("no-verdict", "", "what to do with a step that gets no verdict: `pass` or block")
	flags.String("contact", "", "a `LINE` that tells a blocked user whom to turn to")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		change.Mode, change.NoVerdict = given[schemas.Mode](cmd, "mode"), given[schemas.Fallback](cmd, "no-verdict")
		if change.Contact = given[string](cmd, "contact"); change.Mode == nil && change.NoVerdict == nil && change.Contact == nil {
			return errors.New("say what to change, with --mode, --no-verdict or --contact")
		}
		var changed desk.Policy
		if err := a.ask(cmd.Context(), http.MethodPost, "/v1/policies", change, &changed); err != nil {
			return err
		}
		doubtScope(cmd, changed.Tokens)
		return show(cmd, terminal.Policies([]desk.Policy{changed}), changed)
	}
	return cmd
}

// given returns a flag's value, or nil if it was left out.
func given[T ~string](cmd *cobra.Command, name string) *T {
	if !cmd.Flags().Changed(name) {
		return nil
	}
	return new(T(cmd.Flags().Lookup(name).Value.String()))
}

// doubtScope warns of a misspelt name. It cannot refuse one: a policy may come before its machines.
func doubtScope(cmd *cobra.Command, tokens int) {
	if tokens == 0 {
		cmd.PrintErrln("chainwatch: no active token is in this scope; check the name and the tenant against `chainwatch token list`")
	}
}
