// Package stream hands out a text file, decompressed and decoded, in pieces of whole lines.
package stream

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sort"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/glmx/glmx/internal/compressed"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/watch"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/table/internal/sheet"
)

// MaxLineBytes is the length of the longest line that is read.
const MaxLineBytes = 64 << 20

// PieceBytes is the least text that one worker takes at a time.
const PieceBytes = 1 << 20

// A Text is an open text, with its head already in Pending.
type Text struct {
	Name    string
	reader  io.Reader
	closers []io.Closer
	size    float64 // An estimate of the text's length; zero if there is none.
	window  float64 // The bytes that its decompressor keeps.
	decoded bool    // From an encoding that the user named.
	Watch   watch.Files
	Sheet   *sheet.Text // Nil unless the text stands for a sheet of a workbook.

	Pending []byte // Read, and not yet handed out.
	Line    int    // The number of Pending's first line.
	Newline byte
	Ended   bool
}

// Open reads from source, or from the file at path if that is nil. Size and encodingName may be zero.
func Open(path string, source io.Reader, size int64, encodingName string) (_ *Text, err error) {
	s := &Text{Name: cmp.Or(path, "standard input"), size: float64(size), Line: 1, Newline: '\n', decoded: encodingName != ""}
	defer func() {
		if err != nil {
			_ = s.Close() // The first error is the one to report.
		}
	}()
	charset := encoding.Nop
	if encodingName != "" {
		if charset, err = htmlindex.Get(encodingName); err != nil {
			return nil, setting.Errorf("unknown encoding %q; {CSV.Encoding} takes a name such as utf-8, utf-16le, windows-1252 or shift_jis", encodingName)
		}
	}
	if s.Sheet, _ = source.(*sheet.Text); source == nil {
		s.Watch = watch.New(path)
		file, err := os.Open(path)
		if err != nil {
			return nil, s.readError(err)
		}
		source, s.closers = file, append(s.closers, file)
		if info, err := file.Stat(); err == nil {
			s.size = float64(info.Size())
		}
	}
	if source, err = s.decompress(bufio.NewReaderSize(source, 1<<16)); err != nil {
		return nil, s.readError(err)
	}
	s.reader = transform.NewReader(source, unicode.BOMOverride(charset.NewDecoder()))
	return s, s.readHead()
}

func (s *Text) decompress(source *bufio.Reader) (io.Reader, error) {
	const usualRatio = 3
	s.window = compressed.WindowBytes(source)
	content, err := compressed.Open(source)
	if content == nil || err != nil {
		return source, err
	}
	s.size, s.closers = s.size*usualRatio, append(s.closers, content)
	return content, nil
}

// otherFormats say what to do with a file that is taken for text, by its first bytes.
var otherFormats = map[string]setting.Phrase{
	"PAR1":             "Parquet; use {parquet.File|--format parquet}, and give its path, with no compression around it",
	"PK\x03\x04":       "a zip archive; unpack it or, if it is an xlsx workbook, give its path and use {xlsx.File|--format xlsx}",
	"\xd0\xcf\x11\xe0": "an xls workbook, or one with a password; save it as xlsx with none, or as CSV",
	"<stata_dta>":      "Stata's own format; export it as CSV",
}

func (s *Text) notText() error {
	const tarMagicAt = 257
	if bytes.HasPrefix(s.Pending[min(len(s.Pending), tarMagicAt):], []byte("ustar")) {
		return fmt.Errorf("%s is not text, but a tar archive; unpack it, and give its file or its folder", s.Name)
	}
	for magic, remedy := range otherFormats {
		if bytes.HasPrefix(s.Pending, []byte(magic)) {
			return setting.Errorf("%s is not text, but %s", s.Name, remedy)
		}
	}
	return setting.Errorf("%s is not UTF-8 text; if it is UTF-16 with no byte-order mark, use {CSV.Encoding utf-16le}, "+
		"and if it is a program's own format, export it as CSV or Parquet", s.Name)
}

// readHead reads enough to show the table's shape.
func (s *Text) readHead() (err error) {
	const enoughLines = 32
	for size := 1 << 14; !s.Ended && size <= MaxLineBytes; size *= 4 {
		if s.Pending, err = s.fill(s.Pending, size); err != nil {
			return err
		}
		if bytes.IndexByte(s.Pending, 0) >= 0 {
			return s.notText()
		}
		if s.Newline = '\n'; bytes.IndexByte(s.Pending, '\n') < 0 && bytes.IndexByte(s.Pending, '\r') >= 0 {
			s.Newline = '\r'
		}
		if size >= PieceBytes && bytes.Count(s.Pending, []byte{s.Newline}) >= enoughLines {
			break
		}
	}
	return nil
}

// fill reads until buffer holds size bytes. At the end of the text it adds a last newline.
func (s *Text) fill(buffer []byte, size int) ([]byte, error) {
	buffer = slices.Grow(buffer, max(0, size-len(buffer)))
	for !s.Ended && len(buffer) < size {
		n, err := s.reader.Read(buffer[len(buffer):size])
		buffer = buffer[:len(buffer)+n]
		if s.Ended = err == io.EOF; err != nil && !s.Ended {
			return nil, s.readError(err)
		}
	}
	return buffer, nil
}

func (s *Text) readError(err error) error {
	if changed := s.Watch.Check(); changed != nil {
		return changed
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%s is cut short; copy or compress it again", s.Name)
	}
	return fmt.Errorf("cannot read %s: %w", s.Name, err)
}

// EstimateRows extrapolates from the head. A stream of unknown length is taken to be long.
func (s *Text) EstimateRows() int {
	lines := bytes.Count(s.Pending, []byte{s.Newline}) + 1
	if s.Ended {
		return lines
	}
	return max(lines, int(float64(lines)*cmp.Or(s.size, 200e6)/float64(len(s.Pending))))
}

// A Piece is whole lines of text, each with its newline.
type Piece struct {
	Text []byte
	Line int // The number of the first.
	Last bool
}

// Take returns the next piece of about size bytes, in buffer's memory. Cut returns the length of
// the whole records at the start of a text.
func (s *Text) Take(buffer []byte, size int, cut func([]byte) int) (p Piece, err error) {
	if s.Ended && len(s.Pending) == 0 {
		return p, io.EOF
	}
	text := append(buffer[:0], s.Pending...)
	for whole := 0; ; size *= 2 {
		if text, err = s.fill(text, size); err != nil {
			return p, err
		}
		if s.Ended {
			if len(text) > 0 && text[len(text)-1] != s.Newline {
				text = append(text, s.Newline)
			}
			whole = len(text)
		} else if whole = cut(text); whole == 0 && len(text) >= MaxLineBytes {
			return p, fmt.Errorf("%s: the line is longer than the limit of %s; look for a quote that is never closed",
				s.Place(s.Line), words.Bytes(MaxLineBytes))
		}
		if whole > 0 || s.Ended {
			p = Piece{text[:whole], s.Line, s.Ended}
			s.Pending = append(s.Pending[:0], text[whole:]...)
			s.Line += bytes.Count(p.Text, []byte{s.Newline})
			return p, nil
		}
	}
}

// Check refuses bytes that are not valid in the encoding. A decoder has replaced them with U+FFFD.
func (s *Text) Check(p Piece) error {
	if utf8.Valid(p.Text) && (!s.decoded || !bytes.Contains(p.Text, []byte("\uFFFD"))) {
		return nil
	}
	line := p.Line + bytes.Count(p.Text[:bytes.IndexRune(p.Text, utf8.RuneError)], []byte{s.Newline})
	return setting.Errorf("%s has bytes that are not valid in its encoding (UTF-8 unless you say otherwise); "+
		"name the right one, as in {CSV.Encoding windows-1252}", s.Place(line))
}

// Place names a line, for a message.
func (s *Text) Place(line int) string { return place(s.Name, s.Sheet, line) }

// Locator returns a function that names a row by its line, and keeps none of the stream's buffers alive.
func (s *Text) Locator(lines LineMap) func(row int) string {
	name, origin := s.Name, s.Sheet
	return func(row int) string { return place(name, origin, lines.Line(row)) }
}

func place(name string, origin *sheet.Text, line int) string {
	if origin != nil {
		return fmt.Sprintf("%s row %d", name, origin.Row(line))
	}
	return fmt.Sprintf("%s line %d", name, line)
}

// Held is the memory that the stream takes beyond its pieces. A window fills only as far as the text goes.
func (s *Text) Held() float64 {
	if s.Ended {
		return 0
	}
	return s.window
}

// Files lists the file that is read, if there is one.
func (s *Text) Files() []string { return slices.Collect(maps.Keys(s.Watch)) }

// Close closes the file and its decompressor.
func (s *Text) Close() (err error) {
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer.Close())
	}
	return err
}

// LineMap finds a row's line. It notes only the rows that do not follow on the next line.
type LineMap []struct{ row, line int }

// Add notes the line of the next row.
func (m *LineMap) Add(row, line int) {
	if n := len(*m); n == 0 || (*m)[n-1].line+row-(*m)[n-1].row != line {
		*m = append(*m, struct{ row, line int }{row, line})
	}
}

// Line returns a row's.
func (m LineMap) Line(row int) int {
	jump := m[sort.Search(len(m), func(i int) bool { return m[i].row > row })-1]
	return jump.line + row - jump.row
}
