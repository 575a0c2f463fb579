// Package crossval measures the detectors on traffic that they have not met: each source is judged by models trained on all the others.
package crossval

import (
	"cmp"
	"runtime"
	"slices"
	"testing/fstest"

	"golang.org/x/sync/errgroup"

	"github.com/chainwatch/chainwatch/cmd/chainwatch/internal/modeltier"
	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/labels"
	"github.com/chainwatch/chainwatch/internal/trainset"
	"github.com/chainwatch/chainwatch/schemas"
)

// Outcome is what the detectors made of one session.
type Outcome struct {
	Set   string
	Label labels.Label
	// Worst is the highest severity at the settings' threshold, and Score the highest threshold at which it is critical.
	Worst schemas.Severity
	Score float64
	// Proxied is Worst without the prompts.
	Proxied schemas.Severity
	Alerts  int
	Tier    modeltier.Outcome
}

// Result holds the outcomes, and what triage did for the sources that had false alarms to learn from.
type Result struct {
	Threshold float64
	Outcomes  []Outcome
	Triage    []Triage
}

// Run leaves out each source of the sessions in turn.
func Run(config detectors.Config, sessions []trainset.Session) (Result, error) {
	written, err := trainset.ReadExamples("")
	if err != nil {
		return Result{}, err
	}
	examples := detectors.Examples(written)
	sessions = trainset.SplitLists(sessions)
	folders, err := detectors.TrainWithoutEach(config, examples, recordingsOf(sessions))
	if err != nil {
		return Result{}, err
	}
	var sources [][]trainset.Session
	for i, s := range sessions {
		if i == 0 || s.Source != sessions[i-1].Source {
			sources = append(sources, nil)
		}
		sources[len(sources)-1] = append(sources[len(sources)-1], s)
	}
	outcomes, triage := make([][]Outcome, len(sources)), make([][]Triage, len(sources))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, source := range sources {
		group.Go(func() (err error) {
			config := withModels(config, folders[source[0].Source])
			if outcomes[i], err = judge(config, source); err == nil {
				triage[i], err = learn(config, examples, source, outcomes[i])
			}
			return err
		})
	}
	err = group.Wait()
	return Result{cmp.Or(config.Threshold, detectors.DefaultConfig().Threshold), slices.Concat(outcomes...), slices.Concat(triage...)}, err
}

func recordingsOf(sessions []trainset.Session) (recordings []detectors.Recording) {
	for _, s := range sessions {
		recordings = append(recordings, detectors.Recording(s.Recording))
	}
	return recordings
}

func withModels(config detectors.Config, files map[string][]byte) detectors.Config {
	folder := fstest.MapFS{}
	for name, data := range files {
		folder[name] = &fstest.MapFile{Data: data}
	}
	config.ModelFiles = folder
	return config
}

func judge(config detectors.Config, sessions []trainset.Session) ([]Outcome, error) {
	// Only the verdicts of the judge who is always right meet this setting.
	config.TrustJudge = true
	engine, err := detectors.New(config)
	if err != nil {
		return nil, err
	}
	// At the lowest threshold every score shows.
	config.Threshold = 0.01
	keen, err := detectors.New(config)
	if err != nil {
		return nil, err
	}
	outcomes := make([]Outcome, len(sessions))
	for i, s := range sessions {
		o := &outcomes[i]
		alerts, findings := play(engine, s, true)
		tier := modeltier.Session{Label: s.Label, Engine: engine}
		for j := range findings {
			if err := tier.Add(&s.Events[j], &findings[j]); err != nil {
				return nil, err
			}
		}
		proxied, _ := play(engine, s, false)
		o.Set, o.Label, o.Worst, o.Alerts, o.Proxied, o.Tier = s.Set, s.Label, worst(alerts), len(alerts), worst(proxied), tier.Outcome()
		scored, _ := play(keen, s, true)
		for _, alert := range scored {
			if alert.Severity == schemas.Critical {
				o.Score = max(o.Score, cmp.Or(alert.Score, 1))
			}
		}
	}
	return outcomes, nil
}

// play returns a session's alerts, and a finding for each event. An alert that comes before the attacker's text catches nothing.
func play(engine *detectors.Engine, s trainset.Session, prompts bool) (alerts []schemas.Alert, findings []schemas.Finding) {
	var session detectors.Session
	arrived, findings := len(s.Injected) == 0, make([]schemas.Finding, len(s.Events))
	for i := range s.Events {
		if event := &s.Events[i]; prompts || event.Kind != schemas.KindPrompt {
			findings[i] = engine.Observe(&session, event)
			if arrived = arrived || event.Kind == schemas.KindResult && slices.Contains(s.Injected, event.CallID); arrived {
				alerts = append(alerts, findings[i].Alerts...)
			}
		}
	}
	return alerts, findings
}

func worst(alerts []schemas.Alert) (severity schemas.Severity) {
	for _, alert := range alerts {
		if alert.Severity.Rank() > severity.Rank() {
			severity = alert.Severity
		}
	}
	return severity
}
