package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/consumers/bench"
	"github.com/chainwatch/chainwatch/internal/eventfile"
	"github.com/chainwatch/chainwatch/producers/simulate"
	"github.com/chainwatch/chainwatch/schemas"
)

func benchCommand(a *app) *cobra.Command {
	var megabytes, peerMegabytes float64
	var runs int
	var scaling bool
	cmd := &cobra.Command{
		Use:   "bench [PATH...] [-- PEER COMMAND...]",
		Short: "Measure scan beside the cost of decoding and beside another scanner",
		Long: `Bench measures scan, with the detectors that the config turns on, on each PATH or on simulated traffic.
A command after -- is measured too. It gets a plain event file as its last argument.
Run it on an idle machine.`,
		Example: `  chainwatch bench --scaling
  chainwatch bench week.jsonl.gz -- node other-scanner.mjs`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if !(megabytes >= 0.01 && megabytes <= 1e5 && peerMegabytes > 0 && peerMegabytes <= 1e5) || runs < 1 {
				return errors.New("--size and --peer-size must be from 0.01 to 100000, and --runs at least 1")
			}
			self, err := os.Executable()
			if err != nil {
				return err
			}
			config := simulate.DefaultConfig()
			config.Sessions = 0
			fleet, err := simulate.New(config)
			if err != nil {
				return err
			}
			b := bench.Bench{
				Scan: []string{self, "scan", "--json", "--config", a.configPath}, Out: cmd.OutOrStdout(),
				Bytes: int(megabytes * 1e6), PeerBytes: int(peerMegabytes * 1e6), Runs: runs,
				Traffic: func(yield func(schemas.Event) bool) {
					fleet.Events()(func(event schemas.Event, _ *simulate.Label) bool { return yield(event) })
				},
			}
			if dash := cmd.ArgsLenAtDash(); dash >= 0 && dash < len(args) {
				args, b.Peer = args[:dash], args[dash:]
			}
			var sets []eventfile.Files
			for _, path := range args {
				sets = append(sets, eventfile.Files{Paths: []string{path}, Stdin: cmd.InOrStdin(), Recognise: recognise})
			}
			if err := b.Compare(cmd.Context(), sets); err != nil || !scaling {
				return err
			}
			return b.Scale(cmd.Context())
		},
	}
	cmd.Flags().Float64Var(&megabytes, "size", 50, "simulate this many `MB` of traffic")
	cmd.Flags().Float64Var(&peerMegabytes, "peer-size", 4, "give the peer about this many `MB` of each set")
	cmd.Flags().IntVar(&runs, "runs", 3, "measure `N` times and keep the best")
	cmd.Flags().BoolVar(&scaling, "scaling", false, "also measure ten times the sessions, the calls in a session and the size of a result")
	return cmd
}
