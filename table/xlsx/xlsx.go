// Package xlsx reads a sheet of an Excel workbook as a table.
package xlsx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/glmx/glmx/internal/memory"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/watch"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/table/internal/sheet"
)

// MaxUnpackedSize is the size past which a workbook is refused.
const MaxUnpackedSize = 2 << 30

// File is a sheet of a workbook. It is read by the rules of [table.CSV], whose options it shares.
// Numbers are as stored and not as shown, dates are written as in ISO 8601, a merged cell has its
// value in each of its rows, a cell with an error is a gap, and a table's row of totals is left out.
type File struct {
	Path  string
	Sheet string // May be empty if only one visible sheet has cells.

	NoHeader            bool
	Missing, NotMissing []string
	SkipLast            int
	KeepTotals          bool
}

type reader struct {
	table.Reader
	watch watch.Files
	stop  func() error
}

func (r reader) Scan(ctx context.Context, query table.Query, visit table.Visitor) error {
	err := r.Reader.Scan(ctx, query, visit)
	return cmp.Or(r.watch.Check(), err)
}

func (r reader) Close() error { return errors.Join(r.Reader.Close(), r.stop()) }

// Open implements [table.Source]. It checks the sheet's checksum, so a damaged one gives no rows.
func (f File) Open(ctx context.Context) (table.Reader, error) { return f.OpenWithin(ctx, 0) }

// OpenWithin implements [table.Limited].
func (f File) OpenWithin(ctx context.Context, bytes float64) (table.Reader, error) {
	file := watch.New(f.Path)
	book, err := openWorkbook(f.Path)
	if err != nil {
		return nil, cmp.Or(file.Check(), err)
	}
	w, err := f.prepare(ctx, book, memory.Cap(bytes))
	if err != nil {
		return nil, errors.Join(cmp.Or(file.Check(), err), book.Close())
	}
	text, stopText := pipe(func(out io.Writer) error { return w.write(context.WithoutCancel(ctx), out) }) // Close ends it.
	r := reader{watch: file, stop: func() error {
		stopText()
		return book.Close()
	}}
	r.Reader, err = table.CSV{
		Path: f.Path, Reader: &sheet.Text{Reader: text, Row: w.breaks.row}, Separator: ',', NoHeader: f.NoHeader,
		Missing: f.Missing, NotMissing: f.NotMissing, SkipLast: f.SkipLast, KeepTotals: f.KeepTotals,
	}.Open(ctx)
	if err != nil {
		return nil, errors.Join(cmp.Or(file.Check(), err), r.stop())
	}
	r.Header().Rows, r.Header().Files = w.layout.rows, []string{f.Path}
	r.Header().Held = float64(cap(w.shared.text))
	return r, nil
}

// prepare reads all that it takes to write the sheet as text.
func (f File) prepare(ctx context.Context, book *workbook, limit memory.Limit) (*csvWriter, error) {
	part, err := f.chooseSheet(ctx, book)
	if err != nil {
		return nil, err
	}
	shared := parallel.Start(func() (*sharedStrings, error) { return book.readStrings(ctx, limit) })
	layout, layoutErr := book.survey(ctx, part)
	texts, err := shared()
	return &csvWriter{book: book, part: part, layout: layout, shared: texts, breaks: new(lineBreaks)}, cmp.Or(layoutErr, err)
}

// chooseSheet returns the name of the sheet's part in the archive.
func (f File) chooseSheet(ctx context.Context, book *workbook) (string, error) {
	var names, parts []string
	for _, s := range book.sheets {
		eligible := f.Sheet != "" || len(book.sheets) == 1
		if !eligible && s.visible {
			var err error
			if eligible, err = book.hasCells(ctx, s.part); err != nil {
				return "", err
			}
		}
		if eligible {
			names, parts = append(names, s.name), append(parts, s.part)
		}
	}
	switch at := slices.Index(names, f.Sheet); {
	case at >= 0:
		return parts[at], nil
	case f.Sheet != "":
		return "", fmt.Errorf("%s has no sheet %s; %s", f.Path, words.Quote(f.Sheet), words.Suggest(f.Sheet, names))
	case len(names) == 0:
		return "", setting.Errorf("%s has no visible sheet with cells; name a hidden one with {File.Sheet}", f.Path)
	case len(names) > 1:
		return "", setting.Errorf("%s has %d sheets with cells (%s); choose one with {File.Sheet}", f.Path, len(names), words.List(names, 20))
	}
	return parts[0], nil
}

// pipe runs write on another core, and returns what it writes, with its error at the end. Stop ends it and waits.
func pipe(write func(io.Writer) error) (content io.Reader, stop func()) {
	in, out := io.Pipe()
	var writer sync.WaitGroup
	writer.Go(func() { out.CloseWithError(parallel.Guard(func() error { return write(out) })) })
	return in, func() {
		_ = in.Close() // Neither end of a pipe fails to close.
		writer.Wait()
	}
}
