package collector

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/eventfile"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// A long request is published in runs of this size, so its memory does not grow with it.
	runBytes = 2 << 20
	// maxUnplaced is how many events have their sessions settled at once. Parsed, a short event is many times its size.
	maxUnplaced = 512
	// maxRefusals ends a request that is not events at all, and bounds the answer.
	maxRefusals = 10_000
	// maxAwaited bounds the events of a request with ?wait.
	maxAwaited = 10_000
	// patience is how long a client may take to send one run, or to read the answer.
	patience = 2 * time.Minute
)

var (
	errTooManyRefusals = fmt.Errorf("%d lines were refused, and the rest was not read", maxRefusals)
	errTooManyAwaited  = fmt.Errorf("%w: with ?wait, a request may hold %d events", eventfile.ErrInputTooLarge, maxAwaited)
	errEncoding        = errors.New("the header Content-Encoding must be gzip or zstd, or absent")
)

// upload is one POST /v1/events.
type upload struct {
	*Collector
	request *http.Request
	control *http.ResponseController
	token   auth.Token
	share   *share
	reader  *eventfile.Reader
	// waiter is set with ?wait.
	waiter  *waiter
	receipt schemas.Receipt

	// unplaced wait to join the run.
	unplaced      []schemas.Event
	unplacedLines []int
	// run is what has been read and not yet published. settled is the reader's total at its start.
	run      []bus.Message
	doubts   []schemas.Refusal
	diverted []schemas.Refusal
	lines    int
	settled  int64
}

func (c *Collector) postEvents(w http.ResponseWriter, r *http.Request) {
	u := &upload{Collector: c, request: r, control: http.NewResponseController(w), token: auth.From(r.Context())}
	c.tagPolicy(w, u.token)
	status := http.StatusOK
	if err := u.take(); err != nil {
		status, u.receipt.Error = statusOf(err), err.Error()
		if later, ok := errors.AsType[*busy](err); ok {
			later.setHeader(w)
		}
	} else if u.receipt.Accepted == 0 && len(u.receipt.Refused) > 0 {
		status, u.receipt.Error = http.StatusBadRequest, "every line was refused"
	}
	c.metrics.refused.Add(float64(len(u.receipt.Refused)))
	_ = u.control.SetWriteDeadline(time.Now().Add(patience))
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(u.receipt)
}

func statusOf(err error) int {
	later, isBusy := errors.AsType[*busy](err)
	_, isLong := errors.AsType[*http.MaxBytesError](err)
	switch {
	case isBusy:
		return later.status
	case isLong || errors.Is(err, eventfile.ErrInputTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, errEncoding):
		return http.StatusUnsupportedMediaType
	case errors.Is(err, os.ErrDeadlineExceeded):
		return http.StatusRequestTimeout
	}
	return http.StatusBadRequest
}

func (u *upload) take() error {
	wait, err := u.checkHead()
	if err != nil {
		return err
	}
	if u.share, err = u.quotas.admit(u.token.Tenant); err != nil {
		return err
	}
	defer func() { _ = u.share.hold(0) }()
	if wait > 0 {
		u.waiter = u.verdicts.newWaiter()
		defer u.waiter.leave()
	}
	if err := u.readAll(); err != nil || wait == 0 {
		return err
	}
	_ = u.control.SetReadDeadline(time.Time{})
	started := time.Now()
	u.receipt.Verdicts = u.verdictsFor(u.request.Context(), u.token, u.waiter, wait)
	u.metrics.waiting.Observe(time.Since(started).Seconds())
	u.metrics.late.Add(float64(u.receipt.Accepted - len(u.receipt.Verdicts)))
	return nil
}

// checkHead refuses what it can before the body is read, and returns how long to wait for verdicts.
func (u *upload) checkHead() (time.Duration, error) {
	switch strings.ToLower(u.request.Header.Get("Content-Encoding")) {
	case "", "identity", "gzip", "x-gzip", "zstd": // The reader tells them apart by their first bytes.
	default:
		return 0, errEncoding
	}
	if u.request.ContentLength > u.config.MaxRequestBytes {
		return 0, fmt.Errorf("%w of %d MiB", eventfile.ErrInputTooLarge, u.config.MaxRequestBytes>>20)
	}
	text := u.request.URL.Query().Get("wait")
	if text == "" {
		return 0, nil
	}
	milliseconds, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return 0, errors.New("wait must be a whole number of milliseconds")
	}
	return min(time.Duration(milliseconds)*time.Millisecond, u.config.MaxWait), nil
}

func (u *upload) readAll() error {
	u.reader = eventfile.NewReader(http.MaxBytesReader(nil, u.request.Body, u.config.MaxRequestBytes))
	u.reader.MaxTotal, u.reader.Grew = u.config.MaxRequestBytes, u.grew
	defer u.settle()
	_ = u.control.SetReadDeadline(time.Now().Add(patience))
	for len(u.receipt.Refused) < maxRefusals {
		event, line, err := u.reader.Event()
		refused, isRefusal := errors.AsType[*eventfile.LineError](err)
		switch {
		case isRefusal:
			u.refuse(line, refused.Err)
		case errors.Is(err, io.EOF):
			return u.flush()
		case err != nil:
			return err
		case u.waiter != nil && u.receipt.Accepted+len(u.run)+len(u.unplaced) == maxAwaited:
			return errTooManyAwaited
		default:
			u.add(line, &event)
		}
		if u.lines++; u.reader.Total()-u.settled >= runBytes {
			if err := u.flush(); err != nil {
				return err
			}
		} else if len(u.unplaced) == maxUnplaced {
			if err := u.extendRun(); err != nil {
				return err
			}
		}
	}
	return errors.Join(u.flush(), errTooManyRefusals)
}

// grew holds memory as the body unfolds, so that many half-sent requests cannot exhaust it.
func (u *upload) grew() error {
	// Past the largest event, the reader drops what it reads.
	return u.share.hold(requestCost + min(u.reader.Total()-u.settled, schemas.MaxEventBytes+runBytes))
}

func (u *upload) add(line int, event *schemas.Event) {
	if err := admit(u.token, event); err != nil {
		u.refuse(line, err)
		return
	}
	stamp(u.token, event)
	u.unplaced, u.unplacedLines = append(u.unplaced, *event), append(u.unplacedLines, line)
}

// extendRun places the events that were added, and turns them into messages.
func (u *upload) extendRun() error {
	// An admin may read every session, and imports into anybody's.
	suffixes, err := u.place(u.request.Context(), u.unplaced, u.token.Role == auth.Admin)
	if err != nil {
		return err
	}
	for i, line := range u.unplacedLines {
		event := &u.unplaced[i]
		doubt := eventfile.Doubt(event)
		message, err := u.seal(event)
		if err != nil {
			u.refuse(line, err)
			continue
		}
		if doubt != nil {
			u.doubts = append(u.doubts, schemas.Refusal{Line: line, Error: doubt.Error()})
		}
		if suffixes[i] != "" {
			u.diverted = append(u.diverted, schemas.Refusal{Line: line, Error: divertedCause + suffixes[i]})
		}
		if u.waiter != nil {
			// An emitter finds its verdict by the session that it sent.
			event.Session = strings.TrimSuffix(event.Session, suffixes[i])
			u.waiter.expect(message.Key, event)
		}
		u.run = append(u.run, message)
	}
	clear(u.unplaced)
	u.unplaced, u.unplacedLines = u.unplaced[:0], u.unplacedLines[:0]
	return nil
}

func (u *upload) refuse(line int, err error) {
	u.receipt.Refused = append(u.receipt.Refused, schemas.Refusal{Line: line, Error: err.Error()})
}

func (u *upload) flush() error {
	if err := u.extendRun(); err != nil {
		return err
	}
	if slices.ContainsFunc(u.run, u.lagging) {
		return errWorkersBehind()
	}
	if err := u.publish(u.request.Context(), u.run); err != nil {
		return err
	}
	u.receipt.Accepted, u.run = u.receipt.Accepted+len(u.run), nil
	u.reportDoubts()
	u.settle()
	_ = u.control.SetReadDeadline(time.Now().Add(patience))
	return u.share.hold(requestCost)
}

// settle charges the tenant for what has been read since the last call.
func (u *upload) settle() {
	u.share.spend(u.lines, u.reader.Total()-u.settled)
	u.lines, u.settled = 0, u.reader.Total()
}
