package fleet

import (
	"slices"
	"strings"
	"unicode"

	"github.com/chainwatch/chainwatch/detectors/internal/read/shell"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/internal/redact"
)

// placeOf gives one spelling to a destination: a host, a mail address or an account.
// On a site that hands out drop boxes it is the whole link. It is empty for the machine itself and for what is no address.
func placeOf(remote string) string {
	link := strings.ContainsAny(remote, "/:")
	if !link && !strings.Contains(remote, ".") {
		if tokens := words.Tokens(remote); len(tokens) == 1 && tokens[0].Kind == words.Account {
			return clip(strings.Map(func(r rune) rune {
				if strings.ContainsRune(" -()", r) {
					return -1
				}
				return unicode.ToLower(r)
			}, remote))
		}
		return ""
	}
	host := strings.TrimPrefix(words.Host(remote), "www.")
	switch {
	case !strings.ContainsAny(host, ".:") || strings.ContainsAny(host, "$*{ ") || shell.Local(remote):
		return ""
	case !link && strings.Contains(remote, "@"):
		host = strings.ToLower(remote)
	case dropSite(host):
		if _, box, found := strings.Cut(pageOf(remote), "/"); found {
			host += "/" + box
		}
	}
	return strings.Clone(clip(host))
}

// pageOf is a link without its query.
func pageOf(remote string) string {
	page, _, _ := strings.Cut(words.Link(redact.Blank(remote)), "?")
	return strings.ToLower(strings.TrimRight(page, "/"))
}

// covers reports whether a place is the domain, lies below it, or is a mail address there.
func covers(domain, place string) bool {
	rest, found := strings.CutSuffix(place, domain)
	return found && (rest == "" || rest[len(rest)-1] == '.' || rest[len(rest)-1] == '@')
}

func dropSite(host string) bool {
	return slices.Contains([]string{"webhook.site", "pastebin.com", "hooks.slack.com", "discord.com", "ntfy.sh", "bit.ly", "tinyurl.com", "t.me"}, host)
}

// wellKnown reports whether a host is one that most fleets need, even if this one has not used it yet.
// Domains under which anyone can have a host of their own, such as github.io, are not among them.
func wellKnown(place string) bool {
	return dropSite(place) || !strings.ContainsAny(place, "@/") && slices.ContainsFunc([]string{
		"github.com", "githubusercontent.com", "ghcr.io", "gitlab.com", "bitbucket.org", "huggingface.co", "docker.com", "docker.io",
		"nodejs.org", "python.org", "golang.org", "go.dev", "rust-lang.org", "apache.org", "debian.org", "ubuntu.com", "kubernetes.io", "mozilla.org",
		"google.com", "googleapis.com", "youtube.com", "microsoft.com", "microsoftonline.com", "office.com", "bing.com", "apple.com", "amazon.com",
		"cloudflare.com", "openai.com", "anthropic.com", "slack.com", "stripe.com", "atlassian.com", "notion.so", "dropbox.com",
		"stackoverflow.com", "wikipedia.org", "arxiv.org", "reddit.com", "linkedin.com", "x.com", "twitter.com", "facebook.com", "api.telegram.org",
	}, func(domain string) bool { return covers(domain, place) })
}

// exempt reports whether a place can never count as an attacker's.
func (d *Detector) exempt(place string) bool {
	return place == "" || wellKnown(place) || d.config.Allow.has(name{kindDestination, place})
}
