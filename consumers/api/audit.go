package api

import (
	"net/http"

	"github.com/chainwatch/chainwatch/internal/auth"
)

func (s *server) auditRoutes() []route {
	return []route{{"GET /v1/audit", auth.Admin, s.answer(func(r *http.Request, who auth.Token) (any, error) {
		return s.desk.Audit(r.Context(), who, r.URL.Query())
	})}}
}
