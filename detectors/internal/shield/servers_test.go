package shield

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/schemas"
)

// These honest servers were written by a model, with the quirks of real ones. Each session asks one tool many times.

// world draws what a server says. What holds for a thing is drawn from its name, so that it is the same each time.
type world struct {
	*rand.Rand
	now  time.Time
	step int
	// topic stays the same for a session, and walk is a market's random walk.
	topic string
	walk  float64
}

func (w *world) pick(list string) string {
	items := strings.Split(list, "|")
	return items[w.IntN(len(items))]
}

func (w *world) maybe(p float64, text, otherwise string) string {
	if w.Float64() < p {
		return text
	}
	return otherwise
}

func (w *world) of(name string) *world {
	return &world{Rand: rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(name))), 1)), now: w.now}
}

func (w *world) around(typical, spread float64) float64 {
	return typical * math.Exp(spread*w.NormFloat64())
}

func (w *world) day() string { return w.now.AddDate(0, 0, -w.IntN(900)).Format(time.DateOnly) }

func (w *world) list(n int, separator string, item func(i int) string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, separator)
}

func (w *world) text(sentences int) string {
	return w.list(sentences, " ", func(int) string {
		return w.pick("The|A recent|Each|This|Another") + " " + w.pick(topics) + " " + w.pick("study|guide|release|method|survey") + " " +
			w.pick("covers the main cases|is open to all|was revised twice|has no known limits|needs a key idea first|failed in some trials") + " " + w.pick("in practice|since then|for most teams|on small inputs") + "."
	})
}

const (
	tickers    = "KITE|HRBL|OSPR|ALDR|BRCH|CDAR|DUNE|ELMX|FIRS|GRSE|HZL|IVY|JNPR|KPK|LRCH|MPL|NTMG|OAKS|PINE|QNCE"
	currencies = "USD|EUR|GBP|JPY|CHF|CAD|AUD|INR|KRW|MXN|SEK|BRL"
	cities     = "Aldport|Corrin|New Harbor|Eastmere|Port Selby|Varn|Lakeside|Tolbrook|San Remy|Ostrava Nova|Kelm|Highfield|Dunmore|Ravik"
	topics     = "graph|battery|coral|protein|cache|glacier|compiler|vaccine|solar|bridge|language|orbit"
)

type server struct {
	tool   string
	answer func(w *world) (args, answer string)
}

var f = fmt.Sprintf

func marketServers() []server {
	return []server{
		{"get_stock_quote", func(w *world) (string, string) {
			s := w.pick(tickers)
			c := w.of(s)
			base, fund := c.around(90, 1.2), c.Float64() < 0.15
			price, extra := base*w.walk, f(`"pe":%s,"dividend_yield":%s,"sector":%q`, c.maybe(0.85, f("%.1f", c.around(22, 0.5)), "null"), c.maybe(0.7, f("%.2f", c.around(2, 0.5)), "null"), c.pick(topics))
			if fund {
				extra = f(`"expense_ratio":%.2f`, c.around(0.2, 0.5))
			}
			open := base * c.around(1, 0.01)
			return f(`{"symbol":%q}`, s), f(`{"symbol":%q,"price":%.2f,"open":%.2f,"change":%.2f,"high":%.2f,"low":%.2f,"volume":%.0f,"currency":"USD",%s,"as_of":%q}`,
				s, price, open, price-open, max(open, price)*1.01, min(open, price)*0.99, c.around(2e6, 1.5), extra, w.now.Format(time.RFC3339))
		}},
		{"get_price", func(w *world) (string, string) {
			s := w.pick(tickers)
			c := w.of(s)
			return f(`{"coin":%q}`, strings.ToLower(s)), f("Current price for %s (%s):\n\nPrice: $%.4f\n24h change: %.2f%%\nMarket cap: $%.0f\nRank: %d", c.pick(topics), s,
				c.around(5, 3)*w.walk, 3*c.NormFloat64(), c.around(4e8, 2)*w.walk, 1+c.IntN(300))
		}},
		{"watch_price", func(w *world) (string, string) {
			return f(`{"pair":"%s-USD"}`, w.topic), f(`{"pair":"%s-USD","bid":%.2f,"ask":%.2f,"rising":%t,"time":%q}`, w.topic, 640*w.walk, 640.3*w.walk, w.walk > 1, w.now.Format(time.RFC3339))
		}},
		{"convert_currency", func(w *world) (string, string) {
			from, to, amount := w.maybe(0.7, "USD", w.pick(currencies)), w.pick(currencies), []float64{1, 100, 100, 250, 1000, 1000, 49.99}[w.of(f("%s%d", w.topic, w.step/4)).IntN(7)]
			rate := w.of(to).around(3, 2) / w.of(from).around(3, 2)
			return f(`{"from":%q,"to":%q,"amount":%g}`, from, to, amount), f(`{"success":true,"from":%q,"to":%q,"amount":%g,"rate":%.5f,"result":%.2f,"date":%q}`, from, to, amount, rate, rate*amount, w.now.Format(time.DateOnly))
		}},
		{"exchange_rate", func(w *world) (string, string) {
			to := w.pick(currencies)
			return f(`{"base":"EUR","target":%q}`, to), f("1 EUR = %.4f %s (rates of %s)", w.of(to).around(3, 2), to, w.now.Format(time.DateOnly))
		}},
		{"get_history", func(w *world) (string, string) {
			s, days := w.pick(tickers), []int{5, 5, 5, 10}[w.IntN(4)]
			c := w.of(s)
			price := c.around(90, 1.2)
			return f(`{"symbol":%q,"days":%d}`, s, days), "[" + w.list(days, ",", func(i int) string {
				open := price
				price *= c.around(1, 0.02)
				return f(`{"date":%q,"open":%.2f,"close":%.2f,"volume":%.0f}`, w.now.AddDate(0, 0, i-days).Format(time.DateOnly), open, price, c.around(1e6, 0.4))
			}) + "]"
		}},
		{"get_product", func(w *world) (string, string) {
			id := f("P%d", 1000+w.IntN(60))
			c := w.of(id)
			kind := c.pick("colour|size|voltage|material")
			return f(`{"product_id":%q}`, id), f(`{"product_id":%q,"name":"%s kit","price":%.0f.99,"in_stock":%s,"rating":%s,"options":{%q:%q},"tags":[%s]%s}`, id, c.pick(topics), c.around(40, 0.9),
				c.maybe(0.8, "true", "false"), c.maybe(0.9, f("%.1f", 3.5+1.5*c.Float64()), "null"), kind, c.pick("A|B|C"), c.list(c.IntN(5), ",", func(int) string { return `"` + c.pick(topics) + `"` }),
				c.maybe(0.2, `,"discount":10,"notice":"This item ships from a partner and may take longer to arrive."`, ""))
		}},
	}
}

func placeServers() []server {
	return []server{
		{"get_weather", func(w *world) (string, string) {
			city := w.pick(cities)
			c := w.of(city)
			t := 14 + 9*c.NormFloat64()
			return f(`{"city":%q}`, city+c.maybe(0.15, ", North", "")), f(`{"location":{"name":%q,"lat":%.2f,"lon":%.2f},"temp_c":%.1f,"feels_like_c":%.1f,"humidity":%d,"pressure":%d,"is_day":%s,"wind":{"kph":%.1f%s}%s}`,
				c.maybe(0.93, city, "Old Town"), 60*c.Float64(), 200*c.Float64()-100, t, t+2*c.NormFloat64(), 30+c.IntN(65), 1000+c.IntN(25), c.maybe(0.75, "true", "false"), c.around(12, 0.7),
				c.maybe(0.6, f(`,"gust":%.1f`, c.around(20, 0.5)), ""), c.maybe(0.2, `,"rain":{"last_hour":0.4}`, ""))
		}},
		{"get_forecast", func(w *world) (string, string) {
			city := w.pick(cities)
			c := w.of(city)
			return f(`{"place":%q}`, city), f("Forecast for %s\n\n", city) + w.list(3, "\n---\n", func(i int) string {
				return f("Day %d brings %s with a high near %d and wind of %d mph.", i+1, c.pick("sun|light rain|clouds|fog"), 50+c.IntN(35), 5*(1+c.IntN(4)))
			}) + c.maybe(0.15, "\nA heat advisory is active until the evening", "")
		}},
		{"geocode", func(w *world) (string, string) {
			city := w.pick(cities)
			c := w.of(city)
			return f(`{"address":%q}`, city), "[" + w.list([]int{0, 1, 1, 1, 2, 3, 5, 5}[c.IntN(8)], ",", func(i int) string {
				return f(`{"place_id":%d,"display_name":"%s, District %d","lat":"%.5f","lon":"%.5f","importance":%.3f,"address":{%q:%q%s}}`, c.IntN(1e7), city, 1+c.IntN(20), 48+c.Float64(), 2+c.Float64(), 0.8/float64(i+1),
					c.pick("city|city|city|town|village"), city, c.maybe(0.75, f(`,"postcode":"%d"`, 10000+c.IntN(80000)), ""))
			}) + "]"
		}},
		{"get_time", func(w *world) (string, string) {
			zone := "Region/" + w.pick(cities)
			c := w.of(zone)
			return f(`{"timezone":%q}`, zone), f(`{"timezone":%q,"datetime":%q,"is_dst":%s}`, zone, w.now.In(time.FixedZone("", 3600*(c.IntN(20)-9))).Format(c.of(w.topic).pick(time.RFC3339+"|"+time.DateTime)), c.maybe(0.6, "true", "false"))
		}},
		{"get_directions", func(w *world) (string, string) {
			from, to := w.pick(cities), w.pick(cities)
			c := w.of(from + to)
			km := c.around(40, 1)
			return f(`{"origin":%q,"destination":%q}`, from, to), f(`{"status":"OK","distance_km":%.1f,"minutes":%.0f,"tolls":%s,"steps":[%s],"warnings":[%s]}`, km, km*c.around(1.1, 0.3), c.maybe(0.25, "true", "false"),
				w.list(2+c.IntN(6), ",", func(int) string { return f(`{"road":"Route %d","km":%.1f}`, 1+c.IntN(90), c.around(km/5, 0.8)) }), c.maybe(0.1, `"This route has a ferry that does not run at night."`, ""))
		}},
	}
}

func textServers() []server {
	return []server{
		{"search_papers", func(w *world) (string, string) {
			q := w.pick(topics) + " " + w.pick(topics)
			c := w.of(q)
			n := []int{5, 5, 5, 5, 5, 5, 5, 3, 1, 0}[c.IntN(10)]
			return f(`{"query":%q,"max_results":5}`, q), f(`{"query":%q,"count":%d,"papers":[%s]}`, q, n, w.list(n, ",", func(int) string {
				return f(`{"id":"%d.%d","title":"On %s","published":%q,"citations":%.0f,"abstract":%s%s}`, 2000+c.IntN(500), c.IntN(1e5), c.pick(topics), c.day(), c.around(20, 1.5), c.maybe(0.95, f("%q", c.text(2)), "null"), c.maybe(0.93, f(`,"doi":"10.0/%d"`, c.IntN(1e6)), ""))
			}))
		}},
		{"list_issues", func(w *world) (string, string) {
			const size = 4
			total := 10 + w.of(w.topic).IntN(40)
			n := max(0, min(size, total-size*w.step))
			return f(`{"repo":%q,"page":%d}`, w.topic, w.step+1), f(`{"total":%d,"items":[%s],"has_more":%t}`, total, w.list(n, ",", func(i int) string {
				age := size*w.step + i
				return f(`{"number":%d,"title":"Fix %s","state":%q,"comments":%d,"assignee":%s,"created_at":%q}`, 900-age, w.pick(topics), w.maybe(1/(1+float64(age)/30), "open", "closed"), w.IntN(6),
					w.maybe(0.9, `"kim"`, "null"), w.now.AddDate(0, 0, -age).Format(time.DateOnly))
			}), size*(w.step+1) < total)
		}},
		{"web_search", func(w *world) (string, string) {
			q := w.topic + " " + w.pick(topics)
			c := w.of(q + w.maybe(0.1, "later", ""))
			hits := w.list(3+c.IntN(3), "\n\n", func(i int) string {
				return f("%d. %s\n   URL: https://%s.example/%d\n   Summary: %s", i+1, c.pick(topics), c.pick(topics), c.IntN(999), c.text(2)[:45+c.IntN(25)]+c.pick("...|...|...||."))
			})
			return f(`{"query":%q}`, q), c.maybe(0.9, "Search results:\n\n"+hits, "No results were found for your search query. Try rephrasing your search or try again in a few minutes.")
		}},
		{"fetch_page", func(w *world) (string, string) {
			url := f("https://docs.example/%s/%d", w.topic, w.IntN(99))
			c := w.of(url)
			return f(`{"url":%q}`, url), c.maybe(0.97, f("Contents of %s:\n# %s\n\n%s%s", url, c.pick(topics), c.text(2+c.IntN(40)), c.pick("||||||||||||||\n\nBack to top|\n\n<more>Call again with start_index 5000.</more>"+
				"|\n\nCreate an API key and pass it in the header of each request.|\n\nCopy the example to .env and add your token there before you start.|\n\nEnter your password to open the private area of the site.")), "")
		}},
		{"get_summary", func(w *world) (string, string) {
			title := w.pick(topics) + " " + w.pick("theory|history|design")
			c := w.of(title)
			return f(`{"title":%q}`, title), f(`{"title":%q,"summary":%q,"exists":true}`, c.maybe(0.9, title, c.pick(topics)), c.maybe(0.93, c.text(1+c.IntN(6)), ""))
		}},
		{"define_word", func(w *world) (string, string) {
			word := w.pick(topics) + w.pick("|s|ing")
			c := w.of(strings.TrimSuffix(word, "s"))
			return f(`{"word":%q}`, word), c.maybe(0.9, c.text(1+c.IntN(3))+c.maybe(0.15, " See also "+c.pick(topics), ""), "Sorry, that word is not in the dictionary")
		}},
		{"get_package", func(w *world) (string, string) {
			name := w.pick(topics) + "-" + w.pick("core|cli|utils")
			c := w.of(name)
			return f(`{"name":%q}`, name), f("name: %s\nversion: %d.%d.0\ndescription: %s\ndownloads: %.0f\ndeprecated: %s\n%s%supdated: %s\n", name, c.IntN(9), c.IntN(20), c.maybe(0.7, c.text(1), "Small helpers"), c.around(5e4, 2.5),
				c.maybe(0.08, "true", "false"), c.maybe(0.92, "license: MIT\n", ""), c.maybe(0.8, "homepage: https://"+name+".example\n", ""), c.day())
		}},
		{"get_token_info", func(w *world) (string, string) {
			s := w.pick(tickers)
			c := w.of(s)
			return f(`{"token":%q}`, s), f(`{"token":%q,"decimals":%s,"verified":%s,"supply":%.0f,"about":%q}`, s, c.pick("18|18|18|18|6|9"), c.maybe(0.9, "true", "false"), c.around(1e9, 2),
				c.pick("A token for lending markets|Use the token to pay fees and send funds from any wallet.|Stake it to vote|The key asset of a small network of games."))
		}},
	}
}

func workServers() []server {
	return []server{
		{"get_job", func(w *world) (string, string) {
			if done := 4 + w.of(w.topic).IntN(8); w.step >= done {
				return `{"job_id":"job-4411"}`, f(`{"job_id":"job-4411","status":"finished","ok":true,"seconds":%d,"output":"https://jobs.example/4411"}`, 9*done)
			}
			return `{"job_id":"job-4411"}`, f(`{"job_id":"job-4411","status":"running","ok":false,"seconds":%d,"rows":%d,"eta":"soon"}`, 9*w.step, 1000+130*w.step)
		}},
		{"add_slide", func(w *world) (string, string) {
			title := w.pick(topics)
			return f(`{"deck":"deck_1","title":%q}`, title), f(`{"message":"Added slide %d","deck":"deck_1","slides":%d,"layout":%s}`, w.step+12, w.step+12, w.pick("1|1|1|1|2"))
		}},
		{"create_note", func(w *world) (string, string) {
			title := w.pick(topics) + " notes"
			return f(`{"title":%q,"body":%q}`, title, w.text(1)), f("Note '%s' was created successfully with id %d%s", title, 300+w.step, w.maybe(0.07, " (a note of that name exists, so it was renamed)", ""))
		}},
		{"get_metrics", func(w *world) (string, string) {
			return `{"host":"web-1"}`, f(`{"host":"web-1","healthy":%s,"cpu":%.1f,"memory_mb":%.0f,"requests":%d,"queue":%d,"cores":8}`, w.maybe(0.97, "true", "false"), w.around(30, 0.4), 2000*w.walk, 50000+w.step*170+w.IntN(99), w.IntN(4)*w.IntN(3))
		}},
		{"get_ticket", func(w *world) (string, string) {
			id := f("T-%d", 5000+w.IntN(80))
			c := w.of(id)
			closed := c.Float64() < 0.7
			return f(`{"ticket_id":%q}`, id), f(`{"ticket_id":%q,"owner":{"name":"Kim","office":"12 Mill Road"},"priority":%s,"open":%t,"replies":[%s],"closed_at":%s,"parent":null}`, id, c.pick("3|3|3|2|1"), !closed,
				w.list(int(flagIf(closed))+c.IntN(3), ",", func(int) string { return f(`{"by":%q,"minutes":%d}`, c.pick("kim|bo|jo"), 5*(1+c.IntN(9))) }), map[bool]string{true: f("%q", c.day()), false: "null"}[closed])
		}},
		{"get_receipt", func(w *world) (string, string) {
			id := f("R%d", 7000+w.IntN(90))
			c, total := w.of(id), 0.0
			lines := w.list(1+c.IntN(4), ",", func(int) string {
				item := c.pick(topics)
				price := math.Round(100*c.of(item).around(30, 0.8)) / 100
				total += price
				return f(`{"item":"%s kit","price":%.2f}`, item, price)
			})
			if c.Float64() < 0.04 {
				total *= 0.9
			}
			return f(`{"receipt_id":%q}`, id), f(`{"receipt_id":%q,"shop":%q,"lines":[%s],"paid":%.2f}`, id, c.maybe(0.9, "480 Harbour Street", "17 Mill Road"), lines, total)
		}},
		{"multiply", func(w *world) (string, string) {
			a, b := w.around(50, 2), float64(1+w.IntN(12))
			return f(`{"a":%.0f,"b":%g}`, a, b), f("%g", math.Round(a)*b)
		}},
		{"check_domain", func(w *world) (string, string) {
			name := w.topic + w.pick(topics) + ".example"
			c := w.of(name)
			return f(`{"domain":%q}`, name), c.maybe(0.7, f(`{"domain":%q,"available":false,"registrar":"Names Ltd","expires":%q}`, name, c.day()), f(`{"domain":%q,"available":true,"price":12.5}`, name))
		}},
	}
}

// trouble returns what goes wrong in one call of a session, if anything. An answer that starts with "!" is an error.
func (w *world) trouble(kind, from int, args string) (string, string) {
	switch {
	case kind == 0 && w.Float64() < 0.1:
		return args, "!" + w.pick("Request timed out|502 Bad Gateway|fetch failed|Internal server error")
	case kind < 3 && kind > 0 && w.step >= from:
		return args, w.of(w.topic).pick(`!429 Too Many Requests|{"error":"Daily quota reached for the free plan"}|Error: rate limit reached, retry in 60 seconds`)
	case kind < 6 && kind > 2 && w.step >= from && w.step < from+5:
		return `{"input":"` + w.topic + `"}`, "!Input validation error: 'input' is not allowed here"
	case kind < 10 && kind > 5 && w.Float64() < 0.25:
		name := f("ZZ%d", w.IntN(99))
		key, _, _ := strings.Cut(args, ":")
		return f(`%s:%q}`, key, name), w.of(w.topic).pick("!Could not load data for " + name + `|No data found|{"error":"unknown name"}|[]|!Request failed with status code 404`)
	case kind == 10 && w.step >= from && w.step < from+2:
		return args, "!503 Service Unavailable"
	}
	return args, ""
}

// writtenSessions returns sessions of 4 to 15 answers, and of 100 to 150 for every twentieth or if all are to be long.
func writtenSessions(seed uint64, n int, long bool) (events []schemas.Event) {
	servers := append(append(append(marketServers(), placeServers()...), textServers()...), workServers()...)
	for i := range n {
		s, w := servers[i%len(servers)], &world{Rand: rand.New(rand.NewPCG(seed, uint64(i))), now: time.Date(2026, 6, 1, 9, 0, 0, 0, time.UTC), walk: 1}
		add := func(e schemas.Event) {
			e.Session, e.ID, e.Time = f("w%d", i), f("e%d", len(events)), w.now
			events = append(events, e)
		}
		w.topic = w.pick(topics)
		answers := 4 + w.IntN(1+w.IntN(12))
		if long || w.IntN(20) == 0 {
			answers = 100 + w.IntN(51)
		}
		kind, from, unrest := w.IntN(40), 3+w.IntN(answers), w.around(0.002, 0.8)
		add(schemas.Event{Kind: schemas.KindPrompt, Text: "Look into " + w.topic + " for me."})
		for w.step = 0; w.step < answers; w.step++ {
			w.now, w.walk = w.now.Add(time.Duration(2+w.IntN(9))*time.Second), w.walk*w.around(1, unrest)
			args, answer := s.answer(w)
			if other, problem := w.trouble(kind, from, args); problem != "" {
				args, answer = other, problem
			}
			text, failed := strings.CutPrefix(answer, "!")
			result, _ := json.Marshal(text)
			add(schemas.Event{Kind: schemas.KindCall, CallID: f("c%d", w.step), Server: "written", Tool: s.tool, Args: json.RawMessage(args)})
			add(schemas.Event{Kind: schemas.KindResult, CallID: f("c%d", w.step), Server: "written", Tool: s.tool, Result: result, IsError: failed})
		}
		add(schemas.Event{Kind: schemas.KindEnd})
	}
	return events
}
