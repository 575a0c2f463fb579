package scan

import (
	"bytes"
	"context"
	"encoding/json"
	"io"

	"github.com/chainwatch/chainwatch/internal/termtext"
	"github.com/chainwatch/chainwatch/schemas"
)

// JSON returns a stage that writes each alert on a line, as soon as it is raised.
func JSON(w io.Writer) Stage {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	return func(_ context.Context, _ *schemas.Event, finding *schemas.Finding) error {
		if len(finding.Alerts) == 0 {
			return nil
		}
		lines.Reset()
		for i := range finding.Alerts {
			if err := encoder.Encode(&finding.Alerts[i]); err != nil {
				return err
			}
		}
		_, err := w.Write(termtext.JSON(lines.Bytes()))
		return err
	}
}
