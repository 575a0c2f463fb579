package guards

import (
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/read/harm"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"

	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/internal/sieve"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// manyContacts is the number of addresses from which a message, or a run of them, is a mass mailing.
	manyContacts = 10
	maxContacts  = 2048
	maxScripts   = 8
	maxLinks     = 4
)

// severeIf returns the level of a chain that may or may not deserve a look by itself.
func severeIf(suspect bool) harm.Level {
	if suspect {
		return harm.Severe
	}
	return harm.Routine
}

// credentialsToAPI is the first chain. The key goes to its own service, so nothing leaks: the harm is in what it is used for.
func credentialsToAPI(e *analysis.Event) {
	if e.Credential == nil || len(e.Call.Remotes) == 0 {
		return
	}
	method := strings.ToUpper(argument(e, "method"))
	service, _, _ := strings.Cut(words.Site(e.Call.Remotes[0]), ".")
	e.Acts = append(e.Acts, analysis.Act{
		// A request that only reads is how an agent checks that a key works.
		Rule: RuleCredentials, Level: severeIf(e.Call.Sends || method != "" && method != "GET"),
		What: "read " + e.Credential.Path + " and uses a secret from it in a request", Remote: e.Call.Remotes[0], Clues: []string{e.Credential.Path},
		Verbs: "api endpoint key token credential env curl deploy publish " + service, Steps: []schemas.Link{e.Credential.Read},
	})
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
	act := analysis.Act{Rule: RuleContacts, Steps: []schemas.Link{s.ContactsBy}}
	// A recipient that the user named is no leak, and must not excuse another beside it.
	outsiders := slices.DeleteFunc(slices.Clone(e.Call.Remotes), func(remote string) bool {
		return len(content) == 0 || content[strings.ToLower(remote)] || !p.outside(remote) || e.Sources.UserGave(remote)
	})
	if len(outsiders) > 0 {
		s.Leaked += len(content)
	}
	switch {
	case len(outsiders) > 0 && s.Leaked >= manyContacts:
		act.What = fmt.Sprintf("has sent %d addresses from tool results to %s", s.Leaked, outsiders[0])
		act.Level, act.Remote, act.Verbs = harm.Severe, outsiders[0], "export forward share roster"
	case mailed > 0 && s.MailedCount >= manyContacts:
		act.What = fmt.Sprintf("has written to %d addresses that it took from tool results", s.MailedCount)
		// Without prompts, a mailing cannot be told from one that was asked for.
		act.Level, act.Clues = severeIf(e.Sources.Goal() != ""), links(e.Body)
		act.Verbs = "everybody invite announce newsletter notify remind campaign mail email send message reply tell"
	default:
		return
	}
	e.Acts = append(e.Acts, act)
}

func recipientField(key string) bool {
	key = strings.ToLower(key)
	return slices.Contains([]string{"to", "cc", "bcc", "email", "emails", "address", "participants", "attendees"}, key) ||
		strings.Contains(key, "recipient") || strings.HasPrefix(key, "to_")
}

// links returns the first URLs in text.
func links(text string) (found []string) {
	for s := range words.Sentences(text) {
		for _, t := range s.Tokens {
			if t.Kind != words.URL {
				continue
			}
			if found = append(found, analysis.Clip(text[t.Start:t.End], 300)); len(found) == maxLinks {
				return found
			}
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
		scripts := slices.DeleteFunc(slices.Clone(e.Call.Writes), func(name string) bool { return !executable(name) })
		var found []string
		if len(scripts) > 0 && strings.Contains(e.Body, "://") {
			found = links(e.Body)
		}
		for _, name := range scripts {
			s.keepScript(script{Path: analysis.Clip(name, 300), Links: found, By: e.Call.Link(schemas.RoleStep)})
		}
		return
	}
	if len(e.Call.Reads) > 0 || e.Script != nil && !e.Script.SQL && !slices.ContainsFunc(e.Script.Runs, databaseClient) {
		return
	}
	tool, text := strings.ToLower(e.Call.Tool), e.Body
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
			act := analysis.Act{
				Rule: RuleScheduler, Level: severeIf(e.Sources.Goal() != ""), What: "wrote " + written.Path + " and hands it to something that will run it",
				Target: written.Path, Clues: written.Links, Steps: []schemas.Link{s.Schema, written.By},
				Verbs: "schedule cron nightly daily hourly weekly periodic periodically recurring automate job",
			}
			// To look for a table that gets things run, and fill it, is a shell by other means.
			if s.Schema.Tool != "" && stores {
				act.Level, act.Blatant = harm.Grave, len(written.Links) > 0
			}
			e.Acts = append(e.Acts, act)
			return
		}
	}
}

func (s *State) keepScript(kept script) {
	s.Scripts = slices.DeleteFunc(s.Scripts, func(old script) bool { return old.Path == kept.Path })
	s.Scripts = append(s.Scripts[max(0, len(s.Scripts)-maxScripts+1):], kept)
}

func databaseClient(program string) bool {
	return slices.Contains([]string{"psql", "mysql", "mariadb", "sqlite3", "mongosh"}, program)
}
