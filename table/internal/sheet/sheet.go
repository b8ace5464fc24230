// Package sheet is how a workbook hands its cells to the CSV reader, whose rules it shares.
package sheet

import "io"

// Text is a sheet written as CSV.
type Text struct {
	io.Reader
	// Row returns the sheet's row on a line of the text. They differ once a cell has held a line break.
	Row func(line int) int
}

// Uncalculated stands for a formula that the workbook has no value for. XML cannot hold its first character.
const Uncalculated = "\x01formula"
