// Package bench measures scan beside a peer and beside the floor, which is only
// decoding the same JSON. Machines differ, so read its figures as ratios within one run.
package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/internal/eventfile"
	"github.com/chainwatch/chainwatch/internal/termtext"
	"github.com/chainwatch/chainwatch/schemas"
)

// Bench is one run.
type Bench struct {
	// Scan is the command to measure, and Peer, if set, the one to compare with.
	// Each gets a plain event file as its last argument, and exits 0 or 1.
	Scan, Peer []string
	// Bytes is how much simulated traffic is scanned, and PeerBytes about how much of each set the peer gets.
	Bytes, PeerBytes int
	// Runs is how often each measurement is made. The best counts.
	Runs int
	// Traffic is endless, and the same each time.
	Traffic iter.Seq[schemas.Event]
	Out     io.Writer
}

// Compare prints the speeds on each set of files, or on simulated traffic if there is none.
func (b Bench) Compare(ctx context.Context, sets []eventfile.Files) error {
	dir, err := os.MkdirTemp("", "chainwatch-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if len(sets) == 0 {
		return b.compare(ctx, dir, "simulated traffic", first(b.Bytes, b.Traffic))
	}
	for _, files := range sets {
		if err := b.compare(ctx, dir, files.Paths[0], eventsOf(files)); err != nil {
			return err
		}
	}
	return nil
}

func (b Bench) compare(ctx context.Context, dir, name string, source events) error {
	whole, err := write(filepath.Join(dir, "whole.jsonl"), source)
	if err != nil {
		return err
	}
	if whole.bytes == 0 {
		return fmt.Errorf("%s holds no events", name)
	}
	fmt.Fprintf(b.Out, "%s: %.1f MB\n", termtext.Safe(name), whole.megabytes())
	row := func(what string, megabytes float64, cpu time.Duration, note string) float64 {
		rate := megabytes / max(cpu, time.Microsecond).Seconds()
		fmt.Fprintf(b.Out, "  %-34s %8.2f MB per CPU second%s\n", what, rate, note)
		return rate
	}
	for _, floor := range floors() {
		used, err := b.best(func() (usage, error) { return decodeAll(whole, floor.decode) })
		if err != nil {
			return err
		}
		row("floor: "+floor.name, whole.megabytes(), used[0].cpu, "")
	}
	scan := func(cores int) run { return func() (usage, error) { return once(ctx, b.Scan, whole, cores) } }
	runs := []run{scan(1), scan(min(2, runtime.NumCPU()))}
	var sample eventFile
	if b.Peer != nil {
		var empty eventFile
		if sample, empty, err = b.peerFiles(dir, whole); err != nil {
			return err
		}
		for _, file := range []eventFile{sample, empty} {
			runs = append(runs, func() (usage, error) { return once(ctx, b.Peer, file, 1) })
		}
	}
	used, err := b.best(runs...)
	if err != nil {
		return err
	}
	one, two := used[0], used[1]
	ours := row("chainwatch scan", whole.megabytes(), one.cpu, fmt.Sprintf(", %d MB of memory", one.memory/1e6))
	if b.Peer != nil {
		theirs := row("peer", sample.megabytes(), used[2].cpu-used[3].cpu, fmt.Sprintf(", on %.1f MB, without its start", sample.megabytes()))
		fmt.Fprintf(b.Out, "  %-34s %8.2f times\n", "chainwatch against the peer", ours/theirs)
	}
	if two.output != one.output {
		return errors.New("scan raised other alerts on two cores than on one")
	}
	if runtime.NumCPU() > 1 {
		_, err = fmt.Fprintf(b.Out, "  %-34s %8.2f times, with the same alerts\n", "scan on 2 cores against 1", one.wall.Seconds()/two.wall.Seconds())
	}
	return err
}

// peerFiles writes whole sessions from all over the set, and an empty file, so that the peer is not charged for loading its rules.
func (b Bench) peerFiles(dir string, whole eventFile) (sample, empty eventFile, err error) {
	sample, err = write(filepath.Join(dir, "sample.jsonl"), func(yield func(schemas.Event, error) bool) {
		for event, err := range eventsOf(eventfile.Files{Paths: []string{whole.path}}) {
			if event.Kind == schemas.KindResult && !bytes.HasPrefix(event.Result, []byte(`"`)) {
				// Other scanners take a result as text.
				event.Result, _ = json.Marshal(string(event.Result))
			}
			if (err != nil || xxh3.HashString(event.Session)%uint64(whole.bytes) < uint64(b.PeerBytes)) && !yield(event, err) {
				return
			}
		}
	})
	if err != nil {
		return sample, empty, err
	}
	if sample.bytes == 0 {
		sample = whole
	}
	empty, err = write(filepath.Join(dir, "empty.jsonl"), first(0, b.Traffic))
	return sample, empty, err
}
