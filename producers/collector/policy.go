package collector

import (
	"context"
	"net/http"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/schemas"
)

// tagPolicy lets an emitter see at no cost that its policy has changed.
func (c *Collector) tagPolicy(w http.ResponseWriter, token auth.Token) {
	if policy, err := c.policies.For(token); err == nil {
		w.Header().Set(schemas.PolicyHeader, policy.Tag)
	}
}

func (c *Collector) verdictsFor(ctx context.Context, token auth.Token, w *waiter, limit time.Duration) []schemas.Verdict {
	// Alerts quote other events of the session, which a token that may only emit must not see.
	return w.wait(ctx, limit, token.Can(auth.Read))
}
