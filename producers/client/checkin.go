package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/chainwatch/chainwatch/schemas"
)

var errNoCollector = errors.New("this needs a collector, so url must start with http:// or https://")

// CheckIn reports on this machine's installation. It fills in the format's version, the state of the spool, and the mode if there is none.
// A collector of a release without check-ins does not take it, which is no error.
func (c *Client) CheckIn(ctx context.Context, report schemas.CheckIn) (taken bool, err error) {
	server, ok := c.sink.(*collector)
	if !ok {
		return false, errNoCollector
	}
	status := c.Status()
	report.V, report.Mode = schemas.Version, cmp.Or(report.Mode, c.Policy().Mode)
	report.SpoolBytes, report.Dropped, report.Refused = status.WaitingBytes, status.Dropped, status.Refused
	if report.Agents == nil {
		report.Agents = []schemas.AgentState{}
	}
	err = server.call(ctx, http.MethodPost, "/v1/checkin", report, &struct{}{})
	if status, ok := errors.AsType[*statusError](err); ok && status.code == http.StatusNotFound {
		return false, nil
	}
	return err == nil, err
}

// ServerPolicy is Policy without this machine's own settings: what the server leaves open is empty.
func (c *Client) ServerPolicy() (policy schemas.Policy) {
	if _, ok := c.sink.(*collector); ok {
		policy, _, _ = c.policy.get()
	}
	return policy
}

// Probe sends a test event and waits for its verdict, whatever the mode. Nothing is spooled.
func (c *Client) Probe(ctx context.Context, event schemas.Event, wait time.Duration) error {
	server, ok := c.sink.(*collector)
	if !ok {
		return errNoCollector
	}
	line, err := c.encode(&event)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, wait+time.Second)
	defer cancel()
	receipt, err := server.post(ctx, line, wait)
	if err == nil && len(receipt.Verdicts) == 0 {
		err = fmt.Errorf("no verdict: the worker did not answer within %s", wait)
	}
	return err
}
