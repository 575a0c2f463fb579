package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/producers/client"
	"github.com/chainwatch/chainwatch/producers/hook"
)

const maxPayloadBytes = 256 << 20

func hookCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hook " + strings.Join(hook.Agents(), "|"),
		Short: "Report one hook payload from standard input",
		Long: `Report one hook payload from standard input. Agents run this; install sets it up.

It always exits 0. It prints a reply only to block, or where Cursor needs one to go on.`,
		Example:   `  chainwatch-emit hook claude-code --out events.jsonl < payload.json`,
		ValidArgs: hook.Agents(),
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("name the agent: one of %s", strings.Join(hook.Agents(), ", "))
			}
			return nil
		},
	}
	s := addAgentSettings(cmd)
	cmd.Flags().BoolVar(&s.managed, "managed", false, "take the settings from "+managedDir+" alone")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		defer func() {
			if fault := recover(); fault != nil {
				err = fmt.Errorf("internal error: %v", fault)
			}
		}()
		surviveBrokenPipes()
		return runHook(cmd, s, args[0])
	}
	return cmd
}

func runHook(cmd *cobra.Command, s *settings, agent string) error {
	// The input is read first, so that the agent's write succeeds whatever else fails.
	payload, err := io.ReadAll(io.LimitReader(os.Stdin, maxPayloadBytes+1))
	if len(payload) > maxPayloadBytes {
		_, err = io.Copy(io.Discard, os.Stdin)
		err = errors.Join(fmt.Errorf("the hook payload is larger than %d MiB, and is not reported", maxPayloadBytes>>20), err)
	}
	var events *client.Client
	var cfg client.Config
	if err == nil && !s.standsAside(agent) {
		if err = s.cleanEnv(); err == nil {
			events, cfg, err = s.open()
		}
	}
	if events != nil && checksIn(cfg) && slices.Contains(hook.Agents(), agent) {
		_ = marks(cfg).Touch(agent, payload) // The spool tells of a disk that takes nothing.
	}
	// Without a client, there is still the reply that lets the step pass.
	reply, handleErr := hook.Handle(cmd.Context(), hook.Config{Agent: agent, Base: s.here(), Dir: hookDir(cfg)}, events, payload)
	if reply != nil {
		_, printErr := os.Stdout.Write(append(reply, '\n'))
		handleErr = errors.Join(handleErr, printErr)
	}
	if events == nil {
		return err
	}
	return errors.Join(handleErr, startCourier(events, cfg), startCheckIn(cfg), events.Close())
}

// hookDir is where one hook leaves what the next must know.
func hookDir(cfg client.Config) string {
	return filepath.Join(cmp.Or(cfg.Dir, filepath.Join(os.TempDir(), "chainwatch-emit")), "calls")
}
