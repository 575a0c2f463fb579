package auth

import (
	"errors"
	"fmt"
	"strings"
)

// Fingerprint stands for a token's text where that must not be kept. It gives no access.
func Fingerprint(text string) string {
	credential, _, _ := strings.Cut(text, ".")
	return hash(hash(credential))
}

// Recheck is Check for a token that was shown earlier. The fingerprint tells the first admin token from its replacement.
func (t *Tokens) Recheck(id, fingerprint string) (Token, error) {
	row, ok := t.get(id)
	if !ok || hash(row.SHA256) != fingerprint {
		return Token{}, errors.New("the token was replaced or deleted")
	}
	if state := row.State(); state != "active" {
		return Token{}, fmt.Errorf("the token is %s", state)
	}
	t.Touch(row.ID)
	return row.Token, nil
}

// Holder says whose a text is, for the record of a refusal. It may have expired or been revoked, so it has no role.
func (t *Tokens) Holder(text string) Token {
	credential, _, _ := strings.Cut(text, ".")
	if row, ok := t.match(credential); ok {
		return Token{ID: row.ID, Name: row.Name, Tenant: row.Tenant}
	}
	return Token{}
}
