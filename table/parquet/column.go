package parquet

import (
	"encoding/binary"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/x448/float16"

	"github.com/glmx/glmx/internal/cell"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/table"
)

func logicalType(t pq.Type) any {
	if logical := t.LogicalType(); logical != nil {
		return logical.Value
	}
	return nil
}

// isText reports whether the column's values are levels, as they would be in a CSV file.
func isText(column *pq.Column) bool {
	if !column.Leaf() {
		return true
	}
	switch logicalType(column.Type()).(type) {
	case *format.DecimalType, *format.NullType, *format.Float16Type:
		return false
	case *format.DateType, *format.TimestampType, *format.TimeType:
		return true
	}
	return !slices.Contains([]pq.Kind{pq.Int32, pq.Int64, pq.Float, pq.Double}, column.Type().Kind())
}

// hasLongNumbers marks the columns whose levels must not pass through a float64, which would merge identifiers.
func hasLongNumbers(column *pq.Column) bool {
	_, decimal := logicalType(column.Type()).(*format.DecimalType)
	return decimal || column.Type().Kind() == pq.Int64
}

// marksFor returns the marks of a gap as the column stores them: a float32 cannot hold -999.9.
func marksFor(column *pq.Column, missing cell.Texts) cell.Texts {
	if column.Type().Kind() == pq.Float {
		return missing.InFloat32()
	}
	return missing
}

// spread moves the values from dst[first:] to their rows, and fills the gaps.
func spread[T any](dst []T, first int, defined []byte, gap T) []T {
	next := len(dst)
	dst = slices.Grow(dst, len(defined))[:first+len(defined)]
	for i, level := range slices.Backward(defined) {
		if level == 0 {
			dst[first+i] = gap
		} else {
			next--
			dst[first+i] = dst[next]
		}
	}
	return dst
}

func appendAs[T int32 | int64 | uint32 | uint64 | float32](dst []float64, values []T) []float64 {
	for _, v := range values {
		dst = append(dst, float64(v))
	}
	return dst
}

func appendNumbers(dst []float64, page pq.Page, t pq.Type) ([]float64, error) {
	data, unsigned := page.Data(), false
	switch logical := logicalType(t).(type) {
	case *format.DecimalType:
		return appendDecimals(dst, page, int(logical.Scale))
	case *format.Float16Type:
		raw, _ := data.Data()
		for pair := range slices.Chunk(raw, 2) {
			dst = append(dst, float64(float16.Frombits(binary.LittleEndian.Uint16(pair)).Float32()))
		}
		return dst, nil
	case *format.IntType:
		unsigned = !logical.IsSigned
	}
	switch kind := t.Kind(); {
	case kind == pq.Double:
		return append(dst, data.Double()...), nil
	case kind == pq.Float:
		return appendAs(dst, data.Float()), nil
	case kind == pq.Int32 && unsigned:
		return appendAs(dst, data.Uint32()), nil
	case kind == pq.Int32:
		return appendAs(dst, data.Int32()), nil
	case kind == pq.Int64 && unsigned:
		return appendAs(dst, data.Uint64()), nil
	case kind == pq.Int64:
		return appendAs(dst, data.Int64()), nil
	}
	return dst, nil // The column is of nulls alone.
}

// appendCodes takes "NA" for a level, since the format has nulls of its own.
func appendCodes(dst []int32, levels *table.Values, page pq.Page, t pq.Type, missing cell.Texts) ([]int32, error) {
	err := eachValue(page, func(v pq.Value) error {
		text := spell(v, t)
		if !utf8.ValidString(text) {
			return setting.Errorf("it holds bytes, not text; leave it out with {Config.Features}")
		} else if missing.Has(strings.TrimSpace(text)) {
			text = ""
		}
		dst = append(dst, levels.Level(text))
		return nil
	})
	return dst, err
}

// spell writes a value as a CSV file would.
func spell(v pq.Value, t pq.Type) string {
	const stamp = "2006-01-02 15:04:05.999999999"
	switch logical := logicalType(t).(type) {
	case *format.DateType:
		return time.Unix(int64(v.Int32())*86400, 0).UTC().Format(time.DateOnly)
	case *format.TimestampType:
		perSecond := int64(time.Second / logical.Unit.Value.Duration())
		return time.Unix(v.Int64()/perSecond, v.Int64()%perSecond*(1e9/perSecond)).UTC().Format(stamp)
	case *format.TimeType:
		return time.Time{}.Add(time.Duration(v.Int64()) * logical.Unit.Value.Duration()).Format(stamp[len(time.DateOnly)+1:])
	case *format.DecimalType:
		return spellDecimal(unscaled(new(big.Int), v), int(logical.Scale))
	case *format.UUIDType:
		return fmt.Sprintf("%x", v.ByteArray())
	case *format.IntType:
		if !logical.IsSigned {
			return strconv.FormatUint(v.Uint64(), 10)
		}
	}
	if t.Kind() == pq.Int96 { // Spark's timestamp: nanoseconds, then a Julian day.
		const unixEpoch = 2440588
		parts := v.Int96()
		return time.Unix((int64(parts[2])-unixEpoch)*86400, int64(parts[1])<<32|int64(parts[0])).UTC().Format(stamp)
	}
	return v.String()
}

// eachValue calls use for each value that is not null.
func eachValue(page pq.Page, use func(pq.Value) error) error {
	_, err := pq.CopyValues(pq.ValueWriterFunc(func(batch []pq.Value) (int, error) {
		for i, v := range batch {
			if !v.IsNull() {
				if err := use(v); err != nil {
					return i, err
				}
			}
		}
		return len(batch), nil
	}), page.Values())
	return err
}
