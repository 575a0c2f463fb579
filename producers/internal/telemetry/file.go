package telemetry

import (
	"bytes"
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
	decode := decodeTraces
	if fields.Has("resourceLogs") || fields.Has("resource_logs") {
		decode = decodeLogs
	}
	records, err := decode(bytes.ToValidUTF8(request, []byte("\uFFFD")), true)
	if err != nil {
		return nil, err
	}
	f.now = f.now.Add(1)
	if f.add(hold(records, ""), f.now); f.size > mostHeld {
		return f.release(f.held[len(f.held)/2].arrived), nil
	}
	return nil, nil
}

func (f *file) End() []schemas.Event { return f.release(f.now) }
