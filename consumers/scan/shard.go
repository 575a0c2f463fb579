package scan

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/eventfile"
	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/schemas"
)

// shard runs the detectors on its share of the sessions.
type shard struct {
	index    int
	engine   *detectors.Engine
	fleet    bool
	redactor *redact.Redactor
	// started is the time of all events that have none, so that the machine's speed cannot change an alert.
	started  time.Time
	sessions *cache[session, *session]
}

func (s shard) run(ctx context.Context, queue <-chan *batch) error {
	defer s.sessions.close()
	for b := range receive(ctx, queue) {
		if !wait(ctx, b.parsed) {
			break
		}
		for i := range b.entries {
			e := &b.entries[i]
			if e.shard != s.index || e.err != nil {
				continue
			}
			state, err := s.sessions.get(sessionKey(e.event.Tenant, e.event.Session))
			if err != nil {
				return err
			}
			e.err = b.items[i].Locate(s.observe(state, e))
		}
		b.observed <- struct{}{}
	}
	return nil
}

func (s shard) observe(state *session, e *entry) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the detectors failed on this event, which is a bug in chainwatch: %v", cause)
		}
	}()
	state.events++
	state.content += uint64(len(e.event.Text) + len(e.event.Args) + len(e.event.Result) + len(e.event.Tools))
	if e.opens = state.events == 1; e.event.ID == "" {
		// Counting, where the collector draws at random, gives each run the same alert ids.
		e.event.ID = "#" + strconv.FormatUint(state.events, 10)
	}
	eventfile.Fill(&e.event, s.started)
	s.redactor.EventWith(&state.secrets, &e.event)
	if s.fleet {
		e.finding, e.clues = s.engine.ObserveInFleet(nil, &state.detectors, &e.event)
	} else {
		e.finding = s.engine.Observe(&state.detectors, &e.event)
	}
	e.event.ID = e.finding.EventID // An id that was in use has been replaced.
	return nil
}

func sessionKey(tenant, session string) string {
	if tenant == schemas.DefaultTenant {
		tenant = ""
	}
	return strconv.Itoa(len(tenant)) + ":" + tenant + session
}

// session is all that a shard keeps of one.
type session struct {
	events, content uint64
	secrets         redact.Memory
	detectors       detectors.Session
}

// size guesses: the detectors keep a part of what they see, up to their own limits.
func (s *session) size() int { return 4<<10 + int(min(s.content/2+s.events*512, 512<<10)) }

func (s *session) MarshalBinary() ([]byte, error) {
	secrets, secretsErr := s.secrets.MarshalBinary()
	state, err := s.detectors.MarshalBinary()
	head, headErr := binary.Append(nil, binary.LittleEndian, [3]uint64{s.events, s.content, uint64(len(secrets))})
	return append(append(head, secrets...), state...), errors.Join(secretsErr, err, headErr)
}

func (s *session) UnmarshalBinary(data []byte) error {
	var head [3]uint64
	n, err := binary.Decode(data, binary.LittleEndian, &head)
	if err != nil {
		return err
	}
	s.events, s.content, data = head[0], head[1], data[n:]
	return errors.Join(s.secrets.UnmarshalBinary(data[:head[2]]), s.detectors.UnmarshalBinary(data[head[2]:]))
}
