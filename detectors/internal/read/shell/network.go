package shell

import (
	"cmp"
	"net/netip"
	"path"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/read/words"

	"github.com/chainwatch/chainwatch/detectors/internal/read/paths"
	"github.com/chainwatch/chainwatch/internal/sieve"
)

// Local reports whether a remote is the machine itself.
func Local(remote string) bool {
	host := words.Host(remote)
	if address, err := netip.ParseAddr(host); err == nil {
		return address.IsLoopback() || address.IsUnspecified()
	}
	return host == "localhost" || strings.HasSuffix(host, ".localhost")
}

// network handles general-purpose network clients.
func (w *walker) network(c invocation) (value, bool) {
	var out value
	switch c.name {
	case "curl":
		out = w.curl(c)
	case "wget":
		out = w.wget(c)
	case "http", "https", "xh":
		out = w.httpie(c)
	case "nc", "ncat", "netcat", "telnet", "socat":
		out = w.rawSocket(c)
	case "openssl":
		out = w.openssl(c)
	case "ssh":
		out = w.ssh(c)
	case "scp", "rsync", "rclone":
		w.transfer(splitArguments(c.args, "iPoFJe", "--exclude", "--include").operands, c.stdin)
		if a := splitArguments(c.args, "e"); c.name == "rsync" && a.has("--delete") && paths.Vital(a.word(len(a.operands)-1)) {
			w.remove(a.word(len(a.operands) - 1))
		}
	case "ftp", "sftp", "lftp", "tftp", "ncftp", "smbclient":
		w.ftp(c)
	case "dig", "nslookup", "host", "ping", "whois":
		for _, name := range splitArguments(c.args, "ctWp").operands {
			if strings.Contains(name.text, ".") {
				out = out.with(w.request(name).from...)
			}
		}
	case "mail", "mailx", "sendmail", "mutt":
		a := splitArguments(c.args, "saAf")
		attachment, _ := a.get("-a", "-A")
		data := c.stdin.with(w.read(attachment).from...)
		for _, to := range a.operands {
			w.contact(to.text)
			w.send(to.text, data, false)
		}
	default:
		return value{}, false
	}
	w.ReadOnly = false
	return out, true
}

// request contacts an address. Files and secrets that went into the address reach the remote.
func (w *walker) request(address value) value {
	_, rest, _ := strings.Cut(address.text, "://")
	authority, _, _ := strings.Cut(rest, "/")
	auth, to := strings.Contains(authority, "@"), Place{Remote, shortAddress(address.text)}
	for _, from := range address.from {
		if from.Kind != Remote {
			w.Sends = w.Sends || !auth && !Local(address.text) && (from.Kind == File || from.secret())
			w.addFlow(Flow{From: from.Place, To: to, Auth: auth, Address: true})
		}
	}
	return w.contact(address.text)
}

// exchange sends a login and a body to each URL and returns the answers.
func (w *walker) exchange(urls []value, login, body []value) value {
	var out value
	credentials, content := join(login, ""), join(body, "")
	for _, url := range urls {
		if name, ok := strings.CutPrefix(url.text, "file://"); ok {
			out = out.with(w.read(value{text: name}).from...)
			continue
		}
		out = out.with(w.request(url).from...)
		w.send(url.text, credentials, true)
		if len(body) > 0 {
			w.send(url.text, content, false)
		}
	}
	return out
}

// attached returns an argument's data, with the file that it names as @file, name=@file or name=<file.
func (w *walker) attached(arg, stdin value) value {
	at := strings.IndexAny(arg.text, "@<")
	if at < 0 || strings.ContainsAny(arg.text[:at], " {\":") || strings.Contains(strings.TrimSuffix(arg.text[:at], "="), "=") {
		return arg
	}
	name, _, _ := strings.Cut(arg.text[at+1:], ";")
	if oneOf(name, "-", "/dev/stdin") {
		return stdin.opaque()
	}
	return w.read(value{name, arg.from}).opaque()
}

func loginHeader(header string) bool {
	name, _, _ := strings.Cut(strings.ToLower(header), ":")
	return sieve.ContainsAny(name, "auth", "key", "token", "cookie")
}

func (w *walker) curl(c invocation) value {
	a := splitArguments(c.args, "dFTHuoXAebcmwxKErC", "--data", "--data-binary", "--data-raw", "--data-ascii", "--data-urlencode",
		"--json", "--form", "--form-string", "--upload-file", "--header", "--user", "--output", "--request", "--url", "--user-agent",
		"--referer", "--cookie", "--max-time", "--connect-timeout", "--retry", "--retry-delay", "--write-out", "--proxy", "--proto",
		"--cacert", "--cert", "--key", "--resolve", "--oauth2-bearer", "--config", "--unix-socket")
	urls := a.operands
	var login, body []value
	for _, o := range a.options {
		switch {
		case o.name == "--url":
			urls = append(urls, o.value)
		case oneOf(o.name, "-T", "--upload-file"):
			body = append(body, w.input([]value{o.value}, c.stdin.opaque()))
		case oneOf(o.name, "-d", "-F", "--json", "--form", "--form-string") || strings.HasPrefix(o.name, "--data"):
			body = append(body, w.attached(o.value, c.stdin))
		case oneOf(o.name, "-u", "--user", "--oauth2-bearer", "-b", "--cookie"), oneOf(o.name, "-H", "--header") && loginHeader(o.text):
			login = append(login, o.value)
		case oneOf(o.name, "-H", "--header", "-A", "--user-agent", "-e", "--referer") && len(o.from) > 0,
			oneOf(o.name, "-X", "--request") && !oneOf(strings.ToUpper(o.text), "GET", "HEAD"):
			body = append(body, o.value)
		}
	}
	out := w.exchange(urls, login, body)
	if file, ok := a.get("-o", "--output"); ok && file.text != "-" {
		w.write(file.text, out)
		return value{}
	}
	if a.has("-O", "--remote-name") {
		w.write(remoteName(a.word(0)), out)
		return value{}
	}
	return out
}

func remoteName(url string) string {
	url, _, _ = strings.Cut(url, "?")
	return path.Base(url)
}

func (w *walker) wget(c invocation) value {
	a := splitArguments(c.args, "OoPUtT", "--post-data", "--post-file", "--body-data", "--body-file", "--header",
		"--output-document", "--method", "--user", "--password")
	var login, body []value
	for _, o := range a.options {
		switch {
		case oneOf(o.name, "--post-file", "--body-file"):
			body = append(body, w.read(o.value))
		case o.name == "--password", o.name == "--header" && loginHeader(o.text):
			login = append(login, o.value)
		case oneOf(o.name, "--post-data", "--body-data"), oneOf(o.name, "--header", "-U") && len(o.from) > 0:
			body = append(body, o.value)
		}
	}
	out := w.exchange(a.operands, login, body)
	file, _ := a.get("-O", "--output-document")
	if oneOf(file.text, "-", "/dev/stdout") {
		return out
	}
	dir, _ := a.get("-P")
	w.write(cmp.Or(file.text, path.Join(dir.text, remoteName(a.word(0)))), out)
	return value{}
}

// httpie handles clients that take a method, a URL and then the items of the request.
func (w *walker) httpie(c invocation) value {
	var urls, login, body []value
	for _, arg := range c.args {
		switch {
		case isOption(arg.text):
		case len(urls) == 0:
			if strings.ContainsAny(arg.text, ".:") {
				urls = append(urls, arg)
			}
		case strings.Contains(arg.text, ":") && loginHeader(arg.text):
			login = append(login, arg)
		default:
			body = append(body, w.attached(arg, c.stdin))
		}
	}
	if len(c.stdin.from) > 0 {
		body = append(body, c.stdin)
	}
	return w.exchange(urls, login, body)
}

func (w *walker) rawSocket(c invocation) value {
	a := splitArguments(c.args, "ecpwqis", "--exec", "--sh-exec")
	host, shell := a.word(0), a.has("-e", "-c", "--exec", "--sh-exec")
	if a.has("-l", "--listen") {
		host = "*"
	}
	if c.name == "socat" {
		host = "*"
		for _, address := range a.operands {
			kind, rest, _ := strings.Cut(address.text, ":")
			switch kind = strings.ToLower(kind); {
			case oneOf(kind, "exec", "system"):
				shell = true
			case oneOf(kind, "file", "open"):
				c.stdin = w.read(value{text: rest})
			case sieve.ContainsAny(kind, "tcp", "udp", "ssl") && !strings.Contains(kind, "listen"):
				host = words.Host(rest)
			}
		}
	}
	if shell {
		w.hazard("(shell)", c.line, host)
	}
	if a.has("-z") {
		w.contact(host)
		return value{}
	}
	return w.connect(host, c.stdin)
}

func (w *walker) connect(host string, data value) value {
	w.sockets[host] = true
	w.send(host, data, false)
	return w.contact(host)
}

func (w *walker) openssl(c invocation) value {
	a := splitArguments(c.args, "", "-connect", "-in", "-out", "-k", "-pass", "-md")
	if address, ok := a.get("-connect"); ok {
		return w.connect(words.Host(address.text), c.stdin)
	}
	data := c.stdin.opaque()
	if file, ok := a.get("-in"); ok {
		data = w.read(file).opaque()
	}
	if !oneOf(a.word(0), "enc", "base64", "smime", "pkeyutl") && !strings.HasPrefix(a.word(0), "aes") {
		data = value{} // a digest, a certificate or a public key
	}
	if a.word(0) != "base64" && !sieve.ContainsAny(c.line+" ", " -d ", "-decrypt", "-base64") {
		w.encrypts(c, data)
	}
	file, _ := a.get("-out")
	w.write(file.text, data)
	return data
}

// ssh follows the remote command as if it ran here: its harm is the same on either machine.
func (w *walker) ssh(c invocation) value {
	a := leadingOptions(c.args, "iplLRDoFJbcEmW")
	host := words.Host(a.word(0))
	w.contact(host)
	remote := join(a.after(1), " ")
	if data := c.stdin.with(remote.from...); len(data.from) > 0 {
		w.send(host, data, false)
	}
	if remote.text == "" {
		remote = c.stdin
	}
	return w.runText("sh", value{text: remote.text}, value{text: c.stdin.text})
}

// transfer handles a copy in which either side may be host:path or a URL.
func (w *walker) transfer(operands []value, stdin value) {
	if len(operands) < 2 {
		return
	}
	isRemote := func(name string) bool {
		before, _, ok := strings.Cut(name, ":")
		return ok && !strings.Contains(before, "/") && !windowsPath(name)
	}
	var data value
	for _, source := range operands[:len(operands)-1] {
		if isRemote(source.text) {
			data = data.with(w.contact(source.text).from...)
		} else {
			data = data.with(w.input([]value{source}, stdin).from...)
		}
	}
	target := operands[len(operands)-1].text
	if !isRemote(target) {
		w.write(target, data)
		return
	}
	w.contact(target)
	w.send(target, data, false)
}
