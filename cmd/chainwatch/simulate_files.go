package main

import (
	"bufio"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/producers/simulate"
	"github.com/chainwatch/chainwatch/schemas"
)

// labelledFiles is where simulate writes events and their labels.
type labelledFiles struct {
	eventPath, labelPath string
	events, labels       io.Writer
	line                 []byte
	// hostile counts the labels written that are not benign.
	hostile int
}

// spare refuses to write over one of the inputs.
func (f *labelledFiles) spare(inputs []string) error {
	for _, path := range inputs {
		input, _ := os.Stat(path)
		for _, output := range []string{f.eventPath, f.labelPath} {
			if info, err := os.Stat(output); err == nil && os.SameFile(input, info) {
				return fmt.Errorf("%s is an input, and would be overwritten", output)
			}
		}
	}
	return nil
}

// write opens the files, calls fill, and saves what it wrote even if it fails.
func (f *labelledFiles) write(cmd *cobra.Command, fill func() error) (err error) {
	if f.labelPath == "" && f.eventPath != "" {
		f.labelPath = strings.TrimSuffix(strings.TrimSuffix(f.eventPath, ".gz"), ".jsonl") + ".labels.jsonl"
	}
	if f.eventPath != "" && filepath.Clean(f.eventPath) == filepath.Clean(f.labelPath) {
		return errors.New("--out and --labels name the same file")
	}
	var closers []func() error
	defer func() {
		for _, finish := range slices.Backward(closers) {
			if closeErr := finish(); err == nil {
				err = closeErr
			}
		}
	}()
	open := func(path string, w io.Writer) (io.Writer, error) {
		if path != "" {
			file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
			if err != nil {
				return nil, err
			}
			w, closers = file, append(closers, file.Close)
		}
		if strings.HasSuffix(path, ".gz") {
			packed := gzip.NewWriter(w)
			w, closers = packed, append(closers, packed.Close)
		}
		buffered := bufio.NewWriterSize(w, 64<<10)
		closers = append(closers, buffered.Flush)
		return buffered, nil
	}
	if f.events, err = open(f.eventPath, cmd.OutOrStdout()); err != nil {
		return err
	}
	if f.labels, err = open(f.labelPath, io.Discard); err != nil {
		return err
	}
	return fill()
}

func (f *labelledFiles) event(event *schemas.Event) error {
	f.line = append(event.AppendJSON(f.line[:0]), '\n')
	_, err := f.events.Write(f.line)
	return err
}

func (f *labelledFiles) label(label *simulate.Label) error {
	if label == nil {
		return nil
	}
	if label.Label != simulate.Benign {
		f.hostile++
	}
	return json.NewEncoder(f.labels).Encode(label)
}

func (f *labelledFiles) sessions(events []schemas.Event, labels ...simulate.Label) error {
	for i := range events {
		if err := f.event(&events[i]); err != nil {
			return err
		}
	}
	for i := range labels {
		if err := f.label(&labels[i]); err != nil {
			return err
		}
	}
	return nil
}
