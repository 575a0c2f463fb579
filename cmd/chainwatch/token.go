package main

import (
	"encoding/json"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/datadir"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/termtext"
	"github.com/chainwatch/chainwatch/schemas"
)

func tokenCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Create, list and revoke tokens",
		Long: `Create, list and revoke tokens. Each is for one tenant and one role.

These commands use the broker, not the HTTP API: run them beside ` + "`up`" + `, or with a config that names the broker.`,
		Example: `  chainwatch token create --role emit --tenant acme --name laptops
  chainwatch token list
  chainwatch token revoke k3v5q7m2ab`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	a.addDataFlag(cmd)
	cmd.AddCommand(tokenCreateCommand(a), tokenListCommand(a), &cobra.Command{
		Use:   "revoke ID",
		Short: "End a token, named by its id or its text",
		Args:  asInUsage(1),
		RunE: a.withTokens(func(cmd *cobra.Command, args []string, tokens *auth.Tokens) error {
			return tokens.Revoke(cmd.Context(), args[0])
		}),
	}, &cobra.Command{
		Use:   "rotate",
		Short: "Replace the first admin token, and write the new one to DIR/token",
		Args:  cobra.NoArgs,
		RunE: a.withTokens(func(cmd *cobra.Command, _ []string, tokens *auth.Tokens) error {
			dir := datadir.Dir(a.dataDir)
			if err := tokens.IssueFirst(cmd.Context(), dir.SaveToken); err != nil {
				return err
			}
			cmd.PrintErrf("The new admin token is in %s. The old one no longer works.\n", dir.Path("token"))
			return nil
		}),
	})
	return cmd
}

func (a *app) withTokens(run func(*cobra.Command, []string, *auth.Tokens) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		b, _, err := a.openBus(cmd.Context())
		if err != nil {
			return err
		}
		defer b.Close()
		tokens, err := auth.Open(cmd.Context(), b)
		if err != nil {
			return err
		}
		return run(cmd, args, tokens)
	}
}

func tokenCreateCommand(a *app) *cobra.Command {
	var (
		wanted  auth.Token
		expires string
	)
	cmd := &cobra.Command{
		Use:     "create",
		Short:   "Print a new token, once",
		Example: "  export CHAINWATCH_TOKEN=$(chainwatch token create --role emit --tenant acme)",
		Args:    cobra.NoArgs,
		RunE: a.withTokens(func(cmd *cobra.Command, _ []string, tokens *auth.Tokens) error {
			if expires != "" {
				lifetime, err := incident.ParseSpan(expires)
				if err != nil {
					return fmt.Errorf("--expires is %q, not a length of time such as 12h or 90d", expires)
				}
				wanted.Expires = time.Now().UTC().Add(lifetime)
			}
			token, text, err := tokens.Create(cmd.Context(), wanted)
			if err != nil {
				return err
			}
			if isTerminal(cmd.OutOrStdout()) {
				cmd.PrintErrf("Token %s has the role %s in the tenant %s. It is not shown again.\n", token.ID, token.Role, token.Tenant)
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), text)
			return err
		}),
	}
	cmd.Flags().StringVar((*string)(&wanted.Role), "role", string(auth.Emit), "the `ROLE`: emit sends events, read looks, admin does both and triages")
	cmd.Flags().StringVar(&wanted.Tenant, "tenant", schemas.DefaultTenant, "the one `TENANT` that the token reaches")
	cmd.Flags().StringVar(&wanted.Name, "name", "", "the `NAME` of who holds it, which triage records")
	cmd.Flags().StringVar(&wanted.Group, "group", "", "the `GROUP` whose policy it follows, or that its machines join")
	cmd.Flags().StringVar(&wanted.User, "user", "", "bind it to this `PERSON`")
	cmd.Flags().StringVar(&wanted.Host, "host", "", "bind it to this `HOST`")
	cmd.Flags().StringVar(&expires, "expires", "", "end the token after this `SPAN`, such as 12h or 90d")
	return cmd
}

func tokenListCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the tokens, without their secrets",
		Args:  cobra.NoArgs,
		RunE: a.withTokens(func(cmd *cobra.Command, _ []string, tokens *auth.Tokens) (err error) {
			if asJSON {
				for _, t := range tokens.List() {
					err = json.NewEncoder(cmd.OutOrStdout()).Encode(t)
				}
				return err
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "ID\tNAME\tTENANT\tROLE\tCREATED\tEXPIRES\tSTATE")
			for _, t := range tokens.List() {
				expires := "never"
				if !t.Expires.IsZero() {
					expires = t.Expires.Format(time.DateOnly)
				}
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n",
					t.ID, termtext.Safe(t.Name), t.Tenant, t.Role, t.Created.Format(time.DateOnly), expires, t.State())
			}
			return table.Flush()
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object a line")
	return cmd
}
