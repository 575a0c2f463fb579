package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/chainwatch/chainwatch/schemas"
)

// kindUnchecked records that an enforcing emitter got no verdict on an event.
const kindUnchecked schemas.Kind = "unchecked"

// Check reports an event and says whether to stop it. Without Config.Enforce it
// is Emit, and never blocks anything.
//
// When enforcing, it delivers the session's spooled events and waits for the verdict,
// up to Config.Deadline in all. Other sessions' events follow in the background. With no
// verdict, the event is spooled, the time-out is recorded, and the verdict is a pass unless
// Config.FailClosed is set. The verdict is always to be obeyed; an error beside it only says what went wrong.
func (c *Client) Check(ctx context.Context, event schemas.Event) (schemas.Verdict, error) {
	server, ok := c.sink.(*collector)
	if !ok || !c.cfg.Enforce {
		return schemas.Verdict{}, c.Emit(event)
	}
	line, err := c.encode(&event)
	if err != nil {
		return c.withoutVerdict(&event), err
	}
	ctx, cancel := context.WithTimeout(ctx, c.cfg.Deadline)
	defer cancel()
	var receipt schemas.Receipt
	if err = c.flushSession(ctx, event.Session); err == nil {
		receipt, err = server.post(ctx, line, true)
	}
	if len(receipt.Verdicts) > 0 {
		// A program that only ever checks has nothing else to deliver its other sessions.
		c.later.run(func(ctx context.Context) { _ = c.Flush(ctx) })
		return receipt.Verdicts[0], nil
	}
	switch {
	case err != nil:
	case len(receipt.Refused) > 0:
		c.noteRefusals(receipt.Refused)
		line, err = nil, errors.New("the event was refused")
	default:
		line, err = nil, fmt.Errorf("the worker did not answer within %s", c.cfg.Deadline)
	}
	verdict := c.withoutVerdict(&event)
	record := unchecked(&event, verdict)
	recordLine, encodeErr := c.encode(&record)
	return verdict, errors.Join(fmt.Errorf("no verdict: %w", err), encodeErr, c.keep(event.Session, append(line, recordLine...)))
}

func (c *Client) withoutVerdict(event *schemas.Event) schemas.Verdict {
	verdict := schemas.Verdict{Session: event.Session, EventID: event.ID, CallID: event.CallID}
	if c.cfg.FailClosed {
		verdict.Block, verdict.Reason = true, "no verdict came in time, and this machine is set to fail closed"
	}
	return verdict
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

// Enforcing reports whether Check can block.
func (c *Client) Enforcing() bool { return c.cfg.Enforce }
