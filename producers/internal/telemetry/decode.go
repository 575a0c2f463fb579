package telemetry

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	common "go.opentelemetry.io/proto/otlp/common/v1"
	logs "go.opentelemetry.io/proto/otlp/logs/v1"
	trace "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/producers/internal/convert"
	"github.com/chainwatch/chainwatch/schemas"
)

// record is a span or a log record, in the terms that both share.
type record struct {
	log                 bool
	name                string
	trace, span, parent string
	start, end          time.Time
	failed              bool
	// message says why it failed.
	message string
	// attributes hold strings as they are, and other values as JSON.
	attributes, resource map[string]string
}

// get returns the first of the attributes that has a value.
func (r *record) get(keys ...string) string {
	for _, key := range keys {
		if value := r.attributes[key]; value != "" && value != "__REDACTED__" && value != "<REDACTED>" {
			return value
		}
	}
	return ""
}

// jsonPosition is all that is kept of protojson's errors, which quote the input.
var jsonPosition = regexp.MustCompile(`\(line \d+:\d+\)`)

// unmarshal reads an export request. TracesData and LogsData have the same form on the wire.
func unmarshal(data []byte, isJSON bool, into proto.Message) error {
	// A value takes two or three messages for each level of its nesting.
	const deepest = 3 * schemas.MaxDepth
	if countMessages(data, isJSON, into.ProtoReflect().Descriptor(), deepest) > mostMessages {
		return errTooMany
	}
	if !isJSON {
		if (proto.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: deepest}).Unmarshal(data, into) != nil {
			return errors.New("not an OTLP export request in protobuf")
		}
		return nil
	}
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: deepest}).Unmarshal(data, into); err != nil {
		return errors.New(strings.TrimSpace("not an OTLP export request in JSON " + jsonPosition.FindString(err.Error())))
	}
	return nil
}

func decodeTraces(data []byte, isJSON bool) (records []record, err error) {
	var request trace.TracesData
	if err := unmarshal(data, isJSON, &request); err != nil {
		return nil, err
	}
	for _, group := range request.GetResourceSpans() {
		resource := names(group.GetResource().GetAttributes())
		for _, scope := range group.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				if len(span.GetAttributes()) == 0 && span.GetName() == "" {
					continue
				}
				r := record{
					name: span.GetName(), trace: id(span.GetTraceId(), 16), span: id(span.GetSpanId(), 8), parent: id(span.GetParentSpanId(), 8),
					start: instant(span.GetStartTimeUnixNano()), end: instant(max(span.GetEndTimeUnixNano(), span.GetStartTimeUnixNano())),
					failed: span.GetStatus().GetCode() == trace.Status_STATUS_CODE_ERROR, message: span.GetStatus().GetMessage(),
					attributes: attributes(span.GetAttributes()), resource: resource,
				}
				for _, event := range span.GetEvents() {
					if event.GetName() == "tool.output" {
						fields := attributes(event.GetAttributes())
						r.attributes["tool.output"] = cmp.Or(fields["output"], fields["content"], text(kvlist(event.GetAttributes())))
					}
				}
				records = append(records, r)
			}
		}
	}
	return records, nil
}

func decodeLogs(data []byte, isJSON bool) (records []record, err error) {
	var request logs.LogsData
	if err := unmarshal(data, isJSON, &request); err != nil {
		return nil, err
	}
	for _, group := range request.GetResourceLogs() {
		resource := names(group.GetResource().GetAttributes())
		for _, scope := range group.GetScopeLogs() {
			for _, line := range scope.GetLogRecords() {
				if len(line.GetAttributes()) == 0 && len(line.GetTraceId()) == 0 {
					continue
				}
				r := record{log: true, trace: id(line.GetTraceId(), 16), attributes: attributes(line.GetAttributes()), resource: resource}
				r.name = cmp.Or(r.get("event.name"), line.GetEventName(), line.GetBody().GetStringValue())
				if r.end, err = time.Parse(time.RFC3339, r.get("event.timestamp")); err != nil {
					r.end = instant(cmp.Or(line.GetTimeUnixNano(), line.GetObservedTimeUnixNano()))
				}
				// A call is logged when it has ended.
				r.start = r.end
				if took, err := time.ParseDuration(r.get("duration_ms") + "ms"); err == nil && took > 0 && !r.end.IsZero() {
					r.start = r.end.Add(-took)
				}
				records = append(records, r)
			}
		}
	}
	return records, nil
}

// id returns a trace's or span's id in hex. OTLP's JSON has hex where protojson
// expects base64, which gives half as many bytes again and can be undone.
func id(raw []byte, size int) string {
	if len(raw) == size*3/2 {
		return strings.ToLower(base64.StdEncoding.EncodeToString(raw))
	}
	return hex.EncodeToString(raw)
}

func instant(nanoseconds uint64) time.Time {
	if nanoseconds == 0 {
		return time.Time{}
	}
	return time.Unix(int64(nanoseconds/1e9), int64(nanoseconds%1e9)).UTC()
}

func attributes(list []*common.KeyValue) map[string]string {
	values := make(map[string]string, len(list))
	for _, pair := range list {
		values[pair.GetKey()] = text(pair.GetValue())
	}
	return values
}

// names is for a resource's attributes, which each of its events repeats.
func names(list []*common.KeyValue) map[string]string {
	values := attributes(list)
	for key, value := range values {
		values[key] = convert.Name(value)
	}
	return values
}

func kvlist(list []*common.KeyValue) *common.AnyValue {
	return &common.AnyValue{Value: &common.AnyValue_KvlistValue{KvlistValue: &common.KeyValueList{Values: list}}}
}

func text(value *common.AnyValue) string {
	if _, ok := value.GetValue().(*common.AnyValue_StringValue); ok || value.GetValue() == nil {
		return value.GetStringValue()
	}
	return string(appendJSON(nil, value))
}

func appendJSON(out []byte, value *common.AnyValue) []byte {
	switch v := value.GetValue().(type) {
	case *common.AnyValue_StringValue:
		return append(out, rawjson.Quote(v.StringValue)...)
	case *common.AnyValue_BytesValue:
		return append(out, rawjson.Quote(string(v.BytesValue))...)
	case *common.AnyValue_BoolValue:
		return strconv.AppendBool(out, v.BoolValue)
	case *common.AnyValue_IntValue:
		return strconv.AppendInt(out, v.IntValue, 10)
	case *common.AnyValue_DoubleValue:
		return strconv.AppendFloat(out, v.DoubleValue, 'g', -1, 64)
	case *common.AnyValue_ArrayValue:
		out = append(out, '[')
		for i, item := range v.ArrayValue.GetValues() {
			out = appendJSON(append(out, ","[:min(i, 1)]...), item)
		}
		return append(out, ']')
	case *common.AnyValue_KvlistValue:
		out = append(out, '{')
		for i, pair := range v.KvlistValue.GetValues() {
			out = appendJSON(append(out, ","[:min(i, 1)]+rawjson.Quote(pair.GetKey())+":"...), pair.GetValue())
		}
		return append(out, '}')
	}
	return append(out, "null"...)
}
