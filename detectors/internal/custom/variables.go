package custom

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/shell"
	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/schemas"
)

var (
	textList = cel.ListType(cel.StringType)
	textMap  = cel.MapType(cel.StringType, cel.StringType)
	// variables is all that an expression can read. It is never changed.
	variables = declare()
)

type variable struct {
	typ *cel.Type
	get func(*input) any
}

// input is an event as expressions see it. A variable is worked out only when it is read.
type input struct {
	*analysis.Event
	// step and script are zero where the event has none.
	step   *analysis.Step
	script *shell.Script
	window []*analysis.Step
	// alert is the one that a tuning is asked about.
	alert *schemas.Alert

	args    map[string]any
	secrets []string
}

func newInput(a *analysis.Event, window []*analysis.Step) *input {
	in := &input{Event: a, step: a.Step, script: a.Script, window: window}
	if in.step == nil {
		in.step = &analysis.Step{}
	}
	if in.script == nil {
		in.script = &shell.Script{}
	}
	return in
}

func (in *input) ResolveName(name string) (any, bool) {
	v, ok := variables[name]
	if !ok {
		return nil, false
	}
	return v.get(in), true
}

func (*input) Parent() cel.Activation { return nil }

func declare() map[string]variable {
	all := map[string]variable{
		"event.kind":      {cel.StringType, func(in *input) any { return string(in.Kind) }},
		"event.time":      {cel.TimestampType, func(in *input) any { return in.Time.UTC() }},
		"event.tenant":    {cel.StringType, func(in *input) any { return in.Tenant }},
		"event.session":   {cel.StringType, func(in *input) any { return in.Session }},
		"event.agent":     {cel.StringType, func(in *input) any { return in.Agent }},
		"event.subagent":  {cel.StringType, func(in *input) any { return in.Subagent }},
		"event.host":      {cel.StringType, func(in *input) any { return in.Host }},
		"event.user":      {cel.StringType, func(in *input) any { return in.User }},
		"event.cwd":       {cel.StringType, func(in *input) any { return in.Cwd }},
		"event.source":    {cel.StringType, func(in *input) any { return in.Source }},
		"event.origin":    {cel.StringType, func(in *input) any { return cmp.Or(in.Origin, "user") }},
		"event.server":    {cel.StringType, func(in *input) any { return cmp.Or(in.Server, in.step.Server) }},
		"event.tool":      {cel.StringType, func(in *input) any { return cmp.Or(in.Tool, in.step.Tool) }},
		"event.args":      {cel.MapType(cel.StringType, cel.DynType), (*input).arguments},
		"event.text":      {cel.StringType, func(in *input) any { return in.Body }},
		"event.normal":    {cel.StringType, func(in *input) any { return in.Normal }},
		"event.hidden":    {textList, func(in *input) any { return in.Hidden }},
		"event.secrets":   {textList, (*input).secretKinds},
		"event.is_error":  {cel.BoolType, func(in *input) any { return in.IsError }},
		"event.outcome":   {cel.StringType, func(in *input) any { return in.Outcome }},
		"event.truncated": {cel.BoolType, func(in *input) any { return in.Truncated }},
		"event.attrs":     {textMap, func(in *input) any { return in.Attrs }},
		"event.tools":     {textList, func(in *input) any { return each(in.Definitions, func(d analysis.Definition) string { return d.Name }) }},
		"event.alerts":    {textList, func(in *input) any { return each(in.Alerts, func(a schemas.Alert) string { return a.Rule }) }},

		"call.index":       {cel.IntType, func(in *input) any { return in.step.Index }},
		"call.summary":     {cel.StringType, func(in *input) any { return in.step.Summary }},
		"call.category":    {cel.StringType, func(in *input) any { return string(in.step.Category) }},
		"call.acts":        {cel.BoolType, func(in *input) any { return in.step.Acts }},
		"call.sends":       {cel.BoolType, func(in *input) any { return in.step.Sends }},
		"call.credentials": {cel.BoolType, func(in *input) any { return in.step.Credentials }},
		"call.reads":       {textList, func(in *input) any { return in.step.Reads }},
		"call.writes":      {textList, func(in *input) any { return in.step.Writes }},
		"call.deletes":     {textList, func(in *input) any { return in.step.Deletes }},
		"call.remotes":     {textList, func(in *input) any { return in.step.Remotes }},
		"call.command":     {cel.StringType, func(in *input) any { return in.Command }},
		"call.commands":    {textList, func(in *input) any { return in.script.Commands }},
		"call.programs":    {textList, func(in *input) any { return in.script.Runs }},
		"call.stage":       {cel.IntType, func(in *input) any { return int(in.step.Stage) }},
		"call.confidence":  {cel.DoubleType, func(in *input) any { return in.Confidence }},
		"call.asked":       {cel.BoolType, func(in *input) any { return in.Flow.Asked }},
		"call.chained":     {cel.BoolType, func(in *input) any { return in.Flow.Chained }},
		"call.directed":    {cel.BoolType, func(in *input) any { return in.Flow.Directed != nil }},

		"session.goal":     {cel.StringType, func(in *input) any { return in.Sources.Goal() }},
		"session.injected": {cel.BoolType, func(in *input) any { return in.Flow.Injection != nil }},
		"session.tools":    {textList, func(in *input) any { return each(in.window, func(s *analysis.Step) string { return s.Tool }) }},
		"session.stages":   {cel.ListType(cel.IntType), func(in *input) any { return each(in.window, func(s *analysis.Step) int64 { return int64(s.Stage) }) }},

		"provenance": {provenanceType, func(in *input) any { return provenance{types.NullValue, in.Sources} }},

		"alert.severity":   {cel.StringType, func(in *input) any { return string(in.alert.Severity) }},
		"alert.server":     {cel.StringType, func(in *input) any { return cmp.Or(in.alert.Server, in.Server, in.step.Server) }},
		"alert.tool":       {cel.StringType, func(in *input) any { return cmp.Or(in.alert.Tool, in.Tool, in.step.Tool) }},
		"alert.reason":     {cel.StringType, func(in *input) any { return in.alert.Evidence.Reason }},
		"alert.value":      {cel.StringType, func(in *input) any { return in.alert.Evidence.Value }},
		"alert.value_kind": {cel.StringType, func(in *input) any { return in.alert.Evidence.ValueKind }},
		"alert.text":       {cel.StringType, func(in *input) any { return in.alert.Evidence.Text }},
		"alert.score":      {cel.IntType, func(in *input) any { return in.alert.Evidence.Score }},
		"alert.details":    {textMap, func(in *input) any { return in.alert.Evidence.Details }},
	}
	for i, name := range schemas.FeatureNames() {
		all["features."+name] = variable{cel.DoubleType, func(in *input) any { return in.step.Features[i] }}
	}
	return all
}

// arguments gives a call's arguments. A result has only the flat, clipped copy that the session kept.
func (in *input) arguments() any {
	if in.args != nil {
		return in.args
	}
	// Arguments by the million would take fifty times their size as values.
	if len(in.Args) > 4<<20 && in.Work.Arguments.Exceeded() || json.Unmarshal(in.Args, &in.args) != nil || in.args == nil {
		in.args = map[string]any{}
		for _, f := range slices.Backward(in.Fields) {
			in.args[f.Key] = f.Value
		}
	}
	return in.args
}

func (in *input) secretKinds() any {
	if in.secrets == nil {
		in.secrets = []string{}
		for marker := range redact.Markers(in.Content) {
			in.secrets = append(in.secrets, marker.Kind)
		}
		slices.Sort(in.secrets)
		in.secrets = slices.Compact(in.secrets)
	}
	return in.secrets
}

func each[T, V any](list []T, get func(T) V) []V {
	values := make([]V, len(list))
	for i, item := range list {
		values[i] = get(item)
	}
	return values
}
