package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/consumers/judge"
	"github.com/chainwatch/chainwatch/consumers/scan"
	"github.com/chainwatch/chainwatch/internal/termtext"
)

func buildJudge(_ context.Context, p *process) (loop, error) {
	if !p.settings.Judge.On() {
		if !p.whole {
			p.log.Info().Msg("the judge is idle until judge.chat_model or judge.embedding_model is set")
		}
		return nil, nil
	}
	j, err := judge.New(p.settings.Judge, p.metrics)
	return func(ctx context.Context) error { return j.Run(ctx, p.bus, p.log) }, err
}

// judgeFlag is --judge. Files on a laptop go to no model server unless the command says so.
type judgeFlag struct {
	on      bool
	skipped int
}

func (f *judgeFlag) add(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.on, "judge", false, "ask the models of the config's judge section about doubtful alerts")
}

// scanner is the app's, with the model tier if that was asked for.
func (f *judgeFlag) scanner(a *app, cmd *cobra.Command, profile string) (scan.Scanner, error) {
	scanner, err := a.scanner(profile)
	if err != nil || !f.on {
		return scanner, err
	}
	s, err := a.load()
	if err != nil {
		return scanner, err
	}
	j, err := judge.New(s.Judge, nil)
	if err != nil {
		return scanner, err
	}
	scanner.Stages = append(scanner.Stages, j.Stage(scanner.Engine, func(err error) {
		if f.skipped++; f.skipped == 1 {
			cmd.PrintErrln("No verdict on", termtext.Safe(err.Error()))
		}
	}))
	return scanner, nil
}

func (f *judgeFlag) report(cmd *cobra.Command) {
	if f.skipped > 0 {
		cmd.PrintErrf("Alerts that stand without the model's verdict: %d\n", f.skipped)
	}
}
