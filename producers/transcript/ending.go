package transcript

import (
	"strings"

	"github.com/chainwatch/chainwatch/internal/rawjson"
	"github.com/chainwatch/chainwatch/producers/internal/convert"
)

// ending says how a call ended. One with an outcome has failed too.
type ending struct {
	failed  bool
	outcome string
}

// claudeEnding reads a result block and the record around it. A tool can fake the text of
// a refusal, so that counts only where the record holds no decision.
func claudeEnding(block, record rawjson.Object) ending {
	if !block["is_error"].Bool() {
		return ending{}
	}
	decision, denial := record.Object("permissionDecision"), record["toolDenialKind"].Str
	text := strings.TrimPrefix(convert.Text(block["content"]), "<tool_use_error>")
	rejected := decision["decision"].Str == "reject"
	switch {
	case denial == "interrupted" || denial == "cancelled" || startsWith(text, "[Request interrupted by user"):
		return ending{outcome: "cancelled"}
	case rejected && decision["source"].Str == "hook":
		return ending{outcome: "blocked"}
	case len(decision) == 0 && startsWith(text, "PreToolUse:", "Hook PreToolUse:"):
		return ending{outcome: "blocked"}
	case rejected || denial != "":
		return ending{outcome: "denied"}
	case len(decision) == 0 && startsWith(text, "The user doesn't want to", "Claude requested permissions", "Permission to ", "Permission for this "):
		return ending{outcome: "denied"}
	}
	return ending{failed: true}
}

func codexEnding(text string) (end ending) {
	end.failed, end.outcome = convert.CodexOutput(text)
	return end
}

// itemEnding reads an item of Codex's events.
func itemEnding(item rawjson.Object) ending {
	if item["status"].Str == "declined" {
		return ending{outcome: "denied"}
	}
	return ending{failed: item["status"].Str == "failed" || item.Has("error") || item["exit_code"].Int() != 0 || item["result"].Get("isError").Bool()}
}

// geminiEnding reads an entry of a message's toolCalls, and the response that the model got.
func geminiEnding(call, response rawjson.Object) (end ending) {
	problem := response["error"].Str
	switch status := call["status"].Str; {
	case status == "cancelled":
		return ending{outcome: status}
	case startsWith(problem, "Tool execution blocked") || status == "error" && startsWith(call["resultDisplay"].Str, "Tool result blocked"):
		return ending{outcome: "blocked"}
	case startsWith(problem, "Tool execution denied", "Tool execution for "):
		return ending{outcome: "denied"}
	case status == "error" || response.Has("error"):
		return ending{failed: true}
	case call["name"].Str == "run_shell_command":
		end.failed, end.outcome = convert.GeminiShell(response["output"].Str)
	}
	return end
}
