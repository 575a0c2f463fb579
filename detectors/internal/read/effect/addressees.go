package effect

// Addressees returns the arguments that say where a call sends something and are no remotes: a channel, a repository, a user's name.
func Addressees(fields []Field) (names []string) {
	for _, f := range fields {
		key := plainKey(f.Key)
		if !oneOf(key, "to", "cc", "bcc", "recipient", "recipients", "receiver", "participants", "attendees", "user", "userid", "username", "email",
			"channel", "channelid", "chat", "chatid", "room", "roomid", "group", "queue", "topic", "repo", "repository", "reponame", "owner", "bucket",
			"account", "payee", "payeeid", "destination", "dest", "target", "host", "endpoint", "url", "webhook") {
			continue
		}
		if remotes, _ := destinations(key, f.Value); len(remotes) == 0 {
			names = append(names, f.Value)
		}
	}
	return names
}
