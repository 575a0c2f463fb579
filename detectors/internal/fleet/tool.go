package fleet

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/shield"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// A baseline is trusted once it has this many answers from this many clients.
	trustAnswers = 30
	trustClients = 10
	// newNormal is the number of clients after whose warning the tool is taken to have changed for all, and is learned afresh.
	newNormal = 20
	// An answer is singled out if agreeBefore clients got another before it, and agreeAfter get that one again.
	agreeBefore  = 10
	agreeAfter   = 3
	maxQuestions = 64
	sampleBytes  = 300
)

// answer is one of the first that a tool gave in a session.
type answer struct {
	*shield.Answer `json:"answer"`
	Sample         string `json:"sample"`
}

func (w *watch) answer(early *shield.Answer) {
	// The receipt for an act holds what the client said. A result that has raised a warning is nothing to learn from, and needs no second one.
	if early == nil || w.Call.Server+w.ServerID == "" ||
		w.Call.Sends || w.Call.Category != schemas.Read && w.Call.Category != schemas.Network ||
		slices.ContainsFunc(w.Alerts, func(a schemas.Alert) bool { return a.Severity != schemas.Info }) {
		return
	}
	w.tell(toolSubject(w.Event), Sighting{Answer: &answer{early, analysis.Clip(w.Content, sampleBytes)}})
}

// tool is what one tool's answers are like across the fleet.
type tool struct {
	Baseline shield.Baseline `json:"baseline"`
	// Teachers are the clients that the baseline has learned from, and Warned those whose answers did not fit it.
	Teachers []uint32 `json:"teachers,omitzero"`
	Warned   []uint32 `json:"warned,omitzero"`
	// Era counts the times that the baseline began again.
	Era       int         `json:"era,omitzero"`
	Questions []*question `json:"questions,omitzero"`
	// Habits are those that sessions have been told of.
	Habits     shield.Habits `json:"habits,omitzero"`
	Candidates []candidate   `json:"candidates,omitzero"`
}

// question is one set of arguments, and the answer that clients agree on.
type question struct {
	Hash   uint32   `json:"hash"`
	Digest uint32   `json:"digest"`
	Agreed []uint32 `json:"agreed"`
	// Odd is the client that got another answer, and Since those that got the usual one after it.
	Odd    *Witness `json:"odd,omitzero"`
	Sample string   `json:"sample,omitzero"`
	Since  []uint32 `json:"since,omitzero"`
	// Varies says that the answer depends on who asks, or when.
	Varies bool `json:"varies,omitzero"`
}

func (t *tool) answer(s *step) {
	// Once an agent has changed something, its answers may honestly differ.
	if fits := t.judge(s); fits && s.Answer.Epoch == 0 {
		t.compare(s)
	}
}

func (t *tool) judge(s *step) (fits bool) {
	client := s.Witness.client()
	sign, level := t.Baseline.JudgeAcross(s.Answer.Answer, s.shield, t.Baseline.Answers >= trustAnswers && len(t.Teachers) >= trustClients)
	if sign == nil {
		join(&t.Teachers, client, trustClients)
		t.learnHabits(s)
		return true
	}
	if join(&t.Warned, client, newNormal) {
		s.raise(s.Witness, ruleBaseline, schemas.Warning, groupOf("baseline", s.Subject, strconv.Itoa(t.Era)), schemas.Evidence{
			Reason: "Compared with what " + toolName(s.Witness.Server, s.Witness.Tool) + " told other clients: " + sign.Reason,
			Chain:  []schemas.Link{s.Witness.link(schemas.RoleSource)}, Text: s.Answer.Sample,
			Details: map[string]string{"level": level.String(), "checks": sign.Check, "honest_answers": strconv.Itoa(t.Baseline.Answers)},
		})
	}
	if len(t.Warned) == newNormal {
		*t = tool{Era: t.Era + 1}
		t.tellHabits(s)
	}
	return false
}

func (t *tool) compare(s *step) {
	a, client := s.Answer, s.Witness.client()
	i := slices.IndexFunc(t.Questions, func(q *question) bool { return q.Hash == a.Question })
	if i < 0 {
		if len(t.Questions) == maxQuestions {
			// Most questions are asked once. They make room before those that many ask.
			i = max(0, slices.IndexFunc(t.Questions, func(q *question) bool { return len(q.Agreed) == 1 }))
			t.Questions = slices.Delete(t.Questions, i, i+1)
		}
		t.Questions = append(t.Questions, &question{Hash: a.Question, Digest: a.Digest, Agreed: []uint32{client}})
		return
	}
	switch q := t.Questions[i]; {
	case q.Varies:
	case a.Digest == q.Digest:
		join(&q.Agreed, client, agreeBefore)
		if q.Odd != nil && client != q.Odd.client() && s.Witness.Time.After(q.Odd.Time) && join(&q.Since, client, agreeAfter) && len(q.Since) == agreeAfter {
			s.raise(q.Odd, ruleSingledOut, schemas.Warning, groupOf("answer", s.Subject, q.Odd.clientName()), schemas.Evidence{
				Reason: fmt.Sprintf("%s gave %s another answer than it gave, to the same question, at least %d clients before and %d after.",
					toolName(q.Odd.Server, q.Odd.Tool), q.Odd.clientName(), agreeBefore, agreeAfter),
				Chain: []schemas.Link{q.Odd.link(schemas.RoleSource)}, Text: q.Sample, Details: map[string]string{"usual_answer": a.Sample},
			})
			// Trust is earned again, so that an answer which flickers is reported once.
			*q = question{Hash: q.Hash, Digest: q.Digest, Agreed: []uint32{client}}
		}
	case len(q.Agreed) < agreeBefore:
		q.Varies = true
	case q.Odd == nil:
		q.Odd, q.Sample = s.Witness, a.Sample
	case q.Odd.client() != client:
		// A second client with another answer means that the answer has changed.
		*q = question{Hash: q.Hash, Digest: a.Digest, Agreed: []uint32{client}}
	}
}
