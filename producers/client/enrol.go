package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/chainwatch/chainwatch/schemas"
)

// Enrol trades an enrolment token for a token that is bound to a host and a person.
// Of cfg it uses only the way to the collector, and it writes no file.
func Enrol(ctx context.Context, cfg Config, enrolmentToken string, who schemas.Enrolment) (schemas.Enrolled, error) {
	var enrolled schemas.Enrolled
	cfg.Token = enrolmentToken
	err := callOnce(ctx, cfg, http.MethodPost, "/v1/enrol", who, &enrolled)
	status, answered := errors.AsType[*statusError](err)
	switch cfg.Token = enrolled.Token; {
	case answered && status.code == http.StatusNotFound:
		err = errors.New("the server has no route for it; check that the URL is that of a collector of this release")
	case answered && status.message != "":
		err = fmt.Errorf("the server answered %d: %s", status.code, status.message)
	case err == nil && (cfg.token() == "" || cfg.Validate() != nil):
		err = errors.New("the answer holds no token")
	}
	if err != nil {
		return schemas.Enrolled{}, fmt.Errorf("not enrolled: %w", err)
	}
	return enrolled, nil
}

// TokenRefused reports whether the collector says that cfg.Token is no longer good. It writes no file.
func TokenRefused(ctx context.Context, cfg Config) (bool, error) {
	err := callOnce(ctx, cfg, http.MethodGet, "/v1/policy", nil, new(schemas.Policy))
	if status, ok := errors.AsType[*statusError](err); ok && status.badToken() {
		return true, nil
	}
	return false, err
}

func callOnce(ctx context.Context, cfg Config, method, path string, body, answer any) error {
	if err := cfg.Validate(); err != nil {
		return err
	}
	if !strings.HasPrefix(cfg.scheme(), "http") {
		return errNoCollector
	}
	server, err := newCollector(cfg, nil)
	if err != nil {
		return err
	}
	return errors.Join(server.call(ctx, method, path, body, answer), server.close())
}
