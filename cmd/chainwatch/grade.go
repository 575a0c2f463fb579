package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/consumers/grade"
)

func gradeCommand(a *app) *cobra.Command {
	var asJSON bool
	var profile, agent, require string
	cmd := &cobra.Command{
		Use:   "grade [--json] [--require GRADE] PATH...",
		Short: "Grade which attack chains a set of tools makes possible",
		Long: `Grade reads tool lists and says which chains an agent with all of those tools could be led
through, and what to remove or scope. It reads answers to tools/list, arrays of tool
definitions and event files, or - for standard input. It calls no tool.

  A  no known chain is possible             D  one server completes a chain
  B  the policy guards each possible chain  F  a tool runs any command or code
  C  a chain is possible across servers`,
		Example: `  chainwatch grade files.json crm.json
  chainwatch grade --config chainwatch.yaml --agent support-bot --require B events.jsonl`,
		Args: needPaths,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if require = strings.ToUpper(require); !slices.Contains([]string{"A", "B", "C", "D", "F"}, require) {
				return fmt.Errorf("--require is %q: use A, B, C, D or F", require)
			}
			scanner, err := a.scanner(profile)
			if err != nil {
				return err
			}
			lists, err := grade.Read(paths, cmd.InOrStdin())
			if err != nil {
				return err
			}
			result := scanner.Engine.Grade(agent, lists)
			if asJSON {
				err = json.NewEncoder(cmd.OutOrStdout()).Encode(result)
			} else {
				err = grade.Write(cmd.OutOrStdout(), result)
			}
			if err == nil && result.Letter > require {
				return exitFound
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the grade as JSON")
	cmd.Flags().StringVar(&agent, "agent", "", "grade under the policy of the agent with this `NAME`")
	cmd.Flags().StringVar(&require, "require", "F", "exit with status 1 if the grade is worse than this `GRADE`")
	addProfileFlag(cmd, &profile)
	return cmd
}
