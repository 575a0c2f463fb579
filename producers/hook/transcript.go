package hook

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/internal/eventfile"
	"github.com/chainwatch/chainwatch/producers/transcript"
	"github.com/chainwatch/chainwatch/schemas"
)

// catchUp reads what the agent's transcript has gained, and returns what no hook was told:
// files that it loaded, calls that it refused, and in Codex failed MCP calls and the output of commands that still run.
func (s *session) catchUp(now *step) (missed []schemas.Event, err error) {
	lines, first, err := s.tail(now.transcript, firstTail)
	var reader eventfile.Converter
	var events []schemas.Event
	for line := range lines {
		// Claude Code's copies of its requests are large, and only repeat other records.
		if bytes.HasPrefix(line, []byte(`{"type":"api-request`)) {
			continue
		}
		if reader == nil {
			reader = transcript.Recognise(now.transcript, line)
		}
		if reader != nil {
			more, _ := reader.Add(line) // scan reports a broken record.
			events = append(events, more...)
		}
	}
	if reader != nil {
		events = append(events, reader.End()...)
	}
	calls := map[string]schemas.Event{}
	for _, e := range events {
		switch e = inContext(e, now.event); {
		case e.Kind == schemas.KindPrompt && e.Origin == "project":
			missed = append(missed, e)
		case e.Kind == schemas.KindCall && !first && firesNoHook(e) && s.byID(e.CallID) < 0:
			s.enter(e, before)
			missed = append(missed, e)
		case e.Kind == schemas.KindCall && !first:
			calls[e.CallID] = e
		case e.Kind == schemas.KindResult && now.phase == after && e.CallID == now.event.CallID:
			now.event.IsError = now.event.IsError || e.IsError // Codex's hook gets no exit status.
		case e.Kind == schemas.KindResult:
			missed = append(missed, s.missedResult(calls[e.CallID], e, first)...)
		}
	}
	return missed, err
}

// firesNoHook knows the calls that must be reported before their results, if they get any.
func firesNoHook(call schemas.Event) bool {
	types := call.Tool == "write_stdin" || call.Tool == "exec" && bytes.Contains(call.Args, []byte("write_stdin"))
	return call.Agent == codex && call.Server == "" && (types || strings.HasPrefix(call.Tool, "web_search"))
}

// missedResult takes a result from the transcript, and its call if that was read with it.
func (s *session) missedResult(call, result schemas.Event, first bool) []schemas.Event {
	i := s.byID(result.CallID)
	if i < 0 && call.Kind != "" && result.Agent == gemini {
		i = s.adopt(call)
	}
	switch {
	case i >= 0 && s.calls[i].open():
		s.calls[i].Seen |= after | transcribed
		result.ID = "result:" + s.calls[i].ID
		return []schemas.Event{s.calls[i].answeredBy(result)}
	case i >= 0 || first:
	case call.Kind != "" && (result.IsError || result.Agent == codex):
		s.enter(call, before|after|transcribed)
		return []schemas.Event{call, result}
	case result.Agent == codex:
		// A script's output repeats that of its calls, unless one of them still runs.
		for _, running := range slices.Backward(s.calls) {
			if running.open() {
				return []schemas.Event{running.answeredBy(result)}
			}
		}
	}
	return nil
}

func (e entry) answeredBy(result schemas.Event) schemas.Event {
	result.CallID, result.Server, result.Tool = e.ID, e.Names[0], e.Names[1]
	return result
}

// adopt gives a call's id in the transcript to the oldest like call whose hooks had none.
func (s *session) adopt(call schemas.Event) int {
	like := entryOf(call)
	i := slices.IndexFunc(s.calls, func(e entry) bool { return e.AgentID == "" && e.Tool == like.Tool && e.Args == like.Args })
	if i >= 0 {
		s.calls[i].AgentID = call.CallID
	}
	return i
}

// inContext says of an event who and where it is from, as the hook's own event does.
func inContext(e, own schemas.Event) schemas.Event {
	e.Session, e.Tenant, e.Subagent, e.Time = own.Session, own.Tenant, cmp.Or(own.Subagent, e.Subagent), own.Time
	e.Agent, e.Host, e.User, e.Cwd, e.Source = own.Agent, own.Host, own.User, own.Cwd, own.Source
	return e
}
