package notifier

import (
	"regexp"
	"strings"

	"github.com/chainwatch/chainwatch/internal/termtext"
)

var (
	// A dot before letters may be part of a host's name, and four numbers are an address.
	hostDot = regexp.MustCompile(`[.。．｡](\pL{2})`)
	address = regexp.MustCompile(`(\d+\.\d+\.\d+)\.(\d)`)
	markup  = strings.NewReplacer("://", "[:]//", "@", "[@]", "<", "‹", ">", "›", "`", "'", "](", "] (")
)

// inert makes an attacker's text one line that no chat, pager or mail program
// turns into a link, a mention or markup. What we send is often passed on to those.
func inert(text string, width int) string {
	text = markup.Replace(termtext.Line(text, width))
	return address.ReplaceAllString(hostDot.ReplaceAllString(text, "[.]$1"), "$1[.]$2")
}
