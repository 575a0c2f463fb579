package client

import (
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/internal/emittest"
	"github.com/chainwatch/chainwatch/schemas"
)

// policyServer is a collector whose policy can be anything.
func policyServer(server *emittest.Collector, policy string) {
	server.Fail(func(w http.ResponseWriter, r *http.Request) bool {
		w.Header().Set(schemas.PolicyHeader, digest(policy))
		if r.URL.Path == "/v1/policy" {
			_, _ = io.WriteString(w, strings.Replace(policy, "TAG", digest(policy), 1))
		}
		return r.URL.Path == "/v1/policy"
	})
}

func policyOf(fields string) string {
	return `{"v":1,"tenant":"acme","token_id":"mine","tag":"TAG",` + fields + "}"
}

func policyConfig(t *testing.T, server *emittest.Collector) Config {
	cfg := testConfig(t, server.URL)
	cfg.Token, cfg.Deadline = "cw_mine_SECRET.key", 20*time.Second
	return cfg
}

// blocks checks a hostile event in a new process, as a hook does.
func blocks(t *testing.T, cfg Config) bool {
	verdict, _ := open(t, cfg).Check(t.Context(), schemas.Event{Session: "s", Kind: schemas.KindPrompt, Text: emittest.Hostile})
	return verdict.Block
}

func letAMinutePass(t *testing.T, cfg Config) {
	must(t, os.Chtimes(newLastPolicy(cfg).path, time.Time{}, time.Now().Add(-time.Minute)))
}

func TestThePolicyIsFollowedWithinAMinuteAndKeptOffline(t *testing.T) {
	server := emittest.NewCollector(t)
	cfg := policyConfig(t, server)
	policyServer(server, policyOf(`"mode":"watch"`))
	if blocks(t, cfg) {
		t.Fatal("a client that only watches has blocked")
	}
	must(t, open(t, cfg).Flush(t.Context()))
	policyServer(server, policyOf(`"mode":"block","no_verdict":"block","contact":"#security"`))
	// On a loaded machine, the server may miss the short wait.
	for tries := 0; ; tries++ {
		if letAMinutePass(t, cfg); blocks(t, cfg) {
			break
		} else if tries == 20 {
			t.Fatal("an idle machine did not ask for the new policy")
		}
	}
	for name, fault := range emittest.Faults() {
		server.Fail(fault)
		offline := cfg
		offline.Deadline = 50 * time.Millisecond
		letAMinutePass(t, cfg)
		if verdict, _ := open(t, offline).Check(t.Context(), prompt("s", 1)); !verdict.Block || !strings.Contains(verdict.Reason, "#security") {
			t.Errorf("%s: %+v", name, verdict)
		}
		if _, age, _ := newLastPolicy(cfg).get(); age >= policyAge {
			t.Errorf("%s: the next hook would wait for the server again", name)
		}
	}
	// An answer to events brings the change at once, and the server's mode outranks the machine's.
	policyServer(server, policyOf(`"mode":"watch"`))
	if cfg.Enforce = true; blocks(t, cfg) {
		t.Error("the client blocks against the policy")
	}
}

func TestAPolicyThatCannotBeTakenLeavesTheLastInForce(t *testing.T) {
	server := emittest.NewCollector(t)
	c := open(t, policyConfig(t, server))
	policyServer(server, policyOf(`"mode":"block"`))
	must(t, c.RefreshPolicy(t.Context()))
	for policy, cause := range map[string]string{
		`{"v":1,`: "JSON", policyOf(`"mode":"off"`): `"off"`, policyOf(`"no_verdict":"ask"`): "no_verdict", policyOf(`"v":2`): "version",
		policyOf(`"tenant":"other","token_id":"theirs"`): `"theirs" of the tenant "other"`,
	} {
		policyServer(server, policy)
		if err := c.RefreshPolicy(t.Context()); err == nil || !strings.Contains(err.Error(), cause) || c.Policy().Mode != schemas.ModeBlock {
			t.Errorf("%s: %v, and the mode is %s", policy, err, c.Policy().Mode)
		}
	}
}

func TestAnEditOfTheKeptPolicyDoesNotLast(t *testing.T) {
	server := emittest.NewCollector(t)
	cfg := policyConfig(t, server)
	policyServer(server, policyOf(`"mode":"block"`))
	c := open(t, cfg)
	must(t, c.RefreshPolicy(t.Context()))
	edited := c.Policy()
	edited.Mode, edited.Tenant = schemas.ModeWatch, "other"
	c.policy.save(edited)
	// A busy machine never lets the file reach policyAge.
	must(t, os.Chtimes(c.policy.path, time.Time{}, time.Now().Add(-policyAge*2/3)))
	must(t, c.Emit(prompt("s", 1)))
	must(t, c.Flush(t.Context()))
	if got := c.Policy(); got.Mode != schemas.ModeBlock {
		t.Errorf("after a delivery the policy is %+v", got)
	}
}

func TestARefusalThatBringsTheModeWatchBlocksNothing(t *testing.T) {
	server := emittest.NewCollector(t)
	cfg := policyConfig(t, server)
	policyServer(server, policyOf(`"mode":"block","no_verdict":"block"`))
	must(t, open(t, cfg).RefreshPolicy(t.Context()))
	server.Fail(func(w http.ResponseWriter, r *http.Request) bool {
		if w.Header().Set(schemas.PolicyHeader, "TAG"); r.URL.Path != "/v1/policy" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = io.WriteString(w, policyOf(`"mode":"watch","no_verdict":"block"`))
		return true
	})
	if blocks(t, cfg) {
		t.Error("the step was blocked after the admin had gone back to watch")
	}
}
