// Package otlp turns OpenTelemetry spans and log events into events. It
// receives them over HTTP and gRPC, and reads them from files.
package otlp

import (
	"context"
	"net/http"

	"github.com/chainwatch/chainwatch/internal/eventfile"
	"github.com/chainwatch/chainwatch/producers/internal/telemetry"
	"github.com/chainwatch/chainwatch/schemas"
)

// ErrBusy makes the exporter send its request again later.
var ErrBusy = telemetry.ErrBusy

// Config holds the receiver's settings.
type Config telemetry.Config

// DefaultConfig returns the settings that apply where the config file is silent.
func DefaultConfig() Config { return Config(telemetry.DefaultConfig()) }

// Validate names the setting that cannot be used.
func (c Config) Validate() error { return telemetry.Config(c).Validate() }

// Receiver is the http.Handler of Routes. It does no authentication. gRPC needs a server that speaks HTTP/2.
type Receiver telemetry.Receiver

// NewReceiver returns a receiver that gives each request's events its tenant. An error of publish means that it should be tried again.
// Unlike the collector's, it has no bus, so spans wait out the window in memory.
func NewReceiver(config Config, tenant func(*http.Request) string, publish func(context.Context, []schemas.Event) error) *Receiver {
	return (*Receiver)(telemetry.NewReceiver(telemetry.Config(config), tenant, publish, nil))
}

// ServeHTTP takes one export request.
func (r *Receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	(*telemetry.Receiver)(r).ServeHTTP(w, request)
}

// Run publishes what has waited out the window. When ctx ends it publishes the rest.
func (r *Receiver) Run(ctx context.Context) error { return (*telemetry.Receiver)(r).Run(ctx) }

// Routes returns the patterns, for an http.ServeMux, that a Receiver serves. Metrics are accepted and dropped.
func Routes() []string { return telemetry.Routes() }

// Recognise returns a converter if the record is an export request in JSON, as a collector's file exporter writes them, and otherwise nil.
func Recognise(path string, record []byte) eventfile.Converter {
	return telemetry.Recognise(path, record)
}
