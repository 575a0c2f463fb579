package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/internal/eventfile"
	"github.com/chainwatch/chainwatch/internal/termtext"
	"github.com/chainwatch/chainwatch/producers/otlp"
	"github.com/chainwatch/chainwatch/producers/transcript"
)

// How many unreadable lines are named, on standard error and in a report, before the rest are only counted.
const mostProblems, reportedProblems = 1000, 50

func needPaths(cmd *cobra.Command, paths []string) error {
	if len(paths) == 0 {
		return fmt.Errorf("name a file, a folder, or - for standard input; see %s --help", cmd.CommandPath())
	}
	return nil
}

// input is the files of a command, with their progress and problems on standard error.
type input struct {
	eventfile.Files
	stderr   io.Writer
	problems int
	first    []string
	// missing says that a file or folder could not be opened.
	missing bool

	done    chan struct{}
	drawing sync.WaitGroup
	mu      sync.Mutex
	bar     *progressbar.ProgressBar
}

func openInput(cmd *cobra.Command, paths []string, progress bool) *input {
	in := &input{stderr: cmd.ErrOrStderr(), done: make(chan struct{})}
	in.Files = eventfile.Files{Paths: paths, Stdin: cmd.InOrStdin(), Recognise: recognise, Progress: new(atomic.Int64)}
	if progress && isTerminal(in.stderr) {
		in.drawing.Go(in.draw)
	}
	return in
}

func recognise(path string, record []byte) eventfile.Converter {
	if converter := transcript.Recognise(path, record); converter != nil {
		return converter
	}
	return otlp.Recognise(path, record)
}

// draw starts late, so that a short run shows no bar.
func (in *input) draw() {
	for pause := time.Second; ; pause = time.Second / 5 {
		select {
		case <-in.done:
			return
		case <-time.After(pause):
		}
		in.mu.Lock()
		if in.bar == nil {
			in.bar = progressbar.NewOptions64(in.Size(), progressbar.OptionSetWriter(in.stderr), progressbar.OptionSetDescription("Reading"),
				progressbar.OptionSetPredictTime(false), progressbar.OptionSetWidth(20), progressbar.OptionSetSpinnerChangeInterval(0))
		}
		_ = in.bar.Set64(in.Progress.Load())
		in.mu.Unlock()
	}
}

func (in *input) problem(err error) {
	if in.problems++; in.problems <= mostProblems {
		in.say(termtext.Safe(err.Error()) + "\n")
	}
	in.missing = in.missing || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
	if in.problems <= reportedProblems {
		in.first = append(in.first, err.Error())
	}
}

// say prints in place of the bar.
func (in *input) say(text string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.bar != nil {
		text = "\r\x1b[K" + text
	}
	fmt.Fprint(in.stderr, text)
}

func (in *input) close() {
	close(in.done)
	in.drawing.Wait()
	if in.say(""); in.problems > mostProblems {
		fmt.Fprintf(in.stderr, "and %d more errors\n", in.problems-mostProblems)
	}
}
