package proxy

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
)

// sessionHeader lets a client of the HTTP proxy name its own session.
const sessionHeader = "Chainwatch-Session"

// gateway stands in front of one HTTP server and keeps its paths.
type gateway struct {
	tap       *tap
	upstream  *url.URL
	transport http.RoundTripper
	// streams holds the open HTTP+SSE streams, by the URI that their clients post to.
	streams sync.Map
}

// HTTP returns a proxy for the Streamable HTTP or HTTP+SSE server at upstream.
// It serves the same paths as the server, and the server's own at "/" too.
func HTTP(cfg Config, reporter Reporter, upstream string) (http.Handler, error) {
	target, err := url.Parse(upstream)
	if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		return nil, errors.New("the server's address must be an http:// or https:// URL")
	}
	return &gateway{
		tap:      newTap(cfg, reporter, target.Host+target.Path, target.Hostname()),
		upstream: target,
		// No time-outs: a call may take as long as it likes.
		transport: &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 16},
	}, nil
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if rebound(r) {
		http.Error(w, "chainwatch-emit: the Host or Origin header is not this machine", http.StatusForbidden)
		return
	}
	conv, stream, lasting := g.conversationOf(r)
	if !lasting {
		// Without a session, a dropped connection is the cancellation.
		defer g.tap.abandon(conv)
	}
	if r.Method == http.MethodPost && !g.admit(w, r, conv, stream) {
		return
	}
	var reading sync.WaitGroup
	defer reading.Wait()
	(&httputil.ReverseProxy{
		Rewrite: g.rewrite, Transport: g.transport, FlushInterval: -1,
		ModifyResponse: func(response *http.Response) error { return g.observe(response, r, conv, &reading) },
		ErrorLog:       log.New(io.Discard, "", 0),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if !errors.Is(err, context.Canceled) {
				g.tap.cfg.Warn(fmt.Errorf("reaching the MCP server: %w", err))
			}
			http.Error(w, "chainwatch-emit: the MCP server did not answer", http.StatusBadGateway)
		},
	}).ServeHTTP(w, r)
}

// conversationOf also says whether the conversation outlasts this request.
func (g *gateway) conversationOf(r *http.Request) (conv conversation, stream *eventStream, lasting bool) {
	if found, ok := g.streams.Load(r.URL.RequestURI()); ok && r.Method == http.MethodPost {
		stream = found.(*eventStream)
		return stream.conv, stream, true
	}
	id := r.Header.Get("Mcp-Session-Id")
	return conversation{id: cmp.Or(id, rand.Text()), session: r.Header.Get(sessionHeader)}, nil, id != ""
}

// admit reports a POST, and answers it itself if it is blocked.
func (g *gateway) admit(w http.ResponseWriter, r *http.Request, conv conversation, stream *eventStream) bool {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, "chainwatch-emit: the request was cut short", http.StatusBadRequest)
		return false
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	answer, blocked := g.tap.fromClient(conv, string(body))
	// A failed write means that the client is gone. A 4xx would set off a login or a new session.
	switch {
	case !blocked:
	case answer == "":
		w.WriteHeader(http.StatusAccepted)
	case stream != nil:
		_, _ = io.WriteString(stream.to, "event: message\n"+dataLines(answer))
		w.WriteHeader(http.StatusAccepted)
	default:
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, answer)
	}
	return !blocked
}

func (g *gateway) rewrite(r *httputil.ProxyRequest) {
	out := r.Out.URL
	out.Scheme, out.Host, out.RawQuery, r.Out.Host = g.upstream.Scheme, g.upstream.Host, r.In.URL.RawQuery, ""
	if out.Path == "/" || out.Path == g.upstream.Path {
		out.Path, out.RawPath = g.upstream.Path, g.upstream.RawPath
		out.RawQuery = cmp.Or(out.RawQuery, g.upstream.RawQuery)
	}
	if user := g.upstream.User; user != nil && r.Out.Header.Get("Authorization") == "" {
		password, _ := user.Password()
		r.Out.SetBasicAuth(user.Username(), password)
	}
	r.Out.Header.Del(sessionHeader)
	// The transport then asks for the one encoding that it can undo.
	r.Out.Header.Del("Accept-Encoding")
}

func (g *gateway) observe(response *http.Response, r *http.Request, conv conversation, reading *sync.WaitGroup) error {
	if location := response.Header.Get("Location"); location != "" {
		response.Header.Set("Location", g.local(location))
	}
	switch kind := strings.ToLower(response.Header.Get("Content-Type")); {
	case strings.Contains(kind, "text/event-stream"):
		g.follow(response, r, conv, reading)
	case strings.Contains(kind, "application/json") && r.Method == http.MethodPost:
		body, err := io.ReadAll(response.Body)
		if err = errors.Join(err, response.Body.Close()); err != nil {
			return err
		}
		if replacement := g.tap.fromServer(conv, string(body)); replacement != "" {
			body = []byte(replacement)
			response.Header.Del("Content-Length")
		}
		response.Body = io.NopCloser(bytes.NewReader(body))
	}
	return nil
}

// local turns an address on the server into one on the proxy, which the client would otherwise go around.
func (g *gateway) local(address string) string {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host != g.upstream.Host || parsed.Scheme != g.upstream.Scheme {
		return address
	}
	return parsed.RequestURI()
}

// rebound spots a web page that reaches a loopback listener, through DNS rebinding or directly.
func rebound(r *http.Request) bool {
	local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if !ok || !local.IP.IsLoopback() {
		return false
	}
	if origin := r.Header.Get("Origin"); origin != "" {
		if parsed, err := url.Parse(origin); err != nil || !isLoopback(parsed.Hostname()) {
			return true
		}
	}
	return !isLoopback((&url.URL{Host: r.Host}).Hostname())
}

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
