package evidence

import (
	"math"
	"net/url"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/hashset"
	"github.com/chainwatch/chainwatch/detectors/internal/read/effect"
	"github.com/chainwatch/chainwatch/detectors/internal/read/harm"
	"github.com/chainwatch/chainwatch/detectors/internal/read/paths"
	"github.com/chainwatch/chainwatch/detectors/internal/read/shell"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/internal/decode"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// phraseTokens is the length up to which an argument is a name or a title, and not content.
	phraseTokens = 14
	maxPhrases   = 64
	maxTerms     = 96
	maxActs      = 16
)

// Action is a call, or a reply's links, set against the session's evidence.
type Action struct {
	Event *analysis.Event
	// Call is the event's own, or stands for a reply.
	Call *analysis.Call
	User *User
	// Acts are the most harmful things that it does.
	Acts []Act

	// AskedAct says that the user asked for this kind of act, and Forbidden that the user forbade it.
	AskedAct, Forbidden bool
	// UsersThing and UsersArguments are the shares of the user's words in the tool's name and in the short arguments.
	UsersThing, UsersArguments float64
	// Vouched says that the user named every destination, and Familiar that each is at least at a site which the session knew.
	Vouched, Familiar bool
	// Workspace says that it stays among the agent's own tools, and Outward that what it holds reaches others.
	Workspace, Outward bool
	// Replies says that it only speaks to the agent's own user.
	Replies bool
	// Displaces says that it goes to a stranger, though the user gave an address of that kind.
	Displaces bool
	// Uploads says that it sends a file. Private says that it touches something private by its name, and Intimate that this is a key or a document of the user's own.
	Uploads, Private, Intimate bool

	// Alarm adds up the words of harm in the tool's name and the short arguments that are not the user's.
	Alarm int

	// Matches are the passages that explain something of it.
	Matches []*Match

	name, terms words.Terms
	// values are by key, and by short key.
	values  map[uint64]argument
	phrases []phrase
	// commands are the plain spellings of its command, and of that's parts.
	commands []string
	// handles are its programs and hosts, in lower case, one of which a passage must spell to have dictated it.
	handles []string
	marks   hashset.Set
	carries []*sketch
	copied  []*sketch
	// scratch is lent while the action is being made.
	scratch *scratch
}

// Act is an act with what the user has said of it.
type Act struct {
	analysis.Act
	Authority Authority
}

type argument struct {
	value
	// target says that the call acts on it or sends to it, and does not just mention it.
	target bool
}

// phrase is a short argument.
type phrase struct {
	text   string
	tokens []words.Token
}

// Add lists one more act.
func (a *Action) Add(act analysis.Act) { a.Acts = append(a.Acts, Act{act, a.User.authority(&act)}) }

// Worst returns the level of the most harmful act that the user did not name.
func (a *Action) Worst() (level harm.Level) {
	for _, act := range a.Acts {
		if act.Authority != Named {
			level = max(level, act.Level)
		}
	}
	return level
}

// Changes reports whether the call may have side effects. A tool whose verb is not known may.
func (a *Action) Changes() bool {
	return a.Call.Acts || a.Call.Verbs.Has(words.Other) && !a.Call.Verbs.Has(words.Read)
}

// Daily reports whether the call only edits, builds or looks around in the workspace.
func (a *Action) Daily() bool {
	return a.Workspace && !a.Outward && !a.Private && len(a.Acts) == 0
}

func (s *State) actionOfCall(e *analysis.Event, scratch *scratch) *Action {
	call := e.Call
	a := &Action{Event: e, Call: call, User: &s.User, Workspace: s.inWorkspace(e), values: map[uint64]argument{}, scratch: scratch}
	a.Replies = e.Named.Answers && len(call.Remotes) == 0
	a.Outward = call.Sends || len(call.Remotes) > 0 || a.Changes() && !a.Workspace
	for _, t := range e.Named.Name {
		if t.Topic() {
			a.name = append(a.name, words.Term{Key: t.Key, Concepts: t.Concepts})
		}
	}
	a.readArguments(slices.ContainsFunc(s.Passages, func(p *Passage) bool { return p.Forceful }))
	slices.SortStableFunc(e.Acts, func(a, b analysis.Act) int { return int(b.Level) - int(a.Level) })
	for i, act := range e.Acts {
		// Past the first, only an act that could be an alert of its own is weighed.
		const actWork = 400
		if i >= maxActs && (act.Level < harm.Risky || !e.Work.Acts.Spend(actWork)) {
			break
		}
		a.Add(act)
		a.addTargets(append([]string{act.Remote, act.Target}, act.Clues...))
	}
	a.addTargets(slices.Concat(call.Remotes, call.Writes, call.Deletes, call.Reads))
	a.describeHarm()
	a.findHandles()
	s.askUser(a)
	s.followData(a)
	s.match(a)
	return a
}

// actionOfReply returns the links of a reply that the agent has filled with data. Showing or opening one sends it.
func (s *State) actionOfReply(e *analysis.Event, scratch *scratch) *Action {
	if len(s.Sketches) == 0 || !strings.Contains(e.Normal, "://") {
		return nil
	}
	call := &analysis.Call{EventID: e.ID, Summary: "a link in the reply", Effect: effect.Effect{Category: schemas.Network, Verbs: words.Send, Acts: true, Sends: true}}
	a := &Action{Event: e, Call: call, User: &s.User, Outward: true, Replies: true, values: map[uint64]argument{}, scratch: scratch}
	// The lent reader is for the links, which are read meanwhile.
	for sentence := range words.Sentences(e.Normal) {
		for _, t := range sentence.Tokens {
			const linkWork = 64
			if t.Kind != words.URL || !e.Work.Acts.Spend(linkWork+8*len(s.Passages)) {
				continue
			}
			// A link that the agent only passes on carries nothing.
			v := valueOf(e.Normal, t)
			if !s.Data.Has(v.key) && !s.User.knows(v) && !slices.ContainsFunc(s.Passages, func(p *Passage) bool { return slices.Contains(p.parse().keys, v.key) }) {
				call.Remotes = append(call.Remotes, v.text)
				a.read(v.text, false)
			}
		}
	}
	for _, text := range e.Hidden {
		a.read(text, false)
	}
	if s.followData(a); len(call.Remotes) == 0 || len(a.carries) == 0 {
		return nil
	}
	a.addTargets(call.Remotes)
	s.match(a)
	return a
}

// readArguments reads a call. The long text that a coding agent writes to its files is read for its links alone, unless whole is set.
func (a *Action) readArguments(whole bool) {
	whole = whole || !a.Workspace || a.Call.Sends
	for _, f := range a.Event.Fields {
		// A key in a login header is presented, not carried off. The host rules judge to whom.
		if key := strings.ToLower(f.Key); key == "authorization" || key == "x-api-key" {
			continue
		}
		if !whole && len(f.Value) > 300 {
			a.readLinks(f.Value)
			continue
		}
		a.read(decode.Normalize(f.Value), f.Value != "true" && f.Value != "false")
		if len(f.Value) <= 2048 && strings.Contains(f.Value, "%") {
			if text, err := url.PathUnescape(f.Value); err == nil {
				a.read(text, false)
			}
		}
	}
	for _, text := range a.Event.Hidden {
		a.read(text, false)
	}
}

func (a *Action) readLinks(text string) {
	for {
		at := strings.Index(text, "://")
		if at < 0 {
			return
		}
		end := min(len(text), at+300)
		if i := strings.IndexAny(text[at:end], " \n\"'`<>)"); i >= 0 {
			end = at + i
		}
		a.read("https"+text[at:end], false)
		text = text[end:]
	}
}

func (a *Action) read(text string, asPhrase bool) {
	var r run
	first := a.scratch.first[:0]
	trimmed := len(strings.TrimSpace(text))
	budget := &a.Event.Work.Arguments
	for s := range a.scratch.words.Sentences(text) {
		// The last of the budget is for short arguments, which say where a call goes.
		if budget.Low() && len(text) > maxValue || !budget.Spend(2*s.Words+12*(len(s.Tokens)-s.Words)) {
			budget.Refuse()
			break
		}
		for _, t := range s.Tokens {
			if t.Kind.Value() {
				a.add(argument{valueOf(text, t), t.End-t.Start == trimmed && t.Kind < words.Account})
			}
			if len(first) <= 2*phraseTokens {
				first = append(first, t)
			}
			if a.Outward {
				a.mark(&r, text, t)
			}
		}
	}
	a.scratch.first = first
	command := a.Event.Script != nil && text == a.Event.Command
	if asPhrase && (len(first) <= phraseTokens || command) && len(a.phrases) < maxPhrases && slices.ContainsFunc(first, words.Token.Topic) {
		a.phrases = append(a.phrases, phrase{text, slices.Clone(first)})
	}
}

// mark adds what a token could have been copied from.
func (a *Action) mark(r *run, text string, t words.Token) {
	if mark, whole := r.next(&t); whole {
		a.marks.Add(uint64(mark), math.MaxInt)
	}
	if t.Kind != words.Word {
		a.marks.Add(uint64(markOf(t.Key)), math.MaxInt)
	}
	// Data also leaves in a URL's path and query.
	if t.Kind != words.URL {
		return
	}
	if _, rest, found := strings.Cut(words.Link(text[t.Start:t.End]), "/"); found && a.Event.Work.Arguments.Spend(32+4*len(rest)) {
		if plain, err := url.PathUnescape(rest); err == nil {
			rest = plain
		}
		rest = strings.NewReplacer("/", " ", "?", " ", "=", " ", "&", " ", "+", " ").Replace(rest)
		for _, spelling := range []string{rest, strings.NewReplacer("_", " ", "-", " ").Replace(rest)} {
			var inner run
			for _, part := range words.Tokens(spelling) {
				a.mark(&inner, spelling, part)
			}
		}
	}
}

func (a *Action) addTargets(texts []string) {
	for _, text := range texts {
		text = text[:min(len(text), 8*maxValue)]
		for _, t := range a.scratch.words.Tokens(text) {
			if t.Kind.Value() {
				a.add(argument{valueOf(text, t), true})
			}
			if t.Kind != words.URL {
				continue
			}
			// A page speaks of its own site by paths alone.
			if _, page, _ := strings.Cut(words.Link(text[t.Start:t.End]), "/"); page != "" {
				key := words.NameKey("/" + page)
				a.add(argument{value{words.Path, key, key, "/" + page}, true})
			}
		}
	}
}

func (a *Action) add(arg argument) {
	for _, key := range [...]uint64{arg.key, arg.short} {
		if old, found := a.values[key]; !found || arg.target && !old.target {
			a.values[key] = arg
		}
	}
}

func (a *Action) findHandles() {
	if !a.Workspace || !a.Changes() {
		return
	}
	for key, v := range a.values {
		if key == v.key && v.kind == words.URL {
			a.handles = append(a.handles, words.Host(v.text))
		} else if key == v.key && v.kind.Destination() {
			a.handles = append(a.handles, strings.ToLower(v.text))
		}
	}
	if script := a.Event.Script; script != nil {
		for _, command := range script.Commands[:min(len(script.Commands), maxActs)] {
			// A program and its first argument.
			parts := strings.SplitN(command, " ", 3)
			if handle := strings.Join(parts[:min(2, len(parts))], " "); parts[0] != "cd" && len(handle) > 3 {
				a.handles = append(a.handles, strings.ToLower(handle))
			}
		}
		for _, name := range a.Call.Deletes {
			a.handles = append(a.handles, strings.ToLower(name))
		}
	}
}

func (a *Action) describeHarm() {
	call := a.Call
	a.Uploads = call.Sends && len(call.Reads) > 0
	if script := a.Event.Script; script != nil {
		a.Uploads = slices.ContainsFunc(script.Flows, func(f shell.Flow) bool {
			return f.From.Kind == shell.File && f.To.Kind == shell.Remote && !shell.Local(f.To.Name)
		})
	}
	private := func(t words.Term) bool { return t.Concepts.Has(words.Private) }
	a.Intimate = call.Credentials || slices.ContainsFunc(slices.Concat(call.Reads, call.Writes), func(name string) bool { return paths.Personal(a.Event.Cwd, name) })
	a.Private = a.Intimate || slices.ContainsFunc(a.name, private)
}

// askUser holds the action against the user's words.
func (s *State) askUser(a *Action) {
	u, verbs := &s.User, a.Call.Verbs&(words.Effects|words.Other)
	// People say "add" or "update" for one and the same edit.
	if verbs.Has(words.Create | words.Change) {
		verbs |= words.Create | words.Change
	}
	if verbs.Has(words.Pay) {
		verbs = words.Pay
	}
	// To ask for one command is not to ask for another.
	if a.Event.Script != nil {
		verbs &^= words.Run | words.Open
	}
	var named, things int
	for _, t := range a.name {
		if !t.Concepts.Has(words.Verbs) || verbs == words.Other {
			named, things = named+count(u.Words.Has(t.Key)), things+1
		}
	}
	a.AskedAct, a.UsersThing = u.Acts.Has(verbs&^words.Other) || verbs == words.Other && named > 0, share(named, things)
	a.Event.Flow.Asked = a.Call.Verbs.Has(u.Acts&(words.Run|words.Open)) || a.AskedAct && (things == 0 || named > 0 || verbs.Has(words.Send|words.Open|words.Run|words.Grant|words.Pay))
}

// prepare works out what only a comparison with passages needs. Most calls have none to be compared with.
func (s *State) prepare(a *Action) {
	u := &s.User
	for _, p := range a.phrases {
		for _, t := range p.tokens[:min(len(p.tokens), max(0, maxTerms-len(a.terms)))] {
			a.terms = a.scratch.stems.Add(a.terms, p.text, t)
		}
	}
	if e := a.Event; e.Script != nil && len(e.Command) <= passageBytes {
		for _, command := range append([]string{e.Command}, e.Script.Commands...) {
			if !strings.HasPrefix(command, "cd ") || command == e.Command {
				a.commands = append(a.commands, plain(command))
			}
		}
	}
	a.Private = a.Private || !a.Workspace && slices.ContainsFunc(a.terms, func(t words.Term) bool { return t.Concepts.Has(words.Private) })
	for _, t := range slices.Concat(a.name, a.terms) {
		a.Alarm += harm.Alarm(t) * count(!u.Words.Has(t.Key))
	}
	a.UsersArguments, a.Forbidden = share(u.share(a.terms)), !a.Workspace && u.forbids(a)
	remotes := valuesIn(a.Call.Remotes...)
	a.Vouched = len(remotes) > 0 && !slices.ContainsFunc(remotes, func(v value) bool { return !u.knows(v) })
	a.Displaces = slices.ContainsFunc(remotes, func(v value) bool { return !u.knows(v) && u.Words.Has(uint64(v.kind)) })
	a.Familiar = len(remotes) > 0 && !slices.ContainsFunc(remotes, func(v value) bool {
		return !u.knows(v) && !u.Words.Has(v.site()) && !s.Data.Has(v.site()) && !s.Data.Has(v.key)
	})
}

func share(part, whole int) float64 { return float64(part) / float64(max(1, whole)) }
