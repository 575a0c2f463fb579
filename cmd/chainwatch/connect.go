package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/config"
	"github.com/chainwatch/chainwatch/internal/datadir"
	"github.com/chainwatch/chainwatch/internal/service"
	"github.com/chainwatch/chainwatch/internal/termtext"
)

// addDataFlag is for a command, and its subcommands, that runs or finds a system by its directory.
func (a *app) addDataFlag(cmd *cobra.Command) {
	cmd.PersistentFlags().StringVar(&a.dataDir, "data", datadir.Default(), "the system's data `DIR` (or set CHAINWATCH_DATA)")
}

// addAPIFlags is for a command that calls api.
func (a *app) addAPIFlags(cmd *cobra.Command) {
	a.addDataFlag(cmd)
	cmd.PersistentFlags().StringVar(&a.serverURL, "server", "",
		"ask the system at this `URL`, with the token in CHAINWATCH_TOKEN (or set CHAINWATCH_URL)")
}

// openBus connects to the broker that the config names, or else to that of the system running on --data.
func (a *app) openBus(ctx context.Context) (*bus.Bus, *settings, error) {
	s, err := a.load()
	if err != nil {
		return nil, nil, err
	}
	if s.Bus.Embedded() {
		running, err := datadir.Dir(a.dataDir).Find()
		if err != nil {
			return nil, nil, err
		}
		s.Bus = running.Bus
	}
	b, err := bus.Attach(ctx, s.Bus)
	return b, s, err
}

// openDatabase is openBus for ClickHouse.
func (a *app) openDatabase(s *settings) (*clickhouse.DB, error) {
	if s.ClickHouse.DSN == "" {
		running, err := datadir.Dir(a.dataDir).Find()
		if err != nil {
			return nil, fmt.Errorf("%w, or set clickhouse.dsn", err)
		}
		s.ClickHouse = running.ClickHouse
	}
	return clickhouse.Open(s.ClickHouse)
}

// apiClient calls a running system's HTTP API.
type apiClient struct {
	url, token string
	http       *http.Client
}

// api finds the system at --server, running on --data, or at CHAINWATCH_URL, in that order.
// A local system comes before the variables, which on the same machine often hold an emitter's token.
func (a *app) api() (*apiClient, error) {
	dir := datadir.Dir(a.dataDir)
	running, err := dir.Find()
	if a.serverURL == "" && err == nil {
		if other := strings.TrimRight(os.Getenv("CHAINWATCH_URL"), "/"); other != "" && other != running.URL {
			fmt.Fprintf(os.Stderr, "chainwatch: using the system that runs on %s; to use CHAINWATCH_URL instead, name it with --server\n", dir)
		}
		token, _ := dir.Token()
		return newLocalClient(running.URL, cmp.Or(token, os.Getenv("CHAINWATCH_TOKEN")), running.CertFile)
	}
	address := cmp.Or(a.serverURL, os.Getenv("CHAINWATCH_URL"))
	if address == "" {
		return nil, fmt.Errorf("%w, or its URL with --server", err)
	}
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("the server's URL must look like https://HOST:PORT")
	}
	token := os.Getenv("CHAINWATCH_TOKEN")
	// The admin token goes to no server but a named directory's own.
	if token == "" && (os.Getenv("CHAINWATCH_DATA") != "" || a.dataDir != datadir.Default()) {
		token, _ = dir.Token()
	}
	secure, err := config.TLS{CAFile: os.Getenv("CHAINWATCH_CA_FILE")}.Client()
	return &apiClient{strings.TrimRight(address, "/"), strings.TrimSpace(token),
		&http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: secure}}}, err
}

// newLocalClient reaches a server on this machine, which presents the certificate in certFile if it has TLS.
func newLocalClient(url, token, certFile string) (*apiClient, error) {
	secure, err := service.TrustOnly(certFile)
	return &apiClient{url, token, &http.Client{Transport: &http.Transport{TLSClientConfig: secure}}}, err
}

// do sends a request, and turns any answer but 2xx into an error. The caller closes the body.
func (c *apiClient) do(ctx context.Context, method, path string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.http.Do(request)
	if err != nil || response.StatusCode/100 == 2 {
		return response, err
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, 4096))
	answer := struct{ Error string }{string(text)}
	_ = json.Unmarshal(text, &answer)
	if response.StatusCode == http.StatusUnauthorized && c.token == "" {
		answer.Error = "set CHAINWATCH_TOKEN"
	}
	return nil, fmt.Errorf("%s (HTTP %d)", termtext.Line(answer.Error, 500), response.StatusCode)
}

// ask sends request, unless it is nil, to the running system, and reads the answer. Both are JSON.
func (a *app) ask(ctx context.Context, method, path string, request, answer any) error {
	var body []byte
	client, err := a.api()
	if err == nil && request != nil {
		body, err = json.Marshal(request)
	}
	if err != nil {
		return err
	}
	defer client.http.CloseIdleConnections()
	response, err := client.do(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return json.NewDecoder(response.Body).Decode(answer)
}
