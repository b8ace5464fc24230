package xlsx

import (
	"cmp"
	"context"
	"errors"
	"slices"
)

// A layout is what must be known of a whole sheet before its first row can be written. A sheet
// names its merged cells and its tables after the rows.
type layout struct {
	rows   int // An estimate.
	width  int
	merged []area // Those of several rows, from the top down.
	totals []area
}

// survey reads a sheet to its end, and so finds a wrong checksum, or that it is cut short.
func (b *workbook) survey(ctx context.Context, part string) (l layout, err error) {
	var tables []string
	err = b.scan(ctx, part, func(s *scanner) (err error) {
		switch string(s.name) {
		case "sheetData":
			err = l.readHead(s)
		case "mergeCells":
			err = l.readMerged(s)
		case "tableParts":
			for s.child(2) {
				tables = append(tables, s.find("id"))
			}
		}
		if err != nil {
			s.finish() // A wrong checksum explains any other fault.
		}
		return err
	})
	if err == nil && tables != nil {
		l.totals, err = b.readTotals(part, tables)
	}
	return l, err
}

// errEnough ends a read early.
var errEnough = errors.New("enough has been read")

func (l *layout) readHead(s *scanner) error {
	const headRows = 250 // More than those from which the CSV reader learns the table's shape.
	err := readRows(s, func(row *storedRow) error {
		if l.rows, l.width = l.rows+1, max(l.width, row.cells[len(row.cells)-1].column+1); l.rows == headRows {
			return errEnough
		}
		return nil
	})
	if !errors.Is(err, errEnough) {
		return err
	}
	l.rows += s.skip("row>")
	return nil
}

func (l *layout) readMerged(s *scanner) error {
	for depth := s.depth; s.child(depth); {
		cells, err := areaOf(s.find("ref"))
		if err != nil {
			return err
		} else if cells.bottom > cells.top {
			l.merged = append(l.merged, cells)
		}
	}
	slices.SortFunc(l.merged, func(a, b area) int { return cmp.Compare(a.top, b.top) })
	return nil
}

// readTotals returns the cells that a sheet's tables mark as totals.
func (b *workbook) readTotals(sheet string, tables []string) (totals []area, err error) {
	parts, _, err := b.relations(sheet)
	if err != nil {
		return nil, err
	}
	for _, id := range tables {
		var table struct {
			Cells     string `xml:"ref,attr"`
			TotalRows int    `xml:"totalsRowCount,attr"`
		}
		if err := b.decode(parts[id], &table); err != nil {
			return nil, err
		}
		cells, err := areaOf(table.Cells)
		if err != nil {
			return nil, b.damaged(parts[id], err)
		}
		if cells.top = cells.bottom + 1 - table.TotalRows; table.TotalRows > 0 {
			totals = append(totals, cells)
		}
	}
	return totals, nil
}

// eachRow calls use for each row of a sheet that has a cell.
func (b *workbook) eachRow(ctx context.Context, part string, use func(*storedRow) error) error {
	return b.scan(ctx, part, func(s *scanner) error {
		if string(s.name) == "sheetData" {
			return readRows(s, use)
		}
		return nil
	})
}

func (b *workbook) hasCells(ctx context.Context, part string) (bool, error) {
	err := b.eachRow(ctx, part, func(*storedRow) error { return errEnough })
	if errors.Is(err, errEnough) {
		return true, nil
	}
	return false, err
}

// calculatedColumns lists those in which some formula has a value besides 0.
func (b *workbook) calculatedColumns(ctx context.Context, part string) map[int]bool {
	columns := map[int]bool{}
	_ = b.eachRow(ctx, part, func(row *storedRow) error { // The rows' own read reports a fault.
		for _, c := range row.cells {
			if c.isFormula && len(c.value) > 0 && string(c.value) != "0" {
				columns[c.column] = true
			}
		}
		return nil
	})
	return columns
}
