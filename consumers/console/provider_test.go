package console

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/zitadel/oidc/v3/example/server/exampleop"
	"github.com/zitadel/oidc/v3/example/server/storage"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"github.com/zitadel/oidc/v3/pkg/op"
)

const clientID, clientSecret, password = "chainwatch", "made-up secret/+", "made-up"

// directory knows everybody. A user's name is NAME+GROUP+GROUP.
type directory struct{}

func (directory) ExampleClientID() string                       { return "" }
func (d directory) GetUserByUsername(name string) *storage.User { return d.GetUserByID(name) }
func (directory) GetUserByID(id string) *storage.User {
	name, _, _ := strings.Cut(id, "+")
	return &storage.User{ID: id, Username: id, Password: password, Email: name + "@corp.example", EmailVerified: name != "unchecked"}
}

// withGroups adds the claim to the ID token, or for the user terse only to the userinfo endpoint.
type withGroups struct{ *storage.Storage }

func (s withGroups) SetUserinfoFromRequest(ctx context.Context, info *oidc.UserInfo, request op.IDTokenRequest, scopes []string) error {
	if parts := strings.Split(request.GetSubject(), "+"); parts[0] != "terse" {
		info.AppendClaims("groups", parts[1:])
	}
	// The library leaves out a claim that is false.
	if strings.HasPrefix(request.GetSubject(), "unchecked") {
		info.AppendClaims("email_verified", false)
	}
	return s.Storage.SetUserinfoFromRequest(ctx, info, request, scopes)
}

func (s withGroups) SetUserinfoFromToken(ctx context.Context, info *oidc.UserInfo, token, subject, origin string) error {
	if parts := strings.Split(subject, "+"); parts[0] == "terse" {
		info.AppendClaims("groups", parts[1:])
	}
	return s.Storage.SetUserinfoFromToken(ctx, info, token, subject, origin)
}

// provider is ZITADEL's OpenID provider library with its example server. Its host is another site than the console's.
type provider struct {
	issuer string
	key    op.SigningKey
	down   atomic.Bool
	// forge, if set, replaces each ID token.
	forge atomic.Pointer[func(string) string]
}

func newProvider(t *testing.T, redirect string) *provider {
	server := httptest.NewUnstartedServer(nil)
	p := &provider{issuer: strings.Replace("http://"+server.Listener.Addr().String(), "127.0.0.1", "localhost", 1)}
	store := storage.NewStorageWithClients(directory{}, map[string]*storage.Client{clientID: storage.WebClient(clientID, clientSecret, redirect)})
	p.key, _ = store.SigningKey(t.Context())
	routes := exampleop.SetupServer(p.issuer, withGroups{store}, nil, false)
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		forge := p.forge.Load()
		switch {
		case p.down.Load():
			w.WriteHeader(http.StatusBadGateway)
		case forge == nil || r.URL.Path != "/oauth/token":
			routes.ServeHTTP(w, r)
		default:
			honest, answer := httptest.NewRecorder(), map[string]any{}
			routes.ServeHTTP(honest, r)
			_ = json.Unmarshal(honest.Body.Bytes(), &answer)
			token, _ := answer["id_token"].(string)
			answer["id_token"] = (*forge)(token)
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(answer)
		}
	})
	server.Start()
	t.Cleanup(server.Close)
	return p
}

// resign returns a way to change an ID token's claims and sign it with a key.
func (p *provider) resign(t *testing.T, key any, changes map[string]any) func(string) string {
	return func(token string) string {
		claims := map[string]any{}
		payload, err := oidc.ParseToken(token, &claims)
		if err == nil {
			maps.Copy(claims, changes)
			payload, err = json.Marshal(claims)
		}
		var signer jose.Signer
		if err == nil {
			signer, err = jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: jose.JSONWebKey{Key: key, KeyID: p.key.ID()}}, nil)
		}
		var signed *jose.JSONWebSignature
		if err == nil {
			signed, err = signer.Sign(payload)
		}
		if err == nil {
			token, err = signed.CompactSerialize()
		}
		if err != nil {
			t.Error(err)
		}
		return token
	}
}
