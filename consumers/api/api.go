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
	"github.com/chainwatch/chainwatch/internal/termtext"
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
	return slices.Concat(s.incidentRoutes(), s.tokenRoutes(), s.policyRoutes(), s.emitterRoutes(), s.privacyRoutes(), s.auditRoutes())
}

func (s *server) incidentRoutes() []route {
	return []route{
		{"GET /v1/incidents", auth.View, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			return s.desk.Incidents(r.Context(), who, r.URL.Query())
		})},
		{"GET /v1/incidents/{id}", auth.View, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			return s.desk.Incident(r.Context(), who, r.PathValue("id"))
		})},
		{"POST /v1/incidents/{id}/triage", auth.Triage, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			var decision desk.Decision
			if err := readBody(r, &decision); err != nil {
				return nil, err
			}
			return s.desk.Triage(r.Context(), who, r.PathValue("id"), decision)
		})},
		{"GET /v1/suppressions", auth.Read, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			all, err := s.desk.Suppressions(who, r.FormValue("tenant"))
			return map[string]any{"suppressions": all}, err
		})},
		{"POST /v1/suppressions", auth.Admin, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			var request desk.SuppressionRequest
			if err := readBody(r, &request); err != nil {
				return nil, err
			}
			return s.desk.Suppress(r.Context(), who, request)
		})},
		{"DELETE /v1/suppressions/{id}", auth.Admin, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			return s.desk.EndSuppression(r.Context(), who, r.PathValue("id"))
		})},
		// A session's id is any text, such as "..", so it cannot be part of a path.
		{"GET /v1/session", auth.View, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			return s.desk.Session(r.Context(), who, r.FormValue("tenant"), r.FormValue("id"))
		})},
		{"GET /v1/session/events", auth.Read, http.HandlerFunc(s.events)},
		{"GET /v1/labels", auth.Read, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			labels, err := s.desk.Labels(r.Context(), who, r.FormValue("tenant"))
			return map[string]any{"labels": labels}, err
		})},
		{"GET /v1/summary", auth.View, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			return s.desk.Summary(r.Context(), who, r.FormValue("tenant"))
		})},
		{"GET /v1/inventory", auth.View, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			tools, err := s.desk.Inventory(r.Context(), who, r.FormValue("tenant"), r.FormValue("since"))
			return map[string]any{"tools": tools}, err
		})},
	}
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
		return fmt.Errorf("%w: the field %.40q is unknown or is not a string", incident.ErrInvalid, semantic.JSONPointer.LastToken())
	}
	if err != nil {
		return fmt.Errorf("%w: the body must be one JSON object: %w", incident.ErrInvalid, err)
	}
	return nil
}

// events streams a whole session as event lines.
func (s *server) events(w http.ResponseWriter, r *http.Request) {
	events, err := s.desk.Events(r.Context(), auth.From(r.Context()), r.FormValue("tenant"), r.FormValue("id"))
	if err != nil {
		s.fail(w, r, err)
		return
	}
	setType(w, "application/x-ndjson")
	var line []byte
	for event, err := range events {
		if err != nil && line == nil {
			s.fail(w, r, err)
			return
		}
		if err != nil {
			panic(http.ErrAbortHandler) // Breaks the connection, so that half a session does not pass for all of it.
		}
		line = append(termtext.JSON(event.AppendJSON(line[:0])), '\n')
		if _, err := w.Write(line); err != nil {
			return
		}
	}
}
