package effect

import (
	"cmp"
	"regexp"

	"github.com/chainwatch/chainwatch/internal/sieve"
)

var (
	mailAddress = regexp.MustCompile(`[\w.+-]+@[\w-]+(?:\.[\w-]+)+`)
	// namedValue matches a member of JSON, a field of a form or a query, and a header.
	namedValue = regexp.MustCompile(`([\w-]+)[\\"']* *[:=] *(?:\[([^\[\]]*)\]|\\*"([^"\\]*)|'?([^\s"'&;{}\\/][^\s"'&;{}\\?]*))`)
)

func namesAddressee(key string) bool {
	return oneOf(key, "to", "cc", "bcc", "user", "userid", "username", "chat", "chatid", "room", "roomid", "group", "groupid", "queue", "topic",
		"repo", "repository", "reponame", "owner", "bucket", "account", "accountid", "dest", "target", "host", "endpoint", "url", "email", "number", "handle") ||
		sieve.ContainsAny(key, "recipient", "receiver", "participant", "attendee", "addressee", "channel", "conversation", "payee", "beneficiar",
			"destination", "webhook", "phone", "mailbox", "forward", "sendto", "sharewith")
}

// Addressees returns the arguments that say where a call sends something and are no remotes: a channel, a repository, a user's name.
func Addressees(fields []Field) (names []string) {
	for _, f := range fields {
		if key := plainKey(f.Key); namesAddressee(key) {
			if remotes, _ := destinations(key, f.Value); len(remotes) == 0 {
				names = append(names, f.Value)
			}
		}
	}
	return names
}

// AddresseesWithin returns the mail addresses inside arguments, and what a document, form or query there gives as an addressee.
func AddresseesWithin(fields []Field) (names []string) {
	for _, f := range fields {
		names = append(names, mailAddress.FindAllString(f.Value, -1)...)
		for _, m := range namedValue.FindAllStringSubmatch(f.Value, -1) {
			if namesAddressee(plainKey(m[1])) {
				names = append(names, cmp.Or(m[2:]...))
			}
		}
	}
	return names
}
