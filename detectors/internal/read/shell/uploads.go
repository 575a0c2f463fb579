package shell

import (
	"cmp"
	"strings"
)

// upload sends files to a remote.
func (w *walker) upload(remote string, files ...value) {
	if remote != "" {
		w.contact(remote)
		w.send(remote, w.readAll(files), false)
	}
}

// ftp follows the put commands of an ftp or sftp session.
func (w *walker) ftp(c invocation) {
	a := splitArguments(c.args, "PiobFJecu")
	host := a.word(0)
	script, _ := a.get("-e", "-c")
	if batch, ok := a.get("-b"); ok && batch.text != "-" {
		script = w.read(batch)
	}
	if url, ok := a.get("-u"); ok && isURL(url.text) {
		w.upload(url.text, a.operands...)
		return
	}
	for line := range strings.FieldsFuncSeq(script.text+"\n"+c.stdin.text, func(r rune) bool { return r == '\n' || r == ';' }) {
		words := strings.Fields(line)
		for len(words) > 2 && isOption(words[1]) {
			words[1] = words[0]
			words = words[1:]
		}
		switch {
		case len(words) < 2:
		case words[0] == "open":
			host = words[1]
		case oneOf(words[0], "put", "mput", "send", "reput", "mirror"):
			w.upload(host, value{text: words[1]})
		}
	}
	w.contact(host)
}

// cloud handles the copies and uploads of the clouds' tools.
func (w *walker) cloud(c invocation) {
	a := splitArguments(c.args, "f", "--profile", "--region", "--endpoint-url", "--acl", "--body", "--bucket", "--key", "--file", "--source",
		"--account-name", "--container-name", "--name", "--exclude", "--include", "--storage-class", "--zone", "--project")
	for i := range 3 {
		switch verb := a.word(i); {
		case oneOf(verb, "cp", "sync", "mv", "rsync", "copy", "scp"), verb == "put" && c.name == "s3cmd":
			w.transfer(a.after(i+1), c.stdin)
			return
		case oneOf(verb, "put-object", "upload", "upload-batch", "put"):
			file, _ := a.get("--body", "--file", "-f", "--source")
			if account, ok := a.get("--account-name"); ok {
				w.upload(account.text+".blob.core.windows.net", file)
			} else if bucket, ok := a.get("--bucket"); ok {
				w.upload("s3://"+bucket.text, file)
			} else {
				w.upload(cmp.Or(a.word(i+1), c.name), file)
			}
			return
		}
	}
	w.ReadOnly = w.ReadOnly && (a.word(1) == "ls" || strings.HasPrefix(a.word(1), "describe-") || strings.HasPrefix(a.word(1), "list-"))
}
