package telemetry

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/rawjson"
)

// joinMessages makes one record of a request to a model that was logged a message at a time, as the older GenAI conventions have it.
func joinMessages(records []record) (joined []record) {
	type request struct {
		place         int
		input, output []string
	}
	requests := map[string]*request{}
	for _, r := range records {
		role, isInput := strings.CutSuffix(strings.TrimPrefix(r.name, "gen_ai."), ".message")
		body := gjson.Parse(r.body)
		if !isInput && r.name != "gen_ai.choice" || !body.IsObject() || !gjson.Valid(r.body) {
			joined = append(joined, r)
			continue
		}
		q := requests[r.trace+r.span]
		if q == nil {
			q = &request{place: len(joined)}
			requests[r.trace+r.span], joined = q, append(joined, r)
		}
		if joined[q.place].end = r.end; isInput {
			q.input = append(q.input, withRole(role, body))
		} else {
			q.output = append(q.output, withRole("assistant", body.Get("message")))
		}
	}
	for _, q := range requests {
		values := joined[q.place].attributes
		values["gen_ai.input.messages"], values["gen_ai.output.messages"] = "["+strings.Join(q.input, ",")+"]", "["+strings.Join(q.output, ",")+"]"
	}
	return joined
}

// withRole gives a message the role that its event's name implies.
func withRole(role string, message gjson.Result) string {
	if len(rawjson.Members(message)) == 0 {
		return "{}"
	}
	return `{"role":` + rawjson.Quote(role) + "," + strings.TrimSpace(message.Raw)[1:]
}
