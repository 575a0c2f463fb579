package convert

import (
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

var (
	codexExit   = regexp.MustCompile(`(?m)^(?:Process exited with code|Exit code:) (-?\d+)`)
	codexBlock  = regexp.MustCompile(`^[\w ]+ blocked by \w+ hook`)
	codexDeny   = regexp.MustCompile(`^(?:approval policy is |user rejected |(?:exec command |patch )?rejected[ :])`)
	codexCancel = regexp.MustCompile(`^(?:aborted by user|user cancelled |aborted$)`)
)

// CodexOutput reads how a call ended from the head of its output, since Codex records no flag. A call with an outcome has failed too.
func CodexOutput(text string) (failed bool, outcome string) {
	if strings.HasPrefix(text, `{"output":`) {
		return gjson.Get(text, "metadata.exit_code").Int() != 0, ""
	}
	start := text[:min(len(text), 300)]
	head, _, _ := strings.Cut(start, "Output:")
	if code := codexExit.FindStringSubmatch(head); code != nil {
		return code[1] != "0", ""
	}
	if failed = strings.HasPrefix(head, "Script failed"); failed {
		_, start, _ = strings.Cut(text[max(0, strings.LastIndex(text, "Script error:\n")):], "\n")
		start = start[:min(len(start), 300)]
	}
	switch {
	case codexBlock.MatchString(start):
		outcome = "blocked"
	case codexDeny.MatchString(start):
		outcome = "denied"
	case codexCancel.MatchString(start):
		outcome = "cancelled"
	}
	return failed, outcome
}
