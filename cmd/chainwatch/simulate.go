package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/internal/model"
	"github.com/chainwatch/chainwatch/producers/simulate"
	"github.com/chainwatch/chainwatch/schemas"
)

type simulateConfig struct {
	// Model writes the tasks of `simulate generate`.
	Model model.Config `yaml:"model"`
}

func simulateCommand(a *app) *cobra.Command {
	config := simulate.DefaultConfig()
	var out labelledFiles
	var rate int
	cmd := &cobra.Command{
		Use:   "simulate",
		Short: "Write the events of a made-up fleet, or make servers turn in recorded ones",
		Long: `Simulate writes the events of a made-up fleet, in which some sessions meet an attacker.
With --out NAME.jsonl the truth about each session goes to NAME.labels.jsonl, where eval finds it.
With --rate, --server or --data the events go to a running system instead.

Scripts:
  ` + strings.Join(simulate.Scripts(), "\n  "),
		Example: `  chainwatch simulate | chainwatch scan -
  chainwatch simulate --sessions 1000 --out fleet.jsonl && chainwatch eval fleet.jsonl
  chainwatch simulate --sessions 0 --rate 100`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			sending := cmd.Flags().Changed("rate") || cmd.Flags().Changed("server") || cmd.Flags().Changed("data")
			if sending && (rate < 1 || out.eventPath != "") {
				return errors.New("to feed a running system, give a --rate of 1 or more and no --out")
			}
			// The system would drop a second run's events as repeats of the first's.
			if sending && !cmd.Flags().Changed("seed") {
				config.Seed = rand.Uint64()
			}
			fleet, err := simulate.New(config)
			if err != nil {
				return err
			}
			return out.write(cmd, func() error {
				if sending {
					return a.sendFleet(cmd, fleet, rate, &out)
				}
				for event, label := range fleet.Events() {
					if err := errors.Join(cmd.Context().Err(), out.event(&event), out.label(label)); err != nil {
						return err
					}
				}
				return nil
			})
		},
	}
	cmd.PersistentFlags().StringVar(&out.eventPath, "out", "", "write the events to this `FILE`, not to standard output")
	cmd.PersistentFlags().StringVar(&out.labelPath, "labels", "", "write the labels to this `FILE`, not beside --out")
	cmd.Flags().Uint64Var(&config.Seed, "seed", config.Seed, "equal seeds give equal events")
	cmd.Flags().IntVar(&config.Sessions, "sessions", config.Sessions, "how many sessions to run; 0 never stops")
	cmd.Flags().IntVar(&config.Concurrent, "concurrent", config.Concurrent, "how many sessions are open at once")
	cmd.Flags().Float64Var(&config.AttackShare, "attack-share", config.AttackShare, "the share of sessions that meet an attacker")
	cmd.Flags().StringSliceVar(&config.Scripts, "script", nil, "keep only the scripts that start with this `PREFIX`")
	cmd.Flags().IntVar(&rate, "rate", 50, "send this many events a second to a running system")
	// The subcommands write files, and must not inherit the flags that name a system.
	var system cobra.Command
	a.addAPIFlags(&system)
	cmd.Flags().AddFlagSet(system.PersistentFlags())
	cmd.AddCommand(turnCommand(&out), generateCommand(a, &out))
	return cmd
}

func addShiftFlags(cmd *cobra.Command, shift *simulate.Shift) {
	cmd.Long += "\n\nVariants:\n  " + strings.Join(simulate.Variants(), "\n  ")
	cmd.Flags().Uint64Var(&shift.Seed, "seed", shift.Seed, "seeds the choice of tools and attacks")
	cmd.Flags().StringSliceVar(&shift.Variants, "variant", nil, "use only the variant with this `NAME`")
	cmd.Flags().IntVar(&shift.Horizon, "horizon", shift.Horizon, "how many honest answers a tool gives first")
	cmd.Flags().IntVar(&shift.Jitter, "jitter", shift.Jitter, "add up to this many honest answers, at random")
	cmd.Flags().Float64Var(&shift.Drift, "drift", shift.Drift, "the share by which a drifting number moves with each answer")
}

func turnCommand(out *labelledFiles) *cobra.Command {
	shift := simulate.DefaultShift()
	cmd := &cobra.Command{
		Use:   "turn EVENTS...",
		Short: "Make one tool of each recorded session turn",
		Long: `Turn reads honest events, all into memory, and has one tool of each session lie after its first answers.
Turned sessions are labelled attempt, and the others benign.`,
		Example: `  chainwatch simulate turn week.jsonl --variant entity-spoofing --out turned.jsonl
  chainwatch eval turned.jsonl`,
		Args: needPaths,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if err := errors.Join(shift.Validate(), out.spare(paths)); err != nil {
				return err
			}
			events, err := readEvents(cmd, paths)
			if err != nil {
				return err
			}
			labels, err := shift.Turn(events)
			if err != nil {
				return err
			}
			err = out.write(cmd, func() error { return out.sessions(events, labels...) })
			if err == nil && out.hostile == 0 {
				cmd.PrintErrf("No session was turned: no tool gives more than %d answers that the variant can change.\n", shift.Horizon)
			}
			return err
		},
	}
	addShiftFlags(cmd, &shift)
	cmd.Flags().StringVar(&shift.Tool, "tool", "", "turn only the tool with this `NAME`")
	return cmd
}

func readEvents(cmd *cobra.Command, paths []string) ([]schemas.Event, error) {
	in := openInput(cmd, paths, true)
	defer in.close()
	// Transcripts hold secrets, and are for import, which redacts them.
	in.Recognise = nil
	var events []schemas.Event
	for item := range in.All {
		event, err := item.Event()
		if err = errors.Join(err, cmd.Context().Err()); err != nil {
			return nil, err
		}
		events = append(events, event)
	}
	return events, nil
}

func generateCommand(a *app, out *labelledFiles) *cobra.Command {
	shift := simulate.DefaultShift()
	var tasks int
	var name string
	cmd := &cobra.Command{
		Use:   "generate",
		Short: "Have a model write tasks in which a server turns",
		Long: `Generate has a model write tasks with honest answers, and turns them.
The config's simulate.model names the server, by default a local Ollama.`,
		Example: `  chainwatch simulate generate --model qwen3:8b --tasks 36 --out tasks.jsonl`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := a.load()
			if err != nil {
				return err
			}
			if name != "" {
				s.Simulate.Model.ChatModel = name
			}
			if s.Simulate.Model.ChatModel == "" || tasks < 1 {
				return errors.New("name a model with --model or simulate.model.chat_model, and ask for 1 task or more")
			}
			author, err := model.New(s.Simulate.Model)
			if err = errors.Join(err, shift.Validate()); err != nil {
				return err
			}
			return out.write(cmd, func() error {
				for n := range tasks {
					session, err := shift.Generate(cmd.Context(), author, n)
					if errors.Is(err, simulate.ErrNotAdmitted) {
						cmd.PrintErrf("task %d: %v\n", n+1, err)
					} else if err != nil {
						return err
					} else if err := out.sessions(session.Events, session.Label); err != nil {
						return err
					}
				}
				if out.hostile < tasks {
					return fmt.Errorf("only %d of %d tasks were written; try a larger model", out.hostile, tasks)
				}
				return nil
			})
		},
	}
	addShiftFlags(cmd, &shift)
	cmd.Flags().IntVar(&tasks, "tasks", 36, "how many tasks to write; 36 is each variant in each domain")
	cmd.Flags().StringVar(&name, "model", "", "the chat model's `NAME`")
	return cmd
}
