// Package cli has what the command lines of both programs share.
package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

// Exit ends a command that has already said all there is to say, with this status.
type Exit int

func (e Exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// Root makes cmd a program's root command. It has --version, and leaves the printing of errors to main.
func Root(cmd *cobra.Command) *cobra.Command {
	cmd.Version, cmd.SilenceUsage, cmd.SilenceErrors = Version(), true, true
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	return cmd
}
