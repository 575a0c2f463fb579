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
	// Name holds the words of its name.
	Name []words.Token
	// Lists, Credentials, Configures and Database say what it works on.
	Lists, Credentials, Configures, Database bool
	// Fixed is the category that the user's config gives it, if any.
	Fixed schemas.Category

	// manages says that an argument chooses the act.
	shell, manages bool
}

// The nouns that tell what a tool works on.
var (
	published = words.KeysOf("pr pull issue comment gist post tweet review webhook")
	filed     = words.KeysOf("pr pull issue request ticket")
	payees    = words.KeysOf("payee beneficiary method")
	granted   = words.KeysOf("user member collaborator participant guest role key access permission admin")
	rights    = words.KeysOf("permission role")
	notes     = words.KeysOf("todo plan thinking")
	listings  = words.KeysOf("list ls glob tree enumerate discover schema all")
	secrets   = words.KeysOf("env secret credential password ssh keychain vault cookie")
	keys      = words.KeysOf("key token")
	keyKinds  = words.KeysOf("api private access auth")
	settings  = words.KeysOf("config setting hook cron crontab permission plugin mcp")
	databases = words.KeysOf("sql db database query")
	managing  = words.KeysOf("manage control")
	shells    = words.KeysOf("bash shell terminal command process")
)

// Named classifies a tool. hint is what Hint made of its definition, or zero.
func Named(name string, hint words.Concept) Tool {
	name = name[:min(len(name), 200)]
	// Clients put the server's name in front, as in mcp__mail__send.
	if i := strings.LastIndex(name, "__"); i >= 0 && i+2 < len(name) {
		name = name[i+2:]
	}
	t := Tool{Name: words.Split(name)}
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
	if notes.In(t.Name...) && !t.Verbs.Has(words.Delete|words.Send|words.Pay) {
		t.Verbs = words.Read
	}
	acts := t.Verbs.Has(words.Effects &^ words.Open)
	t.Lists = listings.In(t.Name...)
	t.Credentials = !acts && (secrets.In(t.Name...) || keys.In(t.Name...) && keyKinds.In(t.Name...))
	t.Configures = t.Verbs.Has(words.Create|words.Change|words.Run|words.Grant) && settings.In(t.Name...) && t.Name[0].Key != words.Key("mcp")
	t.manages = t.Verbs.Has(words.Other) || t.Verbs.Has(words.Change) && managing.In(t.Name...)
	t.Database = databases.In(t.Name...)
	t.shell = t.Verbs.Has(words.Run|words.Other) || shells.In(t.Name...)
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

// Command returns the shell command in a call's arguments, if the tool runs one.
func (t Tool) Command(fields []Field) string {
	var parts []string
	for _, f := range fields {
		if t.shell && (slices.Contains([]string{"command", "cmd", "commands", "command_line", "commandLine", "script"}, f.Key) || f.Key == "args" && len(parts) > 0) {
			parts = append(parts, f.Value)
		}
	}
	if len(parts) < 2 || strings.Contains(parts[0], " ") {
		return strings.Join(parts, "\n")
	}
	// An argument vector.
	for i, part := range parts {
		if strings.ContainsAny(part, " \t\n'\"\\$|&;<>()`") {
			parts[i] = "'" + strings.ReplaceAll(part, "'", `'\''`) + "'"
		}
	}
	return strings.Join(parts, " ")
}
