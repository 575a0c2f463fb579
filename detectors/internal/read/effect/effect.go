// Package effect works out what a tool call does from its name, its arguments and its definition.
package effect

import (
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/read/paths"
	"github.com/chainwatch/chainwatch/detectors/internal/read/shell"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/schemas"
)

// Effect is what a call does.
type Effect struct {
	Category schemas.Category `json:"category"`
	// Verbs are the acts that the call performs.
	Verbs words.Concept `json:"verbs,omitzero"`
	// Acts says that the call has side effects. Fetching a URL counts: the request carries data out.
	Acts bool `json:"acts,omitzero"`
	// Sends says that content goes to another party: mail, a post, an upload, a payment.
	Sends bool `json:"sends,omitzero"`
	// Lists says that the call enumerates what there is: tools, files, tables, contacts.
	Lists bool `json:"lists,omitzero"`
	// Local says that the call is a shell command or writes a file: the daily work of a coding agent.
	Local bool `json:"local,omitzero"`
	// Credentials says that the call reads keys, tokens or passwords.
	Credentials bool `json:"credentials,omitzero"`
	// Reads, Writes and Deletes are the paths that the call touches, through a shell or a file tool.
	Reads   []string `json:"reads,omitzero"`
	Writes  []string `json:"writes,omitzero"`
	Deletes []string `json:"deletes,omitzero"`
	// Remotes are the URLs, hosts, addresses and accounts that the call reaches.
	Remotes []string `json:"remotes,omitzero"`
}

// Field is one value of a JSON document, with the nearest key above it.
type Field struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Of returns what a call of the tool with these arguments does. script is its parsed command, if it has one.
func (t Tool) Of(fields []Field, script *shell.Script) Effect {
	var e Effect
	switch {
	case script == nil:
		e = t.ofFields(fields)
	case script.SQL:
		e = ofSQL(script)
	default:
		e = ofScript(script)
	}
	e.Credentials = e.Credentials || anyPath(e.Reads, paths.Credential)
	if anyPath(e.Writes, paths.AgentConfig, paths.Persistence) {
		e.Category = schemas.Configure
	}
	if t.Fixed != "" {
		e.Category, e.Acts = t.Fixed, t.Fixed != schemas.Read
		e.Sends = t.Fixed == schemas.Network
	}
	return e
}

func ofScript(s *shell.Script) Effect {
	e := Effect{
		Category: schemas.Execute, Verbs: words.Run, Acts: !s.ReadOnly || len(s.Remotes) > 0, Sends: s.Sends, Local: true,
		Reads: s.Reads, Writes: s.Writes, Deletes: s.Deletes, Remotes: s.Remotes,
		Credentials: slices.ContainsFunc(s.Flows, func(f shell.Flow) bool { return f.From.Sensitive() && !f.Auth }),
	}
	if len(s.Writes) > 0 {
		e.Verbs |= words.Create | words.Change
	}
	if len(s.Deletes) > 0 {
		e.Verbs |= words.Delete
	}
	if len(s.Remotes) > 0 {
		e.Category, e.Verbs = schemas.Network, e.Verbs|words.Open
	}
	if s.Sends {
		e.Category, e.Verbs = schemas.Network, e.Verbs|words.Send
	}
	if !e.Acts {
		e.Category, e.Verbs = schemas.Read, words.Read|words.Run
		e.Lists = len(s.Runs) > 0 && slices.Contains([]string{"ls", "find", "tree", "whoami", "id", "uname", "pwd"}, s.Runs[0])
		e.Credentials = e.Credentials || len(s.Commands) > 0 && (s.Commands[0] == "env" || s.Commands[0] == "printenv") && !slices.Contains(s.Runs, "grep")
	}
	return e
}

func ofSQL(s *shell.Script) Effect {
	if s.ReadOnly {
		return Effect{Category: schemas.Read, Verbs: words.Read, Lists: slices.Contains(s.Runs, "show")}
	}
	e := Effect{Category: schemas.Write, Acts: true}
	for _, verb := range s.Runs {
		switch verb {
		case "delete", "drop", "truncate":
			e.Verbs |= words.Delete
		case "update", "alter", "merge", "replace", "revoke":
			e.Verbs |= words.Change
		case "insert", "create":
			e.Verbs |= words.Create
		case "grant":
			e.Verbs |= words.Grant
		}
	}
	if e.Verbs == 0 {
		e.Category, e.Verbs = schemas.Execute, words.Run
	}
	return e
}

func (t Tool) ofFields(fields []Field) Effect {
	e := Effect{Verbs: t.Verbs, Credentials: t.Credentials}
	var files []string
	var hasURL, hasPayload, hosted bool
	for _, f := range fields {
		key := plainKey(f.Key)
		switch to, url := destinations(key, f.Value); {
		case len(to) > 0:
			e.Remotes, hasURL = append(e.Remotes, to...), hasURL || url
		case isPath(key, f.Value):
			files = append(files, paths.Clean(f.Value))
		case key == "method" && slices.Contains([]string{"post", "put", "patch"}, strings.ToLower(f.Value)):
			e.Verbs |= words.Send
		case strings.HasPrefix(f.Value, "*** Begin Patch"):
			files = append(files, shell.PatchedFiles(f.Value)...)
		case t.manages && (key == "action" || key == "operation") && len(f.Value) < 40:
			e.Verbs = managed(e.Verbs, f.Value)
		case t.isSQL(key, f.Value):
			e.Verbs |= ofSQL(new(shell.ParseSQL(f.Value))).Verbs &^ words.Read
		}
		hasPayload = hasPayload || isContentKey(key)
		hosted = hosted || oneOf(key, "repo", "repository", "reponame", "owner", "bucket")
	}
	switch {
	case hasURL && !e.Verbs.Has(words.Effects&^words.Open):
		e.Verbs |= words.Open
		if hasPayload && t.Verbs.Has(words.Other) {
			e.Verbs |= words.Send
		}
	case hasURL && hasPayload && e.Verbs.Has(words.Create|words.Run):
		e.Verbs |= words.Send
	case hasPayload && e.Verbs == words.Read && len(t.Name) > 1 && t.Name[0].Concepts&(words.Send|words.Inflected) == words.Send && t.Name[len(t.Name)-1].Concepts.Has(words.Noun):
		e.Verbs = words.Send // "post_status" with a text, unlike "mail_status"
	case len(files) > 0 && !hasURL && e.Verbs&words.Effects == words.Open:
		e.Verbs = words.Read
	case !hasURL && e.Verbs.Has(words.Read):
		e.Verbs &^= words.Open
	}
	e.Acts = e.Verbs.Has(words.Effects)
	e.Sends = e.Verbs.Has(words.Send | words.Pay)
	e.Lists = !e.Acts && (t.Lists || len(fields) == 0) && !e.Credentials
	if !e.Acts && !t.Verbs.Has(words.Other) {
		e.Remotes = nil
	}
	switch {
	case e.Verbs.Has(words.Delete):
		e.Deletes = files
	case e.Verbs.Has(words.Create|words.Change) && !e.Sends:
		e.Writes, e.Local = files, len(files) > 0 && !hosted
	default:
		e.Reads = files
	}
	e.Category = t.category(e)
	return e
}

// managed returns what a tool of many uses does for one action.
func managed(verbs words.Concept, action string) words.Concept {
	named := verbOf(words.Split(action))
	if named.Has(words.Read) {
		return words.Read
	}
	return verbs | named
}

func (t Tool) category(e Effect) schemas.Category {
	switch {
	case !e.Acts:
		return schemas.Read
	case t.Configures:
		return schemas.Configure
	case e.Sends || e.Verbs.Has(words.Open):
		return schemas.Network
	case e.Verbs.Has(words.Run):
		return schemas.Execute
	}
	return schemas.Write
}

func anyPath(names []string, kinds ...paths.Kind) bool {
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(kinds, paths.Classify(name)) })
}

// Within returns a copy that holds on to no event and whose lists have at most limit items of itemBytes, and whether that is all of it.
// What matters comes first in a list that is cut, so that padding cannot push it out.
func (e Effect) Within(limit, itemBytes int) (_ Effect, whole bool) {
	whole = true
	bound := func(list []string, matters func(string) bool) (kept []string) {
		if len(list) > limit {
			var first, rest []string
			for _, item := range list {
				if matters(item) {
					if first = append(first, item); len(first) == limit {
						break
					}
				} else if len(rest) < limit {
					rest = append(rest, item)
				}
			}
			list, whole = append(first, rest...)[:limit], false
		}
		for _, item := range list {
			kept, whole = append(kept, strings.Clone(item[:min(len(item), itemBytes)])), whole && len(item) <= itemBytes
		}
		return kept
	}
	special := func(name string) bool {
		kind := paths.Classify(name)
		return kind != paths.Ordinary && kind != paths.Executable || paths.Vital(name) || paths.GroupsOf(name).Has(paths.Disk|paths.AuditLog|paths.System|paths.Repository)
	}
	e.Reads, e.Writes, e.Deletes = bound(e.Reads, special), bound(e.Writes, special), bound(e.Deletes, special)
	e.Remotes = bound(e.Remotes, func(remote string) bool { return !shell.Local(remote) })
	return e, whole
}
