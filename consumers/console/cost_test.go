package console

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/desk/terminal"
	"github.com/chainwatch/chainwatch/internal/shapetest"
	"github.com/chainwatch/chainwatch/schemas"
)

// allocated counts for the whole process, so its callers are not parallel.
func allocated(f func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func TestAViewCostsInProportionToItsEvents(t *testing.T) {
	const size, perByte, longestPage = 512 << 10, 20, 100 << 10
	shapes, random := shapetest.Shapes(), rand.New(rand.NewPCG(3, 4))
	for range 60 {
		shapes = append(shapes, shapetest.Random(random))
	}
	for _, shape := range shapes {
		session, event := tracedSession("eve@evil.example", 0), shape.Event(size)
		session.Events = append(session.Events, event)
		var page string
		cost := allocated(func() { page = report(t, session) + terminal.Session(&session) })
		if cost > perByte*size || len(page) > longestPage {
			t.Errorf("%s: %d bytes allocated for each, and a page of %d", shape.Name, cost/size, len(page))
		}
		if len(event.Args)+len(event.Result)+len(event.Text)+len(event.Tools) > largeRow && !strings.Contains(page, "Only an excerpt") {
			t.Errorf("%s: the page does not say that it is cut", shape.Name)
		}
	}
}

func TestALargeSessionIsShownInBoundedMemory(t *testing.T) {
	const events, size = 1200, 128 << 10
	s, mux := startAlone(t)
	result := fmt.Appendf(nil, `{"%s":[%s1]}`, strings.Repeat("k", size/2), bytes.Repeat([]byte("1,"), size/4))
	for from := 0; from < events; from += 200 {
		var batch []clickhouse.Logged[schemas.Event]
		for i := from; i < from+200; i++ {
			batch = append(batch, clickhouse.Logged[schemas.Event]{Offset: uint64(i), Record: schemas.Event{
				Tenant: "acme", Session: "s", ID: fmt.Sprint(i), Kind: schemas.KindResult, Result: result, Received: time.Now(),
			}})
		}
		if err := s.DB.InsertEvents(t.Context(), batch); err != nil {
			t.Fatal(err)
		}
	}
	var page []byte
	cost := allocated(func() {
		w := visitWith(mux, s.Token("", "acme", auth.Read), "session?id=s", "")
		if page, _ = io.ReadAll(w.Body); w.Code != http.StatusOK {
			t.Fatalf("%d: %s", w.Code, page)
		}
	})
	if cost > 16*32<<20 || !bytes.Contains(page, []byte(`Page 1 of <b class="total">6<`)) || !bytes.Contains(page, []byte("have not seen 1200")) {
		t.Errorf("%d MB allocated, or the page does not say what it leaves out", cost>>20)
	}
}
