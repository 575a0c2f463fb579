// Package hook turns the hook payloads of coding agents into events, and verdicts into their replies.
//
// A reply only ever blocks. To pass something, a hook says nothing, because an
// "allow" would skip the user's own permission prompt.
package hook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/producers/client"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	claudeCode = "claude-code"
	codex      = "codex"
	gemini     = "gemini"
	cursor     = "cursor"
)

// Agents lists the agents whose hooks are understood.
func Agents() []string { return []string{claudeCode, codex, gemini, cursor} }

// Config says whose hook this is.
type Config struct {
	// Agent is one of Agents.
	Agent string
	// Base holds what every event shares, such as host and user.
	Base schemas.Event
	// Dir keeps each session's recent calls, to pair them with their results.
	Dir string
}

// phase is the moment at which a hook fires. Those of a call are bits of a set.
type phase int

const (
	before phase = 1 << iota
	after
	// Cursor's narrow events repeat a call without its id, and are the only ones with its output.
	narrowBefore
	narrowAfter
	// single is a prompt, a reply or an end.
	single
)

// step is a payload in the terms that all agents share.
type step struct {
	phase phase
	// event holds all that the payload says: on a call's steps, both arguments and result.
	event schemas.Event
	// block makes the reply that stops this step. It is nil where the agent has none.
	block func(message string) any
	// pass is the reply otherwise, for the agent that requires one.
	pass any
}

// Handle reports one payload and returns what to print, which is mostly nothing.
// The reply is to be printed even beside an error.
func Handle(ctx context.Context, cfg Config, events *client.Client, payload []byte) (reply []byte, err error) {
	s, err := read(cfg, payload)
	if err != nil {
		return nil, err
	}
	reports, err := expand(ctx, cfg.Dir, s)
	verdict, sendErr := report(ctx, events, s, reports)
	answer := s.pass
	if verdict.Block {
		what := string(reports[len(reports)-1].Kind)
		answer = s.block("chainwatch blocked this " + what + ": " + verdict.Reason)
	}
	var encodeErr error
	if answer != nil {
		reply, encodeErr = json.Marshal(answer)
	}
	return reply, errors.Join(err, sendErr, encodeErr)
}

func read(cfg Config, payload []byte) (step, error) {
	if !slices.Contains(Agents(), cfg.Agent) {
		return step{}, fmt.Errorf("unknown agent %q: want one of %s", cfg.Agent, strings.Join(Agents(), ", "))
	}
	text := strings.TrimPrefix(string(payload), "\ufeff")
	var nesting rawjson.Nesting
	nesting.Add(text)
	fields := rawjson.Members(gjson.Parse(text))
	if nesting.Open != 0 || fields["hook_event_name"].Str == "" {
		return step{}, errors.New("the input is not a hook payload: want one whole JSON object with hook_event_name")
	}
	event := cfg.Base
	event.Agent, event.Source = cfg.Agent, "hook"
	event.Session, event.Cwd = fields["session_id"].Str, fields["cwd"].Str
	event.CallID, event.Tool, event.Args = fields["tool_use_id"].Str, fields["tool_name"].Str, fields.Raw("tool_input")
	var s step
	switch {
	case cfg.Agent == cursor || fields.Has("cursor_version"): // Cursor runs Claude Code's hooks too.
		s = readCursor(fields, event)
	case cfg.Agent == gemini:
		s = readGemini(fields, event)
	default:
		s = readClaude(fields, event)
	}
	if s.phase != 0 && s.event.Session == "" {
		return step{}, errors.New("the hook payload names no session")
	}
	return s, nil
}

// said is the step of a prompt, a reply or an end.
func said(event schemas.Event, kind schemas.Kind, text string) step {
	if text == "" && kind != schemas.KindEnd {
		return step{}
	}
	event.Kind, event.Text = kind, text
	return step{phase: single, event: event}
}

// report sends the events in order, and asks for a verdict on the last where it could be obeyed.
func report(ctx context.Context, events *client.Client, s step, reports []schemas.Event) (schemas.Verdict, error) {
	var verdict schemas.Verdict
	var errs []error
	for i, event := range reports {
		if s.block == nil || i < len(reports)-1 {
			errs = append(errs, events.Emit(event))
			continue
		}
		var err error
		verdict, err = events.Check(ctx, event)
		errs = append(errs, err)
		if verdict.Block && event.Kind == schemas.KindCall {
			// A denied call fires no further hook.
			event.Kind, event.ID, event.Args = schemas.KindResult, "result:"+event.CallID, nil
			event.IsError, event.Outcome = true, "blocked"
			errs = append(errs, events.Emit(event))
		}
	}
	return verdict, errors.Join(errs...)
}
