package table

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/glmx/glmx/internal/cell"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/table/internal/stream"
)

// MaxSparseIndex is the largest index of a sparse column.
const MaxSparseIndex = 1<<26 - 1

// LIBSVM is a table of sparse rows in LIBSVM's text format, which may be compressed. The target is
// called "label", and each column by its index as written, whether those start from 0 or 1.
// Comments and qid are skipped.
type LIBSVM struct {
	Path   string
	Reader io.Reader // Read in place of Path, which then only names it.
}

type libsvmReader struct {
	*stream.Text
	header Header
}

// Open implements [Source].
func (l LIBSVM) Open(context.Context) (Reader, error) {
	s, err := stream.Open(l.Path, l.Reader, 0, "")
	if err != nil {
		return nil, err
	}
	if s.Ended && len(bytes.TrimSpace(s.Pending)) == 0 {
		return nil, errors.Join(fmt.Errorf("%s is empty: it has no rows", s.Name), s.Close())
	}
	return newLIBSVMReader(s), nil
}

func newLIBSVMReader(s *stream.Text) *libsvmReader {
	entries := float64(bytes.Count(s.Pending, []byte{':'})) / float64(1+bytes.Count(s.Pending, []byte{s.Newline}))
	return &libsvmReader{s, Header{
		Name: s.Name, Columns: []Column{{Name: "label"}}, Target: "label", Rows: s.EstimateRows(), Sparse: max(1, entries), Files: s.Files(), Held: s.Held(),
	}}
}

// isLIBSVM reports whether a text's first lines are in the format, which no table with a header is.
func isLIBSVM(s *stream.Text) bool {
	const enoughLines = 20
	var parser libsvmParser
	for line := range bytes.SplitSeq(s.Pending[:bytes.LastIndexByte(s.Pending, s.Newline)+1], []byte{s.Newline}) {
		if line = uncommented(line); len(line) > 0 && parser.parseLine(line) != nil {
			return false
		} else if len(parser.labels) == enoughLines {
			break
		}
	}
	return len(parser.rows.Index) > 0
}

func uncommented(line []byte) []byte {
	line, _, _ = bytes.Cut(line, []byte{'#'})
	return bytes.TrimSpace(line)
}

func (r *libsvmReader) Header() *Header { return &r.header }

func (r *libsvmReader) Scan(ctx context.Context, query Query, visit Visitor) error {
	parsers := make([]libsvmParser, parallel.Cores())
	err := Pump(ctx, len(parsers), func(worker int) (func() (*Chunk, error), error) {
		parser := &parsers[worker]
		p, err := r.Take(parser.buffer, stream.PieceBytes, func(text []byte) int { return bytes.LastIndexByte(text, r.Newline) + 1 })
		parser.buffer = p.Text
		return func() (*Chunk, error) { return parser.parse(r.Text, p, query) }, err
	}, visit)
	return cmp.Or(r.Watch.Check(), err)
}

type libsvmParser struct {
	buffer []byte
	labels []float64
	rows   SparseRows
}

func (p *libsvmParser) parse(s *stream.Text, piece stream.Piece, query Query) (*Chunk, error) {
	p.labels, p.rows = p.labels[:0], SparseRows{append(p.rows.Start[:0], 0), p.rows.Index[:0], p.rows.Value[:0]}
	var lines stream.LineMap
	line := piece.Line - 1
	for text := range bytes.SplitSeq(piece.Text, []byte{s.Newline}) {
		line++
		if text = uncommented(text); len(text) == 0 {
			continue
		}
		lines.Add(len(p.labels), line)
		if err := p.parseLine(text); err != nil {
			return nil, fmt.Errorf("%s: %w", s.Place(line), err)
		}
	}
	return &Chunk{
		Rows: len(p.labels), Sparse: &p.rows, Locate: s.Locator(lines),
		Column: func(k int, scratch *Values) (Values, error) {
			if query.Columns[k].Text {
				return scratch.Levelled(p.labels), nil
			}
			return Values{Numbers: p.labels}, nil
		},
	}, nil
}

func (p *libsvmParser) parseLine(text []byte) error {
	word, text := nextWord(text)
	label, ok := cell.Number(view(word), '.')
	if !ok {
		return fmt.Errorf("the label %s is not a number; a line is written as in \"1 3:0.5 7:2\"", words.Quote(string(word)))
	}
	for len(text) > 0 {
		if word, text = nextWord(text); len(word) == 0 || bytes.HasPrefix(word, []byte("qid:")) {
			continue
		}
		index, at := 0, 0
		for ; at < len(word) && word[at]-'0' <= 9 && index <= MaxSparseIndex; at++ {
			index = index*10 + int(word[at]-'0')
		}
		if index > MaxSparseIndex {
			return fmt.Errorf("the index in %s is past the limit of %d; hash the features into fewer columns", words.Quote(string(word)), MaxSparseIndex)
		}
		value, ok := 0.0, false
		if at > 0 && at < len(word) && word[at] == ':' {
			var end int
			if value, end, ok = cell.Short(word, at+1, '.'); !ok || end < len(word) {
				value, ok = cell.Number(view(word[at+1:]), '.')
			}
		}
		if !ok || math.IsInf(value, 0) {
			return fmt.Errorf("%s is not an index and a finite number, as in 3:0.5; correct or remove it", words.Quote(string(word)))
		}
		p.rows.Index, p.rows.Value = append(p.rows.Index, int32(index)), append(p.rows.Value, value)
	}
	p.labels, p.rows.Start = append(p.labels, label), append(p.rows.Start, len(p.rows.Index))
	return nil
}

func nextWord(text []byte) (word, rest []byte) {
	for i, c := range text {
		if c <= ' ' {
			return text[:i], text[i+1:]
		}
	}
	return text, nil
}
