package collector

import (
	"net/http"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	traces "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/chainwatch/chainwatch/internal/auth"
)

const toolSpan = `{"resourceSpans":[{"scopeSpans":[{"spans":[{"name":"execute_tool login","startTimeUnixNano":"1","endTimeUnixNano":"2","attributes":[
	{"key":"gen_ai.operation.name","value":{"stringValue":"execute_tool"}},
	{"key":"gen_ai.conversation.id","value":{"stringValue":"s"}},
	{"key":"gen_ai.tool.name","value":{"stringValue":"login"}},
	{"key":"gen_ai.tool.call.arguments","value":{"stringValue":"{\"password\":\"zq8Lm3vTk29xWp\"}"}}]}]}]}]}`

func TestOTLPUsesTheSameIntake(t *testing.T) {
	r := newRig(t, func(c *Config) { c.MaxHeldBytes = 1 << 20 })
	token := r.token("acme", auth.Emit)
	if got := r.send(token, "/v1/traces", strings.NewReader(toolSpan)); got.status != http.StatusOK {
		t.Fatalf("over HTTP: %+v", got)
	}
	if got := r.send(token, "/v1/traces", strings.NewReader(toolSpan+strings.Repeat(" ", 1<<19))); got.status != http.StatusServiceUnavailable {
		t.Errorf("past the tenant's memory: %+v", got)
	}

	conn, err := grpc.NewClient(strings.TrimPrefix(r.url, "http://"), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	defer conn.Close()
	var request traces.ExportTraceServiceRequest
	must(t, protojson.Unmarshal([]byte(toolSpan), &request))
	for token, want := range map[string]codes.Code{token: codes.OK, "wrong": codes.Unauthenticated, r.token("acme", auth.Read): codes.PermissionDenied} {
		ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+token)
		if _, err := traces.NewTraceServiceClient(conn).Export(ctx, &request); status.Code(err) != want {
			t.Errorf("over gRPC: got %v, want %v", err, want)
		}
	}

	events := r.published()
	if len(events) != 4 {
		t.Fatalf("%d events, want a call and a result by each protocol", len(events))
	}
	for _, e := range events {
		if line := string(e.AppendJSON(nil)); e.Tenant != "acme" || e.Tool != "login" || e.Received.IsZero() || strings.Contains(line, "zq8L") {
			t.Errorf("published %s", line)
		}
	}
}

func TestWhatIsNotUnderstoodIsCounted(t *testing.T) {
	r := newRig(t, nil)
	conn, err := grpc.NewClient(strings.TrimPrefix(r.url, "http://"), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	defer conn.Close()
	const odd = `{"name":"step","attributes":[{"key":"acme.tool.input","value":{"stringValue":"private"}}]}`
	var request traces.ExportTraceServiceRequest
	must(t, protojson.Unmarshal([]byte(`{"resourceSpans":[{"scopeSpans":[{"spans":[`+odd+","+odd+`,{"name":"GET /"}]}]}]}`), &request))
	ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+r.token("acme", auth.Emit))
	answer, err := traces.NewTraceServiceClient(conn).Export(ctx, &request)
	must(t, err)
	if partial := answer.GetPartialSuccess(); partial.GetRejectedSpans() != 0 || !strings.Contains(partial.GetErrorMessage(), "acme.tool.input (2)") {
		t.Errorf("the answer is %v", answer)
	}
	registry := prometheus.NewRegistry()
	must(t, registry.Register(r.metrics.doubted))
	series, err := registry.Gather()
	must(t, err)
	counted := series[0].GetMetric()[0].GetCounter().GetValue()
	if events := r.published(); len(events) != 1 || events[0].Kind != "unread" || events[0].Attrs["count"] != "2" || counted != 2 {
		t.Errorf("published %+v, and counted %v", events, counted)
	}
}
