package transcript

import (
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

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

var (
	codexExit  = regexp.MustCompile(`(?m)^(?:Process exited with code|Exit code:) (-?\d+)`)
	codexBlock = regexp.MustCompile(`^[\w ]+ blocked by \w+ hook`)
	codexDeny  = regexp.MustCompile(`^(?:approval policy is |user rejected |(?:exec command |patch )?rejected[ :])`)
)

// codexEnding reads the head of a call's output, since Codex records no flag.
func codexEnding(text string) ending {
	if strings.HasPrefix(text, `{"output":`) {
		return ending{failed: gjson.Get(text, "metadata.exit_code").Int() != 0}
	}
	start := text[:min(len(text), 300)]
	head, _, _ := strings.Cut(start, "Output:")
	var end ending
	if code := codexExit.FindStringSubmatch(head); code != nil {
		return ending{failed: code[1] != "0"}
	} else if end.failed = strings.HasPrefix(head, "Script failed"); end.failed {
		_, start, _ = strings.Cut(text[max(0, strings.LastIndex(text, "Script error:\n")):], "\n")
		start = start[:min(len(start), 300)]
	}
	switch {
	case codexBlock.MatchString(start):
		end.outcome = "blocked"
	case codexDeny.MatchString(start):
		end.outcome = "denied"
	case startsWith(start, "aborted by user", "user cancelled ") || start == "aborted":
		end.outcome = "cancelled"
	}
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
