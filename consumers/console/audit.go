package console

import (
	"net/http"

	"github.com/chainwatch/chainwatch/internal/auth"
)

func (c *console) audit(r *http.Request, who auth.Token) (page, error) {
	filter := r.URL.Query()
	found, err := c.desk.Audit(r.Context(), who, filter)
	return page{template: "audit", Title: "Audit log", Section: "audit", Data: map[string]any{
		"Entries": found.Entries, "Filter": filter, "Pager": cursorPager(r.URL.Path, filter, found.Next),
	}}, err
}
