package console

import "net/http"

func (c *console) mountTokens(routes *http.ServeMux) {}
