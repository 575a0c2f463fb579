package api

func (s *server) emitterRoutes() []route { return nil }
