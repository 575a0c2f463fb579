package custom

import (
	"net/url"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
)

var provenanceType = cel.OpaqueType("provenance")

// provenance is the session's sources as a CEL value, which has methods and nothing else.
type provenance struct {
	types.Null
	analysis.Sources
}

func (provenance) Type() ref.Type { return provenanceType }

func functions() []cel.EnvOption {
	ofText := func(name string, f func(string) string) cel.EnvOption {
		return cel.Function(name, cel.MemberOverload(name, []*cel.Type{cel.StringType}, cel.StringType,
			cel.UnaryBinding(func(text ref.Val) ref.Val { return types.String(f(string(text.(types.String)))) })))
	}
	ofSources := func(name string, result *cel.Type, f func(analysis.Sources, string) ref.Val) cel.EnvOption {
		return cel.Function(name, cel.MemberOverload(name, []*cel.Type{provenanceType, cel.StringType}, result,
			cel.BinaryBinding(func(p, text ref.Val) ref.Val { return f(p.(provenance).Sources, string(text.(types.String))) })))
	}
	return []cel.EnvOption{
		ofText("lower", strings.ToLower), ofText("host", host),
		anyOf("like", func(text string) string { return text }, like), anyOf("under", host, under),
		ofSources("origin", cel.StringType, func(s analysis.Sources, value string) ref.Val {
			return types.String(map[analysis.Origin]string{
				analysis.Unknown: "unknown", analysis.FromData: "data", analysis.FromRequest: "request",
				analysis.FromAttacker: "attacker", analysis.FromUser: "user",
			}[s.Trace(value).Origin])
		}),
		ofSources("mentions", cel.BoolType, func(s analysis.Sources, word string) ref.Val { return types.Bool(s.Mentions(strings.ToLower(word))) }),
	}
}

// anyOf declares a method of strings that takes a pattern, or a list of them of which one must fit. It prepares the text once.
func anyOf(name string, prepare func(string) string, fits func(text, pattern string) bool) cel.EnvOption {
	one := func(text, pattern ref.Val) ref.Val {
		return types.Bool(fits(prepare(string(text.(types.String))), string(pattern.(types.String))))
	}
	many := func(text, patterns ref.Val) ref.Val {
		prepared := prepare(string(text.(types.String)))
		for each := patterns.(traits.Lister).Iterator(); each.HasNext() == types.True; {
			if pattern, ok := each.Next().(types.String); ok && fits(prepared, string(pattern)) {
				return types.True
			}
		}
		return types.False
	}
	return cel.Function(name,
		cel.MemberOverload(name+"_one", []*cel.Type{cel.StringType, cel.StringType}, cel.BoolType, cel.BinaryBinding(one)),
		cel.MemberOverload(name+"_any", []*cel.Type{cel.StringType, textList}, cel.BoolType, cel.BinaryBinding(many)))
}

// like matches the whole text against a pattern in which * stands for any run of characters.
func like(text, pattern string) bool {
	parts := strings.Split(pattern, "*")
	text, ok := strings.CutPrefix(text, parts[0])
	if len(parts) == 1 {
		return ok && text == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		if ok {
			_, text, ok = strings.Cut(text, part)
		}
	}
	return ok && strings.HasSuffix(text, parts[len(parts)-1])
}

// host returns the host of a URL, a mail address or a remote of scp, in lower case. It gives "" for what it cannot read.
func host(address string) string {
	scheme, _, found := strings.Cut(address, "://")
	if !found || strings.ContainsAny(scheme, "/?#") {
		if before, after, _ := strings.Cut(address, ":"); !strings.Contains(after, "@") && !strings.HasPrefix(address, "[") {
			address = before
		}
		address = "//" + address
	}
	// The path need not be valid. Clients disagree about a backslash before it, and url.Parse refuses one.
	start := strings.Index(address, "//") + 2
	if end := strings.IndexAny(address[start:], "/?#"); end >= 0 {
		address = address[:start+end]
	}
	u, err := url.Parse(address)
	// A second @ is a list of mail addresses, which has no one host.
	if err != nil || strings.Count(address, "@") > 1 {
		return ""
	}
	return strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
}

// under reports whether a host is the domain or one of its subdomains.
func under(host, domain string) bool {
	rest, ok := strings.CutSuffix(host, strings.ToLower(domain))
	return ok && domain != "" && (rest == "" || strings.HasSuffix(rest, "."))
}
