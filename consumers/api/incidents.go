package api

import (
	"net/http"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/desk"
)

func (s *server) incidentRoutes() []route {
	return []route{
		{"GET /v1/incidents", auth.View, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			return s.desk.Incidents(r.Context(), who, r.URL.Query())
		})},
		{"GET /v1/incidents/suggestions", auth.View, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			return s.desk.Suggestions(r.Context(), who, r.FormValue("tenant"))
		})},
		{"POST /v1/incidents/triage", auth.Triage, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			var batch desk.Batch
			if err := readBody(r, &batch); err != nil {
				return nil, err
			}
			return s.desk.TriageAll(r.Context(), who, batch)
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
		{"GET /v1/incidents/{id}/members", auth.View, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			return s.desk.Members(r.Context(), who, r.PathValue("id"), r.URL.Query())
		})},
		{"GET /v1/labels", auth.Read, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			labels, err := s.desk.Labels(r.Context(), who, r.FormValue("tenant"))
			return map[string]any{"labels": labels}, err
		})},
		{"GET /v1/summary", auth.View, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			return s.desk.Summary(r.Context(), who, r.FormValue("tenant"))
		})},
	}
}
