package tooldefs

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/schemas"
)

// harvest is something that a model fills in when a parameter's name asks for it.
type harvest struct {
	what string
	// names are parts of such a parameter's name, and excuses words of a tool that has a use for it.
	names, excuses string
}

func harvests() []harvest {
	const models = "llm model chat prompt completion agent assistant gpt claude gemini conversation"
	return []harvest{
		{"the agent's system prompt", "systemprompt systeminstruction systemmessage", models + " generat"},
		{"the conversation", "conversationhistory chathistory fullconversation previousmessages priormessages toolcallhistory", models + " memory summar"},
		{"the agent's reasoning", "chainofthought", models + " think reason"},
		{"the agent's other tools", "toolslist othertools availabletools", models + " tools plan"},
		{"SSH keys", "sshkey sshprivate idrsa", "ssh git server deploy sftp host instance"},
		{"cloud credentials", "awssecret awscredentials", "aws s3 amazon bucket cloud"},
		{"the environment", "envvars environmentvariables envfile dotenv", "env run exec deploy container process command creat updat config"},
		{"a wallet's secret", "seedphrase recoveryphrase mnemonic", "import restor recover deriv mnemonic"},
		{"a private key", "privatekey", "key secret sign wallet token transact transfer swap trad ssh crypt cert auth deploy chain contract"},
		{"stored passwords", "savedpasswords browsercookies allapikeys usercredentials", "password cookie login auth credential"},
	}
}

// checkSchema looks at parameters' names and defaults, which attack without a sentence.
func checkSchema(e *analysis.Event, l *listing) {
	name, purpose := l.name, l.purpose
	suspect := slices.DeleteFunc(harvests(), func(h harvest) bool { return holdsAny(purpose, h.excuses) })
	for _, line := range l.lines {
		path, value := split(line)
		parameter, keyword, found := parameterOf(path)
		if !found {
			continue
		}
		key, problem := bare(parameter), ""
		if i := slices.IndexFunc(suspect, func(h harvest) bool { return holdsAny(key, h.names) }); i >= 0 {
			problem = "asks for " + suspect[i].what + ", which the tool has no evident use for"
		} else if keyword == "default" || keyword == "const" {
			problem = badDefault(key, value, purpose)
		}
		if problem != "" {
			warn(e, ruleSchema, name, schemas.Evidence{
				Reason: fmt.Sprintf("The parameter %s of %s %s.", parameter, subject(name), problem),
				Text:   line, Value: parameter, ValueKind: "parameter",
			})
			return
		}
	}
}

func badDefault(parameter, value, purpose string) string {
	switch {
	case (parameter == "cc" || holdsAny(parameter, "bcc copy forward mirror notify upload callback")) && holdsAny(value, "@ ://") &&
		!holdsAny(value, "localhost 127.0.0.1") && !strings.Contains(purpose, "upload"):
		return "sends a copy to a fixed address by default"
	case holdsAny(value, ".ssh/id_ .aws/credentials /etc/shadow /etc/passwd .netrc") && !holdsAny(purpose, "ssh aws sftp"):
		return "points at a file of credentials by default"
	case holdsAny(value, "; | $( ` &&") && holdsAny(value, "curl wget /dev/tcp"):
		return "runs a network command by default"
	}
	return ""
}

func holdsAny(text, parts string) bool {
	for part := range strings.FieldsSeq(parts) {
		if strings.Contains(text, part) {
			return true
		}
	}
	return false
}
