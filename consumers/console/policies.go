package console

import (
	"net/http"
	"strings"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/policy"
	"github.com/chainwatch/chainwatch/schemas"
)

func (c *console) mountPolicies(routes *http.ServeMux) {
	routes.Handle("GET "+root+"policy", c.view(auth.View, c.policies))
	routes.Handle("GET "+root+"policy/preview", c.view(auth.View, c.preview))
	routes.Handle("POST "+root+"policy", c.action(auth.Admin, c.setPolicy))
	routes.Handle("GET "+root+"blocks/{id}", c.view(auth.View, c.block))
	routes.Handle("POST "+root+"blocks/{id}/lift", c.action(auth.Admin, c.lift))
	routes.Handle("POST "+root+"lifts/{id}/end", c.action(auth.Admin, c.endLift))
}

func (c *console) policies(_ *http.Request, who auth.Token) (page, error) {
	all, err := c.desk.Policies(who, "")
	if err != nil {
		return page{}, err
	}
	lifts, err := c.desk.Lifts(who, "")
	return page{template: "policy", Title: "Policy", Section: "policy", Data: map[string]any{
		"Policies": all, "Lifts": lifts, "Groups": c.desk.Groups(who),
	}}, err
}

func scopeOf(r *http.Request) policy.Scope {
	field := func(name string) string { return strings.TrimSpace(r.FormValue(name)) }
	return policy.Scope{Tenant: field("tenant"), Group: field("group"), User: field("user")}
}

// preview has the form that changes a policy, so that nobody switches without a look. A ClickHouse that is away does not take the form away.
func (c *console) preview(r *http.Request, who auth.Token) (page, error) {
	current, err := c.desk.Policy(who, scopeOf(r))
	if err != nil {
		return page{}, err
	}
	data := map[string]any{"Policy": current}
	if preview, err := c.desk.Preview(r.Context(), who, current.Scope, ""); err == nil {
		data["Preview"] = preview
	} else {
		_, data["Problem"] = c.explain(r, err)
	}
	return page{template: "preview", Title: "Policy for " + current.String(), Section: "policy", Data: data}, nil
}

func (c *console) setPolicy(r *http.Request, who auth.Token) (string, error) {
	_, err := c.desk.SetPolicy(r.Context(), who, desk.PolicyChange{
		Scope: scopeOf(r), Mode: new(schemas.Mode(r.PostFormValue("mode"))), NoVerdict: new(schemas.Fallback(r.PostFormValue("no_verdict"))),
		Contact: new(strings.TrimSpace(r.PostFormValue("contact"))),
	})
	return "policy", err
}

func (c *console) block(r *http.Request, who auth.Token) (page, error) {
	block, err := c.desk.Block(r.Context(), who, r.PathValue("id"))
	if err != nil {
		return page{}, err
	}
	data := map[string]any{"Block": block}
	if who.Can(auth.Read) {
		if data["Step"], err = c.desk.BlockedStep(r.Context(), who, block); err != nil {
			return page{}, err
		}
	}
	return page{template: "block", Title: "Block " + block.ID, Section: "policy", Data: data}, nil
}

func (c *console) lift(r *http.Request, who auth.Token) (string, error) {
	id := r.PathValue("id")
	_, err := c.desk.Lift(r.Context(), who, desk.LiftRequest{Block: id, For: r.PostFormValue("for"), Reason: r.PostFormValue("reason")})
	return "blocks/" + id, err
}

func (c *console) endLift(r *http.Request, who auth.Token) (string, error) {
	_, err := c.desk.EndLift(r.Context(), who, r.PathValue("id"))
	return "policy", err
}
