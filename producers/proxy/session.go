package proxy

import (
	"os"

	"github.com/chainwatch/chainwatch/internal/ancestor"
)

// Session names the session of the client that started this process. All the
// proxies of one client get the same name, so that a chain across servers is seen.
func Session() string {
	if session := os.Getenv("CLAUDE_CODE_SESSION_ID"); session != "" {
		return session // The same as its hooks report.
	}
	return "mcp-" + ancestor.ID()
}
