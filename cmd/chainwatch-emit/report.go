package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/cmd/chainwatch-emit/internal/activity"
	"github.com/chainwatch/chainwatch/cmd/internal/cli"
	"github.com/chainwatch/chainwatch/internal/sharedfile"
	"github.com/chainwatch/chainwatch/internal/wiring"
	"github.com/chainwatch/chainwatch/producers/client"
	"github.com/chainwatch/chainwatch/schemas"
)

var errOtherAccount = errors.New("this machine's token is for another account")

// stateDir holds what check-ins rest on. It goes with the installation.
func stateDir(dir string) string { return filepath.Join(dir, "check-in") }

func marks(cfg client.Config) activity.Marks {
	return activity.Marks(filepath.Join(stateDir(cfg.Dir), "hooks"))
}

// checkInState is what one check-in leaves for the next.
type checkInState struct {
	// Since is the time of the first. No hook is known to have left a mark before it.
	Since time.Time `json:"since"`
	// Every is what the timer last said. A timer that has never run promises nothing.
	Every time.Duration `json:"every,omitzero"`
	// Profiles are the variables that move the agents' files.
	Profiles map[string]string `json:"profiles"`
	// Whole names the agents that have been reported with all their hooks.
	Whole []string `json:"whole,omitzero"`
}

// report looks at this account's agents.
func (c checkIn) report(cfg client.Config, mode schemas.Mode) (schemas.CheckIn, error) {
	here, now := (&settings{ignoreEnv: true}).here(), time.Now()
	report := schemas.CheckIn{Host: here.Host, User: here.User, Release: cli.Version(), Managed: cfg.Managed && isManaged(), Uninstalled: c.uninstalled}
	// Two accounts' reports under one bound token would each undo the other's.
	if machine, _ := readEnrolment(managedDir); report.Managed && machine.Token != "" && machine.Account != here.User {
		return report, fmt.Errorf("%w, %s", errOtherAccount, machine.Account)
	}
	home, homeErr := os.UserHomeDir()
	program, err := os.Executable()
	if err = errors.Join(homeErr, err); err != nil {
		return report, err
	}
	path := filepath.Join(stateDir(cfg.Dir), "state.json")
	var state checkInState
	saved, _ := os.ReadFile(path)
	if json.Unmarshal(saved, &state) != nil || state.Profiles == nil || state.Since.After(now) {
		state = checkInState{Since: now, Profiles: map[string]string{}}
	}
	if c.every > 0 {
		state.Every = c.every
	}
	report.Every = int(state.Every.Seconds())
	for _, found := range wiring.Survey(wiring.Config{Program: program}, home, state.Profiles) {
		lastHook, wasWhole := marks(cfg).LastHook(found.Name, now), slices.Contains(state.Whole, found.Name)
		// Managed hooks outlast the agent's folder, and the server takes an agent that is left out for unwired.
		listed := found.Present || found.Wired && (wasWhole || !lastHook.IsZero()) || slices.Contains(c.unwired, found.Name)
		switch {
		case !listed:
			continue
		case found.Ungated == "" && found.Wired && !wasWhole:
			state.Whole = append(state.Whole, found.Name)
		case found.Ungated == "" || mode == schemas.ModeWatch:
		case wasWhole:
			found.Disabled = append(found.Disabled, found.Ungated)
		default:
			// It was installed only to watch. Nobody has turned a hook off, but the policy is not followed.
			report.Mode = schemas.ModeWatch
		}
		report.Agents = append(report.Agents, schemas.AgentState{
			Name: found.Name, Wired: found.Wired, Disabled: strings.Join(found.Disabled[:min(len(found.Disabled), 2)], ". Also, "),
			LastHook: lastHook, LastUnwatched: marks(cfg).LastUnwatched(found.Name, found.Dir, state.Since, now),
		})
	}
	if data, _ := json.Marshal(state); string(data) != string(saved) {
		warn(sharedfile.Replace(path, data, 0o600))
	}
	return report, nil
}

// forgetCheckIns removes what only an installation needs, with the server's policy.
func forgetCheckIns(dir string) error {
	return errors.Join(os.RemoveAll(stateDir(dir)), os.RemoveAll(filepath.Join(dir, "check-in.log")), os.RemoveAll(filepath.Join(dir, "policy")))
}
