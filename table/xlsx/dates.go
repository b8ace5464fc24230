package xlsx

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/xuri/nfp"

	"github.com/glmx/glmx/internal/parallel"
)

// A numberKind is what a cell's format says its number is. Dates and durations are stored as days.
type numberKind byte

const (
	plainNumber numberKind = iota
	dateOrTime
	duration
)

// readStyles finds the kind of number that each style shows.
func (b *workbook) readStyles(part string) error {
	type format struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	}
	var styles struct {
		Formats []format `xml:"numFmts>numFmt"`
		Cells   []format `xml:"cellXfs>xf"`
	}
	if err := b.decode(part, &styles); err != nil {
		return err
	}
	return b.damaged(part, parallel.Guard(func() error {
		custom := map[int]numberKind{}
		for _, f := range styles.Formats {
			custom[f.ID] = kindOfCode(f.Code)
		}
		for _, style := range styles.Cells {
			kind, ok := custom[style.ID]
			if !ok {
				kind = builtInKind(style.ID)
			}
			b.styles = append(b.styles, kind)
		}
		return nil
	}))
}

// builtInKind follows ECMA-376, part 1, 18.8.30, with its East Asian and Thai formats.
func builtInKind(id int) numberKind {
	switch {
	case id == 46 || id == 79:
		return duration
	case 14 <= id && id <= 22, 27 <= id && id <= 36, 45 <= id && id <= 47, 50 <= id && id <= 58, 71 <= id && id <= 81:
		return dateOrTime
	}
	return plainNumber
}

// kindOfCode reads a format such as mmm-yy. Letters beside digits, as in 0.0 m, are a unit that lacks its quotes.
func kindOfCode(code string) (kind numberKind) {
	parser := nfp.NumberFormatParser()
	sections := parser.Parse(code)
	if len(sections) == 0 {
		return plainNumber
	}
	hasSeconds := false
	for _, token := range sections[0].Items {
		switch letters := strings.ToLower(token.TValue); token.TType {
		case nfp.TokenTypeElapsedDateTimes:
			return duration
		case nfp.TokenTypeDateTimes:
			if hasSeconds = strings.HasPrefix(letters, "s"); strings.ContainsAny(letters, "ymdhs") || strings.HasPrefix(letters, "aaa") {
				kind = dateOrTime
			}
		case nfp.TokenTypeZeroPlaceHolder:
			if !hasSeconds {
				return plainNumber
			}
		case nfp.TokenTypeHashPlaceHolder, nfp.TokenTypeDigitalPlaceHolder, nfp.TokenTypeGeneral:
			return plainNumber
		}
	}
	return kind
}

// mostDays is past the year 9999, where dates end.
const mostDays = 3e6

// appendDays writes a date, a time of day or a duration as a CSV or Parquet file would, to the millisecond.
func (b *workbook) appendDays(dst []byte, days float64, kind numberKind) []byte {
	const millisecondsPerDay = 24 * 60 * 60 * 1000
	milliseconds := int64(math.Round(days * millisecondsPerDay))
	if kind == duration || 0 <= milliseconds && milliseconds < millisecondsPerDay {
		if milliseconds < 0 {
			dst, milliseconds = append(dst, '-'), -milliseconds
		}
		return time.UnixMilli(milliseconds).UTC().AppendFormat(fmt.Appendf(dst, "%02d", milliseconds/3_600_000), ":04:05.999")
	}
	origin := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	if b.from1904 {
		origin = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	} else if 0 < days && days < 60 { // Day 60 is 29 February 1900, which never was.
		origin = origin.AddDate(0, 0, 1)
	}
	return appendMoment(dst, time.UnixMilli(origin.UnixMilli()+milliseconds).UTC())
}

func appendMoment(dst []byte, moment time.Time) []byte {
	if moment.Equal(moment.Truncate(24 * time.Hour)) {
		return moment.AppendFormat(dst, time.DateOnly)
	}
	return moment.AppendFormat(dst, time.DateTime+".999")
}

// appendISO writes a cell of the type date as those that are stored as days are written.
func appendISO(dst, value []byte) []byte {
	if moment, err := time.Parse("2006-01-02T15:04:05", strings.TrimSuffix(string(value), "Z")); err == nil {
		return appendMoment(dst, moment.Round(time.Millisecond))
	}
	return append(dst, value...)
}
