package main

import (
	"cmp"

	"github.com/grafana/grafana-foundation-sdk/go/barchart"
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"

	"github.com/chainwatch/chainwatch/schemas"
)

// panel is one query and the way it is drawn.
type panel struct {
	id                uint32
	title, about, sql string
	look              look
	// width is in 24ths of the page, and the whole page when 0.
	width   uint32
	columns []column
}

// look is a visualization without its query.
type look struct {
	cog.Builder[dashboard.Panel]
	overTime bool
}

// Build makes a panel a cog.Builder.
func (p panel) Build() (dashboard.Panel, error) {
	built, err := p.look.Build()
	if err != nil {
		return built, err
	}
	target, err := query(p.sql, p.look.overTime).Build()
	built.Id, built.Title, built.Description, built.Datasource = &p.id, &p.title, &p.about, new(dataSource())
	built.Targets, built.GridPos.W = []variants.Dataquery{target}, cmp.Or(p.width, gridWidth)
	for _, c := range p.columns {
		built.FieldConfig.Overrides = append(built.FieldConfig.Overrides, dashboard.DashboardFieldConfigSourceOverrides{
			Matcher: dashboard.MatcherConfig{Id: "byName", Options: c.name}, Properties: c.properties,
		})
	}
	return built, err
}

func dataSource() common.DataSourceRef {
	return common.DataSourceRef{Type: new("grafana-clickhouse-datasource"), Uid: new(product)}
}

// query is a target of the ClickHouse plugin, for which the SDK has no builder.
func query(sql string, overTime bool) cog.Builder[variants.Dataquery] {
	format, queryType := 1, "table"
	if overTime {
		format, queryType = 0, "timeseries"
	}
	return variants.NewUnknownDataqueryBuilderFromObject(variants.UnknownDataquery{
		"refId": "A", "datasource": dataSource(), "editorType": "sql", "pluginVersion": "4.20.0",
		"rawSql": tidy(sql), "format": format, "queryType": queryType,
	})
}

// number shows each column of a single row.
func number(unit string) look { return look{Builder: bigValues(unit)} }

// numberByRow shows a number for each row, under the row's text.
func numberByRow() look {
	return look{Builder: bigValues("short").TextMode(common.BigValueTextModeValueAndName).ReduceOptions(lastValue().Values(true))}
}

// words is number for a row that has text.
func words() look {
	return look{Builder: bigValues("").TextMode(common.BigValueTextModeValueAndName).
		Text(common.NewVizTextDisplayOptionsBuilder().ValueSize(18).TitleSize(12)).ReduceOptions(lastValue().Fields("/.*/"))}
}

// alarm is a number that takes a colour once it reaches a limit.
func alarm(unit string, limit float64, color string) look {
	return look{Builder: bigValues(unit).Thresholds(thresholds(dashboard.Threshold{Value: &limit, Color: color}))}
}

func bigValues(unit string) *stat.PanelBuilder {
	return stat.NewPanelBuilder().Height(4).Unit(unit).NoValue("none").Thresholds(thresholds()).ReduceOptions(lastValue()).
		Orientation(common.VizOrientationAuto).GraphMode(common.BigValueGraphModeNone).ColorMode(common.BigValueColorModeValue)
}

func lastValue() *common.ReduceDataOptionsBuilder {
	return common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})
}

func thresholds(steps ...dashboard.Threshold) *dashboard.ThresholdsConfigBuilder {
	return dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).
		Steps(append([]dashboard.Threshold{{Color: "text"}}, steps...))
}

// bars stacks the columns that follow Time.
func bars(unit string) look { return look{stackedBars(unit), true} }

// barsBySeries stacks one column, split by the column Series.
func barsBySeries() look {
	return look{stackedBars("short").DisplayName("${__field.labels.Series}"), true}
}

func stackedBars(unit string) *timeseries.PanelBuilder {
	return timeseries.NewPanelBuilder().Height(8).Unit(unit).Min(0).MaxDataPoints(120).
		DrawStyle(common.GraphDrawStyleBars).BarAlignment(common.BarAlignmentAfter).BarMaxWidth(40).FillOpacity(80).ShowPoints(common.VisibilityModeNever).
		Stacking(common.NewStackingConfigBuilder().Mode(common.StackingModeNormal).Group("A")).
		Tooltip(tooltip()).Legend(legend().ShowLegend(true))
}

func tooltip() *common.VizTooltipOptionsBuilder {
	return common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending)
}

func legend() *common.VizLegendOptionsBuilder {
	return common.NewVizLegendOptionsBuilder().DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)
}

// stageBars draws a bar for each Call, as high as its Stage and in the stage's colour.
func stageBars() look {
	return look{Builder: barchart.NewPanelBuilder().Height(8).XField("Call").ColorByField("Stage").XTickLabelSpacing(100).
		Orientation(common.VizOrientationVertical).Tooltip(tooltip()).
		Min(0).Max(float64(schemas.Exfiltration)).Decimals(0).ShowValue(common.VisibilityModeNever).Legend(legend().ShowLegend(false))}
}

// rows is a table. Its cells are plain text, never Markdown, HTML or images.
func rows() look { return look{Builder: plainTable().Height(10)} }

// longRows is a table that fills the screen.
func longRows() look { return look{Builder: plainTable().Height(22)} }

func plainTable() *table.PanelBuilder {
	return table.NewPanelBuilder().NoValue("-").Filterable(true).Inspect(true).Thresholds(thresholds())
}
