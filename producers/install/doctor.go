package install

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/chainwatch/chainwatch/internal/wiring"
	"github.com/chainwatch/chainwatch/producers/client"
	"github.com/chainwatch/chainwatch/schemas"
)

// patience is how long each step waits for the network.
const patience = 5 * time.Second

// Status is how a step of Diagnose went.
type Status string

// Failed is the status of a step that needs a remedy.
const Failed = Status(wiring.Failed)

// Step is one finding of Diagnose.
type Step struct {
	Status       Status
	Name, Detail string
}

// Diagnose follows a test event from this machine to a verdict, up to the first
// step that fails, and then checks that the agents' hooks are in place and would run in base.Cwd.
func Diagnose(ctx context.Context, cfg client.Config, agents Config, base schemas.Event, report func(Step)) {
	show := func(step wiring.Step) { report(Step{Status(step.Status), step.Name, step.Detail}) }
	base.Session, base.Source = "doctor-"+strings.ToLower(rand.Text()[:8]), "doctor"
	d := doctor{cfg: cfg, base: base}
	show(passed("settings", describe(cfg)))
	steps := []func(context.Context, *client.Client) wiring.Step{d.spool, d.deliver}
	central := strings.HasPrefix(cfg.URL, "http")
	if central {
		steps = append(steps, d.policy, d.verdict)
	}
	if events, err := client.New(cfg); err != nil {
		show(failed("settings", err.Error()))
	} else {
		defer events.Close()
		for _, check := range steps {
			step := check(ctx, events)
			// Events go on without the spool, so its failure does not end the way.
			if show(step); step.Status == wiring.Failed && step.Name != "spool" {
				break
			}
		}
		agents.Enforce = agents.Enforce || cmp.Or(events.ServerPolicy().Mode, schemas.ModeWatch) != schemas.ModeWatch
	}
	wiring.Check(agents.wiring(), base.Cwd, central, show)
}

func passed(name, detail string) wiring.Step {
	return wiring.Step{Status: wiring.Passed, Name: name, Detail: detail}
}
func failed(name, detail string) wiring.Step {
	return wiring.Step{Status: wiring.Failed, Name: name, Detail: detail}
}

type doctor struct {
	cfg  client.Config
	base schemas.Event
}

func describe(cfg client.Config) string {
	text := "events go to " + cfg.Destination()
	if cfg.Managed {
		text = "managed by an administrator; " + text
	}
	if cfg.MetadataOnly {
		text += ", without content"
	}
	if cfg.KeepSecrets {
		text += ", unredacted"
	}
	return text
}

func (d doctor) spool(_ context.Context, events *client.Client) wiring.Step {
	if strings.HasPrefix(d.cfg.URL, "file:") {
		return passed("spool", "a file needs none")
	}
	status := events.Status()
	step := passed("spool", fmt.Sprintf("%d bytes wait in %s", status.WaitingBytes, status.Dir))
	if err := tryWriting(status.Dir); err != nil {
		step = failed("spool", diskTrouble(err, status.Dir)+". Until then events go straight to the server, and are lost while it is out of reach")
	}
	if status.Dropped+status.Refused > 0 {
		step = wiring.WithNote(step, fmt.Sprintf("so far %d events were lost for lack of room and %d were refused", status.Dropped, status.Refused))
	}
	if status.ElsewhereBytes > 0 {
		step = wiring.WithNote(step, fmt.Sprintf("%d more bytes wait for another URL or tenant, and doctor sends them when given its settings", status.ElsewhereBytes))
	}
	return step
}

// tryWriting writes what a few large events take, since a few bytes still fit on a disk that is as good as full.
func tryWriting(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, "doctor")
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, rand.Reader, 4<<20)
	return errors.Join(cmp.Or(err, file.Sync()), file.Close(), os.Remove(file.Name()))
}

func diskTrouble(err error, dir string) string {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fmt.Sprintf("the disk of %s is full, or has under 4 MiB left; free some space", dir)
	}
	return fmt.Sprintf("the spool cannot be written (%v); make %s writable for this user", err, dir)
}

func (d doctor) deliver(ctx context.Context, events *client.Client) wiring.Step {
	event := d.base
	event.Kind, event.Text = schemas.KindPrompt, "A test from chainwatch-emit doctor."
	brief, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	receipt, err := events.Send(brief, []schemas.Event{event})
	if err == nil && len(receipt.Refused) > 0 {
		err = fmt.Errorf("the event was refused: %s", receipt.Refused[0].Error)
	}
	if err == nil {
		err = events.Flush(ctx)
	}
	if err != nil {
		return failed("delivery", err.Error()+hint(err))
	}
	return passed("delivery", "a test event is stored, in the session "+event.Session)
}

func hint(err error) string {
	var name *net.DNSError
	var certificate *tls.CertificateVerificationError
	var network *net.OpError
	switch {
	case errors.As(err, &name):
		return "; check the host in url"
	case errors.As(err, &certificate):
		return "; for a private authority, set ca_file"
	case errors.Is(err, context.DeadlineExceeded):
		return "; nothing answered in time, so the server is stuck or a firewall is in the way"
	case errors.As(err, &network):
		return "; is chainwatch running at that address?"
	}
	return ""
}

func (d doctor) policy(ctx context.Context, events *client.Client) wiring.Step {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := events.RefreshPolicy(ctx)
	source := func(central bool) string {
		if central {
			return "the server's policy"
		}
		return "this machine's settings"
	}
	policy, central := events.Policy(), events.ServerPolicy()
	step := passed("policy", fmt.Sprintf("the mode is %s, by %s", policy.Mode, source(central.Mode != "")))
	if policy.Mode != schemas.ModeWatch {
		step.Detail += fmt.Sprintf("; with no verdict: %s, by %s", policy.NoVerdict, source(central.NoVerdict != ""))
	}
	if policy.Contact != "" {
		step.Detail += "; contact: " + policy.Contact
	}
	if err != nil {
		return wiring.WithNote(step, err.Error())
	}
	return step
}

func (d doctor) verdict(ctx context.Context, events *client.Client) wiring.Step {
	event := d.base
	event.Kind = schemas.KindEnd
	start := time.Now()
	if err := events.Probe(ctx, event, patience); err != nil {
		return failed("detection", err.Error()+"; is a worker running?")
	}
	took := time.Since(start).Round(time.Millisecond)
	if events.Policy().Mode != schemas.ModeWatch && took > d.cfg.Deadline {
		return failed("detection", fmt.Sprintf("a verdict took %s, which is past the deadline of %s", took, d.cfg.Deadline))
	}
	return passed("detection", fmt.Sprintf("a worker gave its verdict in %s", took))
}
