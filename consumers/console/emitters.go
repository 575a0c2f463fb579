package console

import "net/http"

func (c *console) mountEmitters(routes *http.ServeMux) {}
