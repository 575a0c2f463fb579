package console

import (
	"fmt"
	"maps"
	"net/url"
	"strconv"

	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/incident"
)

// pager says which part of a list a page has, and holds the addresses of the other pages that there are.
type pager struct {
	// Place is out of Total. Both are unset for a list that is not counted.
	Place                       string
	Total                       int
	First, Previous, Next, Last string
}

// cursorPager is for a list that is paged by `after`, and is not counted.
func cursorPager(path string, filter url.Values, next string) (p pager) {
	if filter.Get("after") != "" || filter.Get("before") != "" {
		p.First = listAddress(path, filter, "after", "")
	}
	if next != "" {
		p.Next = listAddress(path, filter, "after", next)
	}
	return p
}

// counted adds which rows the page has.
func (p pager) counted(skipped, rows, total int) pager {
	if p.Place, p.Total = fmt.Sprintf("%d–%d", skipped+1, skipped+rows), total; rows == 0 {
		p.Place, p.Previous = "None", ""
	}
	return p
}

// listPager is for the list of sessions on a longer page.
func listPager(path string, filter url.Values, paging desk.Paging, rows int, total uint64) (p pager) {
	address := func(after string) string { return listAddress(path, filter, "after", after) + "#sessions" }
	if paging.Skipped > 0 {
		p.First, p.Previous = address(""), address(paging.Previous())
	}
	if paging.Next != "" {
		p.Next = address(paging.Next)
	}
	return p.counted(paging.Skipped, rows, int(total))
}

func sessionPager(session *incident.Session) (p pager) {
	address := func(page int) string {
		return root + "session?" + sessionQuery(session.Tenant, session.ID) + "&page=" + strconv.Itoa(page)
	}
	if session.Pages > 1 {
		p.Place, p.Total = fmt.Sprint("Page ", session.Page), session.Pages
	}
	if session.Page > 1 {
		p.First, p.Previous = address(1), address(session.Page-1)
	}
	if session.Page < session.Pages {
		p.Next, p.Last = address(session.Page+1), address(session.Pages)
	}
	return p
}

// listAddress returns the address of a list's first page with one parameter changed, or left out if the value is empty.
func listAddress(path string, filter url.Values, name, value string) string {
	query := maps.Clone(filter)
	query.Del("after")
	query.Del("before")
	if query.Del(name); value != "" {
		query.Set(name, value)
	}
	return path + "?" + query.Encode()
}
