package schemas

import (
	"embed"
	"io/fs"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Migrations returns the ClickHouse migrations, migrations/NNNN_name.sql, which run in the order of their names.
// Each is a text/template in which {{.Replicated}} is "Replicated" on a cluster and empty elsewhere.
// Statements end with a semicolon at the end of a line, and each must be harmless when it runs again.
func Migrations() fs.FS { return migrations }
