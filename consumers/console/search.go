package console

import "net/http"

func (c *console) mountSearch(*http.ServeMux) {}
