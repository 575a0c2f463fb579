// Command chainwatch-emit reports what the agents on a machine do with their tools.
// This package holds flags and wiring only.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/internal/termtext"
)

// exitCode ends a command that has already said all there is to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

func main() {
	cmd, err := newRoot().ExecuteC()
	if code, ok := errors.AsType[exitCode](err); ok {
		os.Exit(int(code))
	}
	warn(err)
	// An agent takes a hook's status 2 for a block, so not even a bad flag may cause one.
	if err != nil && cmd.Name() != "hook" {
		os.Exit(2)
	}
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "chainwatch-emit",
		Short: "Report what the AI agents on this machine do to chainwatch",
		Long: `chainwatch-emit reports what the AI agents on this machine do to chainwatch.

Settings come from ~/.chainwatch-emit/config.yaml, then from variables such as
CHAINWATCH_URL and CHAINWATCH_TOKEN, then from flags.`,
		Example: `  chainwatch-emit install --url https://chainwatch.example --token-file token
  chainwatch-emit doctor
  chainwatch-emit proxy --out events.jsonl -- npx -y @modelcontextprotocol/server-everything`,
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(installCommand(), uninstallCommand(), doctorCommand(), proxyCommand(), hookCommand(), courierCommand())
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

// version is the module's version, which the Go tool takes from the tag or the commit.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
