package telemetry

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	logs "go.opentelemetry.io/proto/otlp/logs/v1"
	trace "go.opentelemetry.io/proto/otlp/trace/v1"
	"golang.org/x/text/unicode/norm"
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
	// body is that of a GenAI log event.
	body string
	// attributes hold strings as they are, and other values as JSON.
	attributes, resource map[string]string
}

// get returns the first of the attributes that has a value.
func (r *record) get(keys ...string) string {
	for _, key := range keys {
		if value := r.attributes[key]; value != "" && !hidden(value) {
			return value
		}
	}
	return ""
}

func hidden(value string) bool { return value == "__REDACTED__" || value == "<REDACTED>" }

// is compares an attribute with a known word, however an application spelt it.
func (r *record) is(key, word string) bool {
	return r.attributes[key] != "" && folded(r.attributes[key]) == folded(word)
}

func folded(word string) string {
	return letters(strings.ToLower(norm.NFKC.String(word[:min(len(word), 100)])))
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
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: deepest}).Unmarshal(respelt(data), into); err != nil {
		return errors.New(strings.TrimSpace("not an OTLP export request in JSON " + jsonPosition.FindString(err.Error())))
	}
	return nil
}

// protojson would pass over these in silence: the names from before OTLP 1.0, and an error's code as other text than its name.
var (
	oldScope  = regexp.MustCompile(`"instrumentation_?[lL]ibrary_?([sS]pans|[lL]ogs)"\s*:`)
	errorCode = regexp.MustCompile(`"code"\s*:\s*"(?i:2|error)"`)
)

// respelt mends what writers of OTLP's JSON are known to get wrong. No pattern can match within a string, where quotes are escaped.
func respelt(data []byte) []byte {
	if bytes.Contains(data, []byte("NaN")) || bytes.Contains(data, []byte("Infinity")) {
		finite, _ := rawjson.Finite(string(data))
		data = []byte(finite)
	}
	data = oldScope.ReplaceAllFunc(data, func(key []byte) []byte {
		if bytes.Contains(key, []byte("pans")) {
			return []byte(`"scopeSpans":`)
		}
		return []byte(`"scopeLogs":`)
	})
	return errorCode.ReplaceAllLiteral(data, []byte(`"code":2`))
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
				if len(line.GetAttributes()) == 0 && len(line.GetTraceId()) == 0 && line.GetEventName() == "" {
					continue
				}
				r := record{log: true, trace: id(line.GetTraceId(), 16), attributes: attributes(line.GetAttributes()), resource: resource}
				r.name = cmp.Or(r.get("event.name"), line.GetEventName(), line.GetBody().GetStringValue())
				if body := line.GetBody(); strings.HasPrefix(r.name, "gen_ai.") {
					r.span, r.body = id(line.GetSpanId(), 8), text(body)
				} else {
					for key, value := range attributes(body.GetKvlistValue().GetValues()) {
						r.attributes[key] = cmp.Or(r.attributes[key], value)
					}
				}
				if stamp := r.get("event.timestamp"); stamp != "" {
					r.end = convert.Time(gjson.Parse(rawjson.Quote(stamp))).UTC()
				}
				if r.end.IsZero() {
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
	return joinMessages(records), nil
}

// id returns a trace's or span's id in hex. OTLP's JSON has hex where protojson
// expects base64, which gives half as many bytes again and can be undone.
func id(raw []byte, size int) string {
	if len(raw) == size*3/2 {
		return strings.ToLower(base64.StdEncoding.EncodeToString(raw))
	}
	return convert.Name(hex.EncodeToString(raw))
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
		if math.IsNaN(v.DoubleValue) || math.IsInf(v.DoubleValue, 0) {
			break
		}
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
