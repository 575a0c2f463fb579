package signin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/rs/zerolog"
	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"

	"github.com/chainwatch/chainwatch/internal/textcut"
)

const (
	providerTimeout = 10 * time.Second
	maxName         = 200
)

// provider speaks the authorization code flow with an OpenID Connect provider.
type provider struct {
	config OIDC
	client *http.Client
	log    zerolog.Logger

	asking singleflight.Group
	known  atomic.Pointer[discovered]
}

// discovered is what the provider says of itself.
type discovered struct {
	*oidc.Provider
	oauth *oauth2.Config
}

// identity is what the provider vouches for.
type identity struct {
	subject, name string
	groups        []string
}

func newProvider(config OIDC, log zerolog.Logger) (*provider, error) {
	if config.ClientSecretFile != "" {
		secret, err := os.ReadFile(config.ClientSecretFile)
		if err != nil {
			return nil, fmt.Errorf("client_secret_file: %w", err)
		}
		if config.ClientSecret = strings.TrimSpace(string(secret)); config.ClientSecret == "" {
			return nil, fmt.Errorf("client_secret_file: %s is empty", config.ClientSecretFile)
		}
	}
	secure, err := config.TLS.Client()
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: secure, IdleConnTimeout: time.Minute}
	return &provider{config: config, log: log, client: &http.Client{Timeout: providerTimeout, Transport: transport}}, err
}

func (p *provider) fail(step string, err error) error {
	// Such an error may quote a whole page.
	p.log.Warn().Str("error", textcut.Clip(err.Error(), 500)).Str("step", step).Msg("sign-in by OpenID Connect failed")
	return ErrProvider
}

// discover asks the provider when it is first needed, and again until it has answered.
func (p *provider) discover(ctx context.Context) (*discovered, error) {
	if known := p.known.Load(); known != nil {
		return known, nil
	}
	_, err, _ := p.asking.Do("", func() (any, error) {
		found, err := oidc.NewProvider(oidc.ClientContext(context.WithoutCancel(ctx), p.client), p.config.Issuer)
		var offers struct {
			Scopes  []string `json:"scopes_supported"`
			Methods []string `json:"token_endpoint_auth_methods_supported"`
		}
		if err == nil {
			err = found.Claims(&offers)
		}
		if err != nil {
			return nil, p.fail("discovery", err)
		}
		// Left to guess, the library would send a refused code a second time.
		endpoint := found.Endpoint()
		endpoint.AuthStyle = oauth2.AuthStyleInHeader
		if p.config.ClientSecret == "" || slices.Contains(offers.Methods, "client_secret_post") && !slices.Contains(offers.Methods, "client_secret_basic") {
			endpoint.AuthStyle = oauth2.AuthStyleInParams
		}
		p.known.Store(&discovered{found, &oauth2.Config{
			ClientID: p.config.ClientID, ClientSecret: p.config.ClientSecret, RedirectURL: p.config.RedirectURL,
			Endpoint: endpoint, Scopes: p.scopes(offers.Scopes),
		}})
		return nil, nil
	})
	return p.known.Load(), err
}

// scopes asks for groups only where that is offered, since some providers refuse a scope that they do not know.
func (p *provider) scopes(offered []string) []string {
	scopes := slices.Clone(p.config.Scopes)
	if len(scopes) == 0 {
		if scopes = []string{"profile", "email"}; slices.Contains(offered, "groups") {
			scopes = append(scopes, "groups")
		}
	}
	if !slices.Contains(scopes, oidc.ScopeOpenID) {
		scopes = slices.Insert(scopes, 0, oidc.ScopeOpenID)
	}
	return scopes
}

func (p *provider) address(ctx context.Context, attempt Attempt) (string, error) {
	d, err := p.discover(ctx)
	if err != nil {
		return "", err
	}
	return d.oauth.AuthCodeURL(attempt.State(), oidc.Nonce(attempt.nonce()), oauth2.S256ChallengeOption(attempt.verifier())), nil
}

// redeem trades a code for an ID token, and checks that.
func (p *provider) redeem(ctx context.Context, attempt Attempt, code string) (identity, error) {
	d, err := p.discover(ctx)
	if err != nil {
		return identity{}, err
	}
	ctx = oidc.ClientContext(ctx, p.client)
	tokens, err := d.oauth.Exchange(ctx, code, oauth2.VerifierOption(attempt.verifier()))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// The rest of the answer may repeat the code or the secret.
		switch {
		case refusal.ErrorCode == "invalid_client" || refusal.ErrorCode == "unauthorized_client":
			return identity{}, errors.New("the provider does not accept this console's client_id and secret")
		case refusal.ErrorCode != "" && refusal.Response.StatusCode < http.StatusInternalServerError:
			return identity{}, fmt.Errorf("the provider refused the code with %.60q", refusal.ErrorCode)
		}
		err = errors.New(refusal.Response.Status)
	}
	if err != nil {
		return identity{}, p.fail("token", err)
	}
	raw, _ := tokens.Extra("id_token").(string)
	if raw == "" {
		return identity{}, errors.New("the provider sent no ID token")
	}
	token, err := d.Verifier(&oidc.Config{ClientID: p.config.ClientID}).Verify(ctx, raw)
	var claims map[string]any
	if err == nil {
		err = token.Claims(&claims)
	}
	switch party, named := claims["azp"]; {
	case err != nil:
		return identity{}, fmt.Errorf("the ID token is not valid: %.200s", strings.TrimPrefix(err.Error(), "oidc: "))
	case token.Nonce != attempt.nonce():
		return identity{}, errors.New("the ID token has the nonce of another sign-in")
	case named && party != p.config.ClientID:
		return identity{}, errors.New("the ID token was issued to another client")
	case token.Subject == "" || len(token.Subject) > 255:
		return identity{}, errors.New("the ID token has no valid subject")
	}
	// Some providers keep the ID token small, and tell the rest only when asked.
	if (claims[p.config.GroupsClaim] == nil || claims[p.config.NameClaim] == nil) && d.UserInfoEndpoint() != "" {
		if err := complete(ctx, d, tokens, claims); err != nil {
			if err = p.fail("userinfo", err); claims[p.config.GroupsClaim] == nil {
				return identity{}, err
			}
		}
	}
	return p.identityOf(token.Subject, claims), nil
}

// complete adds the claims that only the userinfo endpoint has.
func complete(ctx context.Context, d *discovered, tokens *oauth2.Token, claims map[string]any) error {
	info, err := d.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err != nil {
		return err
	}
	if info.Subject != claims["sub"] {
		return errors.New("the answer is about another subject than the ID token")
	}
	var more map[string]any
	err = info.Claims(&more)
	for name, value := range more {
		if claims[name] == nil {
			claims[name] = value
		}
	}
	return err
}

func (p *provider) identityOf(subject string, claims map[string]any) identity {
	found := identity{subject: subject}
	found.name, _ = claims[p.config.NameClaim].(string)
	// An address that nobody has checked may be anybody's.
	if unchecked := fmt.Sprint(claims["email_verified"]) == "false"; found.name == "" || p.config.NameClaim == "email" && unchecked {
		found.name = subject
	}
	found.name = textcut.Clip(found.name, maxName)
	groups, isList := claims[p.config.GroupsClaim].([]any)
	if !isList {
		groups = []any{claims[p.config.GroupsClaim]}
	}
	for _, group := range groups {
		if name, ok := group.(string); ok {
			found.groups = append(found.groups, name)
		}
	}
	return found
}
