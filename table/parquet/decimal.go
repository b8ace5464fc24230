package parquet

import (
	"math"
	"math/big"
	"strconv"
	"strings"

	pq "github.com/parquet-go/parquet-go"
)

// appendDecimals gives each the float64 nearest to it, as its text in a CSV file would have.
func appendDecimals(dst []float64, page pq.Page, scale int) ([]float64, error) {
	const exactPowers = 22 // Of ten, in a float64.
	var whole big.Int
	divisor := math.Pow10(scale)
	err := eachValue(page, func(v pq.Value) (err error) {
		number, rounding := unscaled(&whole, v).Float64()
		if number /= divisor; scale > 0 && (rounding != big.Exact || scale > exactPowers) { // That rounded twice.
			number, err = strconv.ParseFloat(spellDecimal(&whole, scale), 64)
		}
		dst = append(dst, number)
		return err
	})
	return dst, err
}

// unscaled sets dst to a decimal's digits, which are an integer or else bytes in two's complement.
func unscaled(dst *big.Int, v pq.Value) *big.Int {
	switch v.Kind() {
	case pq.Int32:
		return dst.SetInt64(int64(v.Int32()))
	case pq.Int64:
		return dst.SetInt64(v.Int64())
	}
	raw := v.ByteArray()
	if dst.SetBytes(raw); len(raw) > 0 && raw[0] >= 0x80 {
		dst.Sub(dst, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
	}
	return dst
}

// spellDecimal writes whole / 10^scale in full, with no zeros at the end of a fraction.
func spellDecimal(whole *big.Int, scale int) string {
	digits, negative := strings.CutPrefix(whole.String(), "-")
	digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
	point := len(digits) - scale
	text := strings.TrimSuffix(digits[:point]+"."+strings.TrimRight(digits[point:], "0"), ".")
	if negative {
		return "-" + text
	}
	return text
}
