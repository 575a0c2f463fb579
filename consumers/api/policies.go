package api

import (
	"net/http"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/policy"
)

func (s *server) policyRoutes() []route {
	return []route{
		{"GET /v1/policies", auth.View, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			all, err := s.desk.Policies(who, r.FormValue("tenant"))
			return map[string]any{"policies": all}, err
		})},
		{"POST /v1/policies", auth.Admin, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			var change desk.PolicyChange
			if err := readBody(r, &change); err != nil {
				return nil, err
			}
			return s.desk.SetPolicy(r.Context(), who, change)
		})},
		{"GET /v1/policies/preview", auth.View, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			scope := policy.Scope{Tenant: r.FormValue("tenant"), Group: r.FormValue("group"), User: r.FormValue("user")}
			return s.desk.Preview(r.Context(), who, scope, r.FormValue("since"))
		})},
		{"GET /v1/blocks/{id}", auth.View, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			return s.desk.Block(r.Context(), who, r.PathValue("id"))
		})},
		{"GET /v1/lifts", auth.View, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			all, err := s.desk.Lifts(who, r.FormValue("tenant"))
			return map[string]any{"lifts": all}, err
		})},
		{"POST /v1/lifts", auth.Admin, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			var request desk.LiftRequest
			if err := readBody(r, &request); err != nil {
				return nil, err
			}
			return s.desk.Lift(r.Context(), who, request)
		})},
		{"DELETE /v1/lifts/{id}", auth.Admin, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			return s.desk.EndLift(r.Context(), who, r.PathValue("id"))
		})},
	}
}
