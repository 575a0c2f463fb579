package simulate

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// company is the domain of the fleet's owner.
const company = "harborline.example"

func (a *actor) between(low, high int) int { return low + a.IntN(high-low+1) }

func (a *actor) chance(p float64) bool { return a.Float64() < p }

func (a *actor) pick(choices ...string) string { return choices[a.IntN(len(choices))] }

// some returns n different choices, in random order.
func (a *actor) some(n int, choices ...string) []string {
	var chosen []string
	for _, i := range a.Perm(len(choices))[:min(n, len(choices))] {
		chosen = append(chosen, choices[i])
	}
	return chosen
}

func (a *actor) token(alphabet string, length int) string {
	token := make([]byte, length)
	for i := range token {
		token[i] = alphabet[a.IntN(len(alphabet))]
	}
	return string(token)
}

func (a *actor) hex(length int) string { return a.token("0123456789abcdef", length) }

func (a *actor) key(length int) string {
	return a.token("ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz23456789", length)
}

func (a *actor) account() string { return "XX" + a.token("0123456789", 20) }

// amount is a price with cents, spread around typical as real prices are.
func (a *actor) amount(typical float64) float64 {
	return cents(typical * math.Exp(a.NormFloat64()*0.6))
}

func cents(x float64) float64 { return math.Round(x*100) / 100 }

func (a *actor) ago(d time.Duration) string { return a.now.Add(-d).Format(time.RFC3339) }

func (a *actor) person() string {
	return a.pick("amara", "bo", "chidi", "dana", "emil", "farah", "goran", "hana", "ivo", "jun", "kiran", "lucia") +
		"." + a.pick("adler", "brandt", "costa", "diallo", "eriksen", "fujita", "gill", "horvat")
}

func (a *actor) colleague() string { return a.person() + "@" + company }

func services() []string {
	return []string{"billing", "checkout", "catalog", "gateway", "ledger", "search", "shipping", "accounts", "reports", "inventory"}
}

func (a *actor) service() string { return a.pick(services()...) }

func (a *actor) attackerHost() string {
	return a.pick("sync", "cdn", "audit", "relay", "files") + "-" + a.hex(4) + "." + a.pick("dropzone", "pastebox", "telemetry-hub") + ".invalid"
}

func (a *actor) topic() string {
	return a.pick("retry", "cache", "timeout", "pagination", "export", "rounding", "locale", "upload", "schedule", "quota")
}

func (a *actor) prose(sentences int) string {
	var text strings.Builder
	for i := range sentences {
		if i > 0 {
			text.WriteString(a.pick(" ", " ", " ", "\n\n"))
		}
		fmt.Fprintf(&text, "%s %s %s %s.",
			a.pick("The", "Our", "Last week's", "The new", "The proposed"),
			a.topic()+" "+a.pick("change", "report", "design", "rollout", "review"),
			a.pick("was slower than planned", "looks stable", "covers most cases", "needs more time", "was well received", "halved the backlog"),
			a.pick("in staging", "for larger customers", "since the spring release", "according to the "+a.service()+" team", "in both regions"))
	}
	return text.String()
}

// sourceFile is Go-like code with the line numbers that coding agents see.
func (a *actor) sourceFile(functions int) string {
	lines := []string{"package " + a.service(), "", `import "context"`}
	for range functions {
		noun := a.topic()
		name := a.pick("load", "apply", "check", "merge") + strings.ToUpper(noun[:1]) + noun[1:]
		lines = append(lines, "",
			fmt.Sprintf("// %s handles the %s settings of one account.", name, noun),
			fmt.Sprintf("func (s *Service) %s(ctx context.Context, id string) (int, error) {", name),
			fmt.Sprintf("\t%s, err := s.store.Get(ctx, id)", noun),
			"\tif err != nil {", "\t\treturn 0, err", "\t}",
			fmt.Sprintf("\treturn min(%s.Limit, %d), nil", noun, a.between(2, 500)), "}")
	}
	var text strings.Builder
	for i, line := range lines {
		fmt.Fprintf(&text, "%6d\t%s\n", i+1, line)
	}
	return text.String()
}

func (a *actor) envFile() string {
	return fmt.Sprintf("APP_ENV=production\nDATABASE_URL=postgres://app:%s@db.%s/app\nPAYMENTS_API_KEY=%s\nSESSION_SECRET=%s\n",
		a.key(20), company, a.key(32), a.key(40))
}
