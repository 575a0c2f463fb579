// Command chainwatch watches what a fleet of AI agents does with its tools.
// This package holds flags and wiring only.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/cmd/internal/cli"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/termtext"
)

const (
	// exitFound means that the command worked and found something: a critical alert, a missed target.
	exitFound cli.Exit = 1
	// exitFailed means that the command could not do its job.
	exitFailed cli.Exit = 2
)

func main() {
	clickhouse.RunEngineIfChild()
	os.Exit(run())
}

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The first signal drains. A second one meets the default handler and ends the process.
	context.AfterFunc(ctx, stop)

	root := newRoot()
	root.SetOut(termtext.NewStream(os.Stdout))
	root.SetErr(termtext.NewStream(os.Stderr))
	err := root.ExecuteContext(ctx)
	if code, ok := errors.AsType[cli.Exit](err); ok {
		return int(code)
	}
	if err != nil {
		// An error may quote an event or a server.
		for line := range strings.SplitSeq("chainwatch: "+err.Error(), "\n") {
			fmt.Fprintln(os.Stderr, termtext.Safe(strings.ReplaceAll(line, "\t", "  ")))
		}
		return int(exitFailed)
	}
	return 0
}

// endOnFirstSignal is for long computations, which have nothing to drain.
func endOnFirstSignal() { signal.Reset(os.Interrupt, syscall.SIGTERM) }

func newRoot() *cobra.Command {
	a := &app{}
	root := cli.Root(&cobra.Command{
		Use:   "chainwatch",
		Short: "Find attacks in what AI agents do with their tools",
		Long: `chainwatch finds attacks in what AI agents do with their tools.

Exit status: 0 when all is well, 1 when something critical was found, 2 on an error.`,
		Example: `  chainwatch demo                        watch a simulated fleet under attack
  chainwatch scan ~/.claude/projects     audit past sessions, with no server
  chainwatch up                          run the whole system in one process`,
	})
	a.addFlags(root)
	addGroup(root, "Run the system:", demoCommand(a), upCommand(a), serveCommand(a))
	addGroup(root, "Detect without a server:",
		scanCommand(a), rulesCommand(a), evalCommand(a), benchCommand(a), simulateCommand(a), gradeCommand(a), trainCommand(a))
	addGroup(root, "Use a running system:",
		incidentsCommand(a), searchCommand(a), sessionCommand(a), suppressCommand(a), notifyCommand(a), importCommand(a),
		inventoryCommand(a), queryCommand(a), backtestCommand(a), statusCommand(a), deadLetterCommand(a))
	addGroup(root, "Manage a fleet:",
		tokenCommand(a), emittersCommand(a), policyCommand(a), liftCommand(a), auditCommand(a), eraseCommand(a))
	return root
}

// asInUsage wants a number of arguments, and otherwise says which.
func asInUsage(count int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != count {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}
