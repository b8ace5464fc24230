// Package sheet is how a workbook hands its cells to the CSV reader, whose rules it shares.
package sheet

import (
	"io"
	"strings"

	"github.com/glmx/glmx/internal/cell"
)

// Text is a sheet written as CSV.
type Text struct {
	io.Reader
	// Row returns the sheet's row on a line of the text. They differ once a cell has held a line break.
	Row func(line int) int
}

// Uncalculated stands for a formula that the workbook has no value for. XML cannot hold its first character.
const Uncalculated = "\x01formula"

// Shortest respells a fraction as it was typed: Excel stores 0.1 as 0.10000000000000001, and 0.001 as 1E-3.
func Shortest(level string) string {
	const typedDigits = 15
	if strings.Contains(level, "E-") || len(level) > typedDigits+1 && strings.Contains(level, ".") {
		if number, ok := cell.Number(level, '.'); ok {
			return cell.Format(number)
		}
	}
	return level
}
