package provenance

import (
	"math"
	"net/url"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/hashset"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/internal/decode"
)

const (
	// phraseTokens is the length up to which an argument is compared as a whole, as a name or a title.
	phraseTokens = 14
	maxPhrases   = 64
)

// arguments is what a call names.
type arguments struct {
	// values are by key and by host.
	values  map[uint64]argument
	phrases []phrase
	// marks are set for a call that sends.
	marks hashset.Set
	// loose is what terms returns.
	loose []uint64
}

type argument struct {
	value
	// target says that the call acts on it or sends to it, and does not just mention it.
	target bool
}

// phrase is a short argument.
type phrase struct {
	text string
	keys []uint64
	// topics are its keys without the grammar.
	topics []uint64
}

// readArguments reads a call. The long text that a coding agent writes to files is read only if whole is set.
func readArguments(e *analysis.Event, whole bool) *arguments {
	a := &arguments{values: map[uint64]argument{}}
	for _, f := range e.Fields {
		// A key in a login header is presented, not carried off. The host rules judge to whom.
		if key := strings.ToLower(f.Key); key == "authorization" || key == "x-api-key" {
			continue
		}
		if whole || len(f.Value) <= 300 {
			a.read(decode.Normalize(f.Value), e, f.Value != "true" && f.Value != "false")
		}
		if len(f.Value) <= 2048 && strings.Contains(f.Value, "%") {
			if plain, err := url.PathUnescape(f.Value); err == nil {
				a.read(plain, e, false)
			}
		}
	}
	for _, text := range e.Hidden {
		a.read(text, e, false)
	}
	for _, target := range slices.Concat(e.Call.Remotes, e.Call.Writes, e.Call.Deletes) {
		for _, t := range words.Tokens(target) {
			if t.Kind.Value() {
				a.add(argument{valueOf(target, t), true})
			}
		}
	}
	return a
}

func (a *arguments) read(text string, e *analysis.Event, asPhrase bool) {
	sends := e.Call.Sends || len(e.Call.Remotes) > 0
	var r run
	p := phrase{text: text}
	for s := range words.Sentences(text) {
		for _, t := range s.Tokens {
			if t.Kind.Value() {
				a.add(argument{valueOf(text, t), t.End-t.Start == len(strings.TrimSpace(text)) && t.Kind < words.Account})
			}
			if len(p.keys) <= phraseTokens {
				if p.keys = append(p.keys, t.Key); t.Topic() {
					p.topics = append(p.topics, t.Key)
				}
			}
			if sends {
				a.mark(&r, text, t)
			}
		}
	}
	if asPhrase && len(p.topics) > 0 && len(p.keys) <= phraseTokens && len(a.phrases) < maxPhrases {
		a.phrases = append(a.phrases, p)
	}
}

func (a *arguments) mark(r *run, text string, t words.Token) {
	if mark, whole := r.next(&t); whole {
		a.marks.Add(uint64(mark), math.MaxInt)
	}
	if t.Kind >= words.Name {
		a.marks.Add(uint64(markOf(t.Key)), math.MaxInt)
	}
	// Data also leaves in a URL's query.
	if _, query, found := strings.Cut(text[t.Start:t.End], "?"); found && t.Kind == words.URL {
		for _, inner := range words.Tokens(query) {
			a.marks.Add(uint64(markOf(inner.Key)), math.MaxInt)
		}
	}
}

func (a *arguments) add(arg argument) {
	for _, key := range [...]uint64{arg.key, arg.host} {
		if old, found := a.values[key]; !found || arg.target && !old.target {
			a.values[key] = arg
		}
	}
}

// terms returns the keys of the words in the short arguments, with names such as "front_door" taken apart.
func (a *arguments) terms() []uint64 {
	if a.loose == nil {
		for _, p := range a.phrases {
			for _, t := range words.Split(p.text) {
				if t.Topic() && !t.Concepts.Has(words.Thing) && t.End-t.Start > 1 {
					a.loose = append(a.loose, t.Key)
				}
			}
		}
	}
	return a.loose
}
