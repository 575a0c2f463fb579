package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/chainwatch/chainwatch/cmd/internal/cli"
	"github.com/chainwatch/chainwatch/consumers/scan"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/reportfile"
	"github.com/chainwatch/chainwatch/internal/termtext"
	"github.com/chainwatch/chainwatch/schemas"
)

func scanCommand(a *app) *cobra.Command {
	var asJSON bool
	var profile, htmlPath string
	var tier judgeFlag
	cmd := &cobra.Command{
		Use:   "scan [--json] [--profile strict] PATH...",
		Short: "Find attacks in event files and agents' transcripts",
		Long: `Scan runs every detector over files, folders, or - for standard input, with no server.
It tells events, transcripts and OpenTelemetry exports apart by their content, plain or compressed.

Exit status: 1 after a critical alert; otherwise 2 if some input could not be read or understood; otherwise 0.`,
		Example: `  chainwatch scan ~/.claude/projects ~/.codex/sessions
  chainwatch scan --html report.html events.jsonl.gz
  tail -f events.jsonl | chainwatch scan --json -`,
		Args: needPaths,
		RunE: func(cmd *cobra.Command, paths []string) error {
			scanner, err := tier.scanner(a, cmd, profile)
			if err != nil {
				return err
			}
			defer tier.report(cmd)
			scanner.Fleet = true
			if htmlPath != "" {
				if err := checkReportName(htmlPath, paths); err != nil {
					return err
				}
			}
			found := scan.NewReport(scanner.Engine, htmlPath != "")
			defer found.Close()
			if htmlPath != "" || !asJSON {
				scanner.Stages = append(scanner.Stages, found.Add)
			}
			// A progress bar would be drawn into the alerts as they come.
			input := openInput(cmd, paths, !asJSON || !isTerminal(cmd.OutOrStdout()))
			if scanner.Files, scanner.Problem = input.Files, input.problem; asJSON {
				scanner.Stages = append(scanner.Stages, scan.JSON(cmd.OutOrStdout()))
			}
			summary, err := scanner.Run(cmd.Context())
			input.close()

			if !asJSON && (summary.Events > 0 || err == nil && summary.Problems == 0) {
				err = errors.Join(err, found.WriteText(cmd.OutOrStdout(), summary, styleOf(cmd.OutOrStdout())))
			}
			if htmlPath != "" {
				if why := input.noReport(htmlPath, summary, err); why != "" {
					cmd.PrintErrf("%s was not written: %s.\n", htmlPath, why)
				} else {
					err = writeScanReport(cmd, htmlPath, found, input.scope(summary, tier.skipped))
				}
			}
			switch {
			case err != nil:
				return err
			case summary.Alerts[schemas.Critical] > 0:
				return exitFound
			case summary.Problems > 0, htmlPath != "" && summary.Events == summary.Unknown:
				return exitFailed
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each alert as a line of JSON, info included")
	cmd.Flags().StringVar(&htmlPath, "html", "", "also write the sessions at fault to this HTML `FILE`")
	addProfileFlag(cmd, &profile)
	a.addRulesFlag(cmd)
	tier.add(cmd)
	return cmd
}

func addProfileFlag(cmd *cobra.Command, profile *string) {
	cmd.Flags().StringVar(profile, "profile", "", "detect with this `NAME`: default, or strict for the papers' rules as published")
	_ = cmd.RegisterFlagCompletionFunc("profile", cobra.FixedCompletions([]string{"default", "strict"}, cobra.ShellCompDirectiveNoFileComp))
}

// scanner builds the detection that all commands without a server share. A stage that adds alerts belongs here.
func (a *app) scanner(profile string) (scan.Scanner, error) {
	s, err := a.load()
	if err != nil {
		return scan.Scanner{}, err
	}
	if profile != "" {
		s.Detectors.Profile = profile
	}
	if os.Getenv("GOGC") == "" {
		// A scan holds little and allocates much, so the usual pace spends a large part of it collecting.
		debug.SetGCPercent(300)
	}
	engine, err := s.engine()
	return scan.Scanner{Engine: engine, Key: scanKey()}, err
}

// scanKey returns a redaction key that is private to this user and, where it can be saved, the same on each run.
func scanKey() []byte {
	key := []byte(rand.Text())
	cache, err := os.UserCacheDir()
	if err != nil {
		return key
	}
	path := filepath.Join(cache, "chainwatch", "scan.key")
	if saved, _ := os.ReadFile(path); len(saved) == len(key) {
		return saved
	}
	if os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		_ = os.WriteFile(path, key, 0o600)
	}
	return key
}

// checkReportName guards against `scan --html *.jsonl`, which would write over the first input, and against any other input as the report.
func checkReportName(path string, inputs []string) error {
	info, err := os.Stat(path)
	if err == nil && (info.IsDir() || info.Size() > 0) && filepath.Ext(path) != ".html" && filepath.Ext(path) != ".htm" {
		return fmt.Errorf("--html takes the name of the report, and %s exists and is no HTML file", path)
	}
	for _, input := range inputs {
		if other, _ := os.Stat(input); os.SameFile(info, other) && info.Mode().IsRegular() {
			return fmt.Errorf("--html takes the name of the report, and %s is an input", path)
		}
	}
	return reportfile.Check(path)
}

// noReport says why a scan must leave the file at path alone, or nothing if it may write its report there.
func (in *input) noReport(path string, summary scan.Summary, err error) string {
	earlier, _ := os.Stat(path)
	switch {
	case err != nil:
		return "the scan did not finish"
	case summary.Events == summary.Unknown:
		return "there was no event for the detectors to read"
	case in.missing && earlier != nil && earlier.Size() > 0 && summary.Alerts[schemas.Critical]+summary.Alerts[schemas.Warning] == 0:
		// An empty report on what is left would pass for the all clear.
		return "some input is missing, and the rest raised no alert"
	}
	return ""
}

// scope says what a scan read, and what of it was not judged.
func (in *input) scope(summary scan.Summary, noVerdict int) reportfile.Scope {
	scope := reportfile.Scope{Inputs: in.Paths, Release: cli.Version(), Problems: in.first}
	say := func(n int, noun, what string) {
		if n > 0 {
			scope.LeftOut = append(scope.LeftOut, incident.Count(n, noun)+": "+what)
		}
	}
	say(summary.Problems, "error", "input that could not be read or was not understood, so an attack may be missed.")
	say(summary.Skipped, "file", "skipped, as holding neither events nor a transcript.")
	say(summary.Unknown, "event", "of a kind that no detector reads.")
	say(summary.Repeats, "event", "ignored as repeated.")
	say(noVerdict, "alert", "no verdict from the model.")
	return scope
}

func writeScanReport(cmd *cobra.Command, path string, found *scan.Report, scope reportfile.Scope) error {
	return reportfile.Write(path, scope, func(w io.Writer) error {
		left, err := found.WriteHTML(w)
		if left > 0 {
			cmd.PrintErrf("%s has room for the gravest sessions only, and leaves out %d.\n", path, left)
		}
		return err
	})
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*termtext.Stream)
	return ok && term.IsTerminal(int(file.Fd()))
}

func styleOf(w io.Writer) scan.Style {
	style := scan.Style{Width: 120}
	if isTerminal(w) {
		if width, _, err := term.GetSize(int(w.(*termtext.Stream).Fd())); err == nil && width > 0 {
			style.Width = min(width, 160)
		}
		style.Color = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	}
	return style
}
