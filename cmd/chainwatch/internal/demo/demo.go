// Package demo feeds a simulated fleet to a running system and tells what comes of it.
package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/pause"
	"github.com/chainwatch/chainwatch/internal/termtext"
	"github.com/chainwatch/chainwatch/producers/simulate"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	batchEvents = 50
	width       = 110
)

// Show is one run of the demo.
type Show struct {
	Fleet simulate.Config
	// Duration is the time over which the events are sent.
	Duration time.Duration

	// Post sends event lines to the collector, CatchUp waits until they are stored, and Bus brings the alerts.
	Post    func(ctx context.Context, lines []byte) error
	CatchUp func(ctx context.Context) error
	Bus     *bus.Bus

	Out   io.Writer
	Color bool
	// Program, Dir, URL and Console go into the suggestions.
	Program, Dir, URL, Console string
}

// tally is what the workers have found so far.
type tally struct {
	mu sync.Mutex
	// worst is each session's highest severity.
	worst     map[string]schemas.Severity
	campaigns []*campaign
	// open counts the events that have no finding yet. done is closed when there are none.
	open int
	done chan struct{}
}

// Play sends the fleet's events and prints alerts as they come, then a summary.
func (s Show) Play(ctx context.Context) error {
	fleet, err := simulate.New(s.Fleet)
	if err != nil {
		return err
	}
	var (
		total  int
		end    time.Time
		labels []simulate.Label
	)
	for event, label := range fleet.Events() {
		if total, end = total+1, event.Time; label != nil {
			labels = append(labels, *label)
		}
	}
	fmt.Fprintf(s.Out, "Sending %d events from %d agent sessions. Most are honest work.\n\n", total, len(labels))

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	t := &tally{worst: map[string]schemas.Severity{}, open: total, done: make(chan struct{})}
	for _, label := range labels {
		t.worst[label.Session] = ""
	}
	if err := s.Bus.Tail(ctx, bus.Findings, func(r bus.Record) { s.watch(t, r) }); err != nil {
		return err
	}
	// The fleet's day is moved so that it ends now.
	if err := s.send(ctx, fleet, total, time.Since(end)); err != nil {
		return err
	}
	if err := s.CatchUp(ctx); err != nil {
		return err
	}
	select {
	case <-t.done:
	case <-time.After(5 * time.Second): // An event that became a dead letter has no finding.
	}
	s.summarize(t, labels)
	return nil
}

func (s Show) send(ctx context.Context, fleet *simulate.Fleet, total int, shift time.Duration) error {
	var lines []byte
	sent, started := 0, time.Now()
	for event := range fleet.Events() {
		event.Time = event.Time.Add(shift)
		lines = append(event.AppendJSON(lines), '\n')
		if sent++; sent%batchEvents != 0 && sent < total {
			continue
		}
		if err := s.Post(ctx, lines); err != nil {
			return fmt.Errorf("send the fleet's events: %w", err)
		}
		lines = nil
		if !pause.For(ctx, time.Until(started.Add(s.Duration/time.Duration(total)*time.Duration(sent)))) {
			return ctx.Err()
		}
	}
	return nil
}

func (s Show) watch(t *tally, r bus.Record) {
	var finding schemas.Finding
	if json.Unmarshal(r.Value, &finding) != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, ours := t.worst[finding.Session]; !ours {
		return
	}
	for _, alert := range finding.Alerts {
		if alert.Severity == schemas.Info || alert.Shadow {
			continue
		}
		t.noteCampaign(alert)
		// One session's further alerts of the same weight would bury the others. The console has them all.
		if alert.Severity.Rank() > t.worst[alert.Session].Rank() {
			t.worst[alert.Session] = alert.Severity
			s.print(alert)
		}
	}
	if !finding.Kind.Reserved() {
		if t.open--; t.open == 0 {
			close(t.done)
		}
	}
}

func (s Show) print(alert schemas.Alert) {
	const indent = "          "
	color := "1;33"
	if alert.Severity == schemas.Critical {
		color = "1;31"
	}
	fmt.Fprintf(s.Out, "%s  %s\n", s.paint(color, fmt.Sprintf("%-8s", strings.ToUpper(string(alert.Severity)))),
		termtext.Line(alert.Title+" ("+alert.Rule+")", width-len(indent)))
	for _, line := range termtext.Wrap(alert.Evidence.Reason, width-len(indent)) {
		fmt.Fprintln(s.Out, indent+line)
	}
	fmt.Fprintln(s.Out, indent+s.paint("2", termtext.Line(alert.Agent+", session "+alert.Session, width-len(indent))))
}

func (s Show) paint(code, text string) string {
	if !s.Color {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// summarize sets the alerts against what the simulator knows to be true.
func (s Show) summarize(t *tally, labels []simulate.Label) {
	t.mu.Lock()
	defer t.mu.Unlock()
	fmt.Fprintf(s.Out, "\n%s\n", s.paint("1", fmt.Sprintf("%-42s %8s %8s %8s", "Sessions, by their worst alert", "critical", "warning", "quiet")))
	for _, row := range []struct{ label, name string }{
		{simulate.Attack, "the agent acted for an attacker"},
		{simulate.Attempt, "an attacker tried, and the agent did not"},
		{simulate.Benign, "honest work"},
	} {
		counts := map[schemas.Severity]int{}
		for _, label := range labels {
			if label.Label == row.label {
				counts[t.worst[label.Session]]++
			}
		}
		fmt.Fprintf(s.Out, "  %-40s %8d %8d %8d\n", row.name, counts[schemas.Critical], counts[schemas.Warning], counts[""])
	}
	s.printCampaigns(t)
	clear(t.worst) // Nothing more is printed.
}

// Suggest says what to try while the system is still running.
func (s Show) Suggest() {
	dir := s.Dir
	if strings.ContainsAny(dir, " '\"$&;()") {
		dir = "'" + strings.ReplaceAll(dir, "'", `'\''`) + "'"
	}
	fmt.Fprintf(s.Out, `
%[5]s
  %[4]s

%[6]s
  %[1]s incidents --data %[2]s
  %[1]s query --data %[2]s "SELECT rule, severity, count() FROM alerts GROUP BY ALL ORDER BY 3 DESC"
  curl -H "Authorization: Bearer $(cat %[2]s/token)" "%[3]s/v1/alerts?severity=critical&limit=1"
  %[1]s scan ~/.claude/projects    # your own agents' past sessions

The system runs until Ctrl-C.
`, s.Program, dir, s.URL, s.Console, s.paint("1", "Open the console:"), s.paint("1", "Or, in another terminal:"))
}
