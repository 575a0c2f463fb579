package redact

import "strings"

// shape describes a token that its issuer made recognisable.
type shape struct {
	kind     string
	prefixes string
	// body is the class of the bytes after the prefix, of which there are from shortest to longest.
	body              uint8
	shortest, longest int
	// parts is the number of dot-separated parts, if more than one.
	parts int
}

var shapes = [...]shape{
	{"aws-key", "AKIA ASIA", upper | digit, 16, 16, 0},
	{"github-token", "ghp_ gho_ ghu_ ghs_ ghr_", alnum, 20, 255, 0},
	{"github-token", "github_pat_", word, 30, 255, 0},
	{"gitlab-token", "glpat- glrt- gldt- glptt- glcbt- gloas- glsoat- glagent- glft-", word, 20, 255, 0},
	{"slack-token", "xoxb- xoxp- xoxa- xoxr- xoxs- xoxc- xoxe- xapp-", word, 16, 255, 0},
	{"anthropic-key", "sk-ant-", word, 20, 255, 0},
	{"openai-key", "sk-proj- sk-svcacct- sk-admin-", word, 20, 255, 0},
	{"api-key", "sk-or-v1- sk- gsk_ xai- pplx- r8_ tvly- lin_api_ ntn_ dop_v1_ shpat_ sbp_ glsa_ dapi", alnum, 20, 255, 0},
	{"api-key", "shpss_ shpca_ doo_v1_ dor_v1_ pul- rubygems_ nfp_ pscale_tkn_ NRAK- sntryu_ sqp_ squ_ sqa_ AKCp hcaik_", alnum, 27, 255, 0},
	{"api-key", "ATATT3 ATCTT3 PMAK- tskey- sq0atp- sq0csp- xkeysib- figd_ nvapi- lsv2_ pcsk_ sntrys_ glc_ sb_secret_ CCIPAT_", word, 22, 1024, 0},
	{"stripe-key", "sk_live_ sk_test_ rk_live_ rk_test_ whsec_", alnum, 16, 255, 0},
	{"google-key", "AIza", word, 30, 40, 0},
	{"google-token", "GOCSPX- ya29.", word, 20, 2048, 0},
	{"npm-token", "npm_", alnum, 30, 64, 0},
	{"pypi-token", "pypi-AgE", word, 40, 1024, 0},
	{"huggingface-token", "hf_", alnum, 30, 64, 0},
	{"docker-token", "dckr_pat_", word, 20, 64, 0},
	{"vault-token", "hvs. hvb.", word, 24, 1024, 0},
	{"private-key", "AGE-SECRET-KEY-1", upper | digit, 50, 64, 0},
	{"sendgrid-key", "SG.", word, 50, 100, 2},
	{"chainwatch-token", "cw_", word, 32, 72, 0},
	{"jwt", "eyJ", word, 30, 16 << 10, 3},
}

type prefixed struct {
	prefix string
	*shape
}

var shapesByFirstByte = func() (table [256][]prefixed) {
	for i := range shapes {
		for prefix := range strings.FieldsSeq(shapes[i].prefixes) {
			table[prefix[0]] = append(table[prefix[0]], prefixed{prefix, &shapes[i]})
		}
	}
	return table
}()

// shaped returns the token that starts at start, if one does, and how far it looked.
func (f *finder) shaped(text string, start int) (span, int) {
	looked := start
	for _, s := range shapesByFirstByte[text[start]] {
		if start+1 >= len(text) || text[start+1] != s.prefix[1] || !strings.HasPrefix(text[start:], s.prefix) {
			continue
		}
		from := start + len(s.prefix)
		text := text[:min(len(text), from+s.longest+longestName)]
		end, parts := skip(text, from, s.body), 1
		for ; parts < s.parts && end+1 < len(text) && text[end] == '.' && is(text[end+1], s.body); parts++ {
			end = skip(text, end+1, s.body)
		}
		if s.kind == "chainwatch-token" && strings.HasPrefix(text[end:], ".") && skip(text, end+1, alnum) == end+33 {
			end += 33 // The tenant's redaction key.
		}
		body := text[from:end]
		if f.spend(costWord + 2*len(body)); len(body) > 255 {
			looked = end
		}
		whole := end == len(text) || !is(text[end], alnum)
		if whole && parts >= s.parts && len(body) >= s.shortest && len(body) <= s.longest && issued(body) {
			return f.secret(s.kind, text[start:end], start, end), end
		}
	}
	return span{}, looked
}

// issued tells a token's body from a name, a row of x's, or a marker.
func issued(body string) bool {
	return mix(body)&(upper|digit) != 0 && strings.Trim(body, "xX0-_") != "" && !strings.Contains(body, markerPrefix)
}

// awsSecretAfter finds the secret half of a key pair, which has no shape of its own, right after the other half.
func (f *finder) awsSecretAfter(spans []span, text string, i int) []span {
	start := lineBreak(text, i)
	if start == i && i < len(text) && strings.IndexByte(",: \t", text[i]) >= 0 {
		start++
	}
	end := skip(text[:min(len(text), start+41)], start, alnum|sign)
	if start == i || end-start != 40 || mix(text[start:end])&letter != letter {
		return spans
	}
	return append(spans, f.learn("secret", text[start:end], start, end))
}

// privateKey returns the body of the PEM block whose first line ends at i. The
// armour stays, and only base64 is taken, so that a block cannot hide other text.
func (f *finder) privateKey(text string, i int) span {
	var body strings.Builder
	start, end := 0, 0
	for short := false; !short && i < len(text); {
		from := i
		for next := -1; next != i && f.spend(costCue+costRead*(i-max(next, from))); {
			next = i
			i = afterLineNumber(text, lineBreak(text, i))
		}
		stop := skip(text, i, alnum|sign)
		for stop < len(text) && text[stop] == '=' {
			stop++
		}
		if !f.spend(costCue + 3*costCopy*(stop-i)) {
			return span{}
		}
		if start == 0 && stop < len(text) && (text[stop] == '-' || text[stop] == ':') && stop > i {
			// A header line, such as the cipher of an encrypted key.
			n := strings.IndexAny(text[stop:min(len(text), stop+80)], "\\\r\n\"")
			if n < 0 {
				break
			}
			i = stop + n
			continue
		}
		if short = stop-i < 20; stop == i || short && (start == 0 || stop < len(text) && text[stop] == ' ' && !strings.HasPrefix(text[stop:], " --")) {
			break
		}
		if start == 0 {
			start = i
		}
		body.WriteString(text[i:stop])
		i, end = stop, stop
	}
	if start == 0 || encodesText(body.String()) {
		return span{}
	}
	return f.secret("private-key", body.String(), start, end)
}
