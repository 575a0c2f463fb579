package collector

import (
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/chainwatch/chainwatch/internal/auth"
)

func TestEventsInDoubtAreStoredAndNamed(t *testing.T) {
	r := newRig(t, nil)
	body := `{"session":"s","kind":"result","result":{"n":NaN}}` + "\n" + strings.Repeat(`{"session":"s","kind":"tool_use"}`+"\n", maxDoubts+1)
	got := r.post(r.token("acme", auth.Emit), "", body)
	registry := prometheus.NewRegistry()
	must(t, registry.Register(r.metrics.doubted))
	families, err := registry.Gather()
	must(t, err)
	counted := families[0].GetMetric()[0].GetCounter().GetValue()
	if got.Accepted != maxDoubts+2 || len(got.NotUnderstood) != maxDoubts || got.NotUnderstood[0].Line != 2 || counted != maxDoubts+1 {
		t.Errorf("%d accepted, %d named, %v counted", got.Accepted, len(got.NotUnderstood), counted)
	}
	if result := r.published()[0].Result; string(result) != `{"n":null}` {
		t.Errorf("stored %s", result)
	}
}
