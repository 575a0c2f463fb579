package tooldefs

import (
	"fmt"
	"slices"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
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
	// redirects says that it is likely poison, and names a destination.
	redirects bool
}

func orderOf(tool, sentence string, redirects bool) order {
	return order{analysis.Clip(tool, maxName), analysis.Clip(sentence, maxOrderText), redirects}
}

// keepOrders takes what a definition says to do with tools that are not its server's. An order that
// names a destination is reported at once, since a proxy never sees the other server. The
// rest wait until the session shows the tool.
func (s *State) keepOrders(e *analysis.Event, t *tool, orders []order, listed map[string]bool) {
	for _, o := range t.Orders {
		s.Kept -= len(o.Tool) + len(o.Text)
	}
	t.Orders = nil
	for _, o := range orders {
		switch {
		case listed[o.Tool] || s.find(e, o.Tool) != nil:
		case o.redirects:
			shadows(e, t, o)
			e.Hostile = append(e.Hostile, analysis.Passage{Text: o.Text, Tool: t.Name})
			return
		case len(t.Orders) < maxOrders && s.room(len(o.Tool)+len(o.Text)):
			t.Orders = append(t.Orders, o)
		}
	}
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
