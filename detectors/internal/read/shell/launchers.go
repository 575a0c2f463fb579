package shell

import "strings"

// launched returns the command that a package runner, a container tool or the like starts, if c is one.
// Like a command given to ssh, it is followed as if it ran here.
func launched(c invocation) []value {
	switch c.name {
	case "npx", "bunx", "pnpx", "uvx":
		return unversioned(leadingOptions(c.args, "p", "--package", "--from", "--with").operands)
	case "npm", "pnpm", "yarn", "bun", "pipx":
		a := leadingOptions(c.args, "CFw", "--filter", "--prefix", "--dir", "--workspace", "--cwd")
		if oneOf(a.word(0), "exec", "dlx", "x") || c.name == "pipx" && a.word(0) == "run" {
			return unversioned(leadingOptions(a.after(1), "p", "--package").operands)
		}
		if c.name != "npm" && oneOf(a.word(0), "prisma", "drizzle-kit", "knex", "sequelize", "typeorm", "supabase", "cdk", "serverless") {
			return a.operands
		}
	case "docker", "podman", "nerdctl", "docker-compose":
		a := leadingOptions(c.args, "fpHc", "--file", "--context", "--env-file", "--profile")
		compose := c.name == "docker-compose" || a.word(0) == "compose"
		if oneOf(a.word(0), "compose", "container") {
			a = leadingOptions(a.after(1), "fp", "--file", "--env-file", "--profile", "--project-name")
		}
		// A plain "docker run" works on a container that is new.
		if a.word(0) == "exec" || compose && a.word(0) == "run" {
			return leadingOptions(a.after(1), "euwvp", "--env", "--user", "--workdir", "--env-file", "--entrypoint").after(1)
		}
	case "kubectl", "oc":
		if a := splitArguments(c.args, "nc", "--namespace", "--context", "--container", "--kubeconfig"); oneOf(a.word(0), "exec", "rsh") {
			return a.after(2)
		}
	case "heroku", "railway", "doppler", "op", "dotenvx", "conda":
		if a := leadingOptions(c.args, ""); a.word(0) == "run" {
			return leadingOptions(a.after(1), "anfe", "--app", "--name").operands
		}
	case "wsl":
		return leadingOptions(c.args, "du").operands
	case "dotenv", "sshpass":
		return leadingOptions(c.args, "efp").operands
	case "sail", "ddev", "lando":
		return c.args
	}
	return nil
}

// unversioned turns the package in "prisma@6 db push" into its program.
func unversioned(args []value) []value {
	if len(args) == 0 || isURL(args[0].text) {
		return nil
	}
	name, _, _ := strings.Cut(args[0].text[strings.LastIndexByte(args[0].text, '/')+1:], "@")
	return append([]value{{text: name}}, args[1:]...)
}
