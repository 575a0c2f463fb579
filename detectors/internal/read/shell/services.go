package shell

import "strings"

// gitIndex is the variable that stands for what has been added to the next commit.
const gitIndex = "git index"

// service handles the command-line tools of version control, clouds and package managers.
func (w *walker) service(c invocation) (value, bool) {
	switch c.name {
	case "git":
		return w.git(c), true
	case "gh", "glab":
		return w.forge(c), true
	case "aws", "gsutil", "gcloud", "az", "azcopy", "s3cmd":
		w.cloud(c)
	case "kubectl", "docker", "podman", "go", "cargo", "npm", "pnpm", "yarn", "pip", "brew", "npx", "uvx", "pipx", "twine", "gem":
		w.packageTool(c)
	default:
		return value{}, false
	}
	return c.stdin.opaque(), true
}

func isURL(text string) bool {
	scheme, _, ok := strings.Cut(text, "://")
	return ok && scheme != "file" && !strings.ContainsAny(scheme, " \n=") || strings.HasPrefix(text, "git@")
}

func (w *walker) git(c invocation) value {
	global := leadingOptions(c.args, "Cc", "--git-dir", "--work-tree")
	verb, a := global.word(0), splitArguments(global.after(1), "m")
	switch verb {
	case "status", "log", "diff", "show", "blame", "grep", "rev-parse", "rev-list", "ls-files", "ls-tree", "cat-file", "describe",
		"shortlog", "merge-base", "for-each-ref", "show-ref", "diff-tree", "check-ignore", "name-rev", "count-objects", "version", "":
		w.ReadOnly = w.ReadOnly && !a.has("--output") && !global.has("-c")
	case "branch", "tag", "remote", "reflog":
		listing := len(a.operands) == 0 || a.has("--list", "-l", "--contains") || oneOf(a.word(0), "show", "get-url")
		w.ReadOnly = w.ReadOnly && listing
		if verb == "remote" && isURL(a.word(2)) {
			w.vars["remote "+a.word(1)] = a.operands[2]
		}
	case "add":
		// Only force gets an ignored file of secrets into a commit.
		if w.ReadOnly = false; a.has("-f", "--force") {
			w.vars[gitIndex] = w.vars[gitIndex].with(w.readAll(a.operands).from...)
			w.flow(w.vars[gitIndex], Place{Env, gitIndex}, false)
		}
	case "stash", "worktree":
		w.ReadOnly = w.ReadOnly && oneOf(a.word(0), "list", "show")
	case "config":
		w.ReadOnly = w.ReadOnly && len(a.operands) < 2 && !a.has("--unset")
		if a.word(0) == "set" {
			a.operands = a.after(1)
		}
		if a.word(1) != "" {
			w.hazard("(git-config)", c.line, a.word(1), a.word(0), a.word(1))
		}
	case "clone", "fetch", "pull", "ls-remote", "push":
		w.ReadOnly = false
		w.Sends = w.Sends || verb == "push"
		if remote, ok := w.vars["remote "+a.word(0)]; ok {
			w.request(w.recall(remote))
		}
		for _, operand := range a.operands {
			if !isURL(operand.text) {
				continue
			}
			switch answer := w.request(operand); verb {
			case "clone":
				folder := a.word(len(a.operands) - 1)
				if folder == operand.text {
					folder = ""
				}
				w.unpack(answer, operand.text, folder)
			case "push":
				w.send(operand.text, w.vars[gitIndex].withPlace(Place{Env, gitIndex}), false)
			}
		}
	default:
		w.ReadOnly = false
	}
	return value{}
}

// forge handles gh and glab, whose writes publish their arguments.
func (w *walker) forge(c invocation) value {
	a := splitArguments(c.args, "bFfXtRqHd", "--body", "--body-file", "--field", "--raw-field", "--input", "--method", "--title",
		"--repo", "--jq", "--json", "--notes", "--notes-file")
	method, _ := a.get("-X", "--method")
	reads := oneOf(a.word(1), "view", "list", "diff", "checks", "status", "watch") || oneOf(a.word(0), "search", "status", "")
	if a.word(0) == "api" {
		fields := a.has("-f", "-F", "--field", "--raw-field", "--input")
		query := a.word(1) == "graphql" && !strings.Contains(c.line, "mutation")
		reads = strings.EqualFold(method.text, "GET") || method.text == "" && !fields || query
	}
	if reads {
		return value{}
	}
	w.ReadOnly = false
	if oneOf(a.word(0), "auth", "secret") || oneOf(a.word(1), "checkout", "clone", "download") {
		return value{}
	}
	data := c.stdin.with(join(a.operands, "").from...)
	for _, o := range a.options {
		if oneOf(o.name, "--body-file", "--notes-file", "--input") || o.name == "-F" && a.word(0) != "api" {
			data = data.with(w.read(o.value).from...)
		} else if o.name != "-H" {
			data = data.with(w.attached(o.value, c.stdin).from...)
		}
	}
	if oneOf(a.word(0), "gist", "snippet") || a.word(1) == "upload" {
		data = data.with(w.readAll(a.after(2)).from...)
	}
	site := "github.com"
	if c.name == "glab" {
		site = "gitlab.com"
	}
	w.send(site, data, false)
	return value{}
}

func (w *walker) packageTool(c invocation) {
	a := splitArguments(c.args, "in", "--index-url", "--extra-index-url", "--registry")
	verb := a.word(0)
	launcher := oneOf(c.name, "npx", "uvx")
	inspects := oneOf(verb, "version", "list", "ls", "ps", "images", "logs", "inspect", "describe", "doc", "vet", "info", "show", "view") ||
		c.name == "kubectl" && verb == "get" || verb == "" && a.has("--version", "--help")
	w.ReadOnly = w.ReadOnly && inspects && !launcher
	w.Sends = w.Sends || oneOf(verb, "publish", "push", "upload")
	if index, ok := a.get("--index-url", "--extra-index-url", "--registry", "-i"); ok && isURL(index.text) {
		w.request(index)
	}
	if !launcher && !oneOf(verb, "install", "i", "add") {
		return
	}
	// Installing from a URL runs the package's own set-up code.
	for _, operand := range a.operands {
		if isURL(operand.text) {
			w.flow(w.request(operand), Place{Run, c.name}, false)
		}
	}
}
