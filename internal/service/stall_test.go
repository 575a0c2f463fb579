package service_test

import (
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/internal/config"
)

// frame is one frame of HTTP/2, of under 256 bytes.
func frame(kind, flags, stream byte, payload string) string {
	return string([]byte{0, 0, byte(len(payload)), kind, flags, 0, 0, 0, stream}) + payload
}

func TestUnfinishedRequestsAreAnsweredAndClosed(t *testing.T) {
	t.Parallel()
	mux := http.NewServeMux()
	mux.HandleFunc("/guarded", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no token", http.StatusUnauthorized) })
	mux.HandleFunc("/form", func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.ReadAll(r.Body); err != nil {
			http.Error(w, "cut short", http.StatusBadRequest)
		}
	})
	_, c := serve(t, config.TLS{}, mux)
	post := func(path, headers string) string { return "POST " + path + " HTTP/1.1\r\nHost: a\r\n" + headers }
	const (
		part                = "Content-Length: 100\r\n\r\nab"
		headers, endHeaders = 1, 4
	)
	preface := "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(4, 0, 0, "")
	post2 := func(path string) string { return "\x83\x86\x01\x01a\x04" + string(rune(len(path))) + path }
	var all sync.WaitGroup
	for name, test := range map[string]struct{ send, answer string }{
		"nothing":                {"", ""},
		"slow headers":           {post("/guarded", "X: y"), ""},
		"no token":               {post("/guarded", part), "no token"},
		"a wrong token":          {post("/guarded", "Authorization: Bearer x\r\n"+part), "no token"},
		"in chunks":              {post("/guarded", "Transfer-Encoding: chunked\r\n\r\n9\r\nab"), "no token"},
		"no such route":          {post("/missing", part), "not found"},
		"a form":                 {post("/form", part), "cut short"},
		"HTTP/2, only a preface": {preface, ""},
		"HTTP/2, slow headers":   {preface + frame(headers, 0, 1, post2("/guarded")), ""},
		"HTTP/2, no token":       {preface + frame(headers, endHeaders, 1, post2("/guarded")), "no token"},
		"HTTP/2, a form":         {preface + frame(headers, endHeaders, 1, post2("/form")), "cut short"},
	} {
		conn, err := net.Dial("tcp", c.Listen)
		must(t, err)
		_, err = io.WriteString(conn, test.send)
		must(t, errors.Join(err, conn.SetDeadline(time.Now().Add(30*time.Second))))
		all.Go(func() {
			defer conn.Close()
			if answer, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) || !strings.Contains(string(answer), test.answer) {
				t.Errorf("%s: got %q, %v", name, answer, err)
			}
		})
	}
	all.Wait()
}

func TestOnlySendingIsLimitedInTime(t *testing.T) {
	t.Parallel()
	const long = 11 * time.Second
	server, _ := serve(t, config.TLS{}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/upload" {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Minute))
		}
		_, err := io.ReadAll(r.Body)
		if r.URL.Path == "/query" {
			time.Sleep(long)
		}
		if err != nil || r.Context().Err() != nil {
			w.WriteHeader(http.StatusRequestTimeout)
		}
	}))
	var all sync.WaitGroup
	for _, http2 := range []bool{false, true} {
		transport := &http.Transport{Protocols: new(http.Protocols)}
		transport.Protocols.SetHTTP1(!http2)
		transport.Protocols.SetUnencryptedHTTP2(http2)
		slow, end := io.Pipe()
		time.AfterFunc(long, func() { _ = end.Close() })
		for path, body := range map[string]io.Reader{"/upload": slow, "/query": nil, "/query?with-body": strings.NewReader("a")} {
			all.Go(func() {
				response, err := (&http.Client{Transport: transport}).Post(server.URL()+path, "text/plain", body)
				if err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusOK {
					t.Errorf("%s, with HTTP/2 %v: %v, %v", path, http2, response, err)
				}
			})
		}
	}
	all.Wait()
}
