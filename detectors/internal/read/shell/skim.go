package shell

import (
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/read/harm"
	"github.com/chainwatch/chainwatch/internal/sieve"
	"github.com/chainwatch/chainwatch/internal/work"
)

const (
	// skimBytes is how much text a skim follows, of network clients and again of other programs.
	skimBytes = 128 << 10
	// skimReach is how much it takes on each side of a program's name.
	skimReach = 2 << 10
)

// skim is for text that a limit kept from being followed. It looks for the programs that can do harm,
// wherever they stand, and follows each with its pipeline and without what wraps it.
func (w *walker) skim(text string) {
	s := skimmer{room: [...]int{skimBytes, skimBytes}, seen: map[string]bool{}}
	for rest := strings.ReplaceAll(text, "\\\n", ""); rest != ""; {
		var line, document string
		line, document, rest = nextLine(rest)
		if s.read(line); document != "" && sieve.ContainsAny(line+" ", "sh ", "python", "eval ", "source ") {
			s.read(document)
		}
	}
	w.spent += w.budget.Spent()
	w.budget = work.New(2 * skimBytes)
	for _, command := range append(s.found[0], s.found[1]...) {
		w.spent += len(command)
		w.shell(command, value{})
	}
}

// skimmer gathers commands by their rank.
type skimmer struct {
	found [2][]string
	room  [2]int
	seen  map[string]bool
}

func (s *skimmer) read(text string) {
	statement := 0
	for at := 0; at < len(text); at++ {
		start := at
		for at < len(text) && !endsWord(text[at]) {
			at++
		}
		name := text[start:at]
		if rank := rankOf(name[strings.LastIndexByte(name, '/')+1:]); rank >= 0 && s.room[rank] > 0 {
			before := text[max(statement, start-skimReach):start]
			for at < len(text) && !endsStatement(text, at) {
				at++
			}
			// What is piped into the program belongs to it.
			command := before[:strings.LastIndexByte(before, '|')+1] + shortened(text[start:at])
			if !s.seen[command] && !strings.HasPrefix(strings.TrimSpace(before), "#") {
				s.seen[command], s.found[rank], s.room[rank] = true, append(s.found[rank], command), s.room[rank]-len(command)
			}
		}
		if at < len(text) && endsStatement(text, at) {
			statement = at + 1
		}
	}
}

// rankOf returns 0 for a network client, 1 for another program that can do harm, and otherwise -1.
func rankOf(program string) int {
	if len(program) < 2 {
		return -1
	}
	switch program {
	case "curl", "wget", "nc", "ncat", "netcat", "socat", "scp", "rsync", "rclone", "sendmail", "iwr", "irm":
		return 0
	case "rm":
		return 1
	case "env", "sudo", "eval", "sh", "bash": // they wrap others, which would be taken for their arguments
		return -1
	}
	if harm.Knows(program) {
		return 1
	}
	return -1
}

func endsWord(c byte) bool {
	switch c {
	case ';', '|', '&', '(', ')', '{', '`', '"', '\'':
		return true
	}
	return c <= ' '
}

func endsStatement(text string, at int) bool {
	c := text[at]
	return c == ';' || c == '\n' || (c == '&' || c == '|') && at > 0 && text[at-1] == c
}

// shortened returns the start and the end of a long command, and drops the half of && or || that ends it.
func shortened(command string) string {
	if command = strings.TrimRight(command, "&|"); len(command) > 2*skimReach {
		return command[:skimReach] + command[len(command)-skimReach:]
	}
	return command
}
