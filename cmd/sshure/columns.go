package main

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/sshure/sshure/internal/escape"
)

// columns aligns rows, each led by a line break.
func columns(rows [][]string) string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = escape.Line(row[i])
		}
		fmt.Fprint(w, "\n"+strings.Join(row, "\t"))
	}
	_ = w.Flush() // a Builder takes every write
	return text.String()
}
