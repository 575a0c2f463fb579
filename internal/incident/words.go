package incident

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/textcut"
	"github.com/chainwatch/chainwatch/schemas"
)

// summarize says in a few sentences what happened, to whom, and how widely.
func summarize(incident *Incident) string {
	lead := incident.Lead()
	var text strings.Builder
	text.WriteString(strings.TrimRight(textcut.Clip(Reason(lead.Evidence), 600), ". "))
	if text.Len() == 0 {
		text.WriteString(lead.Title)
	}
	text.WriteString(".")
	switch {
	case incident.SessionCount > 1:
		fmt.Fprintf(&text, " It involves %d sessions.", incident.SessionCount)
		if incident.SourceCount > 1 {
			fmt.Fprintf(&text, " It came through %s.", textcut.Clip(incident.someSources(5), 600))
		}
	default:
		if who := SenderOf(&lead).String(); who != "" {
			fmt.Fprintf(&text, " %s.", who)
		}
		if lead.Agent != "" {
			fmt.Fprintf(&text, " The agent is %s.", textcut.Clip(lead.Agent, 80))
		}
	}
	return text.String()
}

// ToolName writes a tool with its server, where there is one.
func ToolName(server, tool string) string {
	if server == "" || tool == "" {
		return server + tool
	}
	return server + "/" + tool
}

// ReceivedAt returns when an alert's event entered the system.
func ReceivedAt(alert *schemas.Alert) time.Time {
	if alert.Received.IsZero() {
		return alert.Time
	}
	return alert.Received
}

// Reference is an entry of a public catalogue of threats.
type Reference struct {
	ID string
	// Catalogue and URL are empty for an id of unknown form.
	Catalogue, URL string
}

var referencePattern = regexp.MustCompile(`^(?:(LLM|MCP|ASI)[0-9]{2}(?::[0-9]{4})?|(AML)\.T[0-9]{4}(?:\.[0-9]{3})?)$`)

// LookUp tells which catalogue a reference belongs to.
func LookUp(id string) Reference {
	match := referencePattern.FindStringSubmatch(id)
	if match == nil {
		return Reference{ID: id}
	}
	switch match[1] + match[2] {
	case "LLM":
		return Reference{id, "OWASP LLM", "https://genai.owasp.org/llm-top-10/"}
	case "MCP":
		return Reference{id, "OWASP MCP", "https://owasp.org/www-project-mcp-top-10/"}
	case "ASI":
		return Reference{id, "OWASP Agentic", "https://genai.owasp.org/initiatives/agentic-security-initiative/"}
	}
	return Reference{id, "MITRE ATLAS", "https://atlas.mitre.org/techniques/" + id}
}

// Age writes a length of time in its largest whole unit.
func Age(span time.Duration) string {
	switch {
	case span < time.Minute:
		return fmt.Sprintf("%d s", max(0, span/time.Second))
	case span < time.Hour:
		return fmt.Sprintf("%d min", span/time.Minute)
	case span < 2*day:
		return fmt.Sprintf("%d h", span/time.Hour)
	}
	return fmt.Sprintf("%d days", span/day)
}
