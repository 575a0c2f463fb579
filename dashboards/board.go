package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

const (
	product   = "chainwatch"
	gridWidth = 24
)

// board is one dashboard. Its panels fill the grid from left to right.
type board struct {
	name, title, about string
	// since is the default time range. A board without one ignores the range.
	since     string
	variables []variable
	panels    []panel
}

func uid(name string) string { return product + "-" + name }

func (b board) build() (any, error) {
	//nolint:staticcheck // The classic format is the one that every Grafana from 11.6 on provisions.
	d := dashboard.NewDashboardBuilder(b.title).Uid(uid(b.name)).Description(b.about).Tags([]string{product}).
		Readonly().Refresh("1m").Tooltip(dashboard.DashboardCursorSyncCrosshair).Variables(b.variables).
		Link(dashboard.NewDashboardLinkBuilder("Dashboards").Type(dashboard.DashboardLinkTypeDashboards).
			Tags([]string{product}).IncludeVars(true).KeepTime(true))
	if b.since == "" {
		d.Time("now-24h", "now").Timepicker(dashboard.NewTimePickerBuilder().Hidden(true))
	} else {
		d.Time("now-"+b.since, "now")
	}
	for i, p := range b.panels {
		p.id = uint32(i + 1)
		d.WithPanel(p)
	}
	built, err := d.Build()
	for i := range built.Links {
		built.Links[i].Placement = nil // The SDK's default hides links in a menu.
	}
	return built, err
}

type variable = cog.Builder[dashboard.VariableModel]

// choice is a drop-down list. It takes one value, because Grafana has no safe way to quote several.
func choice(name, label, sql, initial string) *dashboard.QueryVariableBuilder {
	return dashboard.NewQueryVariableBuilder(name).Label(label).Datasource(dataSource()).
		Query(dashboard.StringOrMap{Map: map[string]any{"refId": name, "editorType": "sql", "rawSql": tidy(sql)}}).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).Current(option(initial))
}

func choiceOrAll(name, label, sql string) variable {
	return choice(name, label, sql, "$__all").IncludeAll(true).AllValue(all)
}

func option(text string) dashboard.VariableOption {
	value := dashboard.StringOrArrayOfString{String: &text}
	return dashboard.VariableOption{Text: value, Value: value}
}

// Repeats do not change a list of names, so the lists read the logs and save the cost of the views.

func tenantVariable() variable {
	return choice("tenant", "Tenant", `
		SELECT tenant FROM (SELECT DISTINCT tenant FROM hourly_session_log UNION DISTINCT SELECT DISTINCT tenant FROM incident_log
			UNION DISTINCT SELECT DISTINCT JSONExtractString(value, 'tenant') FROM control WHERE name = 'emitters')
		ORDER BY tenant LIMIT 1000`, "default")
}

func agentVariable() variable  { return choiceOrAll("agent", "Agent", busiest("agent")) }
func serverVariable() variable { return choiceOrAll("server", "Server", busiest("server")) }

func busiest(column string) string {
	return `SELECT ` + column + ` FROM hourly_activity_log
		WHERE ` + ofTenant + ` AND received BETWEEN toStartOfHour($__fromTime) AND $__toTime AND ` + column + ` != ''
		GROUP BY ` + column + ` ORDER BY sum(events) DESC LIMIT 1000`
}

func ruleVariable() variable {
	return choiceOrAll("rule", "Rule", `SELECT DISTINCT rule FROM alert_log WHERE `+ofTenant+` AND `+inRange+` ORDER BY rule LIMIT 1000`)
}
