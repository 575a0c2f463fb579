package api

func (s *server) privacyRoutes() []route { return nil }
