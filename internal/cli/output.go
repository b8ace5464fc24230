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

	"github.com/glmx/glmx/internal/atomicfile"
	"github.com/glmx/glmx/internal/cell"
)

type jsonFlag struct {
	JSON bool `name:"json" help:"Print the result as one JSON object."`
}

// print writes a result as JSON, or as the text that describe gives.
func (f jsonFlag) print(c *console, result any, describe func() string) (err error) {
	if c.progress.clear(); f.JSON {
		encoder := json.NewEncoder(c.out)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(result)
	}
	_, err = io.WriteString(c.out, describe())
	return err
}

// write goes to the file at path, by rename, or to standard output if there is no path.
func (c *console) write(path string, write func(io.Writer) error) error {
	if path == "" || path == "-" {
		return write(c.out)
	}
	return atomicfile.Write(path, write)
}

// checkOutput refuses, before any long work, an output that cannot be written or is one of the inputs.
func (c *console) checkOutput(path string, inputs ...string) error {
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
	for _, name := range inputs {
		input, err := os.Stat(name)
		if file, ok := c.in.(*os.File); ok && name == "-" {
			input, err = file.Stat()
		}
		if err == nil && output.Mode().IsRegular() && (os.SameFile(input, output) || input.IsDir() && isPartOf(input, path)) {
			return usageError(fmt.Sprintf("writing %s would overwrite the input; choose another name", path))
		}
	}
	return nil
}

// isPartOf reports whether path could be one of the parts of a folder of Parquet files.
func isPartOf(folder os.FileInfo, path string) bool {
	path, _ = filepath.Abs(path) // The file exists, so the working directory does.
	if extension := filepath.Ext(path); extension != "" && formats[strings.ToLower(extension)] != "parquet" {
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
