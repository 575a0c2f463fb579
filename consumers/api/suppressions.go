package api

import (
	"net/http"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/desk"
)

func (s *server) suppressionRoutes() []route {
	return []route{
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
	}
}
