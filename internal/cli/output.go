package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/term"

	"github.com/glmx/glmx/internal/atomicfile"
	"github.com/glmx/glmx/internal/cell"
	"github.com/glmx/glmx/internal/compressed"
	"github.com/glmx/glmx/internal/layout"
	"github.com/glmx/glmx/model"
)

type jsonFlag struct {
	JSON bool `name:"json" help:"Print the result as one JSON object."`
}

// print writes a result as JSON, or as the text that describe gives.
func (f jsonFlag) print(c *console, result any, describe func() string) error {
	c.progress.clear()
	return c.write("", func(w io.Writer) error {
		if f.JSON {
			encoder := json.NewEncoder(w)
			encoder.SetEscapeHTML(false)
			return encoder.Encode(result)
		}
		_, err := io.WriteString(w, describe())
		return err
	})
}

const jsonHint = "--json lists all the coefficients.\n"

func hintIfAbridged(s *model.Summary) string {
	if layout.IsAbridged(s) {
		return jsonHint
	}
	return ""
}

// write goes to the file at path, by rename, or to standard output if there is no path.
// A terminal gets control characters spelt out, and anything else the exact bytes.
func (c *console) write(path string, write func(io.Writer) error) error {
	plainly := func(w io.Writer) error { return layout.WritePlain(w, write) }
	standard := path == "" || path == "-"
	switch {
	case standard && isTerminal(c.out):
		return plainly(c.out)
	case standard:
		return write(c.out)
	case namesTerminal(path):
		return atomicfile.Write(path, plainly)
	}
	return atomicfile.Write(path, write)
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// namesTerminal is for such paths as /dev/tty and /dev/stdout.
func namesTerminal(path string) bool {
	if info, err := os.Stat(path); err != nil || info.Mode()&os.ModeCharDevice == 0 {
		return false // Opening a named pipe twice would end its reader's input.
	}
	device, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return false
	}
	defer device.Close()
	return isTerminal(device)
}

// checkOutput refuses, before any long work, an output that cannot be written or is one of the inputs.
func (c *console) checkOutput(path string, data inputFlags, models ...string) error {
	if path == "" || path == "-" {
		return nil
	}
	if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
		return fmt.Errorf("cannot write %s: there is no folder %s", path, filepath.Dir(path))
	}
	output, err := os.Stat(path)
	if err != nil {
		return nil //nolint:nilerr // A new file overwrites nothing.
	} else if output.IsDir() {
		return usageError(path + " is a folder; name a file to write")
	}
	for _, name := range append(models, data.Data) {
		input, err := os.Stat(name)
		if file, ok := c.in.(*os.File); ok && name == "-" {
			input, err = file.Stat()
		}
		if err == nil && output.Mode().IsRegular() && (os.SameFile(input, output) || input.IsDir() && isPartOf(input, data.format(), path)) {
			return usageError(fmt.Sprintf("writing %s would overwrite the input; choose another name", path))
		}
	}
	return nil
}

// isPartOf reports whether path could be one of the parts of a folder of files in that format.
func isPartOf(folder os.FileInfo, format, path string) bool {
	path, _ = filepath.Abs(path) // The file exists, so the working directory does.
	if extension := compressed.Extension(path); extension != "" && formats[extension] != format {
		return false
	}
	for dir := filepath.Dir(path); dir != path; path, dir = dir, filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && os.SameFile(info, folder) {
			return true
		}
	}
	return false
}

// csvText quotes a cell where CSV needs that, and keeps a spreadsheet from running it as a formula.
func csvText(text string) string {
	if _, number := cell.Number(text, '.'); !number && len(text) > 1 && strings.ContainsAny(text[:1], "=+-@\t\r") {
		text = "'" + text
	}
	if strings.ContainsAny(text, ",;\t\"\r\n") {
		return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	return text
}

// appendCell appends a number and a comma. NaN is an empty cell.
func appendCell(line []byte, x float64) []byte {
	if !math.IsNaN(x) {
		line = strconv.AppendFloat(line, x, 'g', -1, 64)
	}
	return append(line, ',')
}
