package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/glmx/glmx/internal/compressed"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/table/parquet"
	"github.com/glmx/glmx/table/xlsx"
)

// inputFlags say how to read a table. The tag formats lists those that take a flag: Parquet takes
// --not-missing since it keeps all text anyway.
type inputFlags struct {
	Data string `arg:"" help:"CSV or TSV (also .gz, .zst, .bz2, .xz, or - for standard input), Parquet, a folder of either, Delta Lake, xlsx or LIBSVM."`

	Format     string   `group:"Input" enum:",csv,parquet,xlsx,libsvm" default:"" help:"csv, parquet, xlsx or libsvm. The default goes by the extension."`
	Separator  string   `group:"Input" formats:"csv" placeholder:"CHAR" help:"Between cells: a character, 'tab' or 'space'."`
	Decimal    string   `group:"Input" formats:"csv" placeholder:"CHAR" help:"The decimal mark, . or , (the other may then set thousands apart)."`
	Backslash  bool     `group:"Input" formats:"csv" help:"A backslash escapes a quote, as Spark writes it."`
	Encoding   string   `group:"Input" formats:"csv" placeholder:"NAME" help:"Such as windows-1252 or shift_jis. The default is UTF-8."`
	NoHeader   bool     `group:"Input" formats:"csv,xlsx" help:"The first row is data; the columns are V1, V2, …."`
	Missing    marks    `group:"Input" formats:"csv,xlsx,parquet" placeholder:"TEXT" help:"Further texts or numbers that mark a gap."`
	NotMissing []string `group:"Input" formats:"csv,xlsx,parquet" placeholder:"TEXT" help:"Texts, such as NA, that are levels and not gaps."`
	SkipLast   int      `group:"Input" formats:"csv,xlsx" placeholder:"ROWS" help:"Leave out so many rows of totals or notes at the end."`
	KeepTotals bool     `group:"Input" formats:"csv,xlsx" help:"A row that is the sum of the others is data."`
	Sheet      string   `group:"Input" formats:"xlsx" placeholder:"NAME" help:"The sheet of a workbook."`
}

// marks is a list whose first item may be a negative number, which Kong's own lists take for a flag.
type marks []string

func (m *marks) Decode(ctx *kong.DecodeContext) error {
	var list string
	err := ctx.Scan.PopValueInto("text", &list)
	*m = append(*m, kong.SplitEscaped(list, ',')...)
	return err
}

var formats = map[string]string{
	".csv": "csv", ".tsv": "csv", ".parquet": "parquet", ".pq": "parquet", ".xlsx": "xlsx", ".xlsm": "xlsx",
	".svm": "libsvm", ".libsvm": "libsvm", ".svmlight": "libsvm",
}

func (f *inputFlags) format() string {
	if info, err := os.Stat(f.Data); err == nil && info.IsDir() {
		if _, err := table.Folder(f.Data, []string{".parquet", ".pq"}, func(string) table.Source { return nil }); err != nil {
			if _, err := (table.CSV{Path: f.Data}).Parts(); err == nil {
				return cmp.Or(f.Format, "csv")
			}
		}
		return cmp.Or(f.Format, "parquet")
	}
	return cmp.Or(f.Format, formats[compressed.Extension(f.Data)], "csv")
}

// unsuited returns a flag that was given and means nothing for the format, or "".
func unsuited(flags []*kong.Flag, format string) string {
	for _, flag := range flags {
		if takers := flag.Tag.Get("formats"); takers != "" && !flag.Target.IsZero() && !strings.Contains(takers, format) {
			return "--" + flag.Name
		}
	}
	return ""
}

func (f *inputFlags) source(ctx context.Context, c *console) (table.Source, error) {
	path, format := f.Data, f.format()
	c.tuneCollector(path)
	var stdin io.Reader
	if path == "-" {
		path, stdin = "", interruptible(ctx, c.in)
	}
	separator := cmp.Or(map[string]string{"tab": "\t", `\t`: "\t", "space": " "}[f.Separator], f.Separator)
	switch flag := unsuited(c.flags, format); {
	case len(separator) > 1 || f.Decimal != "" && f.Decimal != "." && f.Decimal != ",":
		return nil, usageError("--separator takes one character, and --decimal takes . or ,")
	case flag != "":
		return nil, usageError(fmt.Sprintf("%s is read as %s, which does not take %s; see --format", f.Data, format, flag))
	case format == "csv":
		return table.CSV{
			Path: path, Reader: stdin, Separator: (separator + "\x00")[0], Decimal: (f.Decimal + "\x00")[0],
			Backslash: f.Backslash, Encoding: f.Encoding, NoHeader: f.NoHeader,
			Missing: f.Missing, NotMissing: f.NotMissing, SkipLast: f.SkipLast, KeepTotals: f.KeepTotals,
		}, nil
	case format == "libsvm":
		return table.LIBSVM{Path: path, Reader: stdin}, nil
	case stdin != nil:
		return nil, usageError(format + " cannot be read from standard input; give the file's path")
	case format == "xlsx":
		return xlsx.File{
			Path: path, Sheet: f.Sheet, NoHeader: f.NoHeader,
			Missing: f.Missing, NotMissing: f.NotMissing, SkipLast: f.SkipLast, KeepTotals: f.KeepTotals,
		}, nil
	}
	return parquet.File{Path: path, Missing: f.Missing}, nil
}

// toFit is the source for the commands that fit.
func (f *inputFlags) toFit(ctx context.Context, c *console) (table.Source, error) {
	source, err := f.source(ctx, c)
	if err == nil && c.distribute != nil {
		source = c.distribute(source)
	}
	return source, err
}

// interruptible lets Ctrl-C end a read that is waiting for input.
func interruptible(ctx context.Context, r io.Reader) io.Reader {
	in, out := io.Pipe()
	go func() {
		_, err := io.Copy(out, r)
		out.CloseWithError(err)
	}()
	context.AfterFunc(ctx, func() { out.CloseWithError(ctx.Err()) })
	return in
}
