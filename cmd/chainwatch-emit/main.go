// Command chainwatch-emit reports what the agents on a machine do with their tools.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/cmd/internal/cli"
	"github.com/chainwatch/chainwatch/internal/termtext"
)

func main() {
	cmd, err := newRoot().ExecuteC()
	if code, ok := errors.AsType[cli.Exit](err); ok {
		os.Exit(int(code))
	}
	warn(err)
	// An agent takes a hook's status 2 for a block, so not even a bad flag may cause one.
	if err != nil && cmd.Name() != "hook" {
		os.Exit(2)
	}
}

func newRoot() *cobra.Command {
	root := cli.Root(&cobra.Command{
		Use:   "chainwatch-emit",
		Short: "Report what the AI agents on this machine do to chainwatch",
		Long: `chainwatch-emit reports what the AI agents on this machine do to chainwatch.

Settings come from ~/.chainwatch-emit/config.yaml, then from variables such as
CHAINWATCH_URL and CHAINWATCH_TOKEN, then from flags. The hooks and proxies that
install writes ignore variables. On a managed machine they come only from
/etc/chainwatch-emit.`,
		Example: `  chainwatch-emit install --url https://chainwatch.example --token-file token
  chainwatch-emit doctor
  chainwatch-emit proxy --out events.jsonl -- npx -y @modelcontextprotocol/server-everything`,
	})
	root.AddCommand(installCommand(), uninstallCommand(), enrolCommand(), doctorCommand(), checkInCommand(), proxyCommand(), hookCommand(), courierCommand())
	return root
}

// warn never writes to standard output, which belongs to the agent.
func warn(err error) {
	if err == nil {
		return
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		say(os.Stderr, "chainwatch-emit: %s", line)
	}
}

// say prints one line. What it quotes, from a server or a file, stays text.
func say(to io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintln(to, termtext.Safe(fmt.Sprintf(format, args...)))
}
