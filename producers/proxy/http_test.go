package proxy

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/chainwatch/chainwatch/internal/emittest"
)

// front puts an enforcing proxy before a handler.
func front(t *testing.T, handler http.Handler) (url string, events *recorder) {
	upstream := httptest.NewServer(handler)
	events = &recorder{enforce: true}
	gateway, err := HTTP(Config{}, events, upstream.URL+"/mcp")
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(gateway)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
		upstream.Close()
	})
	return server.URL, events
}

func TestTheGoSDKOverEachTransport(t *testing.T) {
	type input struct{ Text string }
	for name, options := range map[string]*mcp.StreamableHTTPOptions{
		"streamable": {}, "json": {JSONResponse: true}, "stateless": {Stateless: true}, "sse": nil,
	} {
		t.Run(name, func(t *testing.T) {
			var reached atomic.Int32
			server := mcp.NewServer(&mcp.Implementation{Name: "demo"}, nil)
			mcp.AddTool(server, &mcp.Tool{Name: "shout"}, func(_ context.Context, _ *mcp.CallToolRequest, in input) (*mcp.CallToolResult, any, error) {
				reached.Add(1)
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: strings.ToUpper(in.Text)}}}, nil, nil
			})
			get := func(*http.Request) *mcp.Server { return server }
			var transport mcp.Transport
			var events *recorder
			var url string
			if options == nil {
				url, events = front(t, mcp.NewSSEHandler(get, nil))
				transport = &mcp.SSEClientTransport{Endpoint: url}
			} else {
				url, events = front(t, mcp.NewStreamableHTTPHandler(get, options))
				transport = &mcp.StreamableClientTransport{Endpoint: url}
			}
			session, err := mcp.NewClient(&mcp.Implementation{Name: "tester"}, nil).Connect(t.Context(), transport, nil)
			if err != nil {
				t.Fatal(err)
			}
			defer session.Close()
			if _, err := session.ListTools(t.Context(), nil); err != nil {
				t.Fatal(err)
			}
			for _, c := range [][2]string{{"HOSTILE", "chainwatch blocked this call: X"}, {"hostile", "chainwatch blocked this result: X"}, {"hi", "HI"}} {
				result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "shout", Arguments: input{c[0]}})
				if err != nil || result.Content[0].(*mcp.TextContent).Text != c[1] || result.IsError != (c[0] != "hi") {
					t.Fatalf("%s: got %+v, %v", c[0], result, err)
				}
			}
			const pair = ", call demo shout, result demo shout"
			all := events.all()
			if got := emittest.Outline(all); got != "tools demo"+pair+" blocked"+pair+pair || reached.Load() != 2 || all[1].Agent != "tester" {
				t.Errorf("%d calls reached the server, and the events are %s", reached.Load(), got)
			}
		})
	}
}

func TestAnAbsoluteEndpointLeadsBackToTheProxy(t *testing.T) {
	url, _ := front(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "event: endpoint\ndata: http://%s/post?id=1\n\n", r.Host)
	}))
	response, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); string(body) != "event: endpoint\ndata: /post?id=1\n\n" {
		t.Errorf("got %q", body)
	}
}

func TestKeepAlivesPassAtOnceAndAHangUpReachesTheServer(t *testing.T) {
	cancelled := make(chan string, 1)
	url, _ := front(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, ": still working\n")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		cancelled <- r.Header.Get("Authorization") + r.Header.Get("Mcp-Param-Region")
	}))
	request, _ := http.NewRequest(http.MethodPost, url, strings.NewReader(callTool("1", "slow")[1:]))
	request.Header = http.Header{"Authorization": {"a"}, "Mcp-Param-Region": {"b"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	line, _ := bufio.NewReader(response.Body).ReadString('\n')
	response.Body.Close()
	if headers := <-cancelled; line != ": still working\n" || headers != "ab" {
		t.Errorf("got %q, and the server %q", line, headers)
	}
}

func TestAWebPageCannotUseTheProxy(t *testing.T) {
	url, _ := front(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the server was reached") }))
	for _, disguise := range []func(*http.Request){
		func(r *http.Request) { r.Host = "page.example" },
		func(r *http.Request) { r.Header.Set("Origin", "https://page.example") },
	} {
		request, _ := http.NewRequest(http.MethodPost, url, nil)
		disguise(request)
		if response, err := http.DefaultClient.Do(request); err != nil || response.StatusCode != http.StatusForbidden {
			t.Errorf("got %v, %v", response, err)
		}
	}
}
