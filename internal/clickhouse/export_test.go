package clickhouse

// For the tests that need an engine, which an import cycle keeps outside the package.
var (
	Render         = render
	CreateDatabase = createDatabaseStatement
)
