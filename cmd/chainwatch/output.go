package main

import (
	"encoding/json"
	"io"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/internal/termtext"
)

func addJSONFlag(cmd *cobra.Command) {
	cmd.PersistentFlags().Bool("json", false, "write JSON, one object to a line")
}

// show writes text for a person, or with --json each item on a line.
func show[T any](cmd *cobra.Command, text string, items ...T) error {
	if asJSON, _ := cmd.Flags().GetBool("json"); !asJSON {
		_, err := io.WriteString(cmd.OutOrStdout(), text)
		return err
	}
	for _, item := range items {
		line, err := json.Marshal(item)
		if err == nil {
			_, err = cmd.OutOrStdout().Write(append(termtext.JSON(line), '\n'))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
