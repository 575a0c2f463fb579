package fleet

import (
	"cmp"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/shield"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// habitClients is how many clients must have met a habit before it excuses an answer.
	habitClients = 5
	// maxHabits bounds those of a tool, and with them its notices.
	maxHabits = 48
	// maxHabitTools bounds the tools whose habits a partition knows.
	maxHabitTools = 1024
)

// Habits tells sessions how one tool's honest answers vary. It replaces what they knew of the tool.
type Habits struct {
	Tenant  string        `json:"tenant"`
	Subject string        `json:"subject"`
	Habits  shield.Habits `json:"habits,omitzero"`
}

// KnownHabits is what a partition has been told, oldest first. To forget one only makes Shield stricter.
type KnownHabits []Habits

// Take applies a notice.
func (k *KnownHabits) Take(h Habits) {
	*k = slices.DeleteFunc(*k, func(old Habits) bool { return old.Subject == h.Subject && old.Tenant == h.Tenant })
	if len(h.Habits) > 0 && len(h.Habits) <= maxHabits {
		*k = push(*k, h, maxHabitTools)
	}
}

// Of returns the habits of the tool that an event is from.
func (k KnownHabits) Of(e *analysis.Event) shield.Habits { return k.of(e.Tenant, toolSubject(e)) }

func (k KnownHabits) of(tenant, subject string) shield.Habits {
	if i := slices.IndexFunc(k, func(h Habits) bool { return h.Subject == subject && h.Tenant == tenant }); i >= 0 {
		return k[i].Habits
	}
	return nil
}

func toolSubject(e *analysis.Event) string {
	return "tool/" + clip(cmp.Or(e.ServerID, e.Call.Server)) + "/" + e.Call.Tool
}

// candidate is a habit that too few clients have met.
type candidate struct {
	Habit   uint32   `json:"habit"`
	Clients []uint32 `json:"clients"`
}

// learnHabits takes an answer that fits. Only a session's first answers come here, so a server
// can teach the fleet no more than it could teach each session, and nothing about another server.
func (t *tool) learnHabits(s *step) {
	known := len(t.Habits)
	for _, habit := range t.Baseline.Shown(s.Answer.Answer) {
		if len(t.Habits) == maxHabits || slices.Contains(t.Habits, habit) {
			continue
		}
		i := slices.IndexFunc(t.Candidates, func(c candidate) bool { return c.Habit == habit })
		if i < 0 {
			t.Candidates = push(t.Candidates, candidate{Habit: habit}, 2*maxHabits)
			i = len(t.Candidates) - 1
		}
		if join(&t.Candidates[i].Clients, s.Witness.client(), habitClients); len(t.Candidates[i].Clients) == habitClients {
			t.Habits, t.Candidates = append(t.Habits, habit), slices.Delete(t.Candidates, i, i+1)
		}
	}
	if len(t.Habits) > known {
		t.tellHabits(s)
	}
}

func (t *tool) tellHabits(s *step) {
	s.out.Habits = append(s.out.Habits, Habits{s.Tenant, s.Subject, slices.Clone(t.Habits)})
}

// Appeal notes what would excuse the alert that Shield raised at an event.
func (c *Clues) Appeal(e *analysis.Event, appeal *shield.Appeal) {
	if appeal != nil {
		c.appeal, c.appealed = appeal, toolSubject(e)
	}
}

// Excuse drops Shield's alert from a finding if the tool's habits explain it. Here sessions run ahead of the fleet, and cannot ask it first.
func (l *Local) Excuse(c *Clues, f *schemas.Finding) {
	if c.appeal != nil && c.appeal.Holds(l.habits.of(c.tenant, c.appealed)) {
		f.Alerts = slices.DeleteFunc(f.Alerts, func(a schemas.Alert) bool { return strings.HasPrefix(a.Rule, "shield-") })
	}
}
