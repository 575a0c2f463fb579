package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/internal/datadir"
	"github.com/chainwatch/chainwatch/internal/eventfile"
	"github.com/chainwatch/chainwatch/producers/client"
	"github.com/chainwatch/chainwatch/schemas"
)

func importCommand(a *app) *cobra.Command {
	var out string
	cfg := client.DefaultConfig()
	cmd := &cobra.Command{
		Use:   "import PATH...",
		Short: "Send transcripts and event files to a running system",
		Long: `Import reads whatever scan reads, redacts it on this machine, and sends it to a running system.
A transcript may be imported again as it grows: what was sent before counts once.`,
		Example: `  chainwatch import ~/.claude/projects
  CHAINWATCH_TOKEN=... chainwatch import --server https://chainwatch.example:8470 ~/.codex/sessions
  chainwatch import --out events.jsonl traces.json`,
		Args: needPaths,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if err := a.destination(&cfg, out); err != nil {
				return err
			}
			sender, err := client.New(cfg)
			if err != nil {
				return err
			}
			defer sender.Close()
			input := openInput(cmd, paths, true)
			accepted, skipped, err := send(cmd.Context(), input, sender, cfg.URL)
			input.close()
			fmt.Fprintf(cmd.OutOrStdout(), "Events sent to %s: %d. Errors: %d. Files with neither events nor a transcript: %d.\n", cfg.Destination(), accepted, input.problems, skipped)
			if err == nil && (input.problems > 0 || accepted == 0 && skipped > 0) {
				return exitFailed
			}
			return err
		},
	}
	a.addAPIFlags(cmd)
	cmd.Flags().StringVar(&out, "out", "", "write the events to this new `FILE` instead")
	cmd.Flags().StringVar(&cfg.Tenant, "tenant", "", "the `NAME` for events without a tenant; only the first admin token may choose one")
	cmd.Flags().BoolVar(&cfg.MetadataOnly, "metadata-only", false, "leave out prompts, replies, arguments and results")
	cmd.MarkFlagsMutuallyExclusive("out", "server")
	return cmd
}

func (a *app) destination(cfg *client.Config, out string) error {
	if out != "" {
		if _, err := os.Lstat(out); err == nil {
			return fmt.Errorf("%s exists: --out takes the name of a new file", out)
		}
		path, err := filepath.Abs(out)
		cfg.URL, cfg.RedactKey = "file:"+path, string(scanKey())
		return err
	}
	api, err := a.api()
	if err != nil {
		return err
	}
	cfg.URL, cfg.Token, cfg.CAFile = api.url, api.token, os.Getenv("CHAINWATCH_CA_FILE")
	if running, err := datadir.Dir(a.dataDir).Find(); err == nil && running.URL == api.url && cfg.CAFile == "" {
		cfg.CAFile = running.CertFile
	}
	return nil
}

// send stops at the first batch that fails, so that no session arrives with a gap.
func send(ctx context.Context, in *input, sender *client.Client, destination string) (accepted, skipped int, err error) {
	const batchBytes = 2 << 20
	var events []schemas.Event
	var items []eventfile.Item
	size, path, ownOutput := 0, "", false
	flush := func() error {
		receipt, err := sender.Send(ctx, events)
		for _, refusal := range receipt.Refused {
			in.problem(items[refusal.Line-1].Locate(errors.New(refusal.Error)))
		}
		accepted, events, items, size = accepted+receipt.Accepted, nil, nil, 0
		return errors.Join(err, context.Cause(ctx))
	}
	for item := range in.All {
		if path != item.Path {
			absolute, _ := filepath.Abs(item.Path)
			path, ownOutput = item.Path, "file:"+absolute == destination
		}
		switch event, err := item.Event(); {
		case ownOutput:
			// It lies in a folder that is being read, and would grow for ever.
		case errors.Is(err, eventfile.ErrSkipped):
			skipped++
		case err != nil:
			in.problem(err)
		default:
			if err := item.Doubt(&event); err != nil {
				in.problem(err)
			}
			events, items, size = append(events, event), append(items, item), size+item.Size()+1<<10
		}
		if size >= batchBytes || item.Last && item.Path == "stdin" {
			if err := flush(); err != nil {
				return accepted, skipped, err
			}
		}
	}
	err = flush()
	return accepted, skipped, err
}
