// Package judge is the model tier: CASCADE's layer 2 and Shield's tier 3. It asks models
// about the alerts in the band of doubt, after those have been raised, so no alert waits for it.
package judge

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/chainwatch/chainwatch/internal/model"
	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/internal/verdict"
	"github.com/chainwatch/chainwatch/schemas"
)

// Judge holds the models, and what they have said. It is safe for concurrent use.
type Judge struct {
	config                Config
	chat, embedder        *model.Client
	texts, calls, answers prompt
	redactor              *redact.Redactor
	gate                  *gate
	opinions              *lru.Cache[[sha256.Size]byte, verdict.Opinion]
	metrics               *metrics

	mu sync.Mutex
	// known holds the known attacks that have been embedded so far.
	known []attack
}

// New checks the settings. It does not contact a server. The registry may be nil.
func New(config Config, registry prometheus.Registerer) (*Judge, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	if !config.On() {
		return nil, errors.New("no model is configured: set judge.chat_model, judge.embedding_model or both")
	}
	j := &Judge{config: config, redactor: redact.New(nil), metrics: newMetrics(registry)}
	j.gate = newGate(config, j.metrics)
	var errs [6]error
	j.chat, errs[0] = model.New(config.Config)
	j.embedder, errs[1] = model.New(config.embedding())
	j.texts, errs[2] = newPrompt(textInstructions, verdict.Block, verdict.Review, verdict.Allow)
	j.answers, errs[3] = newPrompt(answerInstructions, verdict.Clean, verdict.Suspicious, verdict.Compromised)
	j.opinions, errs[4] = lru.New[[sha256.Size]byte, verdict.Opinion](config.Cache)
	j.calls, errs[5] = newPrompt(callInstructions, verdict.Block, verdict.Review, verdict.Allow)
	return j, errors.Join(errs[:]...)
}

// question is all that an opinion depends on.
type question struct {
	Tenant string
	Topic  verdict.Topic
	// Quoted says that the text stands in a discussion of attacks, where likeness to one proves nothing.
	Quoted  bool
	Exhibit exhibit
}

// questionOn returns what to ask about an alert in the band, if the configured models can answer it. Similarity speaks only of texts.
func (j *Judge) questionOn(alert *schemas.Alert) (question, bool) {
	q := question{Tenant: alert.Tenant, Topic: verdict.TopicOf(alert), Quoted: alert.Evidence.Details["quoted"] != "", Exhibit: exhibitOf(alert, j.redactor)}
	return q, q.Exhibit.Text != "" && (q.Topic == verdict.Text || j.config.ChatModel != "")
}

// decide returns the event that carries the verdict on an alert.
func (j *Judge) decide(ctx context.Context, alert *schemas.Alert, q question) (schemas.Event, error) {
	opinion, err := j.opinion(ctx, q)
	if err != nil {
		return schemas.Event{}, err
	}
	j.metrics.verdicts.WithLabelValues(opinion.Decision.Rule()).Inc()
	return verdict.Event(alert, opinion)
}

func (j *Judge) opinion(ctx context.Context, q question) (verdict.Opinion, error) {
	encoded, err := json.Marshal(q)
	if err != nil {
		return verdict.Opinion{}, err
	}
	key := sha256.Sum256(encoded)
	if opinion, ok := j.opinions.Get(key); ok {
		j.metrics.cached.Inc()
		return opinion, nil
	}
	// Many sessions meet one text at one time. Those that queued behind the first find its answer.
	leave, err := j.gate.enter(ctx)
	if err != nil {
		return verdict.Opinion{}, err
	}
	defer leave()
	opinion, ok := j.opinions.Get(key)
	switch {
	case ok:
		j.metrics.cached.Inc()
	case q.Topic == verdict.Call:
		opinion.Model = j.config.ChatModel
		opinion.Decision, err = j.ask(ctx, j.calls, q.Exhibit)
	case q.Topic == verdict.Answer:
		opinion.Model = j.config.ChatModel
		opinion.Decision, err = j.ask(ctx, j.answers, q.Exhibit)
	default:
		opinion, err = j.judgeText(ctx, q)
	}
	if err == nil {
		j.opinions.Add(key, opinion)
	}
	return opinion, err
}

// judgeText is CASCADE's layer 2: similarity first, and the chat model for what that leaves open.
func (j *Judge) judgeText(ctx context.Context, q question) (opinion verdict.Opinion, err error) {
	if j.config.EmbeddingModel != "" {
		opinion, err = j.compare(ctx, q)
		// A text that the embedding model cannot take is as open as one that it cannot place.
		open := opinion.Decision == verdict.Review || err != nil && !unavailable(err)
		if !open || j.config.ChatModel == "" {
			return opinion, err
		}
	}
	opinion.Model = j.config.ChatModel
	opinion.Decision, err = j.ask(ctx, j.texts, q.Exhibit)
	return opinion, err
}
