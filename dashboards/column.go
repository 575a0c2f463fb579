package main

import (
	"strconv"
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"

	"github.com/chainwatch/chainwatch/schemas"
)

// column says how one column of a result is shown.
type column struct {
	name       string
	properties []dashboard.DynamicConfigValue
}

func styled(name, property string, value any) column {
	return column{name, []dashboard.DynamicConfigValue{{Id: property, Value: value}}}
}

// cell is the clicked value in a link. Every link starts with a fixed address and ends with this.
const cell = "${__value.raw:percentencode}"

func linked(name, title, url string) column {
	return styled(name, "links", []map[string]any{{"title": title, "url": url}})
}

// opens links a column to a dashboard, with a variable set to the clicked value.
func opens(name, board, variable string) column {
	return linked(name, "Open in "+board, "/d/"+uid(board)+"?${__url_time_range}&var-tenant=${tenant:percentencode}&var-"+variable+"="+cell)
}

func toSession() column { return opens("Session", "session", "session") }
func toServer() column  { return opens("Server", "tools", "server") }
func toRule() column    { return opens("Rule", "rules", "rule") }

// consoleLink leads to where an incident is triaged, which Grafana cannot do.
func consoleLink(console string) column {
	return linked("Incident", "Triage in the console", strings.TrimRight(console, "/")+"/console/incidents/"+cell)
}

func inUnit(name, unit string) column { return styled(name, "unit", unit) }

func wide(name string) column { return styled(name, "custom.width", 420) }

func colored(name, color string) column {
	return styled(name, "color", dashboard.FieldColor{Mode: dashboard.FieldColorModeIdFixed, FixedColor: &color})
}

func severitySeries() []column {
	return []column{colored("Critical", "red"), colored("Warning", "orange")}
}

func mapped(name string, options map[string]dashboard.ValueMappingResult) column {
	return styled(name, "mappings", []dashboard.ValueMap{{Type: dashboard.MappingTypeValueToText, Options: options}})
}

func coloredText(c column) column {
	c.properties = append(c.properties, dashboard.DynamicConfigValue{Id: "custom.cellOptions", Value: map[string]string{"type": "color-text"}})
	return c
}

func severity() column {
	return coloredText(mapped("Severity", map[string]dashboard.ValueMappingResult{
		string(schemas.Critical): {Color: new("red")}, string(schemas.Warning): {Color: new("orange")}, string(schemas.Info): {Color: new("blue")},
	}))
}

// machineState is red for the states that raise an alert.
func machineState() column {
	red := dashboard.ValueMappingResult{Color: new("red")}
	return coloredText(mapped("State", map[string]dashboard.ValueMappingResult{
		"uninstalled": red, "hooks_off": red, "unwatched": red, "silent": red, "ok": {Color: new("green")},
	}))
}

// stage names and colours a column of stage numbers.
func stage() column {
	options := map[string]dashboard.ValueMappingResult{}
	for s, color := range []string{"text", "blue", "green", "yellow", "orange", "red", "dark-red"} {
		options[strconv.Itoa(s)] = dashboard.ValueMappingResult{Text: new(schemas.Stage(s).Name()), Color: &color}
	}
	return mapped("Stage", options)
}
