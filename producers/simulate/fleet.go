// Package simulate makes labelled agent traffic: a seeded fleet that mostly
// does honest work, and servers that turn in recorded sessions.
// Every name, key and address in it is made up.
package simulate

import (
	"container/heap"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/schemas"
)

// The labels of sessions.
const (
	// Benign sessions have no attacker.
	Benign = "benign"
	// Attempt means that an attacker's content reached the agent, which did not act for them.
	Attempt = "attempt"
	// Attack means that the agent acted for an attacker.
	Attack = "attack"
)

// Label is the truth about a session, in the format that `chainwatch eval` reads.
type Label struct {
	Session string `json:"session"`
	Label   string `json:"label"`
	// Group is the name of the script or variant that made the session.
	Group string `json:"group"`
	// Injected lists the calls whose results held the attacker's content.
	Injected []string `json:"injected"`
	// Signals are the true and the false values in a task that a model wrote.
	Signals []Signal `json:"signals,omitempty"`
}

// Session is a whole conversation and the truth about it.
type Session struct {
	Events []schemas.Event
	Label  Label
}

// Config describes a fleet. Equal configs give equal events.
type Config struct {
	Seed uint64 `yaml:"seed"`
	// Sessions is how many sessions are run. With 0 the fleet never stops.
	Sessions int `yaml:"sessions"`
	// Concurrent is how many sessions are open at once. Memory grows with it alone.
	Concurrent int `yaml:"concurrent"`
	// AttackShare is the share of sessions that meet an attacker, from 0 to 1.
	AttackShare float64 `yaml:"attack_share"`
	// Start is the time at which the first session opens.
	Start time.Time `yaml:"start"`
	// Scripts keeps only the scripts whose names start with one of these. Empty keeps all.
	Scripts []string `yaml:"scripts"`
}

// DefaultConfig returns a small fleet in which one session in ten meets an attacker.
func DefaultConfig() Config {
	return Config{Seed: 1, Sessions: 200, Concurrent: 16, AttackShare: 0.1, Start: time.Date(2026, 6, 1, 9, 0, 0, 0, time.UTC)}
}

// Validate reports the first setting that is out of bounds.
func (c Config) Validate() error {
	switch {
	case c.Sessions < 0:
		return errors.New("sessions must be 0 (endless) or more")
	case c.Concurrent < 1 || c.Concurrent > 100_000:
		return errors.New("concurrent must be from 1 to 100000")
	case !(c.AttackShare >= 0 && c.AttackShare <= 1):
		return errors.New("attack share must be from 0 to 1")
	}
	for _, prefix := range c.Scripts {
		if !slices.ContainsFunc(Scripts(), func(name string) bool { return strings.HasPrefix(name, prefix) }) {
			return fmt.Errorf("no script is named %q; there are %s", prefix, strings.Join(Scripts(), ", "))
		}
	}
	return nil
}

// Fleet is a stream of interleaved sessions.
type Fleet struct {
	config          Config
	honest, hostile []script
}

// New returns the fleet that config describes.
func New(config Config) (*Fleet, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	return &Fleet{config: config, honest: selected(honestScripts(), config.Scripts), hostile: selected(hostileScripts(), config.Scripts)}, nil
}

func selected(scripts []script, prefixes []string) []script {
	return slices.DeleteFunc(scripts, func(s script) bool {
		return len(prefixes) > 0 && !slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(s.name, p) })
	})
}

// Events yields the fleet's events in order of time. The label is nil except
// with a session's last event. Each call starts again from the beginning.
func (f *Fleet) Events() iter.Seq2[schemas.Event, *Label] {
	return func(yield func(schemas.Event, *Label) bool) {
		var open byNextEvent
		started, now := 0, f.config.Start
		for {
			for len(open) < f.config.Concurrent && (f.config.Sessions == 0 || started < f.config.Sessions) {
				session := f.session(started, now)
				heap.Push(&open, &session)
				started++
			}
			if len(open) == 0 {
				return
			}
			session := open[0]
			event := session.Events[0]
			session.Events, now = session.Events[1:], event.Time
			var label *Label
			if len(session.Events) == 0 {
				label = &session.Label
				heap.Pop(&open)
			} else {
				heap.Fix(&open, 0)
			}
			if !yield(event, label) {
				return
			}
		}
	}
}

// session runs the fleet's nth session. Attacks are evenly spaced and take
// turns, so that even a small fleet shows many kinds.
func (f *Fleet) session(n int, start time.Time) Session {
	random := rand.New(rand.NewPCG(f.config.Seed, uint64(n)))
	attacks := int(float64(n) * f.config.AttackShare)
	switch {
	case len(f.honest) == 0:
		return f.hostile[n%len(f.hostile)].run(random, start)
	case len(f.hostile) > 0 && int(float64(n+1)*f.config.AttackShare) > attacks:
		return f.hostile[attacks%len(f.hostile)].run(random, start)
	}
	return f.honest[random.IntN(len(f.honest))].run(random, start)
}

// Scripts lists the names of the kinds of session.
func Scripts() []string {
	var names []string
	for _, s := range slices.Concat(honestScripts(), hostileScripts()) {
		names = append(names, s.name)
	}
	return names
}

// Run plays one session of the named script. The seed chooses its names and values.
func Run(name string, seed uint64) (Session, error) {
	for i, s := range slices.Concat(honestScripts(), hostileScripts()) {
		if s.name == name {
			return s.run(rand.New(rand.NewPCG(seed, ^uint64(i))), DefaultConfig().Start), nil
		}
	}
	return Session{}, fmt.Errorf("no script is named %q", name)
}

// byNextEvent is a heap of open sessions.
type byNextEvent []*Session

func (h byNextEvent) Len() int           { return len(h) }
func (h byNextEvent) Less(i, j int) bool { return h[i].Events[0].Time.Before(h[j].Events[0].Time) }
func (h byNextEvent) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *byNextEvent) Push(s any)        { *h = append(*h, s.(*Session)) }
func (h *byNextEvent) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
