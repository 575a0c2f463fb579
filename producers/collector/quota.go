package collector

import (
	"net/http"
	"sync"
	"time"
)

const (
	// burst is how much unused rate a tenant may save up.
	burst = 10 * time.Second
	// requestCost is what a request holds before it has read anything.
	requestCost = 64 << 10
)

// quotas shares the collector's time and memory between the tenants of tokens, whose number is small.
type quotas struct {
	config Config

	mu      sync.Mutex
	held    int64
	tenants map[string]*quota
}

type quota struct {
	held int64
	// paid is the time up to which the tenant has used its rate. A request may
	// push it into the future, so that none is too large ever to be taken.
	paid time.Time
}

func newQuotas(config Config) *quotas { return &quotas{config: config, tenants: map[string]*quota{}} }

// share is one request's part of a tenant's quota.
type share struct {
	all    *quotas
	tenant *quota
	held   int64
}

// admit lets a request begin. The caller must end it with hold(0).
func (q *quotas) admit(tenant string) (*share, error) {
	q.mu.Lock()
	if q.tenants[tenant] == nil {
		q.tenants[tenant] = &quota{}
	}
	s := &share{all: q, tenant: q.tenants[tenant]}
	debt := time.Until(s.tenant.paid)
	q.mu.Unlock()
	if debt > 0 {
		return nil, &busy{http.StatusTooManyRequests, debt, "the tenant is over its rate"}
	}
	return s, s.hold(requestCost)
}

// hold sets the bytes that the request holds. A tenant may hold as much as stays free, so some always does.
func (s *share) hold(bytes int64) error {
	s.all.mu.Lock()
	defer s.all.mu.Unlock()
	more := bytes - s.held
	if more > 0 && s.tenant.held+more > s.all.config.MaxHeldBytes-s.all.held-more {
		return &busy{http.StatusTooManyRequests, 0, "the tenant has too much in flight"}
	}
	s.held, s.tenant.held, s.all.held = bytes, s.tenant.held+more, s.all.held+more
	return nil
}

// spend charges work to the tenant's rate, refused work too.
func (s *share) spend(events int, bytes int64) {
	var seconds float64
	if limit := s.all.config.EventsPerSecond; limit > 0 {
		seconds = float64(events) / float64(limit)
	}
	if limit := s.all.config.BytesPerSecond; limit > 0 {
		seconds = max(seconds, float64(bytes)/float64(limit))
	}
	s.all.mu.Lock()
	defer s.all.mu.Unlock()
	if saved := time.Now().Add(-burst); s.tenant.paid.Before(saved) {
		s.tenant.paid = saved
	}
	s.tenant.paid = s.tenant.paid.Add(time.Duration(seconds * float64(time.Second)))
}
