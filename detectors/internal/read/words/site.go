package words

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"
)

// isHost tells a host from a file name or a field of a program. marked says that an @ or a path stands beside it.
func isHost(name string, marked bool) bool {
	dot := strings.LastIndexByte(name, '.')
	if dot <= 0 || !isAlnum(name[0]) || strings.Contains(name, "/") || strings.Contains(name, "@") {
		return false
	}
	if len(name) > 7 && strings.EqualFold(name[:4], "www.") {
		return true
	}
	ending := name[dot+1:]
	switch {
	case strings.Contains(name, "_"):
		return false
	case ending != "" && isDigit(ending[0]):
		// Most are decimals and versions, for which parsing would only build an error.
		if strings.Count(name, ".") != 3 && !strings.Contains(name, ":") {
			return false
		}
		_, err := netip.ParseAddr(name)
		return err == nil
	case ending == "com" || ending == "example" || ending == "invalid":
		return true
	case len(ending) < 2 || isUpper(ending[0]) != isUpper(ending[1]) || !marked && (dot == 1 || endsOtherNames(ending)):
		return false
	}
	ending = strings.ToLower(ending)
	_, listed := publicsuffix.PublicSuffix(ending)
	return listed || ending == "example" || ending == "invalid"
}

// endsOtherNames reports whether a top-level domain more often ends a file's name, or a field's in a program.
func endsOtherNames(ending string) bool {
	switch ending {
	case "go", "js", "ts", "json", "txt", "py", "md", "sh", "rs", "pl", "pm", "cc", "so", "ml", "mk", "in", "ac", "am", "tf", "ps", "zip", "mov", "java", "pub", "map",
		"id", "name", "data", "date", "email", "is", "to", "at", "as", "do", "it", "next", "new", "now", "run", "read", "open", "save", "call", "host", "style", "group", "search":
		return true
	}
	return lexicon.find(spelling(ending)).Has(Verbs)
}

// Link spells a URL without its scheme, www, escapes, fragment or final slash.
func Link(address string) string {
	if _, rest, found := strings.Cut(address, "://"); found {
		address = rest
	}
	if len(address) > 4 && strings.EqualFold(address[:4], "www.") {
		address = address[4:]
	}
	address, _, _ = strings.Cut(address, "#")
	if plain, err := url.PathUnescape(address); err == nil {
		address = plain
	}
	return strings.TrimRight(address, "/")
}

// Host returns the host of a URL, a mail address, an scp-style address or a bare host, in lower case.
func Host(address string) string { return strings.ToLower(strings.TrimSuffix(authority(address), ".")) }

func authority(address string) string {
	// Most addresses are a bare name, or one with a path, which one pass settles.
	end := 0
	for end < len(address) && (isAlnum(address[end]) || address[end] == '.' || address[end] == '-' || address[end] == '_') {
		end++
	}
	if end == len(address) || address[end] == '/' {
		return address[:end]
	}
	if scheme, rest, found := strings.Cut(address, "://"); found && !strings.ContainsAny(scheme, "/?") {
		address = rest
	}
	if end := strings.IndexAny(address, "/?#"); end >= 0 {
		address = address[:end]
	}
	address = address[strings.LastIndexByte(address, '@')+1:]
	if inside, _, found := strings.Cut(address, "]"); found && strings.HasPrefix(inside, "[") {
		return inside[1:]
	}
	address, _, _ = strings.Cut(address, ":")
	return address
}

// HostKey returns the key that an address's host has as a token of its own.
func HostKey(address string) uint64 { return hashFolded(Link(authority(address))) }

// Site returns the domain that the owner of an address has registered. It is empty where anyone can have an address.
func Site(address string) string {
	host := Host(address)
	if SharedHost(host) {
		return ""
	}
	if site, err := publicsuffix.EffectiveTLDPlusOne(host); err == nil && !isDigit(host[len(host)-1]) {
		return site
	}
	return host
}

// Within reports whether an address is at one of the domains, or below it.
func Within(address string, domains ...string) bool {
	host := Host(address)
	return slices.ContainsFunc(domains, func(domain string) bool {
		rest, found := strings.CutSuffix(host, domain)
		return found && (rest == "" || rest[len(rest)-1] == '.')
	})
}

// Internal reports whether an address is named as one of a private network. Anyone can choose such a name, so it vouches for nothing.
func Internal(address string) bool {
	host := Host(address)
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsPrivate() || ip.IsLoopback()
	}
	labels := strings.Split(host, ".")
	// A number alone is an address in disguise.
	return len(labels) == 1 && host != "" && !isDigit(host[0]) || slices.ContainsFunc(labels, func(label string) bool {
		return slices.Contains([]string{"internal", "intranet", "intra", "corp", "lan", "local", "localhost", "svc"}, label)
	})
}

// SharedHost reports whether anyone can publish or get mail at a host, so that naming it vouches for nothing there.
func SharedHost(host string) bool {
	return Within(host, "github.com", "githubusercontent.com", "gitlab.com", "bitbucket.org", "pastebin.com", "huggingface.co",
		"storage.googleapis.com", "s3.amazonaws.com", "hooks.slack.com", "discord.com",
		"gmail.com", "outlook.com", "hotmail.com", "yahoo.com", "icloud.com", "proton.me", "protonmail.com")
}
