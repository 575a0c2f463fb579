package main

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// containers runs what Compose or Kubernetes would, as processes on loopback.
type containers struct {
	t       *testing.T
	daemons []*daemon
	// slackURL is a webhook for the config to name, and messages what it was sent.
	slackURL string
	messages chan string
}

func newContainers(t *testing.T) *containers {
	c := &containers{t: t, messages: make(chan string, 100)}
	slack := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		select {
		case c.messages <- string(body):
		default:
		}
	}))
	t.Cleanup(slack.Close)
	c.slackURL = slack.URL
	return c
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// container is a running one. Its env serves for other commands in it.
type container struct {
	*system
	env []string
}

// start runs a container's command. local turns the paths and addresses in it, and in the variables, into this machine's.
func (c *containers) start(args []string, variables map[string]string, local *strings.Replacer, data, listen string) container {
	env := []string{"CHAINWATCH_DATA=" + data, "CHAINWATCH_SERVER_LISTEN=" + listen, "CHAINWATCH_BUS_PARTITIONS=4"}
	for name, value := range variables {
		env = append(env, name+"="+local.Replace(value))
	}
	d := startDaemon(c.t, env, strings.Fields(local.Replace(strings.Join(args, " ")))...)
	c.daemons = append(c.daemons, d)
	return container{&system{daemon: d, url: "http://" + listen}, env}
}

// awaitIncident wants a critical incident in the API, and a message that links to the console.
func (c *containers) awaitIncident(api *system, consoleURL string) {
	api.await("a critical incident", func() bool {
		_, answer := api.call(http.MethodGet, "/v1/incidents?severity=critical", api.token, nil)
		return strings.Contains(answer, `"critical"`)
	})
	api.await("a message", func() bool { return len(c.messages) > 0 })
	if message := <-c.messages; !strings.Contains(message, consoleURL+"/") {
		c.t.Errorf("no link to the console in %s", message)
	}
}

func (c *containers) stop() {
	for _, d := range slices.Backward(c.daemons) {
		if code := d.stop(syscall.SIGTERM); code != 0 && d.cmd.Args[1] == "serve" {
			c.t.Errorf("%v stopped with the status %d", d.cmd.Args[1:], code)
		}
	}
}
