package client

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/config"
	"github.com/chainwatch/chainwatch/internal/pause"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	compressAbove   = 4 << 10
	maxReceiptBytes = 8 << 20
)

// collector calls a collector's routes.
type collector struct {
	url   string
	token string
	http  *http.Client
	// sawPolicy gets the policy's tag from each answer to events.
	sawPolicy func(ctx context.Context, tag string)
}

func newCollector(cfg Config, sawPolicy func(context.Context, string)) (*collector, error) {
	proxy, err := cfg.httpProxy()
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{Proxy: proxy, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute}
	if transport.TLSClientConfig, err = (config.TLS{CAFile: cfg.CAFile}).Client(); err != nil {
		return nil, err
	}
	return &collector{
		url:       strings.TrimSuffix(strings.TrimRight(cfg.URL, "/"), "/v1/events"),
		sawPolicy: sawPolicy,
		token:     cfg.token(),
		http: &http.Client{
			Transport: transport,
			// A redirect turns the POST into a GET, whose 200 would pass for a delivery.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

func (c *collector) send(ctx context.Context, lines []byte) (schemas.Receipt, error) {
	return c.post(ctx, lines, 0)
}

// post sends lines. Unless wait is 0, it asks for the verdicts that come within that time.
func (c *collector) post(ctx context.Context, lines []byte, wait time.Duration) (schemas.Receipt, error) {
	request, err := c.request(ctx, lines, wait)
	if err != nil {
		return schemas.Receipt{}, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return schemas.Receipt{}, err
	}
	defer func() { _ = response.Body.Close() }()
	var receipt schemas.Receipt
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReceiptBytes))
	if err == nil {
		err = json.Unmarshal(body, &receipt)
	}
	c.sawPolicy(ctx, response.Header.Get(schemas.PolicyHeader))
	settled := receipt.Accepted+len(receipt.Refused) > 0
	switch code := response.StatusCode; {
	case code/100 == 2 && err != nil && len(body) > 0:
		// A captive portal answers 200 too.
		return schemas.Receipt{}, fmt.Errorf("the answer is not a collector's receipt: %w", err)
	case code/100 == 2:
		return receipt, nil
	case code == http.StatusRequestEntityTooLarge:
		return c.sendHalves(ctx, lines)
	case settled && (code == http.StatusBadRequest || code == http.StatusUnprocessableEntity):
		return receipt, nil
	}
	return schemas.Receipt{}, &statusError{response.StatusCode, receipt.Error, pause.RetryAfter(response.Header.Get("Retry-After"), time.Now())}
}

func (c *collector) request(ctx context.Context, lines []byte, wait time.Duration) (*http.Request, error) {
	url := c.url + "/v1/events"
	if wait > 0 {
		url += "?wait=" + strconv.FormatInt(wait.Milliseconds(), 10)
	}
	header := http.Header{"Content-Type": {"application/x-ndjson"}}
	if c.token != "" {
		header.Set("Authorization", "Bearer "+c.token)
	}
	if len(lines) > compressAbove {
		header.Set("Content-Encoding", "gzip")
		lines = compress(lines)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(lines))
	if err != nil {
		return nil, err
	}
	request.Header = header
	return request, nil
}

// call sends body, unless it is nil, to a route other than that of events, and reads the answer. Both are JSON.
func (c *collector) call(ctx context.Context, method, path string, body, answer any) (err error) {
	var data []byte
	if body != nil {
		if data, err = json.Marshal(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(data))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + c.token}}
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if data, err = io.ReadAll(io.LimitReader(response.Body, maxReceiptBytes)); err != nil {
		return err
	}
	if response.StatusCode/100 != 2 {
		var refusal struct{ Error string }
		_ = json.Unmarshal(data, &refusal) // A gateway's page has only its status to tell.
		return &statusError{code: response.StatusCode, message: refusal.Error}
	}
	if err := json.Unmarshal(data, answer); err != nil {
		return fmt.Errorf("the answer is not a collector's: %w", err)
	}
	return nil
}

// compress ignores errors because the level is valid and a buffer takes any write.
func compress(data []byte) []byte {
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = writer.Write(data)
	_ = writer.Close()
	return packed.Bytes()
}

// sendHalves gets a batch past a gateway with a small limit on bodies.
func (c *collector) sendHalves(ctx context.Context, lines []byte) (schemas.Receipt, error) {
	count := countLines(lines)
	if count < 2 {
		return schemas.Receipt{Refused: []schemas.Refusal{{Line: 1, Error: "too large for the server (413)"}}}, nil
	}
	middle := 0
	for range count / 2 {
		middle += bytes.IndexByte(lines[middle:], '\n') + 1
	}
	first, err := c.send(ctx, lines[:middle])
	if err != nil {
		return first, err
	}
	second, err := c.send(ctx, lines[middle:])
	first.Accepted += second.Accepted
	position := func(line int) int { return line + count/2 }
	first.Refused = appendMoved(first.Refused, second.Refused, position)
	first.NotUnderstood = appendMoved(first.NotUnderstood, second.NotUnderstood, position)
	first.Diverted = appendMoved(first.Diverted, second.Diverted, position)
	return first, err
}

func (c *collector) close() error {
	c.http.CloseIdleConnections()
	return nil
}

// statusError is an answer that took none of the events.
type statusError struct {
	code       int
	message    string
	retryAfter time.Duration
}

func (e *statusError) Error() string {
	text := fmt.Sprintf("the collector answered %d %s", e.code, http.StatusText(e.code))
	if e.message != "" {
		text += fmt.Sprintf(": %q", e.message)
	}
	switch {
	case e.badToken():
		text += "; check the token, which may have been revoked"
	case e.code == http.StatusNotFound || e.code == http.StatusMethodNotAllowed:
		text += "; check that the URL is a collector's"
	}
	return text
}

func (e *statusError) badToken() bool {
	return e.code == http.StatusUnauthorized || e.code == http.StatusForbidden
}

// passing reports whether the trouble can go away without a change of settings.
func (e *statusError) passing() bool {
	return e.code >= 500 || e.code == http.StatusTooManyRequests || e.code == http.StatusRequestTimeout
}
