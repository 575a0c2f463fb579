package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/consumers/train"
)

func trainCommand(a *app) *cobra.Command {
	var options train.Options
	cmd := &cobra.Command{
		Use:   "train --out DIR EVENTS...",
		Short: "Fit the classifier, the kill chain and the risk model to labelled sessions",
		Long: `Train reads each file of events, NAME.jsonl or NAME.jsonl.gz, with NAME.labels.jsonl beside it,
and writes the three models to DIR. They start from the built-in ones, so a few dozen triaged sessions
are enough. The same input gives the same files. To use them, set detectors.models to DIR.`,
		Example: `  chainwatch train --out models triaged.jsonl
  chainwatch train --out models --without banking/ --examples sentences sets/*.jsonl.gz`,
		Args: needPaths,
		RunE: func(cmd *cobra.Command, paths []string) error {
			s, err := a.load()
			if err != nil {
				return err
			}
			endOnFirstSignal()
			options.Events = slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, ".labels.jsonl") })
			sessions, err := train.Run(s.Detectors, options)
			if err == nil {
				cmd.PrintErrf("Trained on %d sessions. Set detectors.models to %s to use the result.\n", sessions, options.Out)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&options.Out, "out", "models", "write the models to this `DIR`")
	cmd.Flags().StringVar(&options.Examples, "examples", "", "add the sentences of address-*.txt, request-*.txt, plain-*.txt, poison-*.txt and definition-*.txt in this `DIR`")
	cmd.Flags().StringArrayVar(&options.Without, "without", nil, "leave out the sessions of the source with this name, or whose group starts with this `PREFIX`; implies --fresh")
	cmd.Flags().BoolVar(&options.Fresh, "fresh", false, "start from the built-in sentences and stories alone, which takes minutes, and thousands of honest sessions and tool lists to be quiet")
	return cmd
}
