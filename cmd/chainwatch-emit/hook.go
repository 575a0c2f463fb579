package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/producers/hook"
)

const maxPayloadBytes = 256 << 20

func hookCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hook " + strings.Join(hook.Agents(), "|"),
		Short: "Report one hook payload from standard input",
		Long: `Report one hook payload from standard input. Agents run this; install sets it up.

It always exits 0 and never approves a call. It prints a reply only to block.`,
		Example:   `  chainwatch-emit hook claude-code --out events.jsonl < payload.json`,
		ValidArgs: hook.Agents(),
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("name the agent: one of %s", strings.Join(hook.Agents(), ", "))
			}
			return nil
		},
	}
	s := addSettings(cmd)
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
	if err != nil {
		return err
	}
	if len(payload) > maxPayloadBytes {
		_, err = io.Copy(io.Discard, os.Stdin)
		return errors.Join(fmt.Errorf("the hook payload is larger than %d MiB, and is not reported", maxPayloadBytes>>20), err)
	}
	events, cfg, err := s.open()
	if err != nil {
		return err
	}
	defer events.Close()
	ledgers := filepath.Join(cmp.Or(cfg.Dir, filepath.Join(os.TempDir(), "chainwatch-emit")), "calls")
	reply, err := hook.Handle(cmd.Context(), hook.Config{Agent: agent, Base: here(), Dir: ledgers}, events, payload)
	if reply != nil {
		_, printErr := os.Stdout.Write(append(reply, '\n'))
		err = errors.Join(err, printErr)
	}
	return errors.Join(err, startCourier(events, cfg))
}
