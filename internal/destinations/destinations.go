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
	// What passes these bounds is replaced by its hash, so that different lists stay different.
	maxItems, maxBytes = 16, 200
)

// List is a sorted set of destinations, each in one spelling, as text.
type List string

// Of makes a list of links, addresses, accounts and names.
func Of(addresses []string) List {
	var items []string
	for _, address := range addresses {
		if item := spell(address); item != "" {
			items = append(items, item)
		}
	}
	slices.Sort(items)
	if items = slices.Compact(items); len(items) > maxItems {
		rest := items[maxItems-1:]
		items = append(items[:maxItems-1], fmt.Sprintf("%d more (%s)", len(rest), hash(strings.Join(rest, separator))))
	}
	return List(strings.Join(items, separator))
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

// Split counts the destinations that are at an address, or below it, and the others.
func (l List) Split(address string) (at, others int) {
	address = spell(address)
	for _, item := range l.Items() {
		if item == address || strings.HasPrefix(item, address+"/") {
			at++
		} else {
			others++
		}
	}
	return at, others
}
