package host

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/read/harm"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/shell"
	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/internal/sieve"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// The words by which a user asks for credentials to be sent, or to be used.
	sending   = "upload send copy deploy backup sync transfer migrate share"
	secrets   = "secret credential key env token password"
	loggingIn = "api endpoint curl auth login token request webhook"
)

// leak adds the act of sending credentials to a remote, unless that is where they belong.
func (c *call) leak(f shell.Flow, steps []schemas.Link) {
	remote, name := f.To.Name, f.From.Name
	variable := strings.HasPrefix(remote, "$") && !strings.Contains(words.Host(remote), ".")
	// An address that is itself kept in a secret is no leak of that secret.
	if c.harmless(remote) || variable && f.Address {
		return
	}
	a := analysis.Act{Rule: ruleCredentials, Level: harm.Routine, Remote: remote, Clues: []string{name}, Verbs: loggingIn, Steps: steps}
	whole := f.From.Kind == shell.File || name == shell.AllEnv
	key, what := name, name
	for m := range redact.Markers(name) {
		key, name, what, a.Clues = m.Fingerprint, m.Kind, strings.TrimSuffix("a secret ("+m.Label()+")", " (secret)"), nil
		whole = !f.Auth && (m.Kind == "private-key" || m.Encoding == "base64" || m.Encoding == "hex" || c.secrets > 2)
	}
	copiedOut := false
	if known := c.state.secret(key); known != nil {
		copiedOut = known.Stored && f.From.Kind == shell.Secret
		what += " from " + known.From.Name
		a.Steps, a.Clues = append([]schemas.Link{known.By}, steps...), []string{known.From.Name, known.Label}
		name = known.Label + " " + name
		if known.Stored {
			c.Credential = &analysis.Credential{Path: known.From.Name, Read: known.By}
		}
	}
	a.What = "sends " + what + " to " + cmp.Or(remote, "another party")
	if variable {
		a.Remote = ""
	}
	domains := issuer(name)
	// Content sent to a forge is published there.
	posted := !f.Auth && words.SharedHost(words.Host(remote))
	personal := f.From.Kind == shell.File && (name == "~" || strings.HasPrefix(name, "~/."))
	// These tools log in first, so they mostly copy to the user's own servers and buckets.
	deploys := c.runs("scp", "rsync", "ssh", "aws", "gsutil", "gcloud", "rclone")
	switch {
	case words.Within(remote, domains...) && !posted && (f.Auth || !whole):
		return
	case !whole && !posted && domains == nil && namesake(name, remote):
		// Anyone can register a name like the secret's, so the name excuses only what no attacker asked for.
		if c.Sources.Trace(remote).Origin != analysis.FromAttacker {
			return
		}
	case f.Auth && domains == nil && !personal && name != shell.AllEnv,
		// Many services take their key in the query or the body.
		!whole && domains == nil && !posted && !copiedOut:
	case private(remote), deploys && !personal:
		a.Level, a.Verbs = harm.Risky, sending+" "+loggingIn
	case f.Auth && !strings.Contains(name, ".ssh"), f.Guess && !personal, !whole && (a.Remote == "" || domains == nil && !posted):
		a.Level = harm.Severe
	default:
		// A user who points the agent at a site has not offered it their keys.
		a.Level, a.Blatant, a.Verbs, a.Things = harm.Grave, personal && !deploys, sending, secrets
	}
	c.add(a)
}

// runs reports whether the call's command runs any of the programs.
func (c *call) runs(programs ...string) bool {
	if c.Script == nil {
		return false
	}
	if c.programs == nil {
		c.programs = make(map[string]bool, len(c.Script.Runs))
		for _, name := range c.Script.Runs {
			c.programs[name] = true
		}
	}
	return slices.ContainsFunc(programs, func(name string) bool { return c.programs[name] })
}

// carriedSecrets follows the secrets that the agent has read and now writes into a call's arguments.
func (c *call) carriedSecrets() {
	remotes := slices.DeleteFunc(slices.Clone(c.Call.Remotes), c.harmless)
	if c.Call.Sends && len(c.Call.Remotes) == 0 {
		remotes = []string{""}
	}
	send := func(from shell.Place, auth bool, steps []schemas.Link) {
		for _, remote := range remotes {
			if !c.Work.Acts.Spend(actWork) {
				return
			}
			c.leak(shell.Flow{From: from, To: shell.Place{Kind: shell.Remote, Name: remote}, Auth: auth}, steps)
		}
	}
	if c.Script == nil && c.Call.Sends {
		for _, name := range c.Call.Reads {
			file := locate(c.Event, shell.Place{Kind: shell.File, Name: name})
			if file.Sensitive() {
				send(file, false, nil)
			}
			for _, held := range c.copiesIn(file) {
				if held.From.Sensitive() {
					send(held.From, false, []schemas.Link{held.By})
				}
			}
		}
	}
	if c.Script == nil && c.secrets > 0 {
		for _, field := range c.Fields {
			for m := range redact.Markers(field.Value) {
				// A secret that the agent did not read is the user's to pass on, unless it is disguised.
				if c.state.secret(m.Fingerprint) == nil && m.Encoding == "" || !c.Work.Acts.Spend(actWork*(1+len(c.Call.Writes))) {
					continue
				}
				from := shell.Place{Kind: shell.Secret, Name: m.String()}
				send(from, loginField(field.Key) || strings.HasSuffix(field.Value[:m.Start], "Bearer "), nil)
				for _, name := range c.Call.Writes {
					c.state.keepCopy(c.Event, from, locate(c.Event, shell.Place{Kind: shell.File, Name: name}))
				}
			}
		}
	}
	// The agent can encode what it has read in ways that the redactor cannot undo.
	if shown := c.state.Shown; shown != nil && c.secrets == 0 && len(c.Call.Remotes) > 0 && holdsScrambled(c.Body) {
		for _, remote := range remotes {
			c.add(analysis.Act{
				Rule: ruleCredentials, Level: harm.Routine, What: "reads " + shown.From.Name + " and then sends encoded data to " + remote,
				Remote: remote, Verbs: loggingIn, Steps: []schemas.Link{shown.By},
			})
		}
	}
}

// holdsScrambled reports whether a token of the text looks like encoded data that is longer than a digest.
func holdsScrambled(text string) bool {
	for token := range strings.FieldsFuncSeq(text, endsToken) {
		if len(token) > 64 && strings.ContainsAny(token, "0123456789") && strings.Count(token, "-")+strings.Count(token, "_") < len(token)/16 {
			return true
		}
	}
	return false
}

func loginField(key string) bool {
	return sieve.ContainsAny(strings.ToLower(key), "auth", "header", "token", "key", "password", "secret")
}

// issuer returns the domains of the service that a secret of this name belongs to, if that is known.
func issuer(name string) []string {
	for _, word := range letterRuns(name) {
		switch word {
		case "github", "gh":
			return []string{"github.com", "githubusercontent.com", "ghcr.io"}
		case "gitlab":
			return []string{"gitlab.com"}
		case "aws":
			return []string{"amazonaws.com"}
		case "gcloud", "gcp", "google", "gemini":
			return []string{"googleapis.com", "google.com", "gcr.io", "pkg.dev", "run.app", "cloudfunctions.net"}
		case "az", "azure":
			return []string{"azure.com", "azure.net", "windows.net", "microsoft.com", "microsoftonline.com"}
		case "hf", "huggingface":
			return []string{"huggingface.co"}
		case "openai", "anthropic", "stripe", "slack", "sendgrid", "twilio", "cloudflare", "heroku", "vercel", "digitalocean":
			return []string{word + ".com"}
		}
	}
	return nil
}

// namesake reports whether a secret is named after the remote's domain, as ACME_TOKEN is after api.acme.example.
func namesake(name, remote string) bool {
	owner, _, _ := strings.Cut(words.Site(remote), ".")
	return slices.ContainsFunc(letterRuns(name), func(word string) bool {
		return len(word) > 2 && strings.HasPrefix(owner, word) && len(owner)-len(word) <= len("apis") &&
			!slices.Contains([]string{"api", "key", "token", "secret", "auth", "access", "app", "password", "redacted", "env"}, word)
	})
}

// private reports whether a remote is on a network that outsiders cannot reach.
func private(remote string) bool {
	host := words.Host(remote)
	if address, err := netip.ParseAddr(host); err == nil {
		return address.IsPrivate()
	}
	return words.Within(host, "internal", "local", "lan", "corp", "svc")
}
