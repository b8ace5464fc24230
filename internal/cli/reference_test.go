package cli

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/glmx/glmx/internal/backend/backendtest"
)

// glmx runs a command line in this process.
func glmx(t *testing.T, stdin string, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	var out, errs bytes.Buffer
	status = run(t.Context(), args, &console{in: strings.NewReader(stdin), out: &out, err: &errs})
	return out.String(), errs.String(), status
}

func mustRun(t *testing.T, args ...string) string {
	t.Helper()
	stdout, stderr, status := glmx(t, "", args...)
	if status != 0 {
		t.Fatalf("glmx %q: status %d: %s", args, status, stderr)
	}
	return stdout
}

// decode reads JSON, or CSV as an object of columns.
func decode(t *testing.T, text string) (value any) {
	t.Helper()
	if json.Unmarshal([]byte(text), &value) == nil {
		return value
	}
	records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	columns := map[string]any{}
	for j, name := range records[0] {
		var column []any
		for _, record := range records[1:] {
			var cell any = record[j]
			if number, err := strconv.ParseFloat(record[j], 64); err == nil {
				cell = number
			}
			column = append(column, cell)
		}
		columns[name] = column
	}
	return columns
}

// differences lists where got contradicts want. It may have more keys, and longer lists but for coefficients.
func differences(where string, want, got any, tolerance float64) (found []string) {
	switch want := want.(type) {
	case map[string]any:
		object, _ := got.(map[string]any)
		for key, value := range want {
			found = append(found, differences(where+"."+key, value, object[key], tolerance)...)
		}
		return found
	case []any:
		list, _ := got.([]any)
		if len(list) < len(want) || len(list) > len(want) && where == ".coefficients" {
			return []string{fmt.Sprintf("%s has %d items, want %d", where, len(list), len(want))}
		}
		for i, value := range want {
			found = append(found, differences(fmt.Sprintf("%s[%d]", where, i), value, list[i], tolerance)...)
		}
		return found
	case float64:
		if number, ok := got.(float64); ok && math.Abs(number-want) <= tolerance*math.Abs(want) {
			return nil
		}
	default:
		if want == got {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s = %v, want %v", where, got, want)}
}

// The values are R's: see testdata/reference.R.
func TestAgreesWithR(t *testing.T) {
	var cases []struct {
		Name      string
		Steps     [][]string
		Want      any
		Tolerance float64
	}
	text, err := os.ReadFile("testdata/reference.json")
	if err != nil || json.Unmarshal(text, &cases) != nil || len(cases) == 0 {
		t.Fatal("no reference cases: ", err)
	}
	backendtest.Each(t, func(t *testing.T, kind string) {
		for _, c := range cases {
			t.Run(c.Name, func(t *testing.T) {
				t.Parallel()
				scratch, stdout := t.TempDir(), ""
				for _, step := range c.Steps {
					args := slices.Clone(step)
					for i, arg := range args {
						if strings.HasSuffix(arg, ".csv") {
							args[i] = filepath.Join("testdata", arg)
						} else if strings.HasSuffix(arg, ".json") {
							args[i] = filepath.Join(scratch, arg)
						}
					}
					if args[0] == "fit" || args[0] == "cv" {
						args = append(args, "--backend", kind)
					}
					if args[0] != "predict" {
						args = append(args, "--json")
					}
					stdout = mustRun(t, args...)
				}
				for _, difference := range differences("", c.Want, decode(t, stdout), c.Tolerance) {
					t.Error(difference)
				}
			})
		}
	})
}
