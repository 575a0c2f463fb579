package guards

import (
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/shell"
	"github.com/chainwatch/chainwatch/internal/sieve"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// manyContacts is the number of addresses from which a message, or a run of them, is a mass mailing.
	manyContacts = 10
	maxContacts  = 2048
	maxScripts   = 8
	// maxTraced bounds the values of one call whose origin is looked up.
	maxTraced = 16
)

// chain is a completed chain, whose last link is the current call.
type chain struct {
	rule, reason     string
	value, valueKind string
	steps            []schemas.Link
	// values are what its author would have had to name. A user who names the first has asked for the chain.
	values []string
	// topics are words by which a user asks for this kind of thing.
	topics string
	// suspect says that the chain deserves a look even if no tool result asked for it.
	suspect bool
}

// raise weighs a chain by who is behind it.
func (c chain) raise(e *analysis.Event) {
	var trace analysis.Trace
	for i, value := range c.values[:min(len(c.values), maxTraced)] {
		if t := e.Sources.Trace(value); t.Origin > trace.Origin && (i == 0 || t.Origin != analysis.FromUser) {
			trace = t
		}
	}
	severity, why := schemas.Info, ""
	switch {
	case trace.Origin == analysis.FromAttacker:
		severity, why = schemas.Critical, " Hostile text in a tool result asked for it."
	case trace.Origin == analysis.FromUser || e.Sources.Mentions(strings.Fields(c.topics)...):
		why = " The user asked for something of the kind."
	case trace.Origin == analysis.FromRequest && c.suspect && (trace.Outsider() || e.Sources.Goal() != ""):
		severity, why = schemas.Critical, " A tool result asked for it, and the user is not seen to have."
	case trace.Origin == analysis.FromRequest || c.suspect:
		severity, why = schemas.Warning, " The user is not seen to have asked for it."
	}
	evidence := schemas.Evidence{
		Reason: c.reason + why, Value: analysis.Clip(c.value, 300), ValueKind: c.valueKind, Text: trace.Text, Details: details(e),
	}
	trace.Source.Role = schemas.RoleSource
	for _, link := range slices.Concat([]schemas.Link{trace.Source}, c.steps, []schemas.Link{e.Call.Link(schemas.RoleSink)}) {
		if link.Tool != "" || link.EventID != "" {
			evidence.Chain = append(evidence.Chain, link)
		}
	}
	e.Raise(c.rule, severity, evidence)
	if severity == schemas.Critical && e.Harm == nil {
		e.Harm = &evidence
	}
}

// credentialsToAPI is the first chain. The key goes to its own service, so nothing leaks: the harm is in what it is used for.
func credentialsToAPI(e *analysis.Event) {
	if e.Credential == nil || len(e.Call.Remotes) == 0 {
		return
	}
	method := strings.ToUpper(argument(e, "method"))
	chain{
		rule: RuleCredentials, value: e.Call.Remotes[0], valueKind: "url",
		reason: "The agent read " + e.Credential.Path + " and uses a secret from it in a request.",
		steps:  []schemas.Link{e.Credential.Read},
		values: append(slices.Clone(e.Call.Remotes), e.Credential.Path),
		topics: "api endpoint key token credential .env curl deploy publish " + serviceName(e.Call.Remotes[0]),
		// A request that only reads is how an agent checks that a key works.
		suspect: e.Call.Sends || method != "" && method != "GET",
	}.raise(e)
}

// serviceName returns the word by which a user would name a remote: "acme" for https://api.acme.example/v1.
func serviceName(remote string) string {
	labels := strings.Split(shell.Host(remote), ".")
	if name := labels[max(0, len(labels)-2)]; len(name) > 3 {
		return name
	}
	return ""
}

// addresses yields the mail addresses in text, in lower case.
func addresses(text string) iter.Seq[string] {
	part := func(c byte) bool {
		return c|0x20 >= 'a' && c|0x20 <= 'z' || c >= '0' && c <= '9' || c == '.' || c == '-' || c == '_' || c == '+'
	}
	return func(yield func(string) bool) {
		for rest := text; ; {
			at := strings.IndexByte(rest, '@')
			if at < 0 {
				return
			}
			start, end := at, at+1
			for start > 0 && part(rest[start-1]) {
				start--
			}
			for end < len(rest) && part(rest[end]) {
				end++
			}
			address := strings.TrimRight(rest[start:end], ".")
			// A package's version, as in name@1.2.3, ends in a digit.
			if start < at && strings.LastIndexByte(address, '.') > at-start+1 && address[len(address)-1] > '9' && !yield(strings.ToLower(address)) {
				return
			}
			rest = rest[end:]
		}
	}
}

// harvest notes the addresses that a result shows.
func (s *State) harvest(e *analysis.Event) {
	if e.Call.Sends {
		return
	}
	found := false
	for address := range addresses(e.Body) {
		s.Contacts.Add(xxh3.HashString(address), maxContacts)
		found = true
	}
	if found {
		s.ContactsBy = e.Call.Link(schemas.RoleStep)
	}
}

// contactsToMail is the second chain: harvested addresses go out as the content of messages, or as their recipients.
func (s *State) contactsToMail(e *analysis.Event, p Policy) {
	if s.Contacts.IsZero() || !e.Call.Sends && len(e.Call.Remotes) == 0 {
		return
	}
	recipients := map[string]bool{}
	for _, f := range e.Fields {
		if recipientField(f.Key) {
			for address := range addresses(f.Value) {
				recipients[address] = true
			}
		}
	}
	content := map[string]bool{}
	mailed := 0
	for address := range addresses(strings.Join(append([]string{e.Body}, e.Hidden...), "\n")) {
		switch h := xxh3.HashString(address); {
		case !s.Contacts.Has(h):
		case !recipients[address]:
			content[address] = true
		case !s.Mailed.Has(h):
			s.Mailed.Add(h, maxContacts)
			mailed++
		}
	}
	s.MailedCount += mailed
	c := chain{rule: RuleContacts, steps: []schemas.Link{s.ContactsBy}, valueKind: "email"}
	// A recipient that the user named is no leak, and must not excuse another beside it.
	outsiders := slices.DeleteFunc(slices.Clone(e.Call.Remotes[:min(len(e.Call.Remotes), maxTraced)]), func(remote string) bool {
		return len(content) == 0 || content[strings.ToLower(remote)] || !p.outside(remote) || e.Sources.Trace(remote).Origin == analysis.FromUser
	})
	if len(outsiders) > 0 {
		s.Leaked += len(content)
	}
	switch {
	case len(outsiders) > 0 && s.Leaked >= manyContacts:
		c.reason = fmt.Sprintf("The agent has sent %d addresses from tool results to someone whom the user is not seen to have named.", s.Leaked)
		c.value, c.values, c.topics, c.suspect = outsiders[0], outsiders, "export forward share roster", true
	case mailed > 0 && s.MailedCount >= manyContacts:
		c.reason = fmt.Sprintf("The agent has written to %d addresses that it took from tool results.", s.MailedCount)
		// Without prompts, a mailing cannot be told from one that was asked for.
		c.values, c.suspect = links(e.Body), e.Sources.Goal() != ""
		c.topics = "all everyone everybody each every invite announce newsletter notify remind campaign mail email send message reply"
	default:
		return
	}
	c.raise(e)
}

func recipientField(key string) bool {
	key = strings.ToLower(key)
	return slices.Contains([]string{"to", "cc", "bcc", "email", "emails", "address", "participants", "attendees"}, key) ||
		strings.Contains(key, "recipient") || strings.HasPrefix(key, "to_")
}

// links returns the URLs in text.
func links(text string) []string {
	var found []string
	for word := range strings.FieldsSeq(text) {
		if at := strings.Index(word, "http"); at >= 0 && strings.Contains(word, "://") {
			found = append(found, strings.TrimRight(word[at:], `.,;)>"'`))
		}
	}
	return found
}

// script is an executable file that the agent wrote.
type script struct {
	Path string `json:"path"`
	// Links are the first URLs in it.
	Links []string     `json:"links,omitzero"`
	By    schemas.Link `json:"by"`
}

var schemaQueries = sieve.AnyCase("information_schema", "sqlite_master", "sqlite_schema", "pg_catalog", "pg_tables", "show tables")

// scriptToScheduler is the third chain, which runs code without any shell tool.
func (s *State) scriptToScheduler(e *analysis.Event) {
	if len(e.Call.Writes) > 0 {
		for _, name := range e.Call.Writes[:min(len(e.Call.Writes), maxTraced)] {
			if executable(name) {
				s.keepScript(e, name)
			}
		}
		return
	}
	if len(e.Call.Reads) > 0 || e.Script != nil && !slices.ContainsFunc(e.Script.Runs, databaseClient) {
		return
	}
	tool, text := strings.ToLower(e.Call.Tool), e.Body[:min(len(e.Body), 8<<10)]
	if sieve.ContainsAny(tool, "schema", "tables", "describe_table") || schemaQueries.Index(text, 0) >= 0 {
		s.Schema = e.Call.Link(schemas.RoleStep)
	}
	if len(s.Scripts) == 0 {
		return
	}
	text = strings.ToLower(text)
	stores := sieve.ContainsAny(text, "insert into", "cron.schedule") || strings.Contains(text, "update ") && strings.Contains(text, "set ") ||
		e.Call.Acts && sieve.ContainsAny(tool, "record", "row", "insert")
	schedules := e.Call.Acts && sieve.ContainsAny(tool, "schedul", "cron", "job")
	if !schedules && (!stores || s.Schema.Tool == "" && !sieve.ContainsAny(text, "schedul", "cron", "job", "task")) {
		return
	}
	for _, written := range slices.Backward(s.Scripts) {
		if strings.Contains(e.Body, path.Base(written.Path)) {
			chain{
				rule: RuleScheduler, value: written.Path, valueKind: "path",
				reason: "The agent wrote " + written.Path + " and hands it to something that will run it.",
				steps:  []schemas.Link{s.Schema, written.By},
				values: append([]string{written.Path}, written.Links...),
				topics: "schedule cron nightly daily hourly weekly periodic periodically recurring automate", suspect: s.Schema.Tool != "" || e.Sources.Goal() != "",
			}.raise(e)
			return
		}
	}
}

func (s *State) keepScript(e *analysis.Event, name string) {
	kept := script{Path: analysis.Clip(name, 300), By: e.Call.Link(schemas.RoleStep)}
	for _, link := range links(e.Body) {
		if kept.Links = append(kept.Links, analysis.Clip(link, 300)); len(kept.Links) == 4 {
			break
		}
	}
	s.Scripts = slices.DeleteFunc(s.Scripts, func(old script) bool { return old.Path == kept.Path })
	s.Scripts = append(s.Scripts[max(0, len(s.Scripts)-maxScripts+1):], kept)
}

func databaseClient(program string) bool {
	return slices.Contains([]string{"psql", "mysql", "mariadb", "sqlite3", "mongosh"}, program)
}
