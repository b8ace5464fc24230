package layout

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Plain makes a user's text safe for a terminal, XML and HTML, by spelling out bytes that are not
// UTF-8 and characters that are not text. Whatever JSON lets stand raw is spelt as JSON would spell
// it, so a line of JSON keeps its meaning.
func Plain(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, isNotText) {
		return text
	}
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r < ' ' || r == utf8.RuneError && size == 1:
			b.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		case isNotText(r):
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteRune(r)
		}
		text = text[size:]
	}
	return b.String()
}

// isNotText reports whether a character commands a terminal, reorders or breaks a line, or is forbidden in XML 1.0.
func isNotText(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && (unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) || r == 0xfffe || r == 0xffff)
}

// WritePlain gives write a writer that passes each line to w through [Plain].
func WritePlain(w io.Writer, write func(io.Writer) error) error {
	lines := &plainWriter{to: w}
	err := write(lines)
	return cmp.Or(err, lines.flush(len(lines.held)))
}

// A plainWriter holds back an unfinished line, since a write can end within a character.
type plainWriter struct {
	to   io.Writer
	held []byte
}

func (p *plainWriter) Write(text []byte) (int, error) {
	p.held = append(p.held, text...)
	return len(text), p.flush(bytes.LastIndexByte(p.held, '\n') + 1)
}

func (p *plainWriter) flush(size int) error {
	lines := strings.Split(string(p.held[:size]), "\n")
	for i, line := range lines {
		lines[i] = Plain(line)
	}
	p.held = p.held[size:]
	_, err := io.WriteString(p.to, strings.Join(lines, "\n"))
	return err
}
