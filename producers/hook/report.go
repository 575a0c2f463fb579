package hook

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/chainwatch/chainwatch/producers/client"
	"github.com/chainwatch/chainwatch/schemas"
)

// report sends a step's events in order, and asks for a verdict on the last where it could be obeyed. It returns the reply that blocks or asks.
func report(ctx context.Context, dir string, events *client.Client, at step) (reply any, err error) {
	s, err := openSession(ctx, dir, at.event.Session)
	errs := []error{err}
	// The lock is held until these are spooled, or a parallel hook's call could be judged without them.
	unseen, err := s.unseen(dir, &at)
	for _, event := range slices.Concat(unseen, s.answers(unseen...)) {
		errs = append(errs, events.Emit(event))
	}
	own := s.expand(at)
	answers := s.answers(own...)
	errs = append(errs, err, s.close())
	for _, event := range answers {
		errs = append(errs, events.Emit(event))
	}
	for i, event := range own {
		if at.block == nil || i < len(own)-1 {
			errs = append(errs, events.Emit(event))
			continue
		}
		verdict, err := events.Check(ctx, event)
		errs = append(errs, err)
		if verdict.Ask && at.ask != nil {
			reply = at.ask("chainwatch asks you to confirm this call: " + verdict.Reason)
		}
		if reply != nil {
			errs = append(errs, mark(ctx, dir, event, asked), events.Emit(about(event, kindAsked)))
		} else if verdict.Block {
			reply = at.block("chainwatch blocked this " + string(event.Kind) + ": " + verdict.Reason)
			errs = append(errs, endBlocked(ctx, dir, events, event))
		}
	}
	return reply, errors.Join(errs...)
}

// unseen returns what has reached the model without a hook's knowledge, and completes the step from it.
func (s *session) unseen(dir string, at *step) (events []schemas.Event, err error) {
	// None of this is worth the loss of the step's own verdict.
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("internal error: %v", fault)
		}
	}()
	if s.unlock == nil && at.event.Kind != schemas.KindPrompt {
		return nil, nil // With no memory, each step would send it all again.
	}
	lists, listErr := s.toolLists(dir, at.event)
	if at.event.Server != "" && !at.named {
		s.rename(&at.event)
	}
	missed, err := s.catchUp(at)
	events = append(lists, instructions(*at)...)
	return s.unsent(append(events, missed...)), errors.Join(listErr, err)
}

// endBlocked gives a blocked call its result, since no further hook fires for it.
func endBlocked(ctx context.Context, dir string, events *client.Client, call schemas.Event) error {
	if call.Kind != schemas.KindCall {
		return nil
	}
	err := mark(ctx, dir, call, blocked)
	call.Kind, call.ID, call.Args = schemas.KindResult, "result:"+call.CallID, nil
	call.IsError, call.Outcome = true, "blocked"
	return errors.Join(err, events.Emit(call))
}

// mark notes in the ledger what a verdict did to a call.
func mark(ctx context.Context, dir string, call schemas.Event, fate phase) error {
	s, err := openSession(ctx, dir, call.Session)
	for i, e := range s.calls {
		if e.ID == call.CallID {
			s.calls[i].Seen |= fate
		}
	}
	return errors.Join(err, s.close())
}
