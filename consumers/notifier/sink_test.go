package notifier

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/schemas"
)

func TestSignatureMatchesTheReferenceLibrary(t *testing.T) {
	header := http.Header{}
	sign(header, []byte(signingKey), "evt_1", time.Unix(1700000000, 0), []byte(`{"a":1}`))
	if got := header.Get("Webhook-Signature"); got != "v1,D5h+vdgjU82D/Ha8jGtpr+hmMb+6Ut47BYHT6uILd1k=" {
		t.Errorf("got %s", got)
	}
}

func TestWebhookSignsTheBytesThatItSends(t *testing.T) {
	sink := newReceiver(t, nil)
	if err := Test(t.Context(), quick(), sink.webhook("hook")); err != nil {
		t.Fatal(err)
	}
	got, want := sink.next(t), http.Header{}
	seconds, _ := strconv.ParseInt(got.header.Get("Webhook-Timestamp"), 10, 64)
	sign(want, []byte(signingKey), got.message(t).Key, time.Unix(seconds, 0), got.body)
	if got.header.Get("Webhook-Signature") != want.Get("Webhook-Signature") || got.message(t).Type != tested {
		t.Errorf("got %v with %s", got.header, got.body)
	}
}

func TestHostileTextStaysText(t *testing.T) {
	hostile := "<!channel> @here <https://evil.example/x|click> [a](//evil.example) 192.0.2.1 ``` \x1b[2J\u202e" + strings.Repeat(" @a.bc", 2000)
	update := history{}.alert(hostile, "R3", critical, func(e *incident.Entry) {
		e.Title, e.Agent, e.Host, e.User = hostile, hostile, hostile, hostile
		e.Evidence = schemas.Evidence{Reason: hostile, Value: hostile, Text: hostile, Diff: hostile, Chain: []schemas.Link{{Tool: hostile}}}
	})
	single := messageFor(&Route{}, update, "")
	storm := &message{Type: digested, Severity: critical, Digest: &digest{2, []headline{{Title: hostile, Agent: hostile}}}}
	var check func(sink string, value gjson.Result)
	check = func(sink string, value gjson.Result) {
		if value.Type == gjson.JSON {
			value.ForEach(func(_, inner gjson.Result) bool { check(sink, inner); return true })
		}
		for _, live := range []string{"<", "@here", "://", "evil.example", "192.0.2.1", "](", "`", "\x1b", "\u202e"} {
			if strings.Contains(value.Str, live) {
				t.Errorf("%s holds %q in %.80q", sink, live, value.Str)
			}
		}
	}
	for sink, bodies := range map[string][]any{
		"slack": slackBodies(single), "slack digest": slackBodies(storm), "alertmanager": alertmanagerBodies(single),
		"pagerduty": pagerDuty("key").bodies(single), "pagerduty digest": pagerDuty("key").bodies(storm),
	} {
		text, _ := json.Marshal(bodies[0])
		if check(sink, gjson.ParseBytes(text)); !strings.Contains(string(text), "evil[.]example") {
			t.Errorf("%s does not show the text", sink)
		}
		for path, limit := range map[string]int{"blocks.0.text.text": 150, "blocks.1.text.text": 3000, "payload.summary": 1024} {
			if size := len(gjson.GetBytes(text, path).Str); size > limit {
				t.Errorf("%s has %d bytes in %s", sink, size, path)
			}
		}
	}
}

func FuzzInert(f *testing.F) {
	f.Add("see https://a.example/<b> or x@y.example")
	live := regexp.MustCompile("://|[<>`\x00-\x1f]|@[^\\]]|\\.[a-z]{2}")
	f.Fuzz(func(t *testing.T, text string) {
		if got := inert(text, 200); live.MatchString(got) {
			t.Errorf("%q gave %q", text, got)
		}
	})
}

// life is an incident that opens, worsens, is acknowledged and gets a verdict.
func life() (messages []*message) {
	h := history{}
	for _, update := range []*incident.Update{
		h.alert("a", "text", warning), h.alert("a", "R3", critical), h.triage("a", incident.Acknowledged), h.triage("a", incident.FalsePositive),
	} {
		messages = append(messages, messageFor(&Route{}, update, ""))
	}
	return messages
}

func TestPagerDutyFollowsTheIncident(t *testing.T) {
	var got []string
	for _, m := range life() {
		for _, body := range pagerDuty("key").bodies(m) {
			event := body.(object)
			got = append(got, fmt.Sprint(event["event_action"], strings.TrimPrefix(event["dedup_key"].(string), "chainwatch-"+m.Incident.ID)))
		}
	}
	if want := "[trigger-warning trigger-critical resolve-warning acknowledge-critical resolve-critical]"; fmt.Sprint(got) != want {
		t.Errorf("got %v", got)
	}
}

func TestOCSFLines(t *testing.T) {
	route := Route{Sink: "ocsf", File: filepath.Join(t.TempDir(), "findings.jsonl")}
	to, _ := newSink(&route, patience)
	for _, m := range life() {
		if err := to.send(t.Context(), m); err != nil {
			t.Fatal(err)
		}
	}
	text, _ := os.ReadFile(route.File)
	var got string
	for line := range strings.Lines(string(text)) {
		got += gjson.Get(line, "[category_uid,class_uid,type_uid,severity_id,status_id,metadata.version]").Raw
		if gjson.Get(line, "time").Int() < 1e12 || !incident.ValidID(gjson.Get(line, "finding_info.uid").Str) {
			t.Errorf("no time in milliseconds, or no uid: %s", line)
		}
	}
	if want := `[2,2004,200401,3,1,"1.8.0"][2,2004,200402,5,1,"1.8.0"][2,2004,200402,5,2,"1.8.0"][2,2004,200403,5,3,"1.8.0"]`; got != want {
		t.Errorf("got %s", got)
	}
}

func TestErrorsKeepCredentialsToThemselves(t *testing.T) {
	elsewhere := newReceiver(t, nil)
	echo := newReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "no "+r.URL.Path+r.Header.Get("Authorization"), http.StatusNotFound)
	})
	moved := newReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, elsewhere.url, http.StatusTemporaryRedirect)
	})
	broken := newReceiver(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	for _, sink := range []*receiver{echo, moved, broken} {
		err := Test(t.Context(), quick(), Route{Sink: "slack", URL: sink.url + "/services/hush", Headers: map[string]string{"Authorization": "Bearer hush"}})
		if err == nil || strings.Contains(err.Error(), "hush") || len(elsewhere.arrivals) > 0 {
			t.Errorf("got %v, and %d redirects were followed", err, len(elsewhere.arrivals))
		}
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Unix(1700000000, 0).UTC()
	for header, want := range map[string]time.Duration{
		"7": 7 * time.Second, "4000000000": maxRetryAfter, "-1": 0, "soon": 0, now.Add(time.Minute).Format(http.TimeFormat): time.Minute,
	} {
		if got := retryAfter(header, now); got != want {
			t.Errorf("%q gave %v", header, got)
		}
	}
}

func TestBadRoutesAreNamed(t *testing.T) {
	const url = "https://sink.example/hush"
	for want, route := range map[string]Route{
		"name must be":    {Name: "On Call", Sink: "slack", URL: url},
		`sink is "teams"`: {Name: "a", Sink: "teams", URL: url},
		"url must":        {Name: "a", Sink: "slack", URL: "sink.example/hush"},
		"whsec_":          {Name: "a", Sink: "webhook", URL: url, Secret: "hush"},
		"routing key":     {Name: "a", Sink: "pagerduty", Secret: "hush"},
		"use warning or":  {Name: "a", Sink: "slack", URL: url, Severity: schemas.Info},
		"file is for":     {Name: "a", Sink: "slack", File: "x"},
		"line break":      {Name: "a", Sink: "slack", URL: url, Headers: map[string]string{"A": "hush\n"}},
	} {
		if err := quick(route).Validate(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
