package xlsx

import (
	"bytes"
	"context"
	"regexp"
	"strconv"
	"unicode/utf8"

	"github.com/glmx/glmx/internal/memory"
)

// sharedStrings are the texts that cells refer to by number.
type sharedStrings struct {
	text []byte
	ends []uint32 // Text i lies between ends[i] and ends[i+1]. [MaxUnpackedSize] keeps them in range.
}

func (b *workbook) readStrings(ctx context.Context, limit memory.Limit) (*sharedStrings, error) {
	shared := &sharedStrings{ends: []uint32{0}}
	part := b.parts[b.stringsPart]
	if part == nil {
		return shared, nil // A cell that refers to one is an error.
	}
	if err := limit.Check(float64(part.UncompressedSize64), b.path+": the texts of its cells", "save the sheet as CSV"); err != nil {
		return nil, err
	}
	shared.text = make([]byte, 0, part.UncompressedSize64) // Growing would hold them twice.
	return shared, b.scan(ctx, b.stringsPart, func(s *scanner) error {
		if string(s.name) == "si" {
			shared.text = appendRichText(shared.text, s)
			shared.ends = append(shared.ends, uint32(len(shared.text)))
		}
		return nil
	})
}

func (s *sharedStrings) at(index []byte) (text []byte, ok bool) {
	i, ok := wholeNumber(index)
	if !ok || i+1 >= len(s.ends) {
		return nil, false
	}
	return s.text[s.ends[i]:s.ends[i+1]], true
}

// appendRichText joins the runs of the string that has just started, without its phonetic reading.
func appendRichText(dst []byte, s *scanner) []byte {
	for depth := s.depth; s.child(depth); {
		switch string(s.name) {
		case "t":
			dst = decodeCharacters(s.text(dst), len(dst))
		case "r":
			dst = appendRichText(dst, s)
		}
	}
	return dst
}

var codedCharacter = regexp.MustCompile(`_x[[:xdigit:]]{4}_`)

// decodeCharacters undoes, in text[from:], the coding of those that XML cannot hold, as _x000D_. The
// lowest stay coded, since they would make the sheet look like no text.
func decodeCharacters(text []byte, from int) []byte {
	if !bytes.Contains(text[from:], []byte("_x")) {
		return text
	}
	return append(text[:from], codedCharacter.ReplaceAllFunc(text[from:], func(coded []byte) []byte {
		if code, _ := strconv.ParseUint(string(coded[2:6]), 16, 16); code >= '\t' && utf8.ValidRune(rune(code)) {
			return utf8.AppendRune(nil, rune(code))
		}
		return coded
	})...)
}
