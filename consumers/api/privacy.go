package api

import (
	"net/http"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/erasure"
)

func (s *server) privacyRoutes() []route {
	return []route{
		{"POST /v1/erasures", auth.Admin, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			var request erasure.Request
			if err := readBody(r, &request); err != nil {
				return nil, err
			}
			return s.desk.Erase(r.Context(), who, request)
		})},
		{"GET /v1/erasures/{id}", auth.Admin, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			return s.desk.Erasure(r.Context(), who, r.PathValue("id"))
		})},
	}
}
