package table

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

// pieceBytes is the least text that one worker takes at a time.
const pieceBytes = 1 << 20

// A textStream hands out a text file, decompressed and decoded, in pieces of whole lines.
type textStream struct {
	name    string
	reader  io.Reader
	closers []io.Closer
	size    float64 // An estimate of the text's length; zero if there is none.
	window  float64 // The bytes that its decompressor keeps.
	decoded bool    // From an encoding that the user named.
	watch   watch.Files
	sheet   *sheet.Text // Nil unless the text stands for a sheet of a workbook.

	pending []byte // Read, and not yet handed out.
	line    int    // The number of pending's first line.
	newline byte
	ended   bool
}

func openText(path string, source io.Reader, size int64, encodingName string) (_ *textStream, err error) {
	s := &textStream{name: cmp.Or(path, "standard input"), size: float64(size), line: 1, newline: '\n', decoded: encodingName != ""}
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
	if s.sheet, _ = source.(*sheet.Text); source == nil {
		s.watch = watch.New(path)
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

func (s *textStream) decompress(source *bufio.Reader) (io.Reader, error) {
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

func (s *textStream) notText() error {
	const tarMagicAt = 257
	if bytes.HasPrefix(s.pending[min(len(s.pending), tarMagicAt):], []byte("ustar")) {
		return fmt.Errorf("%s is not text, but a tar archive; unpack it, and give its file or its folder", s.name)
	}
	for magic, remedy := range otherFormats {
		if bytes.HasPrefix(s.pending, []byte(magic)) {
			return setting.Errorf("%s is not text, but %s", s.name, remedy)
		}
	}
	return setting.Errorf("%s is not UTF-8 text; if it is UTF-16 with no byte-order mark, use {CSV.Encoding utf-16le}, "+
		"and if it is a program's own format, export it as CSV or Parquet", s.name)
}

// readHead reads enough to show the table's shape.
func (s *textStream) readHead() (err error) {
	const enoughLines = 32
	for size := 1 << 14; !s.ended && size <= MaxLineBytes; size *= 4 {
		if s.pending, err = s.fill(s.pending, size); err != nil {
			return err
		}
		if bytes.IndexByte(s.pending, 0) >= 0 {
			return s.notText()
		}
		if s.newline = '\n'; bytes.IndexByte(s.pending, '\n') < 0 && bytes.IndexByte(s.pending, '\r') >= 0 {
			s.newline = '\r'
		}
		if size >= pieceBytes && bytes.Count(s.pending, []byte{s.newline}) >= enoughLines {
			break
		}
	}
	return nil
}

// fill reads until buffer holds size bytes. At the end of the text it adds a last newline.
func (s *textStream) fill(buffer []byte, size int) ([]byte, error) {
	buffer = slices.Grow(buffer, max(0, size-len(buffer)))
	for !s.ended && len(buffer) < size {
		n, err := s.reader.Read(buffer[len(buffer):size])
		buffer = buffer[:len(buffer)+n]
		if s.ended = err == io.EOF; err != nil && !s.ended {
			return nil, s.readError(err)
		}
	}
	return buffer, nil
}

func (s *textStream) readError(err error) error {
	if changed := s.watch.Check(); changed != nil {
		return changed
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%s is cut short; copy or compress it again", s.name)
	}
	return fmt.Errorf("cannot read %s: %w", s.name, err)
}

// estimateRows extrapolates from the head. A stream of unknown length is taken to be long.
func (s *textStream) estimateRows() int {
	lines := bytes.Count(s.pending, []byte{s.newline}) + 1
	if s.ended {
		return lines
	}
	return max(lines, int(float64(lines)*cmp.Or(s.size, 200e6)/float64(len(s.pending))))
}

// A piece is whole lines of text, each with its newline.
type piece struct {
	text []byte
	line int // The number of the first.
	last bool
}

// take returns the next piece of about size bytes, in buffer's memory. Cut returns the length of
// the whole records at the start of a text.
func (s *textStream) take(buffer []byte, size int, cut func([]byte) int) (p piece, err error) {
	if s.ended && len(s.pending) == 0 {
		return p, io.EOF
	}
	text := append(buffer[:0], s.pending...)
	for whole := 0; ; size *= 2 {
		if text, err = s.fill(text, size); err != nil {
			return p, err
		}
		if s.ended {
			if len(text) > 0 && text[len(text)-1] != s.newline {
				text = append(text, s.newline)
			}
			whole = len(text)
		} else if whole = cut(text); whole == 0 && len(text) >= MaxLineBytes {
			return p, fmt.Errorf("%s: the line is longer than the limit of %s; look for a quote that is never closed",
				s.place(s.line), words.Bytes(MaxLineBytes))
		}
		if whole > 0 || s.ended {
			p = piece{text[:whole], s.line, s.ended}
			s.pending = append(s.pending[:0], text[whole:]...)
			s.line += bytes.Count(p.text, []byte{s.newline})
			return p, nil
		}
	}
}

// check refuses bytes that are not valid in the encoding. A decoder has replaced them with U+FFFD.
func (s *textStream) check(p piece) error {
	if utf8.Valid(p.text) && (!s.decoded || !bytes.Contains(p.text, []byte("\uFFFD"))) {
		return nil
	}
	line := p.line + bytes.Count(p.text[:bytes.IndexRune(p.text, utf8.RuneError)], []byte{s.newline})
	return setting.Errorf("%s has bytes that are not valid in its encoding (UTF-8 unless you say otherwise); "+
		"name the right one, as in {CSV.Encoding windows-1252}", s.place(line))
}

func (s *textStream) place(line int) string { return s.placer()(line) }

// placer returns a function that names a line, and keeps none of the stream's buffers alive.
func (s *textStream) placer() func(line int) string {
	name := s.name
	if s.sheet == nil {
		return func(line int) string { return fmt.Sprintf("%s line %d", name, line) }
	}
	row := s.sheet.Row
	return func(line int) string { return fmt.Sprintf("%s row %d", name, row(line)) }
}

// held is the memory that the stream takes beyond its pieces. A window fills only as far as the text goes.
func (s *textStream) held() float64 {
	if s.ended {
		return 0
	}
	return s.window
}

// files lists the file that is read, if there is one.
func (s *textStream) files() []string { return slices.Collect(maps.Keys(s.watch)) }

func (s *textStream) Close() (err error) {
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer.Close())
	}
	return err
}

// lineMap finds a row's line. It notes only the rows that do not follow on the next line.
type lineMap []struct{ row, line int }

func (m *lineMap) add(row, line int) {
	if n := len(*m); n == 0 || (*m)[n-1].line+row-(*m)[n-1].row != line {
		*m = append(*m, struct{ row, line int }{row, line})
	}
}

func (m lineMap) line(row int) int {
	jump := m[sort.Search(len(m), func(i int) bool { return m[i].row > row })-1]
	return jump.line + row - jump.row
}

func (m lineMap) locator(place func(line int) string) func(row int) string {
	return func(row int) string { return place(m.line(row)) }
}
