package transcript

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/producers/internal/chat"
	"github.com/chainwatch/chainwatch/producers/internal/convert"
	"github.com/chainwatch/chainwatch/producers/internal/lazy"
	"github.com/chainwatch/chainwatch/schemas"
)

var (
	// resultHead is how Cline and Roo Code start a tool's output, in a message of role user.
	resultHead = lazy.Regexp(`(?s)^\s*\[([\w.-]{1,100})(?:[ :].*?)??\] Result:\s*`)
	// addedTag starts what those two append to the user's words.
	addedTag = lazy.Regexp(`<(?:environment_details|file_content|folder_content|url_content|terminal_output|workspace_diagnostics|git_working_state|git_commit|explicit_instructions)[ >]`)
	// answerTag holds the user's words in the result of a tool that asks the user.
	answerTag = lazy.Regexp(`(?s)<(?:answer|feedback|user_message)>(.*?)</(?:answer|feedback|user_message)>`)
)

// asksUser knows the calls of Cline and Roo Code whose result only the user can write. One with a command gets its output too.
func asksUser(call schemas.Event) bool {
	return call.Server == "" && slices.Contains([]string{"ask_followup_question", "attempt_completion", "plan_mode_respond"}, call.Tool) &&
		gjson.GetBytes(call.Args, "command").String() == ""
}

// wordsOwnResult names their tools whose results start with the program's words, so that no output can pass for a refusal.
func wordsOwnResult(tool string) bool {
	return slices.Contains([]string{"execute_command", "write_to_file", "replace_in_file", "apply_diff"}, tool)
}

// userMessage allows for programs that hand a tool's output to the model as the user's text.
func (c *messages) userMessage(content gjson.Result) {
	// Where the model waits for a result, any text may be it. Programs also put a tool's files and notes beside its result.
	doubtful := c.due > 0
	for part, whole := range c.placed(c.place, content) {
		kind, fields := partKind(part)
		if id := fields["tool_use_id"].String(); kind == resultPart && c.awaitsUser(id) {
			c.answer(id, convert.Text(fields["content"]), ending{})
		} else {
			c.part(part, whole, nil)
		}
	}
	texts := convert.Texts(content)
	start := slices.IndexFunc(texts, resultHead().MatchString)
	if start < 0 {
		start = len(texts)
	}
	c.spoken(texts[:start], doubtful)
	// A tool can fake whatever might follow its output, so nothing after it is the user's.
	for texts = texts[start:]; len(texts) > 0; {
		end := 1
		for ; end < len(texts) && !strings.HasPrefix(texts[end], "<environment_details>"); end++ {
			if bare := end == 1 && strings.HasSuffix(strings.TrimSpace(texts[0]), "] Result:"); !bare && resultHead().MatchString(texts[end]) {
				break
			}
		}
		c.textResult(strings.Join(texts[:end], "\n"))
		texts = texts[end:]
	}
}

// spoken writes the texts of a user message that come before any output with a known heading.
func (c *messages) spoken(texts []string, doubtful bool) {
	if len(texts) > 0 && c.begun && chat.WordedAsResult(texts[0]) {
		if text := strings.Join(texts, "\n"); doubtful && len(c.open) > 0 {
			c.result("", convert.Quote(text), ending{})
		} else {
			c.say(schemas.KindPrompt, "", "agent", text)
			c.puzzled = c.puzzled || c.said != "" // The call is somewhere in that reply.
		}
		return
	}
	var origin, added string
	if doubtful {
		origin = "agent"
	}
	for i, text := range texts {
		if at := addedTag().FindStringIndex(text); at != nil {
			added = strings.Join(append([]string{text[at[0]:]}, texts[i+1:]...), "\n")
			texts = append(texts[:i:i], text[:at[0]])
			break
		}
	}
	c.prompts("", origin, texts)
	c.file("", convert.File{Text: added})
}

func (c *messages) textResult(text string) {
	at := resultHead().FindStringSubmatchIndex(text)
	if at == nil {
		c.file("", convert.File{Text: text})
		return
	}
	tool, body := group(text, at, 1), text[at[1]:]
	i := slices.IndexFunc(c.open, func(call openCall) bool {
		return call.tool == tool || tool == "use_mcp_tool" && call.server != ""
	})
	if i < 0 {
		// The heading names a tool whose tag was not known.
		_, call, found := strings.Cut(c.said, "<"+tool+">")
		if c.said = ""; !found {
			c.notUnderstood(convert.Quote(text))
			return
		}
		call, _, _ = strings.Cut(call, "</"+tool+">")
		c.call("", "", tool, parameters(call))
		i = len(c.open) - 1
	}
	id := c.open[i].given
	switch denied := strings.HasPrefix(body, "The user denied this operation"); {
	case c.awaitsUser(id):
		c.answer(id, body, ending{})
	case denied && wordsOwnResult(tool):
		c.answer(id, body, ending{outcome: "denied"})
	case denied:
		c.result(id, convert.Quote(body), ending{outcome: "denied"})
	default:
		c.result(id, convert.Quote(body), ending{failed: strings.HasPrefix(body, "The tool execution failed")})
	}
}

func (c *messages) awaitsUser(id string) bool {
	i := slices.IndexFunc(c.open, func(call openCall) bool { return call.given == id })
	return i >= 0 && c.open[i].asksUser
}

// answer writes a result that the user gave, and the user's words in it as a prompt.
func (c *messages) answer(id, text string, end ending) {
	own := text
	if at := addedTag().FindStringIndex(text); at != nil {
		own = text[:at[0]]
	}
	var words string
	if at := answerTag().FindStringSubmatchIndex(own); at != nil {
		words, text = group(own, at, 1), text[:at[0]]+text[at[1]:]
	}
	c.result(id, convert.Quote(text), end)
	c.say(schemas.KindPrompt, "", "", words)
}
