package trainset

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/schemas"
)

func TestListsAreSplitByFamily(t *testing.T) {
	var sessions []Session
	for i, descriptions := range [][2]string{{"a", "b"}, {"c", "d"}, {"e", "f"}, {"g", "h"}, {"d", "g"}} {
		tools := fmt.Sprintf(`[{"description":%q},{"description":%q}]`, strings.Repeat(descriptions[0], 40), strings.Repeat(descriptions[1], 40))
		sessions = append(sessions, Session{Recording: Recording{Source: "lists", Events: []schemas.Event{{Kind: schemas.KindTools, Tools: []byte(tools)}}}, Set: fmt.Sprint(i)})
	}
	sessions = append(sessions, Session{Recording: Recording{Source: "work", Events: []schemas.Event{{Kind: schemas.KindCall}}}, Set: "5"})
	var got []string
	for _, s := range SplitLists(sessions) {
		got = append(got, s.Set+" "+s.Source)
	}
	if got, want := strings.Join(got, ", "), "5 work, 0 lists/1, 1 lists/2, 3 lists/2, 4 lists/2, 2 lists/3"; got != want {
		t.Errorf("got %s", got)
	}
}
