// Package xlsx reads a sheet of an Excel workbook as a table.
package xlsx

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/xuri/excelize/v2"

	"github.com/glmx/glmx/internal/cell"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/table"
)

// MaxUnpackedSize is the size past which a workbook is refused.
const MaxUnpackedSize = 2 << 30

// File is a sheet of a workbook. It is read by the rules of [table.CSV], and a row counts as a line.
type File struct {
	Path                string
	Sheet               string // May be empty if only one visible sheet has cells.
	NoHeader            bool
	Missing, NotMissing []string
	SkipLast            int
	KeepLast            bool
}

type reader struct {
	table.Reader
	stop func() error
}

func (r reader) Close() error { return errors.Join(r.Reader.Close(), r.stop()) }

// Open implements [table.Source].
func (f File) Open(ctx context.Context) (table.Reader, error) {
	var book *excelize.File
	err := parallel.Guard(func() (err error) {
		book, err = excelize.OpenFile(f.Path, excelize.Options{UnzipSizeLimit: MaxUnpackedSize})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot open %s as an xlsx workbook of at most %s unpacked (%w); save it again, or as CSV",
			f.Path, words.Bytes(MaxUnpackedSize), err)
	}
	sheet, err := f.chooseSheet(book)
	if err != nil {
		return nil, errors.Join(err, book.Close())
	}
	in, out := io.Pipe()
	written := parallel.Start(func() (struct{}, error) {
		return struct{}{}, out.CloseWithError(parallel.Guard(func() error { return writeSheet(out, book, sheet) }))
	})
	stop := func() error {
		closeErr := in.Close()
		_, err := written()
		return errors.Join(closeErr, err, book.Close())
	}
	rows, err := table.CSV{Path: f.Path, Reader: in, Separator: ',', NoHeader: f.NoHeader, Missing: f.Missing}.Open(ctx)
	if err != nil {
		return nil, errors.Join(err, stop())
	}
	return reader{rows, stop}, nil
}

func (f File) chooseSheet(book *excelize.File) (string, error) {
	sheets := book.GetSheetList()
	if f.Sheet != "" {
		if !slices.Contains(sheets, f.Sheet) {
			return "", fmt.Errorf("%s has no sheet %s; %s", f.Path, words.Quote(f.Sheet), words.Suggest(f.Sheet, sheets))
		}
		return f.Sheet, nil
	}
	if len(sheets) > 1 {
		sheets = slices.DeleteFunc(sheets, func(sheet string) bool {
			visible, _ := book.GetSheetVisible(sheet)
			top, _ := peek(book, sheet)
			return !visible || top.width == 0
		})
	}
	if len(sheets) != 1 {
		return "", fmt.Errorf("%s has %d sheets with cells (%s); choose one with --sheet", f.Path, len(sheets), words.List(sheets, 20))
	}
	return sheets[0], nil
}

// top is what the first rows of a sheet show.
type top struct {
	width int
	// Formatted holds the columns of dates and truth values, which are stored as numbers.
	// Other columns are taken as stored, since a format rounds.
	formatted map[int]bool
}

func peek(book *excelize.File, sheet string) (t top, err error) {
	rows, err := book.Rows(sheet)
	if err != nil {
		return t, err
	}
	defer rows.Close()
	t.formatted = map[int]bool{}
	for i := 0; i < 200 && rows.Next(); i++ {
		cells, err := rows.Columns()
		if err != nil {
			return t, err
		}
		t.width = max(t.width, len(cells))
		for j, text := range cells {
			if text == "TRUE" || text == "FALSE" || cell.Date(text) {
				t.formatted[j] = true
			}
		}
	}
	return t, rows.Error()
}

func writeSheet(w io.Writer, book *excelize.File, sheet string) error {
	t, err := peek(book, sheet)
	if err != nil {
		return err
	}
	stored, err := book.Rows(sheet)
	if err != nil {
		return err
	}
	defer stored.Close()
	shown, err := book.Rows(sheet)
	if err != nil {
		return err
	}
	defer shown.Close()
	out := csv.NewWriter(w)
	for stored.Next() {
		cells, err := stored.Columns(excelize.Options{RawCellValue: true})
		if err != nil {
			return err
		}
		cells = append(cells, make([]string, max(0, t.width-len(cells)))...)
		if len(t.formatted) > 0 && shown.Next() {
			texts, err := shown.Columns()
			if err != nil {
				return err
			}
			for j, text := range texts[:min(len(texts), len(cells))] {
				if t.formatted[j] && !cell.Numeric(text) {
					cells[j] = text
				}
			}
		}
		if err := out.Write(cells); err != nil {
			return err
		}
	}
	out.Flush()
	return errors.Join(stored.Error(), out.Error())
}
