package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/internal/audit"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/datadir"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/desk/terminal"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/termtext"
)

func tokenCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Create, list and revoke tokens",
		Long: `Create, list and revoke tokens. Each is for one tenant and one role.

These commands use the broker: run them beside ` + "`up`" + `, or with a config that names the broker.
With --server they use the HTTP API instead, and need an admin's token.`,
		Example: `  chainwatch token create --role enrol --tenant acme --group pilot --expires 7d
  chainwatch token list
  chainwatch token move k3v5q7m2ab backend
  chainwatch token revoke k3v5q7m2ab`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	a.addDataFlag(cmd)
	cmd.PersistentFlags().StringVar(&a.serverURL, "server", "", "ask the system at this `URL`, with the token in CHAINWATCH_TOKEN")
	cmd.AddCommand(tokenCreateCommand(a), tokenListCommand(a), tokenRevokeCommand(a), tokenRotateCommand(a), &cobra.Command{
		Use:   "move ID GROUP",
		Short: `Put a machine's token in another group, or with "" in none`,
		Args:  asInUsage(2),
		RunE: a.withTokenDesk(func(cmd *cobra.Command, args []string, d desk.TokenDesk) error {
			_, err := d.MoveToken(cmd.Context(), operator(), args[0], args[1])
			return err
		}),
	})
	return cmd
}

// operator reaches every tenant, as does anybody who reaches the broker.
func operator() auth.Token {
	who := audit.Operator()
	who.Tenant = auth.AnyTenant
	return who
}

func (a *app) withTokens(ctx context.Context, run func(*bus.Bus, *auth.Tokens) error) error {
	b, _, err := a.openBus(ctx)
	if err != nil {
		return err
	}
	defer b.Close()
	tokens, err := auth.Open(ctx, b)
	if err != nil {
		return err
	}
	return run(b, tokens)
}

func (a *app) withTokenDesk(run func(*cobra.Command, []string, desk.TokenDesk) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if a.serverURL != "" {
			return run(cmd, args, remoteTokens{a})
		}
		err := a.withTokens(cmd.Context(), func(b *bus.Bus, tokens *auth.Tokens) error { return run(cmd, args, desk.ForTokens(b, tokens)) })
		if errors.Is(err, incident.ErrInvalid) {
			_, text := desk.Explain(err)
			return errors.New(text)
		}
		return err
	}
}

// remoteTokens is a TokenDesk over the API, where the token in CHAINWATCH_TOKEN says who asks.
type remoteTokens struct{ *app }

func (r remoteTokens) Tokens(ctx context.Context, _ auth.Token, tenant string) ([]desk.TokenStatus, error) {
	var answer struct{ Tokens []desk.TokenStatus }
	err := r.ask(ctx, http.MethodGet, "/v1/tokens?tenant="+url.QueryEscape(tenant), nil, &answer)
	return answer.Tokens, err
}

func (r remoteTokens) CreateToken(ctx context.Context, _ auth.Token, request desk.TokenRequest) (created desk.NewToken, err error) {
	err = r.ask(ctx, http.MethodPost, "/v1/tokens", request, &created)
	return created, err
}

func (r remoteTokens) RevokeToken(ctx context.Context, _ auth.Token, id string, machines bool) (revoked desk.Revoked, err error) {
	err = r.ask(ctx, http.MethodDelete, fmt.Sprint(tokenPath(id), "?machines=", machines), nil, &revoked)
	return revoked, err
}

func (r remoteTokens) MoveToken(ctx context.Context, _ auth.Token, id, group string) (moved desk.TokenStatus, err error) {
	err = r.ask(ctx, http.MethodPut, tokenPath(id)+"/group", map[string]string{"group": group}, &moved)
	return moved, err
}

// tokenPath takes an id or a whole token, whose secret must not enter a URL.
func tokenPath(id string) string {
	return "/v1/tokens/" + url.PathEscape(auth.IDOf(strings.TrimSpace(id)))
}

func tokenCreateCommand(a *app) *cobra.Command {
	var request desk.TokenRequest
	cmd := &cobra.Command{
		Use:     "create",
		Short:   "Print a new token, once",
		Example: "  export CHAINWATCH_TOKEN=$(chainwatch token create --role emit --tenant acme)",
		Args:    cobra.NoArgs,
		RunE: a.withTokenDesk(func(cmd *cobra.Command, _ []string, d desk.TokenDesk) error {
			if _, err := incident.ParseSpan(request.For); err != nil && request.For != "" {
				return fmt.Errorf("--expires is %q, not a length of time such as 12h or 90d", request.For)
			}
			if cmd.Flags().Changed("tenant") && request.Tenant == "" {
				return errors.New("--tenant is empty")
			}
			created, err := d.CreateToken(cmd.Context(), operator(), request)
			if err != nil {
				return err
			}
			if isTerminal(cmd.OutOrStdout()) {
				cmd.PrintErrln(termtext.Safe(fmt.Sprintf("Token %s has the role %s in the tenant %s. It is not shown again.", created.ID, created.Role, created.Tenant)))
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), termtext.Safe(created.Text))
			return err
		}),
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&request.Role), "role", string(auth.Emit),
		"the `ROLE`: emit sends events, enrol gets machines their own tokens, read looks, triage decides without reading content, admin does all")
	flags.StringVar(&request.Tenant, "tenant", "", "the one `TENANT` that the token reaches (default \"default\", or with --server your token's)")
	flags.StringVar(&request.Name, "name", "", "the `NAME` of who holds it, which its events and triage record")
	flags.StringVar(&request.For, "expires", "", "end the token after this `SPAN`, such as 12h or 90d; an enrolment token needs one")
	flags.StringVar(&request.Group, "group", "", "the `GROUP` whose policy it follows, or that its machines join")
	flags.StringVar(&request.User, "user", "", "bind it to this `PERSON`, or let only that person enrol")
	flags.StringVar(&request.Host, "host", "", "bind it to this `HOST`, or let only that host enrol")
	flags.IntVar(&request.Limit, "limit", 0, fmt.Sprintf("let an enrolment token make `N` tokens (default %d)", auth.DefaultLimit))
	return cmd
}

func tokenListCommand(a *app) *cobra.Command {
	var (
		asJSON bool
		tenant string
	)
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the tokens, without their secrets",
		Args:  cobra.NoArgs,
		RunE: a.withTokenDesk(func(cmd *cobra.Command, _ []string, d desk.TokenDesk) error {
			all, err := d.Tokens(cmd.Context(), operator(), tenant)
			if err == nil && !asJSON {
				_, err = fmt.Fprint(cmd.OutOrStdout(), terminal.Tokens(all))
			}
			for i := 0; asJSON && err == nil && i < len(all); i++ {
				err = json.NewEncoder(cmd.OutOrStdout()).Encode(all[i])
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object a line")
	cmd.Flags().StringVar(&tenant, "tenant", "", "list only those of this `TENANT`")
	return cmd
}

func tokenRevokeCommand(a *app) *cobra.Command {
	var machines bool
	cmd := &cobra.Command{
		Use:   "revoke ID",
		Short: "End a token, named by its id or its text",
		Args:  asInUsage(1),
		RunE: a.withTokenDesk(func(cmd *cobra.Command, args []string, d desk.TokenDesk) error {
			revoked, err := d.RevokeToken(cmd.Context(), operator(), args[0], machines)
			if err == nil && machines {
				cmd.PrintErrf("Machines whose tokens ended with it: %d.\n", revoked.Machines)
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&machines, "machines", false, "also end every token that this enrolment token made")
	return cmd
}

func tokenRotateCommand(a *app) *cobra.Command {
	var toStdout bool
	cmd := &cobra.Command{
		Use:   "rotate",
		Short: "Replace the first admin token, and write the new one to DIR/token",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.serverURL != "" {
				return errors.New("the first admin token is replaced only through the broker: run this on the server, without --server")
			}
			ctx, dir := cmd.Context(), datadir.Dir(a.dataDir)
			save, where := dir.SaveToken, "in "+dir.Path("token")
			if toStdout {
				where = "not shown again"
				save = func(text string) error {
					_, err := fmt.Fprintln(cmd.OutOrStdout(), text)
					return err
				}
			}
			return a.withTokens(ctx, func(b *bus.Bus, tokens *auth.Tokens) error {
				if err := audit.Write(ctx, b, audit.By(operator(), auth.AnyTenant, "token.rotate", auth.FirstID, "")); err != nil {
					return err
				}
				if err := tokens.IssueFirst(ctx, save); err != nil {
					return err
				}
				cmd.PrintErrf("The new admin token is %s. The old one no longer works.\n", where)
				return nil
			})
		},
	}
	cmd.Flags().BoolVar(&toStdout, "print", false, "print the token, and write no file")
	return cmd
}
