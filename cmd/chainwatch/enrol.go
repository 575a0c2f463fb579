package main

import "context"

func (p *process) wireTokens(context.Context) error {
	if p.runs["collector"] {
		p.mux.Handle("POST /v1/enrol", p.tokens.EnrolHandler(p.log))
	}
	return nil
}
