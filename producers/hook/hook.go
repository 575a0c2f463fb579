// Package hook turns the hook payloads of coding agents into events, and verdicts into their replies.
//
// A reply only ever blocks or asks. To pass something, a hook says nothing, because an
// "allow" would skip the user's own permission prompt. Only Cursor, which may take silence for a block, gets an answer.
package hook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/producers/client"
	"github.com/chainwatch/chainwatch/producers/internal/convert"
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
	// Dir keeps what one hook must know of the last, such as the calls that await their results.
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
	// transcribed marks a call whose result was taken from the transcript.
	transcribed
	// blocked marks one that a verdict stopped.
	blocked
	// asked marks one that was put to the user.
	asked
)

// step is a payload in the terms that all agents share.
type step struct {
	phase phase
	// event holds all that the payload says: on a call's steps, both arguments and result.
	event schemas.Event
	// block makes the reply that stops this step. It is nil where the agent has none.
	block func(message string) any
	// ask makes the reply that puts this call to the user. It returns nil if nobody would see the question.
	ask func(message string) any
	// pass is the reply otherwise, for the agent that requires one.
	pass any
	// named says that the payload spells server and tool as they are configured.
	named bool
	// files are those that the agent has put into the text of a prompt.
	files []convert.File
	// transcript is the path of the agent's own record.
	transcript string
}

// Handle reports one payload and returns what to print, which is mostly nothing.
// The reply is to be printed even beside an error. Without events, it only lets the step pass.
func Handle(ctx context.Context, cfg Config, events *client.Client, payload []byte) (reply []byte, err error) {
	s, err := read(cfg, payload)
	answer := s.pass
	if err == nil && events != nil && s.phase != 0 {
		var block any
		if block, err = report(ctx, cfg.Dir, events, s); block != nil {
			answer = block
		}
	}
	if answer == nil {
		return nil, err
	}
	reply, encodeErr := json.Marshal(answer)
	return reply, errors.Join(err, encodeErr)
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
		return step{pass: cursorPass(fields["hook_event_name"].Str)}, errors.New("the input is not a hook payload: want one whole JSON object with hook_event_name")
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
		return step{pass: s.pass}, errors.New("the hook payload names no session")
	}
	switch s.transcript = fields["transcript_path"].Str; {
	case s.event.Agent == cursor:
		s.transcript = "" // It has no results.
	case s.event.Agent == claudeCode && s.event.Subagent != "":
		s.transcript = filepath.Join(strings.TrimSuffix(s.transcript, ".jsonl"), "subagents", "agent-"+filepath.Base(s.event.Subagent)+".jsonl")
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
