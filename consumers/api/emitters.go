package api

import (
	"net/http"

	"github.com/chainwatch/chainwatch/internal/auth"
)

func (s *server) emitterRoutes() []route {
	return []route{
		{"GET /v1/emitters", auth.View, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			return s.desk.Emitters(r.Context(), who, r.URL.Query())
		})},
		{"DELETE /v1/emitters/{id}", auth.Admin, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			return s.desk.ForgetEmitter(r.Context(), who, r.PathValue("id"))
		})},
	}
}
