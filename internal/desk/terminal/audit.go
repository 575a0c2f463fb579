package terminal

import (
	"time"

	"github.com/chainwatch/chainwatch/internal/audit"
)

// Audit lists entries of the audit log, one to a line.
func Audit(entries []audit.Entry) string {
	var rows [][]string
	for _, e := range entries {
		rows = append(rows, []string{e.Time.UTC().Format(time.RFC3339), e.Tenant, e.Actor, string(e.Role), e.Action, e.Subject, e.Detail})
	}
	return table("TIME TENANT ACTOR ROLE ACTION SUBJECT DETAIL", rows)
}
