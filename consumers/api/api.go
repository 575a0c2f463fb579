// Package api serves incidents, sessions, suppressions and the inventory as JSON.
package api

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	strict "github.com/go-json-experiment/json"
	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/incident"
)

//go:embed openapi.yaml
var openAPI string

const maxBody = 64 << 10

type server struct {
	desk *desk.Desk
	log  zerolog.Logger
}

type route struct {
	pattern string
	needs   auth.Role
	handler http.Handler
}

// Mount adds the routes to mux.
func Mount(mux *http.ServeMux, d *desk.Desk, tokens *auth.Tokens, log zerolog.Logger) {
	for _, r := range (&server{d, log}).routes() {
		mux.Handle(r.pattern, tokens.Require(r.needs, r.handler))
	}
	mux.HandleFunc("GET /v1/openapi.yaml", func(w http.ResponseWriter, _ *http.Request) {
		setType(w, "application/yaml")
		_, _ = io.WriteString(w, openAPI)
	})
}

func (s *server) routes() []route {
	return slices.Concat(s.incidentRoutes(), s.sessionRoutes(), s.searchRoutes(), s.suppressionRoutes(), s.inventoryRoutes(),
		s.tokenRoutes(), s.policyRoutes(), s.emitterRoutes(), s.privacyRoutes(), s.auditRoutes())
}

func (s *server) answer(ask func(*http.Request, auth.Token) (any, error)) http.Handler {
	return desk.WithDeadline(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		value, err := ask(r, auth.From(r.Context()))
		var body []byte
		if err == nil {
			body, err = json.Marshal(value)
		}
		if err != nil {
			s.fail(w, r, err)
			return
		}
		setType(w, "application/json")
		_, _ = w.Write(append(body, '\n'))
	}))
}

func (s *server) fail(w http.ResponseWriter, r *http.Request, err error) {
	status, text := desk.Explain(err)
	if status >= http.StatusInternalServerError && !errors.Is(r.Context().Err(), context.Canceled) {
		s.log.Warn().Err(err).Str("route", r.Pattern).Msg("request failed")
	}
	if stale, ok := errors.AsType[*desk.StaleError](err); ok {
		setType(w, "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(map[string]any{"error": text, "news": stale.News, "incident": stale.Incident})
		return
	}
	auth.Fail(w, status, text)
}

func setType(w http.ResponseWriter, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
}

// readBody refuses unknown fields, since a misspelt one would widen a suppression.
func readBody(r *http.Request, into any) error {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	if len(body) > maxBody {
		err = fmt.Errorf("it is larger than %d KiB", maxBody>>10)
	}
	if err == nil {
		err = strict.Unmarshal(body, into, strict.RejectUnknownMembers(true))
	}
	if semantic, ok := errors.AsType[*strict.SemanticError](err); ok && semantic.JSONPointer != "" {
		return fmt.Errorf("%w: the field %.40q is unknown or has the wrong type", incident.ErrInvalid, semantic.JSONPointer.LastToken())
	}
	if err != nil {
		return fmt.Errorf("%w: the body must be one JSON object: %w", incident.ErrInvalid, err)
	}
	return nil
}
