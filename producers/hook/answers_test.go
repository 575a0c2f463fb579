package hook

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/internal/emittest"
	"github.com/chainwatch/chainwatch/producers/client"
	"github.com/chainwatch/chainwatch/schemas"
)

func TestOnlyAnAgentThatCanAskIsToldTo(t *testing.T) {
	const call = `"tool_use_id":"1","tool_name":"Bash","tool_input":{"command":"make"}`
	before := payload("PreToolUse", call)
	for _, c := range []struct {
		agent, entry, payload string
		// doubt and danger are in the replies to a doubtful and to a dangerous call.
		doubt, danger string
	}{
		{claudeCode, "cli", before, `"ask"`, `"ask"`},
		{claudeCode, "sdk-cli", before, "", `"deny"`},
		{claudeCode, "cli", payload("PreToolUse", call+`,"permission_mode":"dontAsk"`), "", `"deny"`},
		{codex, "cli", before, "", `"deny"`},
		{gemini, "", payload("BeforeTool", call), "", `"deny"`},
		{cursor, "", payload("beforeShellExecution", `"command":"make"`), `"ask"`, `"ask"`},
		{cursor, "cli", payload("preToolUse", call), `"allow"`, `"deny"`},
	} {
		t.Setenv("CLAUDE_CODE_ENTRYPOINT", c.entry)
		t.Setenv("CI", "true")
		for block, want := range map[bool]string{false: c.doubt, true: c.danger} {
			server := emittest.NewCollector(t)
			server.Fail(func(w http.ResponseWriter, r *http.Request) bool {
				receipt := schemas.Receipt{Accepted: 1, Verdicts: []schemas.Verdict{{Block: block, Ask: true, Reason: "why"}}}
				return r.URL.Query().Has("wait") && json.NewEncoder(w).Encode(receipt) == nil
			})
			cfg := client.DefaultConfig()
			cfg.URL, cfg.Dir, cfg.Enforce, cfg.Deadline = server.URL, t.TempDir(), true, 20*time.Second
			events, err := client.New(cfg)
			if err != nil {
				t.Fatal(err)
			}
			reply, err := Handle(t.Context(), Config{Agent: c.agent, Dir: filepath.Join(cfg.Dir, "calls")}, events, []byte(c.payload))
			if err != nil || !strings.Contains(string(reply), want) || want == "" && reply != nil {
				t.Errorf("%+v, block %v: %s, %v", c, block, reply, err)
			}
			_ = events.Close()
		}
	}
}
