package telemetry

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/eventfile"
	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/producers/internal/convert"
	"github.com/chainwatch/chainwatch/schemas"
)

// Recognise returns a converter if the record is an export request in JSON, as a collector's file exporter writes them, and otherwise nil.
func Recognise(_ string, record []byte) eventfile.Converter {
	if convert.IsExport(rawjson.Members(gjson.ParseBytes(record))) {
		return &file{}
	}
	return nil
}

// file sorts as much as the receiver may hold. Its clock counts requests.
type file struct {
	sorter
	now time.Time
}

func (f *file) Add(request []byte) ([]schemas.Event, error) {
	value, err := convert.Parse(request)
	if err != nil {
		return nil, err
	}
	fields := rawjson.Members(value)
	if len(fields) > 0 && !convert.IsExport(fields) {
		return nil, eventfile.ErrMixed
	}
	var records []record
	data := []byte(strings.ToValidUTF8(value.Raw, "\uFFFD"))
	hasLogs := fields.Has("resourceLogs") || fields.Has("resource_logs")
	if !hasLogs || fields.Has("resourceSpans") || fields.Has("resource_spans") {
		if records, err = decodeTraces(data, true); err != nil {
			return nil, err
		}
	}
	if hasLogs {
		logged, err := decodeLogs(data, true)
		if err != nil {
			return nil, err
		}
		records = append(records, logged...)
	}
	f.now = f.now.Add(1)
	items, tally := f.sift(hold(records, ""))
	if len(tally) > 0 {
		err = fmt.Errorf("%w: %s", eventfile.ErrNotUnderstood, tally)
	}
	if f.add(slices.DeleteFunc(items, func(h *held) bool { return h.event.Kind == KindUnread }), f.now); f.size > mostHeld {
		return f.release(f.held[len(f.held)/2].arrived, 0), err
	}
	return nil, err
}

func (f *file) End() []schemas.Event { return f.release(f.now, 0) }
