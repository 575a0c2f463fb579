package terminal

import (
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/textcut"
)

// Suppressions lists suppressions, one to a line.
func Suppressions(all []incident.Suppression) string {
	var rows [][]string
	for _, s := range all {
		var fields []string
		for _, f := range s.Fields() {
			if f.Value != "" {
				fields = append(fields, f.Name+"="+textcut.Clip(f.Value, 60))
			}
		}
		ends := s.Expires.UTC().Format(moment)
		if time.Now().After(s.Expires) {
			ends = "ended " + ends
		}
		rows = append(rows, []string{s.ID, s.Tenant, ends, s.By, strings.Join(fields, " "), s.Reason})
	}
	return table("ID TENANT ENDS BY MATCHES REASON", rows)
}
