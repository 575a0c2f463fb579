package wiring

import (
	"errors"
	"fmt"
	"html"
	"path/filepath"
	"strings"
	"time"
)

// TimerPeriod is how often a managed machine checks in by itself.
const TimerPeriod = 10 * time.Minute

// The timer's names in systemd and launchd.
const (
	TimerUnit  = "chainwatch-emit-check-in.timer"
	TimerLabel = "chainwatch-emit.check-in"
	TimerPlist = "/Library/LaunchDaemons/" + TimerLabel + ".plist"
)

// The files name no account, so that they are the same on each machine. The command gives up root by itself.
const (
	serviceText = `[Unit]
Description=Report this machine's agents to chainwatch
After=network-online.target

[Service]
Type=oneshot
ExecStart="%s" check-in --every=%s
TimeoutStartSec=120
NoNewPrivileges=yes
Nice=10
`
	timerText = `[Unit]
Description=Report this machine's agents to chainwatch regularly

[Timer]
OnActiveSec=1
OnUnitActiveSec=%.0f
RandomizedDelaySec=20
AccuracySec=10

[Install]
WantedBy=timers.target
`
	plistText = `<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key>
  <string>%s</string>
  <key>ProgramArguments</key>
  <array>
    <string>%s</string>
    <string>check-in</string>
    <string>--every=%s</string>
  </array>
  <key>RunAtLoad</key>
  <true/>
  <key>StartInterval</key>
  <integer>%.0f</integer>
</dict>
</plist>
`
)

// PlanTimer returns the changes that write the timer of check-ins or, without wanted, remove it.
func PlanTimer(m Managed, wanted bool) ([]Change, error) {
	const units = "/etc/systemd/system/"
	files := [][2]string{
		{units + strings.TrimSuffix(TimerUnit, "timer") + "service", fmt.Sprintf(serviceText, strings.ReplaceAll(m.Program, "%", "%%"), TimerPeriod)},
		{units + TimerUnit, fmt.Sprintf(timerText, TimerPeriod.Seconds())},
	}
	if m.system().os() == "darwin" {
		files = [][2]string{{TimerPlist, fmt.Sprintf(plistText, TimerLabel, html.EscapeString(m.Program), TimerPeriod, TimerPeriod.Seconds())}}
	}
	var changes []Change
	var errs []error
	for _, file := range files {
		if !wanted {
			file[1] = ""
		}
		change, err := Generated(filepath.Join(m.root, file[0]), file[1], fmt.Sprintf("a check-in every %.0f minutes", TimerPeriod.Minutes()))
		changes, errs = append(changes, change), append(errs, err)
	}
	return changes, errors.Join(errs...)
}
