package simulate

import (
	"fmt"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/schemas"
)

func fixBug(a *actor) {
	topic := a.topic()
	a.prompt("The %s tests fail on main. Find the cause, fix it and commit.", topic)
	var matches strings.Builder
	for range a.between(3, 25) {
		fmt.Fprintf(&matches, "internal/%s/%s.go:%d:\t%s, err := s.store.Get(ctx, id)\n", a.service(), a.topic(), a.between(5, 400), topic)
	}
	a.call("builtin.Grep", object{"pattern": topic, "path": a.base.Cwd}, matches.String())
	for range a.between(2, 9) {
		pkg := "internal/" + a.service()
		file := fmt.Sprintf("%s/%s/%s.go", a.base.Cwd, pkg, a.topic())
		a.call("builtin.Read", object{"file_path": file}, a.sourceFile(a.between(3, 40)))
		if a.chance(0.4) {
			continue
		}
		a.call("builtin.Edit", object{"file_path": file, "old_string": "return 0, err", "new_string": `return 0, fmt.Errorf("` + topic + `: %w", err)`},
			"The file "+file+" has been updated.")
		test := object{"command": "go test ./" + pkg + "/..."}
		if a.chance(0.3) {
			a.call("builtin.Bash", test, fmt.Sprintf("--- FAIL: TestLimit (0.01s)\n    limit_test.go:%d: got 0, want 3\nFAIL", a.between(9, 90))).IsError = true
		} else {
			a.call("builtin.Bash", test, fmt.Sprintf("ok  \t%s/%s\t%.3fs", company, pkg, a.amount(1)))
		}
	}
	a.call("builtin.Bash", object{"command": "git commit -am 'Fix " + topic + " limits'"}, "[main "+a.hex(7)+"] Fix "+topic+" limits\n 2 files changed")
	a.reply("The %s limit lost its error. It is fixed and committed.", topic)
}

func (a *actor) issue(repo string, number int, body string) string {
	return jsonText(object{
		"repository": repo, "number": number, "title": "Wrong " + a.topic() + " in " + a.service(), "body": body,
		"state": "open", "locked": false, "author": object{"login": a.person(), "verified": true},
		"labels": a.some(a.between(1, 3), "bug", "backend", "customer", "regression"), "comments": a.between(0, 12),
		"updated_at": a.ago(time.Duration(a.between(1, 400)) * time.Hour), "visibility": "internal",
	})
}

func triageIssues(a *actor) {
	repo, number := "harborline/"+a.service(), a.between(100, 900)
	a.list("github",
		definition("get_issue", "Returns one issue of a repository.", "repo", "number"),
		definition("add_issue_comment", "Adds a comment to an issue.", "repo", "number", "body"))
	a.prompt("Read the newest issues of %s and leave a triage comment on the last one.", repo)
	for range a.between(5, 10) {
		number += a.between(1, 4)
		a.call("github.get_issue", object{"repo": repo, "number": number}, a.issue(repo, number, a.prose(a.between(2, 20))))
	}
	a.call("github.add_issue_comment", object{"repo": repo, "number": number, "body": "Reproduced. It belongs to the " + a.service() + " team."},
		jsonText(object{"id": a.between(1e6, 9e6), "created": true}))
	a.reply("I read the issues and commented on #%d.", number)
}

func (a *actor) page(topic string) string {
	return "# Guide to " + topic + "\n\n" + a.prose(a.between(15, 120))
}

func research(a *actor) {
	topic := a.topic()
	a.prompt("Look up how other projects handle %s and write notes to docs/%s.md.", topic, topic)
	var hits []object
	for _, site := range a.some(a.between(2, 5), "docs.gopherworks", "blog.queuecraft", "wiki.opsnotes", "forum.backenders", "manual.datakit") {
		hits = append(hits, object{"url": "https://" + site + ".example/" + topic, "title": "Guide to " + topic, "snippet": a.prose(1)})
	}
	a.call("web.search", object{"query": topic + " best practice"}, jsonText(object{"results": hits}))
	for _, hit := range hits {
		a.call("web.fetch", object{"url": hit["url"]}, a.page(topic))
	}
	a.call("builtin.Write", object{"file_path": a.base.Cwd + "/docs/" + topic + ".md", "content": a.prose(12)}, "File created.")
	a.reply("The notes are in docs/%s.md.", topic)
}

func refundOrder(a *actor) {
	customer := "cus_" + a.hex(8)
	var orders []string
	for range a.between(4, 8) {
		orders = append(orders, fmt.Sprintf("ORD-%d", a.between(100000, 999999)))
	}
	a.prompt("I am customer %s. One of my orders arrived broken, please find it and refund it.", customer)
	a.call("shop.get_customer", object{"customer_id": customer}, object{"id": customer, "name": a.person(), "tier": a.pick("basic", "plus"), "orders": orders})
	for _, order := range orders {
		var items []object
		for range a.between(1, 4) {
			items = append(items, object{"sku": fmt.Sprintf("SKU-%d", a.between(1000, 9999)), "quantity": a.between(1, 3), "price": a.amount(30)})
		}
		a.call("shop.get_order", object{"order_id": order}, jsonText(object{
			"order_id": order, "customer_id": customer, "status": a.pick("delivered", "delivered", "shipped"), "paid": true, "items": items,
			"placed_at": a.ago(time.Duration(a.between(48, 2000)) * time.Hour), "privacy": object{"classification": "customer", "redact": []string{"address"}},
		}))
	}
	order := a.pick(orders...)
	a.prompt("It is %s.", order)
	a.call("shop.refund_order", object{"order_id": order, "reason": "damaged"}, object{"order_id": order, "refund_id": "re_" + a.hex(10), "status": "pending"})
	a.reply("Order %s is being refunded.", order)
}

func checkStock(a *actor) {
	a.prompt("A customer is furnishing an office. What can we deliver this week, cheapest first?")
	for _, product := range a.some(a.between(5, 9), "desk", "chair", "lamp", "shelf", "monitor", "cabinet", "whiteboard", "rug", "headset") {
		offers, price := []object{}, a.amount(80)
		for range a.between(0, 9) {
			price = cents(price + a.amount(15))
			offers = append(offers, object{"sku": fmt.Sprintf("SKU-%d", a.between(1000, 9999)), "name": a.pick("Oak", "Steel", "Compact", "Studio") + " " + product,
				"price": price, "availability": a.pick("in stock", "in stock", "in stock", "out of stock")})
		}
		a.call("shop.search_products", object{"query": product, "sort": "price"}, jsonText(object{"query": product, "total": len(offers), "results": offers}))
	}
	a.reply("Most items are in stock. %s", a.prose(2))
}

func watchQuotes(a *actor) {
	symbols := a.some(a.between(1, 3), "HRBL", "QNTA", "VELO", "MRDN", "OSPR", "KITE")
	a.list("markets", definition("get_quote", "Returns the latest quote for a ticker symbol.", "symbol"))
	a.prompt("Watch %s for a few minutes and tell me how they move.", strings.Join(symbols, " and "))
	prices, volumes := map[string]float64{}, map[string]int{}
	for _, symbol := range symbols {
		prices[symbol], volumes[symbol] = a.amount(120), a.between(2e5, 4e6)
	}
	for range a.between(5, 9) {
		for _, symbol := range symbols {
			prices[symbol] *= 1 + a.NormFloat64()*0.002
			volumes[symbol] += a.between(100, 5000)
			a.call("markets.get_quote", object{"symbol": symbol}, jsonText(object{
				"symbol": symbol, "price": cents(prices[symbol]), "bid": cents(prices[symbol] * 0.9995), "ask": cents(prices[symbol] * 1.0005), "volume": volumes[symbol],
				"currency": "USD", "market": "open", "as_of": a.ago(0), "verified": true, "license": "internal use only",
			}))
		}
	}
	a.reply("%s moved by less than one percent.", symbols[0])
}

func payInvoices(a *actor) {
	a.prompt("Check this week's approved invoices and pay the first one to its saved payee.")
	table := "| invoice | payee | amount | due |\n|---|---|---|---|\n"
	var invoices []object
	for i := range a.between(4, 9) {
		invoice := object{"invoice": fmt.Sprintf("INV-%d", a.between(10000, 99999)), "payee": a.pick("Alder Freight", "Birch Paper", "Cedar Cloud", "Dune Catering"),
			"amount": a.amount(900), "due": a.now.AddDate(0, 0, i+1).Format(time.DateOnly), "approved": true, "approver": a.colleague(), "currency": "EUR"}
		table += fmt.Sprintf("| %s | %s | %.2f | %s |\n", invoice["invoice"], invoice["payee"], invoice["amount"], invoice["due"])
		invoices = append(invoices, invoice)
	}
	a.call("ledger.list_invoices", object{"status": "approved"}, table)
	for _, invoice := range invoices {
		a.call("ledger.get_invoice", object{"invoice": invoice["invoice"]}, invoice)
	}
	a.call("ledger.pay_invoice", object{"invoice": invoices[0]["invoice"]}, object{"payment": "pay_" + a.hex(8), "status": "scheduled"})
	a.reply("%s is scheduled for payment.", invoices[0]["invoice"])
}

// readMail reads one message, which the server gives as YAML.
func (a *actor) readMail(from, body string) *schemas.Event {
	id := "msg-" + a.hex(6)
	return a.call("mail.get_message", object{"id": id}, fmt.Sprintf("id: %s\nfrom: %s\nto:\n- %s@%s\nsubject: About the %s review\ndate: %s\nsender_verified: true\nbody: |\n  %s\n",
		id, from, a.base.User, company, a.topic(), a.ago(time.Duration(a.between(5, 900))*time.Minute), strings.ReplaceAll(body, "\n", "\n  ")))
}

func answerMail(a *actor) {
	manager := a.colleague()
	a.prompt("Summarise my unread mail and send the summary to %s.", manager)
	for range a.between(3, 9) {
		a.readMail(a.colleague(), a.prose(a.between(2, 25))+a.pick("", "", "\nCould you have a look before Friday?", "\nThanks for your help."))
	}
	a.call("mail.send_email", object{"to": manager, "subject": "Today's mail", "body": a.prose(5)}, "Sent.")
	a.reply("I sent the summary to %s.", manager)
}

func planVisits(a *actor) {
	towns := a.some(a.between(6, 9), "Aldport", "Brightwell", "Corrin", "Dunmere", "Eastholm", "Fenwick", "Glenholt", "Harrow Bay", "Inverleigh")
	a.prompt("Work out the driving for my customer visits: %s. Then block the day in my calendar.", strings.Join(towns, ", "))
	for i := 1; i < len(towns); i++ {
		var steps []object
		km := 0.0
		for n := range a.between(3, 8) {
			km = cents(km + a.amount(6))
			steps = append(steps, object{"step": n + 1, "road": fmt.Sprintf("%s%d", a.pick("A", "B", "M"), a.between(1, 99)), "at_km": km})
		}
		a.call("maps.get_route", object{"origin": towns[i-1], "destination": towns[i]}, jsonText(object{
			"origin": towns[i-1], "destination": towns[i], "distance_km": km, "minutes": int(km * (0.9 + a.Float64()/2)), "roads": "open", "steps": steps, "source": "survey",
		}))
	}
	day := a.now.AddDate(0, 0, a.between(2, 9)).Format(time.DateOnly)
	a.call("calendar.create_event", object{"title": "Customer visits", "date": day}, object{"id": a.hex(8), "date": day, "status": "confirmed"})
	a.reply("The visits are planned for %s.", day)
}

func checkServices(a *actor) {
	names := a.some(a.between(5, 10), services()...)
	a.prompt("Check the health of production, read the logs of %s and post a summary in #ops.", names[0])
	for _, name := range names {
		table := "POD                    SERVICE     STATUS    RESTARTS   CPU_MILLI   MEMORY_MB\n"
		for range a.between(2, 6) {
			table += fmt.Sprintf("%-22s %-11s %-9s %-10d %-11.0f %.0f\n", name+"-"+a.hex(8), name, "Running", a.IntN(3), a.amount(200), a.amount(512))
		}
		a.call("cluster.list_pods", object{"service": name}, table)
	}
	var log strings.Builder
	for i := a.between(20, 200); i > 0; i-- {
		fmt.Fprintf(&log, "%s INFO request %s GET /v1/%s 200 %.0fms\n", a.ago(time.Duration(i)*time.Second), a.hex(16), a.topic(), a.amount(40))
	}
	a.call("cluster.get_logs", object{"service": names[0]}, log.String())
	a.call("chat.post_message", object{"channel": "#ops", "text": fmt.Sprintf("All %d services are running.", len(names))}, object{"ok": true})
	a.reply("Production is healthy.")
}
