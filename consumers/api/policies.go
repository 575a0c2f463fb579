package api

func (s *server) policyRoutes() []route { return nil }
