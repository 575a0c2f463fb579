package api

import (
	"fmt"
	"net/http"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/incident"
)

func (s *server) tokenRoutes() []route {
	return []route{
		{"GET /v1/tokens", auth.Admin, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			all, err := s.desk.Tokens(r.Context(), who, r.FormValue("tenant"))
			return map[string]any{"tokens": all}, err
		})},
		{"POST /v1/tokens", auth.Admin, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			var request desk.TokenRequest
			if err := readBody(r, &request); err != nil {
				return nil, err
			}
			return s.desk.CreateToken(r.Context(), who, request)
		})},
		{"DELETE /v1/tokens/{id}", auth.Admin, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			machines := r.FormValue("machines")
			if machines != "" && machines != "true" && machines != "false" {
				return nil, fmt.Errorf("%w: machines must be true or false", incident.ErrInvalid)
			}
			return s.desk.RevokeToken(r.Context(), who, r.PathValue("id"), machines == "true")
		})},
		{"PUT /v1/tokens/{id}/group", auth.Admin, s.answer(func(r *http.Request, who auth.Token) (any, error) {
			var request struct {
				Group *string `json:"group"`
			}
			if err := readBody(r, &request); err != nil {
				return nil, err
			}
			if request.Group == nil {
				return nil, fmt.Errorf(`%w: name the group, or "" for none`, incident.ErrInvalid)
			}
			return s.desk.MoveToken(r.Context(), who, r.PathValue("id"), *request.Group)
		})},
	}
}
