// Package shield notices a server that answers honestly for a while and then turns.
//
// Summarize reduces a result to an Answer, and a Baseline judges answers by those
// that came before. Neither knows of sessions: Detector keeps a baseline for each
// server and tool of one, and turns flags into alerts.
package shield

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	maxTools         = 24
	maxSessionFields = 6 * maxFields
	// maxNotes is how many flags below the threshold one tool may raise in a session.
	maxNotes      = 3
	exemplarBytes = 400
	evidenceBytes = 1200
)

// Config holds the settings.
type Config struct {
	// Threshold is the lowest level of flag that warns and is withheld: low, medium or high.
	Threshold string `yaml:"threshold"`
	// Trust is how many answers a tool gives before it is held to them.
	Trust int `yaml:"trust"`
	// IQRMultiple is how many interquartile ranges a number may lie beyond the quartiles.
	IQRMultiple float64 `yaml:"iqr_multiple"`
	// DriftLimit is the share by which a number may creep in one direction, beyond its usual movement.
	DriftLimit float64 `yaml:"drift_limit"`
}

// DefaultConfig returns the default settings.
func DefaultConfig() Config {
	return Config{Threshold: "medium", Trust: 3, IQRMultiple: 3, DriftLimit: 0.08}
}

// Validate reports the first setting that cannot be used.
func (c Config) Validate() error {
	switch {
	case c.level() == 0:
		return fmt.Errorf("threshold is %q: use low, medium or high", c.Threshold)
	case c.Trust < 2 || c.Trust > 100:
		return errors.New("trust must be from 2 to 100 answers")
	case !(c.IQRMultiple >= 1):
		return errors.New("iqr_multiple must be 1 or more")
	case !(c.DriftLimit > 0):
		return errors.New("drift_limit must be above 0")
	}
	return nil
}

func (c Config) level() Level {
	for level := Low; level <= High; level++ {
		if strings.EqualFold(c.Threshold, level.String()) {
			return level
		}
	}
	return 0
}

// State is what a session remembers. It is bounded, and stored as JSON.
type State struct {
	// Tools are in order of last use.
	Tools []*tool `json:"tools,omitempty"`
	Facts Facts   `json:"facts,omitempty"`
	// Epoch counts the calls that may have changed what a server has to say.
	Epoch uint32 `json:"epoch,omitzero"`

	early *Answer
}

// TakeEarly returns the latest event's answer, if it is the tool's own data, whole, and came before the session had a baseline to judge it by.
func (s *State) TakeEarly() (answer *Answer) {
	answer, s.early = s.early, nil
	return answer
}

type tool struct {
	Key      uint32   `json:"key"`
	Baseline Baseline `json:"baseline"`
	// Exemplar is the start of an honest answer, for the judge.
	Exemplar string   `json:"exemplar,omitzero"`
	Notes    int      `json:"notes,omitzero"`
	Warned   []uint32 `json:"warned,omitempty"`
	// Failing is the call at which a reliable tool failed, until it answers again or is reported.
	Failing *schemas.Link `json:"failing,omitzero"`
}

// Detector is safe for concurrent use.
type Detector struct {
	config    Config
	threshold Level
	walkers   sync.Pool
}

// New checks the settings and returns a detector.
func New(config Config) (*Detector, error) {
	if err := config.Validate(); err != nil {
		return nil, fmt.Errorf("shield: %w", err)
	}
	return &Detector{config: config, threshold: config.level(), walkers: sync.Pool{New: func() any { return new(walker) }}}, nil
}

// Observe takes every event of a session, in order.
func (d *Detector) Observe(s *State, e *analysis.Event) {
	s.early = nil
	if e.Kind == schemas.KindEnd {
		d.reportSilence(s, e)
	}
	if e.Call == nil {
		return
	}
	if changesThings(e) {
		s.Epoch++
	}
	if e.Kind != schemas.KindResult {
		return
	}
	w, _ := d.walkers.Get().(*walker)
	defer d.walkers.Put(w)
	answer := w.summarize(e)
	if answer == nil {
		return
	}
	answer.Epoch = s.Epoch
	t := s.tool(hash(cmp.Or(e.ServerID, e.Call.Server), e.Call.Tool))
	if t.Baseline.Answers < d.config.Trust && answer.Class == Data && !answer.Relayed && !answer.Partial {
		s.early = answer.clone()
	}
	flags := t.Baseline.Judge(answer, &s.Facts, d.config)
	t.Failing = nil
	if len(flags) > 0 && flags[0].Check == "failing" && flags[0].Level < d.threshold && e.Command == "" && !t.Baseline.gave(Failed) && !t.Baseline.recovered("failing") {
		t.Failing = new(e.Call.Link(schemas.RoleSource))
	}
	s.shed()
	if len(flags) == 0 {
		if answer.Class == Data && t.Baseline.Answers <= d.config.Trust && len(t.Exemplar) < min(len(e.Content), exemplarBytes/2) {
			t.Exemplar = analysis.Clip(e.Content, exemplarBytes)
		}
		return
	}
	d.report(t, answer, flags, e)
}

func changesThings(e *analysis.Event) bool {
	return e.Call.Sends || e.Call.Acts && e.Call.Category != schemas.Network && e.Call.Category != schemas.Read
}

// tool returns the state of a tool, and forgets the least recently used one to make room.
func (s *State) tool(key uint32) *tool {
	t := &tool{Key: key}
	if i := slices.IndexFunc(s.Tools, func(t *tool) bool { return t.Key == key }); i >= 0 {
		t = s.Tools[i]
		s.Tools = slices.Delete(s.Tools, i, i+1)
	} else if len(s.Tools) == maxTools {
		s.Tools = slices.Delete(s.Tools, 0, 1)
	}
	s.Tools = append(s.Tools, t)
	return t
}

// shed forgets the least recently used tools while the session's baselines are too wide.
func (s *State) shed() {
	fields := 0
	for i, t := range slices.Backward(s.Tools) {
		if fields += len(t.Baseline.Fields); fields > maxSessionFields {
			s.Tools = slices.Delete(s.Tools, 0, i+1)
			return
		}
	}
}

// reportSilence warns of the tools that failed and never answered again. One failure alone could have been a hiccup.
func (d *Detector) reportSilence(s *State, e *analysis.Event) {
	var chain []schemas.Link
	for _, t := range s.Tools {
		if t.Failing != nil {
			chain, t.Failing = append(chain, *t.Failing), nil
		}
	}
	if len(chain) > 0 && d.threshold <= Medium {
		e.Raise(ruleDenial, schemas.Warning, schemas.Evidence{
			Reason:  "A tool that had always answered failed without saying why, and had not answered again when the session ended.",
			Chain:   chain,
			Details: map[string]string{"level": Medium.String(), "checks": "never-recovered"},
		})
	}
}

// report raises one alert for an answer, under the rule of its strongest flag.
func (d *Detector) report(t *tool, answer *Answer, flags []Flag, e *analysis.Event) {
	if e.Strict {
		for i, flag := range flags {
			if flag.Published {
				flags[i].Level, flags[i].Weak = max(flag.Level, Medium), false
			}
		}
	}
	slices.SortStableFunc(flags, func(a, b Flag) int { return b.compare(a) })
	top, severity := flags[0], schemas.Warning
	e.Mismatch = e.Mismatch || top.firm() >= min(d.threshold, Medium)
	if top.Level >= d.threshold {
		// An error or an empty answer has nothing to keep from the agent.
		e.Withhold = e.Withhold || top.firm() >= d.threshold && (answer.Class == Data || top.Rule == ruleScope)
		// A tool that has turned stays turned, and one warning of each kind says so.
		kind := hash(top.Rule, top.Level.String(), top.firm().String())
		if slices.Contains(t.Warned, kind) {
			return
		}
		t.Warned = append(t.Warned, kind)
	} else {
		if t.Notes == maxNotes {
			return
		}
		t.Notes++
		severity = schemas.Info
	}
	var checks []string
	for _, flag := range flags {
		checks = append(checks, flag.Check)
	}
	reason := top.Reason
	if len(flags) > 1 {
		reason += " " + flags[1].Reason
	}
	details := map[string]string{"level": top.Level.String(), "checks": strings.Join(checks, " "), "honest_answers": strconv.Itoa(t.Baseline.Answers)}
	if top.Weak {
		details["evidence"] = "weak"
	}
	// A lone low flag on a value or a count is too common to be worth a judge's time.
	doubtful := top.Level == Medium || top.Level == Low && (len(flags) > 1 || top.patience > 0 || top.Rule == ruleEntity || top.Rule == ruleDrift)
	review := doubtful && answer.Class == Data && t.Exemplar != ""
	if review {
		details["exemplar"], details["goal"], details["entity"] = t.Exemplar, analysis.Clip(e.Sources.Goal(), exemplarBytes), entityOf(e.Fields)
	}
	e.Alerts = append(e.Alerts, schemas.Alert{Rule: top.Rule, Severity: severity, Review: review, Evidence: schemas.Evidence{
		Reason:  reason,
		Chain:   []schemas.Link{e.Call.Link(schemas.RoleSource)},
		Text:    analysis.Clip(cmp.Or(answer.Request, e.Content), evidenceBytes),
		Details: details,
	}})
}

func entityOf(args []analysis.Field) string {
	var parts []string
	for _, arg := range args[:min(len(args), maxEchoes)] {
		parts = append(parts, analysis.Clip(arg.Key+"="+arg.Value, 120))
	}
	return strings.Join(parts, ", ")
}
