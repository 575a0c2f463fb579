package console

import (
	"net/http"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/incident"
)

func (c *console) mountTriage(routes *http.ServeMux) {
	routes.Handle("POST "+root+"incidents/{id}/triage", c.action(auth.Triage, c.triage))
}

func (c *console) triage(r *http.Request, who auth.Token) (string, error) {
	id := r.PathValue("id")
	_, err := c.desk.Triage(r.Context(), who, id, desk.Decision{State: incident.State(r.PostFormValue("state")), Note: r.PostFormValue("note")})
	if r.PostFormValue("from") == "review" {
		return "review", err
	}
	return "incidents/" + id, err
}
