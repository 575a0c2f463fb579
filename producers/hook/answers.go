package hook

import (
	"slices"

	"github.com/chainwatch/chainwatch/schemas"
)

// The events that record a question to the user, and its answer.
const (
	kindAsked    schemas.Kind = "asked"
	kindAnswered schemas.Kind = "answered"
)

// about begins an event without content about another's call.
func about(e schemas.Event, kind schemas.Kind) schemas.Event {
	return schemas.Event{
		Session: e.Session, Kind: kind, ID: string(kind) + ":" + e.CallID, Tenant: e.Tenant,
		Agent: e.Agent, Host: e.Host, User: e.User, Source: e.Source, Subagent: e.Subagent,
		CallID: e.CallID, Server: e.Server, Tool: e.Tool,
	}
}

// answers reads the user's answers from the results of the calls that they were asked about, since no hook is told.
// A call that was allowed runs and fires its hook. One that was refused leaves only an error in the transcript.
func (s *session) answers(events ...schemas.Event) (answers []schemas.Event) {
	for _, result := range events {
		i := slices.IndexFunc(s.calls, func(e entry) bool { return e.Seen&asked != 0 && e.ID == result.CallID })
		if i < 0 || result.Kind != schemas.KindResult {
			continue
		}
		answer := about(result, kindAnswered)
		answer.Attrs = map[string]string{"answer": "allowed"}
		if result.Outcome == "denied" || s.calls[i].Seen&transcribed != 0 && (result.IsError || result.Outcome != "") {
			answer.Attrs["answer"] = "refused"
		}
		s.calls[i].Seen &^= asked
		answers = append(answers, answer)
	}
	return answers
}
