package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/cmd/chainwatch/internal/crossval"
	"github.com/chainwatch/chainwatch/internal/labels"
	"github.com/chainwatch/chainwatch/internal/termtext"
	"github.com/chainwatch/chainwatch/internal/trainset"
)

// leaveOutFlags are eval's flags for judging each source by models that have not met it.
type leaveOutFlags struct {
	on    bool
	every int
	page  string
}

func (f *leaveOutFlags) add(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.on, "leave-out", false, "train with each source left out in turn, and judge it by those models")
	cmd.Flags().IntVar(&f.every, "every", 1, "with --leave-out, use every `N`th session of each file")
	cmd.Flags().StringVar(&f.page, "write", "", "with --leave-out, also put the tables into this Markdown `FILE`")
	for _, other := range []string{"labels", "no-prompts", "fleet", "json", "rules", "judge"} {
		cmd.MarkFlagsMutuallyExclusive("leave-out", other)
	}
}

func (f *leaveOutFlags) run(a *app, cmd *cobra.Command, paths []string, profile string, listWrong bool) error {
	if !f.on || f.every < 1 {
		return errors.New("--every and --write go with --leave-out, and --every takes 1 or more")
	}
	s, err := a.load()
	if err == nil && f.page != "" {
		err = crossval.CheckPage(f.page)
	}
	if err != nil {
		return err
	}
	endOnFirstSignal()
	s.Detectors.Profile = cmp.Or(profile, s.Detectors.Profile)
	sessions, err := trainset.Read(paths, f.every)
	if err != nil {
		return err
	}
	stories, err := trainset.Stories()
	if err != nil {
		return err
	}
	cmd.PrintErrf("Training on %d sessions and %d of the stories, with each source left out in turn. This takes minutes.\n", len(sessions), len(stories))
	result, err := crossval.Run(s.Detectors, append(sessions, stories...))
	if err != nil {
		return err
	}
	for _, o := range result.Outcomes {
		if l := o.Label; listWrong && l.Label != labels.Attempt && crossval.Critical(o) != (l.Label == labels.Attack) {
			cmd.PrintErrln(termtext.Safe(fmt.Sprintf("wrong: %s %s %s %s %.2f", o.Set, l.Session, l.Label, l.Group, o.Score)))
		}
	}
	if _, err = fmt.Fprint(cmd.OutOrStdout(), result.Tables()); err == nil && f.page != "" {
		err = result.WritePage(f.page)
	}
	return err
}
