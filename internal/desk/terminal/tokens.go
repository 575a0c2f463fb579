package terminal

import (
	"fmt"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/desk"
)

// Tokens lists tokens, one to a line.
func Tokens(all []desk.TokenStatus) string {
	var rows [][]string
	for _, t := range all {
		expires, used, bound, note := "never", "", "", ""
		if !t.Expires.IsZero() {
			expires = t.Expires.Format(time.DateOnly)
		}
		if !t.LastUsed.IsZero() {
			used = t.LastUsed.UTC().Format("2006-01-02T15:04Z")
		}
		if t.User+t.Host != "" {
			bound = t.User + "@" + t.Host
		}
		switch {
		case t.Role == auth.Enrol:
			note = fmt.Sprintf("%d of %d enrolled", t.Enrolled, t.Limit)
		case t.Duplicate:
			note = "duplicate"
		}
		rows = append(rows, []string{t.ID, t.Name, t.Tenant, string(t.Role), t.Created.Format(time.DateOnly), expires, t.State, used, t.Group, bound, note})
	}
	return table("ID NAME TENANT ROLE CREATED EXPIRES STATE USED GROUP BOUND NOTE", rows)
}
