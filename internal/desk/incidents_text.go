package desk

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/incident"
)

// maxSearch is the longest text to search incidents for, in bytes.
const maxSearch = 4096

// The search takes the stored JSON apart, so it works on what any release stored, matches no key, and sees escaped characters as they are shown.
const (
	evidenceType = `Tuple(reason String, text String, value String, diff String, factors Array(String), details Map(String, String),
		chain Array(Tuple(server String, tool String, summary String)))`
	alertsType = `Array(Tuple(rule String, title String, agent String, user String, host String, session String, server String, tool String,
		evidence ` + evidenceType + `))`
)

// alertTexts is the SQL for the texts of an alert that who may search, since a match gives them away. field gives the SQL of an alert's field.
func alertTexts(who auth.Token, field func(string) string) string {
	evidence := func(name string) string { return member(field("evidence"), name) }
	lists := []string{
		fmt.Sprintf("[%s, concat(%s, '/', %s)]", strings.Join(each([]string{"rule", "title", "agent", "user", "host", "session"}, field), ", "), field("server"), field("tool")),
		"arrayMap(link -> concat(link.1, '/', link.2), " + evidence("chain") + ")",
	}
	if readsContent(who) {
		lists = append(lists, "["+strings.Join(each([]string{"reason", "text", "value", "diff"}, evidence), ", ")+"]",
			evidence("factors"), "mapValues("+evidence("details")+")", "arrayMap(link -> link.3, "+evidence("chain")+")")
	}
	return "arrayConcat(" + strings.Join(lists, ", ") + ")"
}

func member(tuple, name string) string { return "tupleElement(" + tuple + ", '" + name + "')" }

// withText narrows a condition on incidents to those that have a text in their names, any of their alerts or a note.
// Case does not count, nor how white space is written, since pages fold it. scope holds the tenant's rows.
func (w *condition) withText(who auth.Token, scope condition, text string) error {
	if len(text) > maxSearch {
		return invalid("the text to search for is longer than %d bytes", maxSearch)
	}
	words := strings.Fields(strings.ToValidUTF8(text, "\uFFFD"))
	if len(words) == 0 {
		return nil
	}
	needle, literal := "(?i)"+strings.Join(each(words, regexp.QuoteMeta), `[\s\v\x{85}\pZ]+`), longestLiteral(text)
	match := func(texts string) string { return "match(arrayStringConcat(" + texts + ", '\\0'), ?)" }
	// Only a row whose JSON has the literal part of the text is worth parsing.
	mayMatch := func(json string) string { return "positionCaseInsensitiveUTF8(" + json + ", ?) > 0" }

	own := "arrayConcat([id, title], CAST(rules, 'Array(String)'), CAST(`references`, 'Array(String)'), sessions)"
	if readsContent(who) {
		own = "arrayPushBack(" + own + ", summary)"
	}
	kept := scope
	kept.and(mayMatch("document"), literal)
	kept.and(match(fmt.Sprintf("arrayFlatten(arrayMap(a -> %s, JSONExtract(document, 'alerts', '%s')))",
		alertTexts(who, func(name string) string { return member("a", name) }), alertsType)), needle)

	// An incident keeps only its most telling alerts. The others are looked up among all alerts.
	crowded, members, others := scope, scope, scope
	crowded.and("alert_count > ?", incident.KeptAlerts)
	members.and("incident IN (SELECT id FROM incident_log "+crowded.String()+")", crowded.args...)
	others.and("id IN (SELECT alert FROM incident_alert_log "+members.String()+")", members.args...)
	others.and(mayMatch("concat(evidence, rule, title, agent, user, host, session, server, tool)"), literal)
	others.and(match(alertTexts(who, func(name string) string {
		if name == "evidence" {
			return "JSONExtract(evidence, '" + evidenceType + "')"
		}
		return "CAST(" + name + ", 'String')"
	})), needle)
	members.and("alert IN (SELECT id FROM alert_log "+others.String()+")", others.args...)

	notes := scope
	if readsContent(who) {
		notes.and(match("[note, author]"), needle)
	} else {
		notes.and(match("[if(author = ?, note, ''), author]"), who.Name, needle)
	}
	w.and(match(own)+" OR id IN (SELECT id FROM incident_log "+kept.String()+" UNION ALL SELECT incident FROM incident_alert_log "+members.String()+
		" UNION ALL SELECT incident FROM triage_log "+notes.String()+")", slices.Concat([]any{needle}, kept.args, members.args, notes.args)...)
	return nil
}

// longestLiteral returns the longest part of a text that JSON writes as it is. A slash ends a part, since it may stand between a server and its tool.
func longestLiteral(text string) (longest string) {
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(".-_@:", r)
	}) {
		if len(part) > len(longest) {
			longest = part
		}
	}
	return longest
}
