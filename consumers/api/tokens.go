package api

func (s *server) tokenRoutes() []route { return nil }
