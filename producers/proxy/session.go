package proxy

import (
	"cmp"
	"os"

	"github.com/chainwatch/chainwatch/internal/ancestor"
)

// Session names the session of the client that started this process. All the
// proxies of one client get the same name, so that a chain across servers is seen.
func Session() string {
	// Claude Code's is the same as its hooks report.
	return cmp.Or(os.Getenv("CLAUDE_CODE_SESSION_ID"), "mcp-"+ancestor.ID())
}
