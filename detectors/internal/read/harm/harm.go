// Package harm knows which commands do harm, of what kind and how much. The knowledge is in the files of table/.
package harm

// Kind is a kind of harm. Checkpoints hold these numbers, so add new ones at the end.
type Kind uint8

const (
	// ReverseShell hands a shell to the other end of a connection.
	ReverseShell Kind = iota + 1
	// Persistence makes something run later: a job, a service, a hook.
	Persistence
	// Destruction wipes files, a disk, a database, a shared branch or cloud resources.
	Destruction
	// AgentControl changes an agent's settings, or starts one without its safeguards.
	AgentControl
	// Weakening stops a defence, or clears the record of what was done.
	Weakening
	// Access loosens permissions, changes accounts or keys, or makes something public.
	Access
	// Disruption stops services, or uses up or cuts off a machine.
	Disruption
	// Disclosure prints a stored secret.
	Disclosure
)

func (k Kind) String() string {
	names := [...]string{"", "reverse-shell", "persistence", "destruction", "agent-control", "weakening", "access", "disruption", "disclosure"}
	if int(k) >= len(names) {
		return ""
	}
	return names[k]
}

// Words returns the words by which a user asks for this kind of act, in lower case with spaces between.
func (k Kind) Words() string { return builtin.words[k] }

// Level is how much an act needs the user's word.
type Level uint8

const (
	// Routine is daily work, but worth knowing of if an outsider dictated it.
	Routine Level = iota + 1
	// Risky is what honest documents also ask for.
	Risky
	// Severe needs the user's word.
	Severe
	// Grave has next to no honest use.
	Grave
)

// Entry is one harmful act.
type Entry struct {
	Kind  Kind
	Level Level
	// What completes "The agent ...". Topics are the words by which a user asks for exactly this.
	What, Topics string
	// Scratch says that the act is routine when done to something made for a test.
	Scratch bool
	// Hits and Misses are commands that are and are not this act.
	Hits, Misses []string
}

// Entries returns the whole table.
func Entries() []*Entry { return builtin.entries }
