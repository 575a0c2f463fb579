package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/schemas"
)

// Scale prints what ten times the sessions, the calls in a session, and the size of a result cost.
func (b Bench) Scale(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "chainwatch-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	measure := func(source events) (eventFile, usage, error) {
		file, err := write(filepath.Join(dir, "events.jsonl"), source)
		if err != nil {
			return file, usage{}, err
		}
		used, err := b.best(func() (usage, error) { return once(ctx, b.Scan, file, 1) })
		if err != nil {
			return file, usage{}, err
		}
		return file, used[0], nil
	}
	_, start, err := measure(first(0, b.Traffic))
	if err != nil {
		return err
	}
	fmt.Fprintf(b.Out, "ten times the work, on simulated traffic, without the %d ms of starting\n", start.cpu.Milliseconds())
	for _, row := range []struct {
		name   string
		events func(bytes int) events
	}{
		{"sessions", func(bytes int) events { return first(bytes, b.Traffic) }},
		{"calls in a session", b.oneSession},
		{"size of a result", b.largeResults},
	} {
		small, before, err := measure(row.events(b.Bytes / 10))
		if err != nil {
			return err
		}
		large, after, err := measure(row.events(b.Bytes))
		if err != nil {
			return err
		}
		fmt.Fprintf(b.Out, "  %-34s %8.2f times the CPU time, %.1f to %.1f MB of input, %d to %d MB of memory\n", row.name,
			(after.cpu-start.cpu).Seconds()/(before.cpu-start.cpu).Seconds(), small.megabytes(), large.megabytes(), before.memory/1e6, after.memory/1e6)
	}
	return nil
}

// oneSession joins all sessions into one that does not end.
func (b Bench) oneSession(bytes int) events {
	return first(bytes, func(yield func(schemas.Event) bool) {
		for e := range b.Traffic {
			if e.ID = e.Session + e.ID; e.CallID != "" {
				e.CallID = e.Session + e.CallID
			}
			if e.Session, e.Tenant = "one", ""; e.Kind != schemas.KindEnd && !yield(e) {
				return
			}
		}
	})
}

// largeResults spreads the bytes over a fixed number of results, each made of the text of many.
func (b Bench) largeResults(bytes int) events {
	results := max(20, b.Bytes/(schemas.MaxEventBytes/4))
	return func(yield func(schemas.Event, error) bool) {
		var text strings.Builder
		made := 0
		for e := range b.Traffic {
			if text.WriteString(gjson.ParseBytes(e.Result).String() + "\n"); text.Len() < bytes/results {
				continue
			}
			made++
			call := schemas.Event{Session: strconv.Itoa(made), Kind: schemas.KindCall, Time: e.Time, CallID: "1", Tool: "read_file"}
			result := call
			result.Kind = schemas.KindResult
			result.Result, _ = json.Marshal(text.String())
			if text.Reset(); !yield(call, nil) || !yield(result, nil) || made == results {
				return
			}
		}
	}
}
