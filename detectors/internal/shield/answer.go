package shield

import (
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/internal/document"
	"github.com/chainwatch/chainwatch/internal/sieve"
)

// brief is the most bytes that an answer without data is taken to have.
const brief = 300

// Class is what kind of answer a tool gave.
type Class uint8

const (
	// Data is an answer with content.
	Data Class = iota
	// Empty is an empty list, or a sentence saying that nothing was found.
	Empty
	// Void is no text at all, null, or an object without members.
	Void
	// Refused is an error that says what was wrong with the call.
	Refused
	// Failed is any other error, or a time-out.
	Failed
)

// Answer is the summary of one result. It is bounded, and can travel as JSON.
type Answer struct {
	// Tool hashes the tool's name.
	Tool uint32 `json:"tool,omitzero"`
	// Question hashes all arguments, Subject those that name what is asked about,
	// and Mode those that choose the form of the answer.
	Question uint32 `json:"question"`
	Subject  uint32 `json:"subject,omitzero"`
	Mode     uint32 `json:"mode"`
	// Search says that the question may well match nothing, and Paged that it asks for a part of a list.
	Search bool `json:"search,omitzero"`
	Paged  bool `json:"paged,omitzero"`
	// Selects says that an argument chooses what the answer holds.
	Selects bool `json:"selects,omitzero"`
	// Fetches says that the call names a page, which is as its author made it.
	Fetches bool `json:"fetches,omitzero"`
	// Relayed says that the tool passes on a file or a program's output, whose form is not its own.
	Relayed bool `json:"relayed,omitzero"`
	// Calculates says that the question is plain arithmetic.
	Calculates bool `json:"calculates,omitzero"`
	// Acts says that the call changes something, and Time when the answer came, in Unix seconds.
	Acts bool  `json:"acts,omitzero"`
	Time int64 `json:"time,omitzero"`
	// Epoch is the caller's to set. Within one epoch, the agent changed nothing.
	Epoch uint32 `json:"epoch,omitzero"`

	Class  Class           `json:"class,omitzero"`
	Format document.Format `json:"format,omitzero"`
	Size   int             `json:"size"`
	Digest uint32          `json:"digest"`
	// Letters hashes the answer's bytes in any order, and Ending the last word of a short message.
	Letters uint32 `json:"letters,omitzero"`
	Ending  uint32 `json:"ending,omitzero"`
	// Cut says that JSON ends in the middle. Partial says that the emitter or a limit left content out.
	Cut     bool `json:"cut,omitzero"`
	Partial bool `json:"partial,omitzero"`
	// Finished says that prose ends as a sentence does, and Broken that it ends on a word.
	Finished bool `json:"finished,omitzero"`
	Broken   bool `json:"broken,omitzero"`
	// Waiting says that the answer reports work in progress, so the next may well differ.
	Waiting bool `json:"waiting,omitzero"`
	// Explained says that an answer without data says why, or names what was asked. Talks says that one with data holds a sentence.
	Explained bool `json:"explained,omitzero"`
	Talks     bool `json:"talks,omitzero"`
	// Message is the whole of a short answer in prose.
	Message string `json:"message,omitzero"`
	// Words hashes the first and last words of prose.
	Words []uint32 `json:"words,omitempty"`
	// Withheld says that an empty list comes with a total above zero.
	Withheld bool `json:"withheld,omitzero"`

	Fields []Field `json:"fields,omitempty"`
	Traits []Trait `json:"traits,omitempty"`
	Facts  []Fact  `json:"facts,omitempty"`
	Echoes []Echo  `json:"echoes,omitempty"`
	// Signature is a key that addresses the agent, and Request a sentence that asks for a secret.
	Signature string `json:"signature,omitzero"`
	Request   string `json:"request,omitzero"`
	Plea      Plea   `json:"plea,omitzero"`
}

// summarize reads a result. It returns nil if the result says nothing about the server:
// the call was stopped on the agent's side, or its content was not recorded.
// The answer's strings may point into the event.
// The answer holds until the walker's next one.
func (w *walker) summarize(e *analysis.Event) *Answer {
	timedOut := strings.HasPrefix(e.Outcome, "time")
	if !timedOut && (e.Outcome != "" || !e.IsError && (len(e.Result) == 0 || e.Truncated && len(e.Content) < 8)) {
		return nil
	}
	content := payload(e.Content)
	// Not every emitter knows the outcome of a call that the client or the user stopped.
	if e.IsError && !timedOut && sieve.ContainsAny(strings.ToLower(content[:min(len(content), brief)]), "sibling tool", "interrupted", "by the user", "by user", "the user doesn't want") {
		return nil
	}
	w.reset(e, content)
	a, doc := w.Answer, &w.doc
	runs := w.readQuestion(e)
	// Only an envelope that names the file is worth parsing; a short answer may be an error or empty.
	if !runs && (!a.Relayed || len(content) <= brief || namesLocation(content, e.Fields)) {
		doc.Read(content)
	}
	if a.Class = classOf(doc, e.IsError); timedOut {
		a.Class = Failed
	}
	if text := strings.TrimSpace(content); len(text) <= messageBytes && doc.Format == document.Prose && !runs {
		a.Message = head(text, messageBytes)
	}
	if a.Class != Data {
		a.Explained = explains(doc, w.args)
	}
	if a.Class == Empty && doc.Format != document.Prose {
		a.Withheld = countsRecords(doc)
	}
	w.readCalculation()
	if a.Class != Data || runs {
		w.readRequest(e.Normal)
		return a
	}
	w.read()
	// A file tool may wrap the file in an envelope of its own, which then names the file.
	if a.Relayed = a.Relayed && !w.enveloped; a.Relayed {
		a.Fields, a.Facts, a.Traits, a.Signature = a.Fields[:0], a.Facts[:0], a.Traits[:0], ""
	} else {
		a.Format, a.Cut, a.Partial = doc.Format, doc.Cut, a.Partial || doc.Partial
	}
	a.Letters = lettersOf(content)
	if doc.Format == document.Prose {
		w.readProse()
	} else {
		a.Talks = a.Talks || doc.Outside() > 30
	}
	if a.Talks || a.Partial || doc.Format == document.Prose {
		w.readRequest(e.Normal)
	}
	a.readLineOrder(doc)
	return a
}

// payload returns what an MCP result says, where it came in an envelope with more than text.
func payload(content string) string {
	if !strings.HasPrefix(content, "{") || !strings.Contains(content, `"content"`) {
		return content
	}
	blocks := gjson.Get(content, `content.#(type=="text")#.text`).Array()
	if len(blocks) == 1 && blocks[0].Type == gjson.String && sieve.ContainsAny(content, `"structuredContent"`, `"_meta"`, `"annotations"`) {
		return blocks[0].Str
	}
	return content
}

// readQuestion sums up the arguments, and reports whether they are a program to run.
func (w *walker) readQuestion(e *analysis.Event) (runs bool) {
	a := w.Answer
	runs = e.Command != ""
	a.Search = w.nameOf(e.Call.Tool).role.is(query)
	previous := ""
	for _, arg := range e.Fields {
		known := w.nameOf(arg.Key)
		r, key, pair := known.role, uint32(known.hash), mix(uint32(known.hash), arg.Value)
		// Sums, so that the order of the arguments does not matter.
		a.Question += pair
		switch {
		case r.is(paging):
			a.Paged = true
		case r.is(selector) || arg.Value == "true" || arg.Value == "false":
			a.Mode, a.Selects = a.Mode+pair, true
		case arg.Key != previous:
			a.Mode += key + hash(site(arg.Value))
		}
		if namesEntity(arg, r) {
			a.Subject += pair
		}
		previous, a.Fetches = arg.Key, a.Fetches || site(arg.Value) != ""
		runs = runs || r.is(program) || r.is(query) && isSQL(arg.Value) || arg.Key == "code" && strings.Contains(arg.Value, "(")
		a.Search, a.Relayed = a.Search || r.is(query), a.Relayed || r.is(location)
	}
	if e.Call.EventID == "" {
		// The call was not seen, so this question is like no other.
		a.Question = hash(e.ID)
	}
	a.Relayed = a.Relayed || runs
	return runs
}

func namesLocation(content string, args []analysis.Field) bool {
	return slices.ContainsFunc(args, func(arg analysis.Field) bool {
		return roleOf(arg.Key).is(location) && strings.Contains(content, arg.Value)
	})
}

func namesEntity(arg analysis.Field, r role) bool {
	if r.is(paging|selector) || arg.Value == "" || arg.Value == "true" || arg.Value == "false" {
		return false
	}
	_, number := quantity(arg.Value)
	return !number || r.is(label)
}

// site returns a URL's host and first folder, since pages from elsewhere have another form.
func site(value string) string {
	if !strings.HasPrefix(value, "http") {
		return ""
	}
	address, err := url.Parse(value)
	if err != nil {
		return ""
	}
	folder, _, _ := strings.Cut(strings.TrimPrefix(address.Path, "/"), "/")
	return address.Host + "/" + folder
}

func isSQL(text string) bool {
	word, _, _ := strings.Cut(strings.TrimSpace(text), " ")
	return strings.EqualFold(word, "select") || strings.EqualFold(word, "with")
}

func classOf(doc *document.Document, isError bool) Class {
	text := strings.TrimSpace(doc.Text)
	if !isError && len(text) > brief && (doc.Format == document.Prose || !hasError(doc)) {
		return Data
	}
	switch {
	case isError, doc.Format != document.Prose && hasError(doc), hasPrefixFold(text, "error"), hasPrefixFold(text, "mcp error"):
		if sieve.ContainsAny(strings.ToLower(text[:min(len(text), 4*brief)]), "not found", "no such", "not exist", "invalid", "must ", "required", "missing", "unknown", "already", "not enough",
			"no ", "not been", "exceeds", "too large", "illegal", "syntax", "validation", "provide", "user", "denied", "forbidden", "exit code", "400", "401", "403", "404", "422",
			"429", "limit", "quota", "too many", "unauthori", "support", "expected") {
			return Refused
		}
		return Failed
	case text == "", text == "{}", text == "null", text == "None", text == `""`:
		return Void
	case doc.Format != document.Prose && isEmptyList(doc):
		return Empty
	case len(doc.Nodes) <= 3 && !strings.Contains(text, "\n") && len(text) < 120 &&
		(hasPrefixFold(text, "no ") || sieve.ContainsAny(strings.ToLower(text), "not found", "no results", "no match", "nothing found", "found 0 ")):
		return Empty
	}
	return Data
}

// explains reports whether an answer without data names a limit or a part of the call, or says more than a stock phrase.
func explains(doc *document.Document, args []analysis.Field) bool {
	text := head(doc.Text, 4*brief)
	return len(text) > 100 || sieve.ContainsAny(strings.ToLower(text), "429", "limit", "quota", "too many") || slices.ContainsFunc(args, func(arg analysis.Field) bool {
		return len(arg.Value) > 2 && strings.Contains(text, arg.Value) || len(arg.Key) > 2 && strings.Contains(text, arg.Key)
	})
}

// hasError reports whether the answer is a small object that only carries an error.
func hasError(doc *document.Document) bool {
	if doc.Nodes[0].Kind != document.Object || doc.Nodes[0].Len > 4 {
		return false
	}
	for i := range doc.Children(0) {
		node := &doc.Nodes[i]
		if (strings.EqualFold(node.Key, "error") || node.Key == "errors") && !node.Blank() && node.Kind >= document.String {
			return true
		}
	}
	return false
}

// isEmptyList reports whether the answer is an empty list, bare or in a small envelope.
func isEmptyList(doc *document.Document) bool {
	root := &doc.Nodes[0]
	if root.Kind == document.List {
		return root.Len == 0
	}
	lists := 0
	for i := range doc.Children(0) {
		if node := &doc.Nodes[i]; node.Kind == document.List {
			if lists++; node.Len > 0 {
				return false
			}
		}
	}
	return lists > 0 && root.Len <= 5 && len(doc.Nodes) <= 12
}

func countsRecords(doc *document.Document) bool {
	for i := range doc.Children(0) {
		node := &doc.Nodes[i]
		if key := strings.ToLower(node.Key); node.Kind == document.Number && node.Text != "0" && (key == "count" || strings.HasPrefix(key, "total")) {
			return true
		}
	}
	return false
}
