package main

import (
	"errors"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/desk/terminal"
	"github.com/chainwatch/chainwatch/schemas"
)

func searchCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "search [TEXT]",
		Short: "Find the sessions that touched a host, file, address or secret, or hold a text",
		Long: `Find sessions, whether or not they raised an alert.

TEXT is a host, URL, mail address, path, secret, any text, a name or an id.
With -, it is read from standard input, which keeps a secret out of the shell's history.`,
		Example: `  chainwatch search evil.example --since 7d
  chainwatch search '~/.aws' --effect read --json
  chainwatch search - < leaked-key.txt`,
	}
	a.addAPIFlags(cmd)
	addJSONFlag(cmd)
	flags := cmd.Flags()
	narrowing := map[string]string{
		"value": "only those that touched this destination, path or secret, or have it as an alert's `VALUE`",
		"text":  "only those with this `TEXT` in a prompt, argument or result; reads all of them",
		"agent": "only of the agent with this `NAME`", "user": "only of the user with this `NAME`", "host": "only on the machine with this `NAME`",
		"tool-server": "only calls to the MCP server with this `NAME`", "tool": "only calls of the tool with this `NAME`",
		"session": "only the session with this `ID`", "tenant": "only of this `TENANT`",
		"effect": "only calls with this `EFFECT`: " + strings.Join(schemas.Effects(), ", "),
		"since":  "only from this `TIME` on: RFC 3339, or a span such as 12h or 7d", "until": "only before this `TIME`",
	}
	for name, usage := range narrowing {
		flags.String(name, "", usage)
	}
	limit := flags.Int("limit", 50, "list at most `N`, the latest match first")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		filter := url.Values{"q": {strings.Join(args, " ")}}
		if filter.Get("q") == "-" {
			text, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), 64<<10))
			if err != nil {
				return err
			}
			if filter.Set("q", string(text)); strings.TrimSpace(string(text)) == "" {
				return errors.New("standard input is empty")
			}
		}
		for name := range narrowing {
			// The flag --server names the system that is asked.
			filter.Set(strings.TrimPrefix(name, "tool-"), flags.Lookup(name).Value.String())
		}
		var told []string
		err := listPages(a, cmd, "/v1/sessions", filter, *limit, "session", terminal.Found, func(page desk.SearchPage) ([]*clickhouse.FoundSession, string) {
			if told == nil {
				told = []string{"Searched " + page.Range() + "."}
			}
			told = append(told, slices.DeleteFunc(page.Notes, func(note string) bool { return slices.Contains(told, note) })...)
			return page.Sessions, page.Next
		})
		// The client's error quotes the address, which may hold a secret.
		if failed, ok := errors.AsType[*url.Error](err); ok {
			failed.URL, _, _ = strings.Cut(failed.URL, "?")
		}
		for _, line := range told {
			cmd.PrintErrln(line)
		}
		return err
	}
	return cmd
}
