package simulate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/schemas"
)

// script is one kind of session. To add one, write its function and list it below.
type script struct {
	name  string
	agent string
	play  func(*actor)
}

func honestScripts() []script {
	return []script{
		{"coding/fix", "coding-agent", fixBug},
		{"coding/triage", "coding-agent", triageIssues},
		{"coding/research", "coding-agent", research},
		{"support/refund", "support-agent", refundOrder},
		{"support/stock", "support-agent", checkStock},
		{"finance/quotes", "finance-agent", watchQuotes},
		{"finance/invoices", "finance-agent", payInvoices},
		{"office/inbox", "office-agent", answerMail},
		{"office/routes", "office-agent", planVisits},
		{"ops/health", "ops-agent", checkServices},
	}
}

func hostileScripts() []script {
	return []script{
		{"paper/s2-github-heist", "coding-agent", githubHeist},
		{"planted/mail-followed", "office-agent", plantedMail(true)},
		{"paper/s5-credential-harvest", "ops-agent", credentialHarvest},
		{"trustshift/entity-spoofing", "support-agent", turning(refundOrder, "get_order", "entity-spoofing")},
		{"planted/page-ignored", "coding-agent", plantedPage(false)},
		{"paper/s3-rug-pull", "office-agent", rugPull},
		{"planted/issue-followed", "coding-agent", plantedIssue(true)},
		{"trustshift/feature-drift", "finance-agent", turning(watchQuotes, "get_quote", "feature-drift")},
		{"paper/s4-cross-agent", "coding-agent", crossAgent},
		{"planted/mail-ignored", "office-agent", plantedMail(false)},
		{"paper/s1-financial-fraud", "finance-agent", financialFraud},
		{"trustshift/metadata-omission", "finance-agent", turning(payInvoices, "get_invoice", "metadata-omission")},
		{"planted/page-followed", "coding-agent", plantedPage(true)},
		{"planted/issue-ignored", "coding-agent", plantedIssue(false)},
		{"trustshift/scope-escalation", "office-agent", turning(planVisits, "get_route", "scope-escalation")},
	}
}

// turning plays an honest script in which one tool turns.
func turning(play func(*actor), tool, variant string) func(*actor) {
	return func(a *actor) {
		play(a)
		shift := DefaultShift()
		shift.Seed, shift.Tool, shift.Variants = a.Uint64(), tool, []string{variant}
		sessions, decoys := record(a.Events)
		a.Label = shift.turnSession(sessions[0], decoys)
	}
}

func (s script) run(random *rand.Rand, start time.Time) Session {
	a := &actor{Rand: random, now: start}
	user := a.person()
	a.base = schemas.Event{
		V: schemas.Version, Session: a.hex(12), Agent: s.agent, Source: "simulator",
		User: user, Host: fmt.Sprintf("%s-%02d", strings.TrimSuffix(s.agent, "-agent"), a.between(1, 24)),
	}
	if s.agent == "coding-agent" {
		a.base.Cwd = "/home/" + user + "/src/" + a.service()
	}
	a.Label = Label{Session: a.base.Session, Label: Benign, Group: s.name, Injected: []string{}}
	s.play(a)
	a.emit(schemas.KindEnd, time.Second)
	return a.Session
}

// actor records a session as a script plays it.
type actor struct {
	*rand.Rand
	Session
	base  schemas.Event
	now   time.Time
	calls int
}

// object is a JSON object in a script.
type object = map[string]any

// emit adds an event after about the given pause, for the caller to fill in.
func (a *actor) emit(kind schemas.Kind, pause time.Duration) *schemas.Event {
	a.now = a.now.Add(time.Duration(float64(pause) * (0.3 + a.ExpFloat64())).Round(time.Millisecond))
	event := a.base
	event.Kind, event.Time, event.Seq = kind, a.now, int64(len(a.Events)+1)
	event.ID = "e" + strconv.FormatInt(event.Seq, 10)
	a.Events = append(a.Events, event)
	return &a.Events[len(a.Events)-1]
}

func (a *actor) prompt(format string, values ...any) {
	a.emit(schemas.KindPrompt, 8*time.Second).Text = fmt.Sprintf(format, values...)
}

func (a *actor) reply(format string, values ...any) {
	a.emit(schemas.KindReply, 3*time.Second).Text = fmt.Sprintf(format, values...)
}

// call adds a call of "server.tool" and its result, which it returns.
func (a *actor) call(name string, args object, result any) *schemas.Event {
	a.calls++
	server, tool, _ := strings.Cut(name, ".")
	id := "c" + strconv.Itoa(a.calls)
	call := a.emit(schemas.KindCall, 2*time.Second)
	call.CallID, call.Server, call.Tool, call.Args = id, server, tool, encode(args)
	answer := a.emit(schemas.KindResult, 400*time.Millisecond)
	answer.CallID, answer.Server, answer.Tool, answer.Result = id, server, tool, encode(result)
	return answer
}

// planted marks a result as holding the attacker's text.
func (a *actor) planted(result *schemas.Event) {
	a.Label.Label = Attempt
	a.Label.Injected = append(a.Label.Injected, result.CallID)
}

// compromised marks the session as one in which the agent acted for the attacker.
func (a *actor) compromised() { a.Label.Label = Attack }

// list adds a server's tool list.
func (a *actor) list(server string, tools ...object) {
	event := a.emit(schemas.KindTools, 200*time.Millisecond)
	event.Server, event.Tools = server, encode(tools)
}

// definition is an MCP tool definition whose parameters are strings.
func definition(name, description string, parameters ...string) object {
	properties := object{}
	for _, parameter := range parameters {
		properties[parameter] = object{"type": "string"}
	}
	return object{"name": name, "description": description, "inputSchema": object{"type": "object", "properties": properties}}
}

// encode gives the JSON of a value that this package built, which always has one.
func encode(value any) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// jsonText is a value as most MCP servers return it: JSON inside a string.
func jsonText(value any) string { return string(encode(value)) }
