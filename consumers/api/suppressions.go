package api

import (
	"net/http"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/desk"
)

func (s *server) suppressionRoutes() []route {
	return []route{
		{"GET /v1/suppressions", auth.Read, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			all, err := s.desk.Suppressions(r.Context(), who, r.FormValue("tenant"))
			return map[string]any{"suppressions": all}, err
		})},
		{"POST /v1/suppressions", auth.Admin, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			var request desk.SuppressionRequest
			if err := readBody(r, &request); err != nil {
				return nil, err
			}
			return s.desk.Suppress(r.Context(), who, request)
		})},
		{"POST /v1/suppressions/preview", auth.Admin, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			var draft desk.SuppressionDraft
			if err := readBody(r, &draft); err != nil {
				return nil, err
			}
			return s.desk.PreviewSuppressions(r.Context(), who, draft)
		})},
		{"POST /v1/suppressions/batch", auth.Admin, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			var draft desk.SuppressionDraft
			if err := readBody(r, &draft); err != nil {
				return nil, err
			}
			saved, err := s.desk.SuppressAll(r.Context(), who, draft)
			return map[string]any{"suppressions": saved}, err
		})},
		{"POST /v1/suppressions/end", auth.Admin, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			var ending desk.Ending
			if err := readBody(r, &ending); err != nil {
				return nil, err
			}
			ended, err := s.desk.EndSuppressions(r.Context(), who, ending)
			return map[string]any{"suppressions": ended}, err
		})},
		{"DELETE /v1/suppressions/{id}", auth.Admin, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			return s.desk.EndSuppression(r.Context(), who, r.PathValue("id"))
		})},
	}
}
