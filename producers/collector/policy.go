package collector

import (
	"context"
	"net/http"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/policy"
	"github.com/chainwatch/chainwatch/schemas"
)

// tagPolicy lets an emitter see at no cost that its policy has changed.
func (c *Collector) tagPolicy(w http.ResponseWriter, token auth.Token) {
	if p, err := c.policies.For(token); err == nil {
		w.Header().Set(schemas.PolicyHeader, p.Tag)
	}
}

// verdictsFor waits for the findings, and applies the token's policy and the lifts to them.
func (c *Collector) verdictsFor(ctx context.Context, token auth.Token, w *waiter, limit time.Duration) []schemas.Verdict {
	verdicts := []schemas.Verdict{}
	var lifted []bus.Message
	for _, q := range w.wait(ctx, limit) {
		verdict, lift := c.policies.Verdict(token, q.finding, policy.ConsoleURL(ctx))
		verdict.Session, verdict.EventID, verdict.CallID = q.session, q.eventID, q.callID
		// Alerts quote other events of the session, which a token that may only emit must not see.
		if token.Can(auth.Read) {
			verdict.Alerts = q.finding.Alerts
		}
		if verdicts = append(verdicts, verdict); lift != nil {
			record := lift.Record(q.finding, q.callID)
			lifted = append(lifted, bus.Message{Key: q.key, Value: record.AppendJSON(nil)})
		}
	}
	if len(lifted) == 0 {
		return verdicts
	}
	if err := c.bus.Publish(ctx, bus.Events, lifted...); err != nil {
		c.log.Warn().Err(err).Msg("a lift let a step pass, and its session does not say so")
	}
	return verdicts
}
