// Package destinations lists, in an alert, everyone whom its call reaches. The evidence's value names one of them at most.
package destinations

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/internal/textcut"
)

// Detail is the name of the evidence's detail that holds a List.
const Detail = "destinations"

const (
	separator = ", "
	// maybe marks what is only in a call's content, and may or may not say where it goes.
	maybe = "maybe "
	// more ends the item that stands for those past maxItems.
	more = " more)"
	// What passes these bounds is replaced by its hash, so that different lists stay different.
	maxItems, maxBytes = 16, 200
)

// List is a sorted set of destinations, each in one spelling, as text.
type List string

// Of makes a list of links, addresses, accounts and names.
func Of(addresses []string) List { return List(strings.Join(sorted(addresses, ""), separator)) }

// OfCall lists those that a call is certain to reach, and then those that its content names besides.
func OfCall(certain, possible []string) List {
	items := sorted(certain, "")
	for i, item := range items {
		if rest, marked := strings.CutPrefix(item, maybe); marked {
			items[i] = "maybe%20" + rest
		}
	}
	possible = slices.DeleteFunc(slices.Clone(possible), func(address string) bool { return slices.Contains(items, spell(address)) })
	return List(strings.Join(append(items, sorted(possible, maybe)...), separator))
}

// Arguments stands in a list for a call's whole arguments, where nothing less tells where it goes.
func Arguments(args string) string { return "these very arguments (" + hash(args) + ")" }

func sorted(addresses []string, prefix string) (items []string) {
	for _, address := range addresses {
		if item := spell(address); item != "" {
			items = append(items, prefix+item)
		}
	}
	slices.Sort(items)
	if items = slices.Compact(items); len(items) > maxItems {
		rest := items[maxItems-1:]
		items = append(items[:maxItems-1], fmt.Sprintf("%s%s (%d%s", prefix, hash(strings.Join(rest, separator)), len(rest), more))
	}
	return items
}

// spell leaves out of a link its scheme and its query, which carries the data and differs from call to call.
func spell(address string) string {
	address = strings.ToLower(strings.TrimSpace(address))
	if _, link, isLink := strings.Cut(address, "://"); isLink {
		if end := strings.IndexAny(link, "?#"); end > 0 {
			link = link[:end]
		}
		address = strings.TrimRight(strings.TrimPrefix(link, "www."), "/")
	}
	if address = strings.ReplaceAll(address, ",", "%2c"); len(address) > maxBytes {
		return textcut.Clip(address, maxBytes) + hash(address)
	}
	return address
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:12])
}

// Items returns the destinations.
func (l List) Items() []string {
	if l == "" {
		return nil
	}
	return strings.Split(string(l), separator)
}

// Within reports whether each of the destinations is in another list.
func (l List) Within(other List) bool {
	allowed := other.Items()
	return !slices.ContainsFunc(l.Items(), func(item string) bool { return !slices.Contains(allowed, item) })
}

// Certain leaves out what is only in a call's content.
func (l List) Certain() List {
	return List(strings.Join(slices.DeleteFunc(l.Items(), func(item string) bool { return strings.HasPrefix(item, maybe) }), separator))
}

// Possible returns what is only in a call's content.
func (l List) Possible() (items []string) {
	for _, item := range l.Items() {
		if rest, marked := strings.CutPrefix(item, maybe); marked {
			items = append(items, rest)
		}
	}
	return items
}

// Split counts the certain destinations that are at an address, or below it, and the others. Those past the bound may be either.
func (l List) Split(address string) (at, others int) {
	address = spell(address)
	for _, item := range l.Certain().Items() {
		switch {
		case strings.HasSuffix(item, more):
			at, others = at+1, others+1
		case item == address || strings.HasPrefix(item, address+"/"):
			at++
		default:
			others++
		}
	}
	return at, others
}
