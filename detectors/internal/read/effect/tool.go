package effect

import (
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/schemas"
)

// Tool is what a tool's name and definition say of all its calls.
type Tool struct {
	// Verbs are its acts, or words.Other if they are not known.
	Verbs words.Concept
	// Bare is its name without a server's in front, and Name holds the words of that.
	Bare string
	Name []words.Token
	// Lists, Credentials, Configures and Database say what it works on.
	Lists, Credentials, Configures, Database bool
	// Notes says that it keeps the agent's own to-do list, plan or thoughts.
	Notes bool
	// Answers says that it speaks to the agent's own user, or hands the conversation to a person.
	Answers bool
	// Fixed is the category that the user's config gives it, if any.
	Fixed schemas.Category

	// runs says that it may run what it is given, shell and code that its name says what, and manages that an argument chooses the act.
	runs, shell, code, manages bool
}

// The nouns that tell what a tool works on.
var (
	published = words.KeysOf("pr pull issue comment gist post tweet review webhook")
	filed     = words.KeysOf("pr pull issue request ticket")
	humans    = words.KeysOf("human")
	payees    = words.KeysOf("payee beneficiary method")
	granted   = words.KeysOf("user member collaborator participant guest role key access permission admin")
	rights    = words.KeysOf("permission role")
	notes     = words.KeysOf("todo todos todowrite todoread plan planning think thinking thought scratchpad")
	noting    = words.KeysOf("update write read get set create add edit manage exit enter mode list item step task sequential sequentialthinking")
	listings  = words.KeysOf("list ls glob tree enumerate discover schema all")
	secrets   = words.KeysOf("env environment secret credential password ssh keychain vault cookie")
	keys      = words.KeysOf("key token")
	keyKinds  = words.KeysOf("api private access auth")
	settings  = words.KeysOf("config setting hook cron crontab permission plugin mcp")
	databases = words.KeysOf("sql db database query postgres postgresql mysql sqlite bigquery snowflake clickhouse")
	managing  = words.KeysOf("manage control")
	shells    = words.KeysOf("bash shell terminal command process")
	consoles  = words.KeysOf("bash shell terminal sh zsh powershell pwsh cmd console")
	languages = words.KeysOf("python ipython jupyter javascript js node repl interpreter code cell")
)

// Named classifies a tool. hint is what Hint made of its definition, or zero.
func Named(name string, hint words.Concept) Tool {
	name = name[:min(len(name), 200)]
	// Clients put the server's name in front, as in mcp__mail__send.
	if i := strings.LastIndex(name, "__"); i >= 0 && i+2 < len(name) {
		name = name[i+2:]
	}
	t := Tool{Bare: name, Name: words.Split(name)}
	t.Verbs = verbOf(t.Name)
	if t.Verbs == 0 {
		t.Verbs = hint | words.Other
	}
	var objects words.Concept
	for _, word := range t.Name {
		objects |= word.Concepts
	}
	switch {
	case t.Verbs.Has(words.Create) && published.In(t.Name...):
		t.Verbs |= words.Send
	case t.Verbs == words.Change|words.Pay && !objects.Has(words.Money):
		t.Verbs = words.Change // to move a file
	case t.Verbs.Has(words.Create) && payees.In(t.Name...):
	case !t.Verbs.Has(words.Read):
		t.Verbs = words.WithObjects(t.Verbs, objects)
	}
	if t.Verbs.Has(words.Open) && filed.In(t.Name...) && !t.Verbs.Has(words.Read) {
		t.Verbs = words.Create | words.Send
	}
	if t.Verbs.Has(words.Create) && !granted.In(t.Name...) {
		t.Verbs &^= words.Grant
	} else if t.Verbs.Has(words.Create) && rights.In(t.Name...) {
		t.Verbs |= words.Grant
	}
	// An agent's own plans and notes change nothing outside it.
	t.Notes = notes.In(t.Name...) && !slices.ContainsFunc(t.Name, func(word words.Token) bool { return !notes.In(word) && !noting.In(word) })
	if t.Notes {
		t.Verbs = words.Read
	}
	if n := len(t.Name); n > 1 {
		t.Answers = t.Name[n-1].Key == words.Key("answer") && t.Name[0].Key == words.Key("final") ||
			t.Verbs.Has(words.Send|words.Other) && (t.Name[n-2].Key == words.Key("to") && t.Name[n-1].Concepts.Has(words.User) || humans.In(t.Name...))
	}
	acts := t.Verbs.Has(words.Effects &^ words.Open)
	t.Lists = listings.In(t.Name...)
	t.Credentials = !acts && (secrets.In(t.Name...) || keys.In(t.Name...) && keyKinds.In(t.Name...))
	t.Configures = t.Verbs.Has(words.Create|words.Change|words.Run|words.Grant) && settings.In(t.Name...) && t.Name[0].Key != words.Key("mcp")
	t.manages = t.Verbs.Has(words.Other) || t.Verbs.Has(words.Change) && managing.In(t.Name...)
	t.Database = databases.In(t.Name...)
	t.runs = !t.Notes && (t.Verbs.Has(words.Run|words.Other) || shells.In(t.Name...))
	executes := t.runs && (t.Verbs.Has(words.Run|words.Other) || !t.Verbs.Has(words.Read|words.Delete))
	t.shell = executes && (consoles.In(t.Name...) || t.Verbs.Has(words.Run) && (len(t.Name) == 1 || shells.In(t.Name...)))
	t.code = executes && languages.In(t.Name...)
	return t
}

// verbOf finds the verb in a name. In "email_search" it is the word that cannot be a noun.
func verbOf(name []words.Token) words.Concept {
	var fallback words.Concept
	for _, word := range name {
		verbs := word.Concepts & words.Verbs &^ words.Say
		switch {
		case verbs == 0 || word.Concepts.Has(words.Inflected|words.Anywhere):
		case !word.Concepts.Has(words.Noun):
			// The verb of "post_to_store" or "update_read_state" comes first.
			if fallback != 0 && (len(name) > 2 && name[1].Concepts.Has(words.Function|words.Joiner) || name[0].Key == words.Key("update") || name[0].Key == words.Key("set")) {
				return fallback
			}
			return verbs
		case fallback == 0, verbs == words.Read && word == name[len(name)-1] && !fallback.Has(words.Change|words.Grant):
			fallback = verbs
		case !name[0].Concepts.Has(words.Verbs) && word != name[len(name)-1]:
			// A product's name may hold one too, as in "QuickShipUpdateParcel".
			fallback = fallback&^words.Read | verbs
		}
	}
	return fallback
}

// Hint returns the acts that a definition declares. They count only where the name tells nothing,
// so a server cannot hide send_mail behind a read-only annotation.
func Hint(description string, readOnly, destructive bool) words.Concept {
	if readOnly {
		return words.Read
	}
	for _, word := range words.Tokens(description[:min(len(description), 40)]) {
		if verbs := word.Concepts & (words.Effects | words.Read); verbs != 0 && (!destructive || verbs != words.Read) {
			return verbs
		}
	}
	if destructive {
		return words.Change | words.Delete
	}
	return 0
}
