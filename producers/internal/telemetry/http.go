package telemetry

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/chainwatch/chainwatch/internal/eventfile"
	"github.com/chainwatch/chainwatch/internal/rawjson"
)

// maxRequest is the size of the largest request, after inflating.
const maxRequest = 64 << 20

var errTooLarge = fmt.Errorf("the request is larger than the limit of %d MiB", maxRequest>>20)

// Routes returns the patterns, for an http.ServeMux, that a Receiver serves. Metrics are accepted and dropped.
func Routes() []string {
	const grpc = "POST /opentelemetry.proto.collector."
	return []string{
		"POST /v1/traces", "POST /v1/logs", "POST /v1/metrics",
		grpc + "trace.v1.TraceService/Export", grpc + "logs.v1.LogsService/Export", grpc + "metrics.v1.MetricsService/Export",
	}
}

// ServeHTTP takes one export request. A unary gRPC call is such a request with
// five bytes before each message and the status in trailers, so one path serves both.
func (r *Receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	media, _, _ := mime.ParseMediaType(request.Header.Get("Content-Type"))
	isGRPC, isJSON := strings.HasPrefix(media, "application/grpc"), media == "application/json"
	if !isGRPC && !isJSON && media != "application/x-protobuf" && media != "application/protobuf" {
		http.Error(w, "Content-Type must be application/x-protobuf, application/json or application/grpc", http.StatusUnsupportedMediaType)
		return
	}
	body, err := r.readBody(request, isGRPC)
	if isJSON {
		body = bytes.ToValidUTF8(bytes.TrimPrefix(body, []byte("\uFEFF")), []byte("\uFFFD"))
	}
	var records []record
	switch {
	case err != nil || len(body) == 0:
	case strings.Contains(request.URL.Path, "trace"):
		records, err = decodeTraces(body, isJSON)
	case strings.Contains(request.URL.Path, "logs"):
		records, err = decodeLogs(body, isJSON)
	}
	var tally unread
	if len(records) > 0 {
		tally, err = r.take(request, records)
	}

	answer, httpStatus := &status.Status{}, http.StatusOK
	if err != nil {
		answer.Message = err.Error()
		switch {
		case errors.Is(err, ErrBusy), errors.Is(err, os.ErrDeadlineExceeded):
			answer.Code, httpStatus = int32(code.Code_UNAVAILABLE), http.StatusServiceUnavailable
			w.Header().Set("Retry-After", "1")
		case errors.Is(err, errTooLarge), errors.Is(err, errTooMany):
			answer.Code, httpStatus = int32(code.Code_RESOURCE_EXHAUSTED), http.StatusRequestEntityTooLarge
		default:
			answer.Code, httpStatus = int32(code.Code_INVALID_ARGUMENT), http.StatusBadRequest
		}
	}
	// An empty status is also an empty export response.
	marshal := proto.Marshal
	if isJSON {
		marshal = protojson.Marshal
	}
	encoded, _ := marshal(answer)
	if err == nil && len(tally) > 0 {
		encoded = warning(fmt.Sprintf("%v: %s", eventfile.ErrNotUnderstood, tally), isJSON)
	}
	w.Header().Set("Content-Type", media)
	if isGRPC {
		w.Header().Set("Trailer", "Grpc-Status, Grpc-Message")
		if w.WriteHeader(http.StatusOK); err == nil {
			_, _ = w.Write(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(encoded))), encoded...))
		}
		w.Header().Set("Grpc-Status", strconv.Itoa(int(answer.Code)))
		w.Header().Set("Grpc-Message", url.PathEscape(answer.Message))
		return
	}
	w.WriteHeader(httpStatus)
	_, _ = w.Write(encoded)
}

// warning is a partial success that rejects nothing, so the exporter drops nothing and sends nothing again.
// Its generated type would link all of gRPC into the program.
func warning(message string, isJSON bool) []byte {
	if isJSON {
		return []byte(`{"partialSuccess":{"errorMessage":` + rawjson.Quote(message) + "}}")
	}
	const partialSuccess, errorMessage = 1, 2
	inner := protowire.AppendString(protowire.AppendTag(nil, errorMessage, protowire.BytesType), message)
	return protowire.AppendBytes(protowire.AppendTag(nil, partialSuccess, protowire.BytesType), inner)
}

func (r *Receiver) readBody(request *http.Request, isGRPC bool) ([]byte, error) {
	var body io.Reader = request.Body
	encoding, size := request.Header.Get("Content-Encoding"), request.ContentLength
	if isGRPC {
		var head [5]byte
		if _, err := io.ReadFull(body, head[:]); err != nil {
			return nil, errors.New("the gRPC message is cut short")
		}
		if encoding, size = "", int64(binary.BigEndian.Uint32(head[1:])); head[0] != 0 {
			encoding = request.Header.Get("Grpc-Encoding")
		}
	}
	if size > maxRequest {
		return nil, errTooLarge
	}
	body = io.LimitReader(body, maxRequest+1)
	switch strings.ToLower(encoding) {
	case "", "identity":
	case "gzip":
		inflated, err := gzip.NewReader(body)
		if err != nil {
			return nil, fmt.Errorf("the body is not gzip: %w", err)
		}
		body = io.LimitReader(inflated, maxRequest+1)
	default:
		return nil, errors.New("the only compression that is understood is gzip")
	}
	if r.Meter != nil {
		body = r.Meter(request, body)
	}
	data, err := io.ReadAll(body)
	if len(data) > maxRequest {
		return nil, errTooLarge
	}
	if err != nil {
		return nil, fmt.Errorf("the body is damaged or cut short: %w", err)
	}
	return data, nil
}
