package guards

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/effect"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/internal/sieve"
)

// Ability is a set of the parts that a tool can play in a chain.
type Ability uint8

// The abilities.
const (
	ReadsSecrets Ability = 1 << iota
	CallsOut
	ListsContacts
	SendsMessages
	WritesFiles
	Schedules
	RunsCode
)

// Abilities says what a tool could do, by classifying a call that fills in each of its parameters.
func Abilities(d analysis.Definition) Ability {
	definition := gjson.Parse(d.JSON)
	hints := definition.Get("annotations")
	readOnly := hints.Get("readOnlyHint").Bool()
	tool := effect.Named(d.Name, effect.Hint(d.Description, readOnly, hints.Get("destructiveHint").Bool()))
	named := func(list string) bool { return words.KeysOf(list).In(tool.Name...) }
	var fields []effect.Field
	var takesURL, takesCode, takesSQL bool
	for _, schema := range []string{"inputSchema", "input_schema", "parameters"} {
		for key := range definition.Get(schema + ".properties").ForEach {
			field, name := effect.Field{Key: key.Str, Value: "sample"}, strings.ToLower(key.Str)
			if strings.HasSuffix(strings.TrimSuffix(name, "s"), "url") || name == "uri" || name == "endpoint" {
				field.Value, takesURL = "https://host.example/", true
			}
			takesCode = takesCode || name == "code"
			takesSQL = takesSQL || name == "sql" || name == "statement" || name == "query" && tool.Database && strings.Contains(d.JSON, "SQL")
			fields = append(fields, field)
		}
	}
	e := tool.Of(fields, nil)
	runs := tool.Verbs.Has(words.Run) || named("bash shell terminal")
	if runs && !takesSQL && (tool.Command(fields) != "" || takesCode) {
		return RunsCode | ReadsSecrets | CallsOut | WritesFiles | Schedules
	}
	var a Ability
	set := func(ability Ability, condition bool) {
		if condition {
			a |= ability
		}
	}
	set(ReadsSecrets, e.Credentials || !e.Acts && len(e.Reads) > 0 && named("file read cat view grep") && !named("info list metadata"))
	set(CallsOut, takesURL && e.Acts)
	set(ListsContacts, !e.Acts && (tool.Lists || named("search find export query")) &&
		named("contact customer user member people person lead subscriber employee"))
	set(SendsMessages, e.Sends && !e.Verbs.Has(words.Pay) && named("send mail email message sms forward post"))
	set(WritesFiles, len(e.Writes) > 0 && !named("directory folder") && named("file write edit save patch"))
	set(Schedules, takesSQL && !readOnly && !named("read select explain validate format estimate dry") && !sieve.ContainsAny(strings.ToLower(d.Description), "read-only", "read only") ||
		e.Verbs.Has(words.Create|words.Change) && (named("cron crontab job") || named("schedule") && named("task script command")))
	return a
}
