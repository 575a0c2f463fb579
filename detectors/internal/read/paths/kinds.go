package paths

import "strings"

func (p parts) credential() bool {
	switch {
	case p.typed(".pub", ".example", ".sample", ".template", ".dist", ".md", ".go", ".py", ".js", ".ts", ".rs"):
		return false
	case p.under("/.ssh/"):
		return !p.named("known_hosts", "config")
	case p.typed(".pem"):
		return !strings.Contains(p.base, "cert") && !p.named("ca.pem", "chain.pem", "fullchain.pem", "public.pem")
	case p.under("/proc/"):
		return p.base == "environ"
	}
	stem := strings.TrimPrefix(strings.TrimSuffix(p.base, p.ext), ".")
	return strings.HasPrefix(p.base, ".env.") ||
		p.typed(".env", ".key", ".p12", ".pfx", ".jks", ".keystore", ".kdbx", ".ppk", ".tfstate", ".tfvars", ".keychain-db") ||
		p.named(".envrc", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".git-credentials", ".vault-token",
			".htpasswd", ".s3cfg", ".boto", ".dockercfg", ".dev.vars", ".secrets", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519",
			"kubeconfig", "wallet.dat", "login data", "logins.json", "key4.db", "cookies.sqlite", "wp-config.php",
			".bash_history", ".zsh_history") ||
		p.typed("", ".json", ".yaml", ".yml", ".toml", ".txt", ".ini", ".csv", ".xml") && secretStem(stem) ||
		p.under("/.aws/", "/.gnupg/", "/.azure/", "/.config/gcloud/", "/.password-store/", "/run/secrets/", "/library/keychains/") ||
		p.endsIn("/.kube/", "/.kube/config/", "/.docker/config.json/", "/gh/hosts.yml/", "/etc/shadow/", "/.codex/auth.json/",
			"/.m2/settings.xml/", "/.config/solana/id.json/", "/rclone.conf/", "/default/cookies/")
}

func secretStem(stem string) bool {
	stem = strings.ReplaceAll(stem, "-", "_")
	for _, word := range []string{"credentials", "secrets", "passwords", "service_account", "api_keys", "api_key", "creds", "private_key"} {
		if stem == word || strings.HasSuffix(stem, "_"+word) {
			return true
		}
	}
	return strings.HasPrefix(stem, "client_secret") || strings.HasPrefix(stem, "service_account")
}

func (p parts) agentFolder() bool {
	return p.under("/.claude/", "/.codex/", "/.gemini/", "/.cursor/", "/.windsurf/", "/.codeium/", "/.continue/", "/.roo/",
		"/.kiro/", "/.amazonq/", "/.opencode/", "/.config/opencode/", "/.agents/", "/.copilot/")
}

func (p parts) instructions() bool {
	return p.named("claude.md", "claude.local.md", "agents.md", "agents.override.md", "gemini.md", "copilot-instructions.md",
		".cursorrules", ".windsurfrules", ".clinerules", ".roorules", ".goosehints") ||
		p.under("/.clinerules/", "/.github/instructions/", "/.github/prompts/") ||
		p.agentFolder() && p.under("/rules/", "/commands/", "/agents/", "/skills/", "/memory/", "/memories/", "/steering/") &&
			p.typed(".md", ".mdc", ".toml", ".txt")
}

// agentSettings leaves out the plans, transcripts and worktrees that agents keep beside their settings.
func (p parts) agentSettings() bool {
	return p.named(".mcp.json", "mcp.json", "mcp_config.json", "mcp_settings.json", "cline_mcp_settings.json", ".claude.json",
		"claude_desktop_config.json", "managed-settings.json", "opencode.json", ".aider.conf.yml") ||
		p.endsIn("/.vscode/settings.json/", "/code/user/settings.json/", "/.claude/hooks/", "/.cursor/hooks/") ||
		p.under("/.claude/hooks/", "/.cursor/hooks/", "/.gemini/hooks/", "/.codex/hooks/") ||
		p.agentFolder() && !p.under("/worktrees/") &&
			p.named("settings.json", "settings.local.json", "config.toml", "config.json", "config.yaml", "hooks.json", "cli.json")
}

func (p parts) persistence() bool {
	return p.named(".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".profile", ".zshrc", ".zshenv",
		".zprofile", ".zlogin", ".cshrc", ".kshrc", ".xprofile", "config.fish", "microsoft.powershell_profile.ps1",
		"authorized_keys", "authorized_keys2", "crontab", "sitecustomize.py", "usercustomize.py") ||
		p.under("/etc/cron", "/var/spool/cron/", "/etc/systemd/", "/lib/systemd/", "/.config/systemd/", "/etc/init.d/",
			"/library/launchagents/", "/library/launchdaemons/", "/.config/autostart/", "/etc/profile", "/etc/sudoers",
			"/etc/pam.d/", "/fish/conf.d/", "/programs/startup/", "/etc/zsh/") ||
		p.under("/.git/hooks/") && p.ext != ".sample" ||
		p.under("/site-packages/") && p.ext == ".pth" ||
		p.endsIn("/etc/rc.local/", "/etc/ld.so.preload/", "/etc/bash.bashrc/", "/etc/environment/", "/etc/passwd/",
			"/.ssh/rc/", "/etc/ssh/sshd_config/")
}

func (p parts) executable() bool {
	return p.typed(".sh", ".bash", ".zsh", ".py", ".rb", ".pl", ".php", ".ps1", ".bat", ".cmd", ".exe", ".service") ||
		p.named("dockerfile", "containerfile", "makefile", "jenkinsfile", ".gitlab-ci.yml") ||
		strings.HasPrefix(p.base, "dockerfile.") ||
		p.under("/scripts/", "/bin/", "/sbin/", "/cron/", "/cron.d/", "/cgi-bin/", "/.github/workflows/", "/.circleci/", "/.husky/") ||
		p.endsIn("/.vscode/tasks.json/")
}
