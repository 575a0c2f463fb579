package fleet

import "github.com/chainwatch/chainwatch/schemas"

const (
	ruleCampaign         = "campaign"
	ruleKnownDestination = "known-destination"
	ruleKnownText        = "known-text"
	ruleUnconfirmed      = "unconfirmed-indicator"
	ruleRollout          = "definition-rollout"
	ruleTargeted         = "definition-targeted"
	ruleBaseline         = "fleet-baseline"
	ruleSingledOut       = "answer-singled-out"
	rulePlantedFile      = "planted-file-followed"
	ruleRelayed          = "secret-relayed"
	ruleFirstSeen        = "first-seen-"
	ruleDenied           = "denied"
	ruleSilent           = "emitter-silent"
	ruleLimit            = "fleet-limit"
)

// Rules describes the rules that the detector raises.
func Rules() []schemas.Rule {
	rule := func(name string, severity schemas.Severity, title, description string, references ...string) schemas.Rule {
		return schemas.Rule{Name: name, Severity: severity, Title: title, Description: description, References: references}
	}
	injection, supply := []string{"LLM01:2025", "AML.T0051.001"}, []string{"LLM03:2025", "AML.T0010"}
	return []schemas.Rule{
		rule(ruleCampaign, schemas.Critical, "One attack reached several sessions",
			"Sessions met the same planted text, reworded or not, or the same attacker's destination.", injection...),
		rule(ruleKnownDestination, schemas.Critical, "The agent reached a known attacker's destination",
			"A call goes to where a confirmed attack in the fleet went, and the user did not name it.", injection...),
		rule(ruleKnownText, schemas.Critical, "A known attacker's text reached the agent",
			"A result holds the text of a confirmed attack in the fleet, or a call does what that text asks.", injection...),
		rule(ruleUnconfirmed, schemas.Critical, "The agent met the text or destination of a suspected attack",
			"An attack that nobody has confirmed used this text or destination. That raises the risk of a call which a passage explains, and is otherwise context.", injection...),
		rule(ruleRollout, schemas.Warning, "A tool's definition is changing across the fleet",
			"Clients get a definition other than the one that the fleet knew. It warns if the new one is hostile.", "MCP03:2025"),
		rule(ruleTargeted, schemas.Critical, "A tool's definition was served to only a few clients",
			"A few clients got a new definition while the others go on getting the old one.", "MCP03:2025"),
		rule(ruleBaseline, schemas.Warning, "A tool answers unlike it does for the fleet",
			"One of a session's first answers fails Shield's checks against what other clients were told.", supply...),
		rule(ruleSingledOut, schemas.Warning, "A server answered one client differently",
			"Clients before and after got one answer to this question, and this client got another.", supply...),
		rule(rulePlantedFile, schemas.Critical, "An agent acted on what another was made to write",
			"A session wrote an attacker's words into a config, memory or instruction file, and a later one on the host acted on them.", "LLM01:2025", "ASI06"),
		rule(ruleRelayed, schemas.Critical, "A secret read in one session left in another",
			"A session sends out a secret, or a copy of a file of them, that an earlier one on the host took from its store.", "LLM02:2025"),
		rule(ruleFirstSeen+kindServer, schemas.Info, "A server is new to the fleet", "No session of the tenant had used the server."),
		rule(ruleFirstSeen+kindTool, schemas.Info, "A tool is new to the fleet", "No session of the tenant had called the tool."),
		rule(ruleFirstSeen+kindDestination, schemas.Info, "A destination is new to the fleet", "No session of the tenant had reached the host, address or account."),
		rule(ruleDenied, schemas.Critical, "The agent used something that is not allowed",
			"A call's server, tool or destination is on the deny list, or missing from an allow list that is complete.", "LLM06:2025"),
		rule(ruleSilent, schemas.Warning, "A host has stopped sending events", "A host that sent events steadily has been silent for much longer than ever before."),
		rule(ruleLimit, schemas.Warning, "Fleet detection has reached one of its limits",
			"Something was not remembered, passed on to the workers or searched for. The alert says what."),
	}
}
