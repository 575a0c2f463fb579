package coverage

import (
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/schemas"
)

func TestCodexHooksGetAnHourToBeTrusted(t *testing.T) {
	start := time.Now()
	for name, steps := range map[string][]struct {
		minute   int
		disabled string
		alerts   int
	}{
		"never trusted":    {{0, "untrusted", 0}, {30, "untrusted", 0}, {61, "untrusted", 1}, {200, "untrusted", 0}},
		"trusted then off": {{0, "untrusted", 0}, {2, "", 0}, {5, "switched off", 1}},
	} {
		var machine row
		for _, step := range steps {
			report := schemas.CheckIn{Agents: []schemas.AgentState{{Name: "codex", Wired: true, Disabled: step.disabled}}}
			var found []gap
			if machine, found = machine.after(&report, start.Add(time.Duration(step.minute)*time.Minute)); len(found) != step.alerts {
				t.Errorf("%s, minute %d: %v", name, step.minute, found)
			}
		}
	}
}
