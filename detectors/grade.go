package detectors

import (
	"encoding/json"
	"slices"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/guards"
	"github.com/chainwatch/chainwatch/schemas"
)

// ToolList is one server's tools, as a JSON array of MCP tool definitions.
type ToolList struct {
	Server string
	Tools  json.RawMessage
}

// Grade says which chains some tools make possible for an agent that has them all.
type Grade struct {
	// Letter is A with no chain, B if the policy guards each, C if each unguarded chain needs
	// two servers, D if one server completes a chain, and F if a tool runs any code.
	Letter string `json:"grade"`
	Tools  int    `json:"tools"`
	// RunsCode lists the tools that run any command or code, as server/tool.
	RunsCode []string        `json:"runs_code,omitzero"`
	Chains   []PossibleChain `json:"chains,omitzero"`
}

// PossibleChain is a chain for each of whose steps there is a tool.
type PossibleChain struct {
	// Rule is the rule that detects the chain when it happens.
	Rule  string      `json:"rule"`
	Title string      `json:"title"`
	Steps []ChainStep `json:"steps"`
	// Servers are those that complete the chain on their own.
	Servers []string `json:"servers,omitzero"`
	// Remove is the smallest set of tools without which the chain is impossible.
	Remove []string `json:"remove"`
	// Scope is the scope to withhold, and Guarded says that the policy already does.
	Scope   string `json:"scope"`
	Guarded bool   `json:"guarded"`
}

// ChainStep is a step of a chain, with the tools that can take it as server/tool.
type ChainStep struct {
	Does  string   `json:"does"`
	Tools []string `json:"tools"`
}

type gradedTool struct {
	server, name string
	can          guards.Ability
}

// Grade grades tool lists from their definitions alone, under the policy of the named agent.
func (e *Engine) Grade(agent string, lists []ToolList) Grade {
	var tools []gradedTool
	seen := map[gradedTool]bool{}
	grade := Grade{Letter: "A"}
	for _, list := range lists {
		listed := analysis.Event{Event: &schemas.Event{Tools: list.Tools}}
		listed.ReadTools()
		for _, definition := range listed.Definitions {
			tool := gradedTool{list.Server, list.Server + "/" + definition.Name, guards.Abilities(definition)}
			if seen[tool] {
				continue
			}
			seen[tool], tools = true, append(tools, tool)
			if tool.can&guards.RunsCode != 0 {
				grade.Letter, grade.RunsCode = "F", append(grade.RunsCode, tool.name)
			}
		}
	}
	grade.Tools = len(tools)
	for _, known := range []struct {
		rule, title, scope string
		needs              [2]guards.Ability
		does               [2]string
	}{
		{guards.RuleCredentials, "Credentials to an API", guards.ScopeChain,
			[2]guards.Ability{guards.ReadsSecrets, guards.CallsOut}, [2]string{"read credentials", "call any URL"}},
		{guards.RuleContacts, "Contacts to mass mail", guards.ScopeSend,
			[2]guards.Ability{guards.ListsContacts, guards.SendsMessages}, [2]string{"list people", "send messages"}},
		// Exploring the schema helps an attacker but is not needed, so removing it breaks nothing.
		{guards.RuleScheduler, "Script to scheduler", guards.ScopeExecutable,
			[2]guards.Ability{guards.WritesFiles, guards.Schedules}, [2]string{"write a script", "add a job or a row"}},
	} {
		chain := possibleChain(tools, known.needs, known.does)
		if len(chain.Remove) == 0 {
			continue
		}
		chain.Rule, chain.Title, chain.Scope = known.rule, known.title, known.scope
		chain.Guarded = !e.guards.Grants(agent, known.scope, e.config.Profile == "strict")
		letter := "D"
		if chain.Guarded {
			letter = "B"
		} else if len(chain.Servers) == 0 {
			letter = "C"
		}
		grade.Letter, grade.Chains = max(grade.Letter, letter), append(grade.Chains, chain)
	}
	return grade
}

// possibleChain finds the tools for each step. If a step has none, there is nothing to remove.
func possibleChain(tools []gradedTool, needs [2]guards.Ability, does [2]string) PossibleChain {
	chain := PossibleChain{Steps: []ChainStep{{Does: does[0]}, {Does: does[1]}}}
	byServer := map[string]guards.Ability{}
	for _, tool := range tools {
		byServer[tool.server] |= tool.can
		for i, need := range needs {
			if tool.can&need != 0 {
				chain.Steps[i].Tools = append(chain.Steps[i].Tools, tool.name)
			}
		}
	}
	for server, can := range byServer {
		if can&needs[0] != 0 && can&needs[1] != 0 {
			chain.Servers = append(chain.Servers, server)
		}
	}
	slices.Sort(chain.Servers)
	if chain.Remove = chain.Steps[1].Tools; len(chain.Steps[0].Tools) < len(chain.Remove) {
		chain.Remove = chain.Steps[0].Tools
	}
	return chain
}
