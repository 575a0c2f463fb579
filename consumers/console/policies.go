package console

import "net/http"

func (c *console) mountPolicies(routes *http.ServeMux) {}
