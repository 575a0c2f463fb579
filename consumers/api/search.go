package api

func (s *server) searchRoutes() []route { return nil }
