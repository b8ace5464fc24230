package xlsx_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/glmx/glmx/table/internal/tabletest"
	"github.com/glmx/glmx/table/xlsx"
)

// writeBook has a title, a gap, a percent format that rounds, dates and truth values.
func writeBook(dir string, sheets ...string) string {
	book, path := excelize.NewFile(), filepath.Join(dir, "book.xlsx")
	percent, err := book.NewStyle(&excelize.Style{NumFmt: 9})
	day := time.Date(2024, 2, 29, 0, 0, 0, 0, time.UTC)
	for _, sheet := range sheets {
		_, made := book.NewSheet(sheet)
		err = errors.Join(err, made, book.SetCellValue(sheet, "A1", "Results"),
			book.SetSheetRow(sheet, "A3", &[]any{"share", "ok", "day", "note"}),
			book.SetSheetRow(sheet, "A4", &[]any{0.12345, true, day, "a, b"}),
			book.SetSheetRow(sheet, "A5", &[]any{1e-9, false}),
			book.SetCellStyle(sheet, "A4", "A5", percent))
	}
	if err := errors.Join(err, book.SaveAs(path)); err != nil {
		log.Fatal(err)
	}
	return path
}

func TestCellsAreReadAsStored(t *testing.T) {
	got, err := tabletest.Describe(t.Context(), xlsx.File{Path: writeBook(t.TempDir(), "data")})
	if got != `share: 0.12345 1e-09; ok: "TRUE" "FALSE"; day: "2024-02-29" ""; note: "a, b" ""` {
		t.Errorf("%s (%v)", got, err)
	}
}

func TestSeveralSheetsNeedAChoice(t *testing.T) {
	path := writeBook(t.TempDir(), "spring", "autumn")
	for sheet, want := range map[string]string{"": "File.Sheet", "autum": `"autumn"`} {
		if _, err := tabletest.Describe(t.Context(), xlsx.File{Path: path, Sheet: sheet}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("sheet %q: error %v", sheet, err)
		}
	}
}

func ExampleFile() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	reader, err := xlsx.File{Path: writeBook(dir, "spring", "autumn"), Sheet: "autumn"}.Open(context.Background())
	if err != nil {
		fmt.Println(err)
		return
	}
	defer reader.Close()
	fmt.Println(reader.Header().Columns[0].Name)
	// Output: share
}
