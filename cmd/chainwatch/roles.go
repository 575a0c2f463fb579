package main

import (
	"context"
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
)

// role is one part of the system. `up` runs all of them and `serve` those it is given.
type role struct {
	name    string
	summary string
	// build wires the role and mounts its routes. It returns the role's loop, or nil if it has none.
	build func(ctx context.Context, p *process) (loop, error)
}

// loop works until ctx ends, then drains and returns nil. An error stops the process.
type loop = func(ctx context.Context) error

// process is what the roles of one `up` or `serve` share.
type process struct {
	settings *settings
	log      zerolog.Logger
	metrics  *prometheus.Registry
	// mux serves --listen.
	mux *http.ServeMux
}

// allRoles lists the roles in the order that data flows through them.
func allRoles() []role {
	return slices.Concat(workerRoles(), oncallRoles())
}
