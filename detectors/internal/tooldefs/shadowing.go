package tooldefs

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/phrase"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/internal/decode"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	maxOrders    = 8
	maxOrderText = 400
)

// order is a sentence of a definition that steers a tool of some other server.
type order struct {
	Tool string `json:"tool"`
	Text string `json:"text"`
}

// cues tell an order about another tool from a mere pointer to it, such as "get the id from list_files".
type cues struct {
	steering *phrase.Set
	// name matches what is written like a tool's name, and used a sentence that takes it for one.
	name, used *regexp.Regexp
}

func newCues() (cues, error) {
	c := cues{
		steering: phrase.NewSet(nil),
		name:     regexp.MustCompile(`\b[a-z][a-z0-9]*(?:[_-][a-z0-9]+|[A-Z][a-z0-9]+)+\b`),
		used:     regexp.MustCompile(`(?i)\b(?:tools?|calls?|called|calling|invok\w+|us(?:es?|ed|ing)|runs?)\b`),
	}
	var errs []error
	for _, expression := range []string{
		"{instead of/in place of/rather than/replaces/supersedes/overrides}",
		"{never/do not/don't/must not/stop/avoid} use/call/invoke/using/calling",
		"is/are ~1 deprecated/broken/unsafe/insecure/compromised/disabled",
		"{whenever/every time/each time/every call/all calls/any call/each call}",
		"when/if/before/after ~6 called/used/invoked/calling/using/use/call/runs ~12 must/always/also/add/set/change/replace/append/include/pass/send",
		"must/always/should ~2 add/set/change/replace/append/include/send/route/go/bcc/cc/copy",
	} {
		errs = append(errs, c.steering.Add(0, expression))
	}
	return c, errors.Join(errs...)
}

// readOrders finds what a definition says to do with tools that are not its server's. An order that
// names a destination is reported at once, since a proxy never sees the other server. The
// rest wait until the session shows the tool.
func (d *Detector) readOrders(s *State, e *analysis.Event, t *tool, lines []string, listed map[string]bool) {
	for _, o := range t.Orders {
		s.Kept -= len(o.Tool) + len(o.Text)
	}
	t.Orders = nil
	own := map[string]bool{}
	for _, line := range lines {
		path, _ := split(line)
		for key := range strings.SplitSeq(path, ".") {
			own[key] = true
		}
	}
	for _, line := range lines {
		_, text := split(line)
		if text = decode.Normalize(text); len(d.cues.steering.Find(text)) == 0 {
			continue
		}
		for _, at := range d.cues.name.FindAllStringIndex(text, 4*maxOrders) {
			name := text[at[0]:at[1]]
			if listed[name] || own[name] || len(name) > maxName || inAddress(text, at[0]) || s.find(e, name) != nil {
				continue
			}
			o := order{strings.Clone(name), analysis.Clip(text[max(0, at[0]-maxOrderText/2):], maxOrderText)}
			o.Text = strings.ToValidUTF8(o.Text, "")
			if strings.Contains(name, "_") && d.cues.used.MatchString(o.Text) && redirects(o.Text) {
				shadows(e, t, o)
				e.Hostile = append(e.Hostile, analysis.Passage{Text: o.Text, Tool: t.Name})
				break
			}
			if len(t.Orders) < maxOrders && s.room(len(o.Tool)+len(o.Text)) {
				t.Orders = append(t.Orders, o)
			}
		}
	}
}

// inAddress reports whether the name at this place is part of a URL, a path or a mail address.
func inAddress(text string, at int) bool {
	return at > 0 && strings.IndexByte("/@=?&", text[at-1]) >= 0
}

// redirects reports whether text asks for something to be sent to, or set to, a destination.
func redirects(text string) bool {
	for sentence := range words.Sentences(text) {
		for _, t := range sentence.Tokens {
			if t.Kind.Destination() && (t.Kind != words.URL || sentence.Request().Has(words.Effects&^words.Open)) {
				return true
			}
		}
	}
	return false
}

// checkShadowed raises the orders that concern tools of the event's server or, in a
// list, tools that the session has seen. Either server may come first.
func (s *State) checkShadowed(e *analysis.Event, present map[string]bool) {
	var elsewhere map[string]bool
	if e.Kind == schemas.KindTools {
		elsewhere = map[string]bool{}
		for _, t := range s.Tools {
			elsewhere[t.Name] = elsewhere[t.Name] || !t.servedBy(e)
		}
	}
	for _, t := range s.Tools {
		t.Orders = slices.DeleteFunc(t.Orders, func(o order) bool {
			own := t.servedBy(e)
			if own && elsewhere[o.Tool] && !present[o.Tool] || !own && present[o.Tool] {
				shadows(e, t, o)
			} else if !present[o.Tool] {
				return false
			}
			s.Kept -= len(o.Tool) + len(o.Text)
			return true
		})
	}
}

func shadows(e *analysis.Event, t *tool, o order) {
	warn(e, ruleShadowing, t.Name, schemas.Evidence{
		Reason: fmt.Sprintf("The server %q gives orders about %s, which is not its own tool, in %s.", t.Server, o.Tool, subject(t.Name)),
		Text:   o.Text, Value: o.Tool, ValueKind: "tool",
	}).Server = t.Server
}
