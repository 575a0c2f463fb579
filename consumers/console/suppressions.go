package console

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/incident"
)

func (c *console) mountSuppressions(routes *http.ServeMux) {
	routes.Handle("GET "+root+"suppressions", c.view(auth.Read, c.suppressions))
	routes.Handle("POST "+root+"suppressions", c.action(auth.Admin, c.suppress))
	routes.Handle("POST "+root+"suppressions/{id}/end", c.action(auth.Admin, c.endSuppression))
	routes.Handle("POST "+root+"incidents/{id}/suppress", c.action(auth.Admin, c.suppressLike))
}

// heldView is what an incident's page says of the suppressions that bear on it.
type heldView struct {
	// Suppressed says that the browser comes from adding suppressions.
	Suppressed bool
}

func (c *console) held(r *http.Request, _ auth.Token, _ *incident.Incident) heldView {
	return heldView{Suppressed: r.FormValue("done") == "suppressed"}
}

// suppressLike takes the values from the stored alerts, because a form would alter their line breaks.
func (c *console) suppressLike(r *http.Request, who auth.Token) (string, error) {
	found, err := c.desk.Incident(r.Context(), who, r.PathValue("id"))
	if err != nil {
		return "", err
	}
	chosen := slices.DeleteFunc(found.Kinds(), func(entry incident.Entry) bool { return !slices.Contains(r.PostForm["alert"], entry.ID) })
	if len(chosen) == 0 {
		return "", fmt.Errorf("%w: choose at least one alert to suppress", incident.ErrInvalid)
	}
	for _, entry := range chosen {
		request := desk.SuppressionRequest{Tenant: found.Tenant, Match: incident.MatchOf(&entry.Alert), Reason: r.PostFormValue("reason"), For: r.PostFormValue("for")}
		if r.PostFormValue("agents") == "all" {
			request.Agent = ""
		}
		if r.PostFormValue("values") == "all" {
			request.Value = ""
		}
		if _, err := c.desk.Suppress(r.Context(), who, request); err != nil {
			return "", err
		}
	}
	return "incidents/" + found.ID + "?done=suppressed", nil
}

func (c *console) suppressions(r *http.Request, who auth.Token) (page, error) {
	all, err := c.desk.Suppressions(who, "")
	return page{template: "suppressions", Title: "Suppressions", Section: "suppressions", Data: map[string]any{"All": all, "Now": time.Now()}}, err
}

func (c *console) suppress(r *http.Request, who auth.Token) (string, error) {
	field := r.PostFormValue
	_, err := c.desk.Suppress(r.Context(), who, desk.SuppressionRequest{
		Tenant: field("tenant"), Reason: field("reason"), For: field("for"),
		Match: incident.Match{Rule: field("rule"), Agent: field("agent"), Server: field("server"), Tool: field("tool"), Value: field("value")},
	})
	return "suppressions", err
}

func (c *console) endSuppression(r *http.Request, who auth.Token) (string, error) {
	_, err := c.desk.EndSuppression(r.Context(), who, r.PathValue("id"))
	return "suppressions", err
}
