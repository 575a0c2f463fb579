package rulebook

import (
	"context"
	"encoding/json"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/rulenames"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// kind is the notice that detectors.Engine takes a rule file from.
	kind schemas.Kind = "cw.rules"
	// The table's one row holds the last good file, for a worker that starts with a bad one or with none.
	table, row = rulenames.Table, rulenames.FileRow
)

// notice is the body of the notice, and the table's row.
type notice struct {
	Text string `json:"text"`
}

// Watcher publishes the rule file when it changes. Workers apply what is in the
// log and never their own copy, so they agree with each other and with a replay.
type Watcher struct {
	Config  Config
	Bus     *bus.Bus
	Engine  *detectors.Engine
	Log     zerolog.Logger
	Metrics prometheus.Registerer

	table   *bus.Table
	refused prometheus.Gauge
}

// reading is the file at one moment.
type reading struct{ text, problem string }

func (w *Watcher) read() reading {
	text, err := read(w.Config.File)
	if err != nil {
		return reading{problem: err.Error()}
	}
	return reading{text: text}
}

// Start publishes the file as it is now, and returns the loop that follows its changes.
// A bad file is an error only if there are no earlier rules to go on with.
func (w Watcher) Start(ctx context.Context) (loop func(context.Context) error, err error) {
	w.refused = promauto.With(w.Metrics).NewGauge(prometheus.GaugeOpts{
		Name: "chainwatch_rules_refused", Help: "1 while this worker's rule file is refused, and earlier rules go on.",
	})
	if w.table, err = w.Bus.Table(ctx, table); err != nil {
		return nil, err
	}
	saved, hasEarlier := w.table.Get(row)
	if w.Config.File == "" {
		if hasEarlier {
			w.Log.Warn().Msg("rules.file is not set, so the rule file that was in force is withdrawn from all workers")
			if err = w.announce(ctx, ""); err == nil {
				err = w.table.Delete(ctx, row)
			}
		}
		if err == nil {
			err = w.listRules(ctx, w.Engine, nil)
		}
		return func(context.Context) error { return nil }, err
	}
	text, err := read(w.Config.File)
	var with *detectors.Engine
	if err == nil {
		with, err = check(w.Engine, w.Config.File, text)
	}
	var earlier notice
	switch {
	case err == nil:
		err = w.publish(ctx, text, with)
	case hasEarlier && json.Unmarshal(saved, &earlier) == nil:
		w.refuse(err.Error())
		// The partitions' own copies expire while a system is down for long.
		err = w.announce(ctx, earlier.Text)
	}
	return func(ctx context.Context) error {
		w.follow(ctx, reading{text: text})
		return nil
	}, err
}

func (w *Watcher) follow(ctx context.Context, handled reading) {
	ticker := time.NewTicker(w.Config.Reload)
	defer ticker.Stop()
	for last := handled; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		// A file that is being written may be empty or cut short, and valid all the same.
		now := w.read()
		if now == last && now != handled && w.handle(ctx, now) {
			handled = now
		}
		last = now
	}
}

// handle reports false if the reading must be tried again.
func (w *Watcher) handle(ctx context.Context, now reading) bool {
	if now.problem != "" {
		w.refuse(now.problem)
		return true
	}
	with, err := check(w.Engine, w.Config.File, now.text)
	if err != nil {
		w.refuse(err.Error())
		return true
	}
	if err = w.publish(ctx, now.text, with); err != nil && ctx.Err() == nil {
		w.Log.Warn().Err(err).Msg("cannot publish the changed rules yet")
	}
	return err == nil
}

func (w *Watcher) refuse(cause string) {
	w.refused.Set(1)
	w.Log.Error().Str("error", cause).Msg("the rule file is refused, and the earlier rules go on")
}

// publish writes the table first, so that no rules are in force of which it knows nothing.
func (w *Watcher) publish(ctx context.Context, text string, with *detectors.Engine) error {
	value, err := json.Marshal(notice{text})
	if err != nil {
		return err
	}
	if err := w.table.Put(ctx, row, value); err != nil {
		return err
	}
	if err := w.listRules(ctx, with, value); err != nil {
		return err
	}
	if err := w.announce(ctx, text); err != nil {
		return err
	}
	w.refused.Set(0)
	w.Log.Info().Str("file", w.Config.File).Str("ruleset", with.Ruleset()).Msg("the rule file is in force")
	return nil
}

func (w *Watcher) listRules(ctx context.Context, engine *detectors.Engine, file []byte) error {
	var names rulenames.Names
	for _, rule := range engine.Catalog() {
		names = append(names, rule.Name)
	}
	return rulenames.Publish(ctx, w.table, names, file)
}

func (w *Watcher) announce(ctx context.Context, text string) error {
	message, err := bus.Notice(schemas.DefaultTenant, kind, notice{text})
	if err != nil {
		return err
	}
	return w.Bus.Publish(ctx, bus.Events, message)
}
