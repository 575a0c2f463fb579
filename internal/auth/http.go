package auth

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

type contextKey struct{}

// Require lets a request through only with a bearer token that may act in role.
func (t *Tokens) Require(role Role, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, text, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if !strings.EqualFold(scheme, "Bearer") {
			Fail(w, http.StatusUnauthorized, "send a token, as the header Authorization: Bearer TOKEN")
			return
		}
		switch token, err := t.Check(r.Context(), strings.TrimSpace(text)); {
		case err != nil:
			Fail(w, http.StatusUnauthorized, err.Error())
		case !token.Can(role):
			Fail(w, http.StatusForbidden, fmt.Sprintf("this needs the role %s, and the token has %s", role, token.Role))
		default:
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), contextKey{}, token)))
		}
	})
}

// From returns the token that Require accepted. Elsewhere it returns one that may do nothing.
func From(ctx context.Context) Token {
	token, _ := ctx.Value(contextKey{}).(Token)
	return token
}

// Fail answers with the API's form of an error.
func Fail(w http.ResponseWriter, status int, message string) {
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="chainwatch"`)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"error": message})
}
