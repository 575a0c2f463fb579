package notifier

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/config"
	"github.com/chainwatch/chainwatch/internal/pause"
	"github.com/chainwatch/chainwatch/internal/termtext"
)

// maxRetryAfter keeps a sink's mistake from silencing its route for days.
const maxRetryAfter = time.Hour

// sink makes single attempts to deliver a route's messages.
type sink struct {
	format
	route  *Route
	client *http.Client
}

func newSink(route *Route, timeout time.Duration) (*sink, error) {
	chosen, err := route.format()
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, IdleConnTimeout: 90 * time.Second}
	if route.TLS != (config.TLS{}) {
		if transport.TLSClientConfig, err = route.TLS.Client(); err != nil {
			return nil, err
		}
	}
	return &sink{format: chosen, route: route, client: &http.Client{
		Transport: transport, Timeout: timeout,
		// A redirect would take the credentials elsewhere, and may turn the POST into a GET.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// refusal is an answer other than 2xx.
type refusal struct {
	status     int
	text       string
	retryAfter time.Duration
}

func (r *refusal) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the sink answered %d %s %s", r.status, http.StatusText(r.status), r.text))
}

// final reports whether the sink will never take this message. A wrong address
// or credential is not final: the message waits for the setting to be put right.
func (r *refusal) final() bool {
	switch r.status {
	case http.StatusBadRequest, http.StatusConflict, http.StatusGone, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return true
	}
	return false
}

func (s *sink) send(ctx context.Context, m *message) error {
	for _, value := range s.write(m) {
		body, err := json.Marshal(value)
		if err != nil {
			return err
		}
		if s.route.Sink == "ocsf" {
			body = append(body, '\n')
		}
		if s.route.File != "" {
			err = appendLine(s.route.File, body)
		} else {
			err = s.post(ctx, m.Key, body)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *sink) post(ctx context.Context, key string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.route.address(), bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "chainwatch")
	request.Header.Set("Idempotency-Key", key)
	for name, value := range s.route.Headers {
		request.Header.Set(name, value)
	}
	if s.route.Sink == "webhook" {
		secret, _ := s.route.signingKey()
		sign(request.Header, secret, key, time.Now(), body)
	}
	response, err := s.client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, 4096))
	if response.StatusCode/100 == 2 {
		return nil
	}
	return &refusal{response.StatusCode, s.quote(request.URL, answer), retryAfter(response.Header.Get("Retry-After"), time.Now())}
}

// quote returns the start of an answer, less the credentials that an error page may repeat.
func (s *sink) quote(address *url.URL, answer []byte) string {
	text := string(answer)
	secrets := []string{s.route.Secret, address.EscapedPath(), address.RawQuery}
	for _, value := range s.route.Headers {
		secrets = append(secrets, value[strings.LastIndexByte(value, ' ')+1:])
	}
	for _, secret := range secrets {
		if len(secret) > 1 {
			text = strings.ReplaceAll(text, secret, "…")
		}
	}
	return termtext.Line(text, 160)
}

// withoutURL drops the address from an error, since a Slack URL is a credential.
func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}

func retryAfter(header string, now time.Time) time.Duration {
	return min(pause.RetryAfter(header, now), maxRetryAfter)
}

// appendLine opens the file each time, so that it can be rotated.
func appendLine(path string, line []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return err
	}
	if _, err = file.Write(line); err == nil {
		if info, _ := file.Stat(); info != nil && info.Mode().IsRegular() {
			err = file.Sync()
		}
	}
	return errors.Join(err, file.Close())
}
