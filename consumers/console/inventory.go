package console

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/desk"
)

func (c *console) mountInventory(routes *http.ServeMux) {
	routes.Handle("GET "+root+"inventory", c.view(auth.View, c.inventory))
	routes.Handle("GET "+root+"inventory/profile", c.view(auth.View, c.profile))
}

// serverView is one server of the inventory, with its tools' figures summed.
type serverView struct {
	desk.Tool
	Tools []desk.Tool
	// Changes counts the definitions that were changed, and those that were added.
	Changes map[string]int
}

func (c *console) inventory(r *http.Request, who auth.Token) (page, error) {
	since := cmp.Or(r.FormValue("since"), "7d")
	tools, err := c.desk.Inventory(r.Context(), who, r.FormValue("tenant"), since)
	var servers []*serverView
	byName := map[[2]string]*serverView{}
	for _, tool := range tools {
		name := [2]string{tool.Tenant, tool.Server}
		server := byName[name]
		if server == nil {
			server = &serverView{Tool: desk.Tool{Tenant: tool.Tenant, Server: tool.Server}, Changes: map[string]int{}}
			byName[name], servers = server, append(servers, server)
		}
		server.Calls, server.Alerts = server.Calls+tool.Calls, server.Alerts+tool.Alerts
		if server.Servers = max(server.Servers, tool.Servers); tool.Change != "" {
			server.Changes[tool.Change]++
		}
		if tool.Tool != "" || tool.Definitions > 0 {
			server.Tools = append(server.Tools, tool)
		}
	}
	slices.SortStableFunc(servers, func(a, b *serverView) int {
		return cmp.Or(cmp.Compare(b.Alerts, a.Alerts), cmp.Compare(b.Calls, a.Calls))
	})
	return page{template: "inventory", Title: "Servers and tools", Section: "inventory", Data: map[string]any{
		"Servers": servers, "Since": since, "Cut": len(tools) == desk.MaxTools,
	}}, err
}
