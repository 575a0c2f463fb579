package client_test

import (
	"context"
	"encoding/json"
	"log"
	"os"

	"github.com/chainwatch/chainwatch/producers/client"
	"github.com/chainwatch/chainwatch/schemas"
)

func Example() {
	cfg := client.DefaultConfig()
	cfg.Token, cfg.Enforce = os.Getenv("CHAINWATCH_TOKEN"), true
	events, err := client.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer events.Close()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go events.Run(ctx)

	verdict, err := events.Check(ctx, schemas.Event{
		Session: "ticket-4711", Kind: schemas.KindCall, CallID: "1",
		Tool: "send_email", Args: json.RawMessage(`{"to":"ana@corp.example"}`),
	})
	if err != nil {
		log.Print(err)
	}
	if verdict.Block {
		log.Print("not sending: ", verdict.Reason)
	}
}
