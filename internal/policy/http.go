package policy

import (
	"encoding/json"
	"net/http"

	"github.com/chainwatch/chainwatch/internal/auth"
)

// ServeHTTP answers with the policy for the request's token.
func (b *Book) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	policy, err := b.For(auth.From(r.Context()))
	if err != nil {
		auth.Fail(w, http.StatusServiceUnavailable, err.Error())
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	_ = json.NewEncoder(w).Encode(policy)
}
