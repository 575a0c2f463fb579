package telemetry

import (
	"slices"
	"strings"
	"testing"
)

func TestOtherSpellingsReadAlike(t *testing.T) {
	failed := strings.Replace(span(1, 0, "read", "langfuse.observation.type=tool"), `"name"`, `"status":{"code":2},"kind":0,"name"`, 1)
	traced, logged := spans(failed), logBatch(logLine(9, "user_prompt", "prompt=go", "event.timestamp=1970-01-01T00:00:05Z"))
	input := traced + "\n" + logged
	want := fromFile(t, input)
	if len(want) != 3 || !strings.Contains(want[1], `"is_error":true`) || !strings.Contains(want[2], "00:00:05Z") {
		t.Fatalf("got %s", want)
	}
	for from, to := range map[string]string{
		`"code":2`:   `"code": "2"`,
		`{"code":2}`: `{"code":"ERROR"}`,
		`"kind":0`:   `"kind":NaN`,
		`"tool"`:     `" Ｔool. "`,
		"scopeSpans": "instrumentationLibrarySpans",
		"scopeLogs":  "instrumentation_library_logs",
		"T00:00:05Z": " 05:30:05+0530",
		"}\n{":       ",",
	} {
		if got := fromFile(t, strings.Replace(input, from, to, 1)); !strings.Contains(input, from) || !slices.Equal(got, want) {
			t.Errorf("with %s: got %s\nwant %s", to, got, want)
		}
	}
}
