package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/chainwatch/chainwatch/schemas"
)

// kindUnchecked records that an enforcing emitter got no verdict on an event.
const kindUnchecked schemas.Kind = "unchecked"

var errRefused = errors.New("the event was refused")

// Check reports an event and says whether to stop it. While the Policy is to watch, it
// is Emit, and never blocks anything.
//
// When enforcing, it delivers the session's spooled events and waits for the verdict,
// up to Config.Deadline in all. Other sessions' events follow in the background. With no
// verdict, the event is spooled, the time-out is recorded, and the verdict is a pass unless
// the Policy says otherwise. The verdict is always to be obeyed; an error beside it only says what went wrong.
func (c *Client) Check(ctx context.Context, event schemas.Event) (schemas.Verdict, error) {
	server, ok := c.sink.(*collector)
	if !ok || c.currentPolicy(ctx).Mode == schemas.ModeWatch {
		return schemas.Verdict{}, c.Emit(event)
	}
	line, err := c.encode(&event)
	if err != nil {
		return c.withoutVerdict(&event, errRefused), err
	}
	ctx, patience, done := c.bePatient(ctx)
	defer done()
	var receipt schemas.Receipt
	if err = c.flushSession(ctx, event.Session); err == nil {
		receipt, err = ask(ctx, server, line, patience)
	}
	if len(receipt.Verdicts) > 0 {
		// A program that only ever checks has nothing else to deliver its other sessions.
		c.later.run(func(ctx context.Context) { _ = c.Flush(ctx) })
		if c.Policy().Mode == schemas.ModeWatch {
			return schemas.Verdict{}, nil // The answer has brought a new policy.
		}
		return receipt.Verdicts[0], nil
	}
	switch {
	case err != nil:
	case len(receipt.Refused) > 0:
		c.noteRefusals(receipt.Refused)
		line, err = nil, errRefused
	default:
		line, err = nil, fmt.Errorf("the worker did not answer within %s", patience.limit())
	}
	verdict := c.withoutVerdict(&event, err)
	record := unchecked(&event, verdict)
	recordLine, encodeErr := c.encode(&record)
	return verdict, errors.Join(fmt.Errorf("no verdict: %w", err), encodeErr, c.keep(event.Session, append(line, recordLine...)))
}

// ask asks again if the deadline has grown while the collector waited. A repeat gets the verdict of its original.
func ask(ctx context.Context, server *collector, line []byte, p *patience) (schemas.Receipt, error) {
	for {
		limit, left := p.limit(), p.left()
		if deadline, ok := ctx.Deadline(); ok {
			left = min(left, time.Until(deadline))
		}
		// A tenth of the time is kept for the answer's way back.
		receipt, err := server.post(ctx, line, max(time.Millisecond, left*9/10))
		if err != nil || len(receipt.Verdicts)+len(receipt.Refused) > 0 || p.limit() == limit {
			return receipt, err
		}
	}
}

func (c *Client) withoutVerdict(event *schemas.Event, cause error) schemas.Verdict {
	verdict := schemas.Verdict{Session: event.Session, EventID: event.ID, CallID: event.CallID}
	if policy := c.Policy(); policy.Mode != schemas.ModeWatch && policy.NoVerdict == schemas.FallbackBlock {
		verdict.Block, verdict.Reason = true, whyNoVerdict(cause)+", and this machine is set to fail closed"
		if policy.Contact != "" {
			verdict.Reason += " | Contact: " + policy.Contact
		}
	}
	return verdict
}

// whyNoVerdict quotes no error, since the model reads it too.
func whyNoVerdict(cause error) string {
	status, answered := errors.AsType[*statusError](cause)
	switch {
	case answered && status.badToken():
		return "the server refused this machine's token, which may have been revoked (run chainwatch-emit doctor)"
	case answered && !status.passing(), errors.Is(cause, errRefused):
		return "the server could not take this step (run chainwatch-emit doctor)"
	}
	return "no verdict came in time"
}

func unchecked(event *schemas.Event, verdict schemas.Verdict) schemas.Event {
	action := "passed"
	if verdict.Block {
		action = "blocked"
	}
	return schemas.Event{
		Session: event.Session, Kind: kindUnchecked, Tenant: event.Tenant,
		Agent: event.Agent, Host: event.Host, User: event.User, Source: event.Source,
		CallID: event.CallID, Server: event.Server, Tool: event.Tool,
		Attrs: map[string]string{"event_id": event.ID, "action": action},
	}
}

// Enforcing reports whether Check can block. That changes with the server's policy.
func (c *Client) Enforcing() bool {
	_, ok := c.sink.(*collector)
	return ok && c.currentPolicy(context.Background()).Mode != schemas.ModeWatch
}
