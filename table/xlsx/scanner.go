package xlsx

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"html"
	"io"
	"slices"

	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/table"
)

const bufferBytes = 256 << 10

var (
	errCutShort  = errors.New("its XML is cut short")
	errIllFormed = errors.New("its XML is ill-formed")
)

// A scanner walks the elements of an XML document, and checks that they nest and end. It is here
// because encoding/xml, which allocates for every token, would be most of the time of a fit.
// After a fault it finds no more elements, and err is set.
type scanner struct {
	ctx    context.Context
	source io.Reader
	buffer []byte
	at     int
	err    error

	// The start tag that was read last. These are views of the buffer.
	name       []byte // Without the prefix of its namespace.
	attributes []byte

	open    []byte // The names of the open elements, each after a space.
	depth   int
	isEmpty bool // The innermost one was written as <a/>, and ends next.
}

// child moves to the start of the next element within the one at the given depth, and reports
// whether there is one. The root is a child of depth 0.
func (s *scanner) child(parent int) bool {
	for s.depth >= parent && s.err == nil {
		if started := s.step(nil); started && s.depth == parent+1 {
			return true
		}
	}
	return false
}

// text appends the text of the element that has just started, and moves past its end.
func (s *scanner) text(dst []byte) []byte {
	for depth := s.depth; s.depth >= depth && s.err == nil; {
		s.step(&dst)
	}
	return dst
}

// skip moves to the end of the innermost open element, unchecked and so several times as fast. It
// returns about how often a mark occurs on the way.
func (s *scanner) skip(mark string) (count int) {
	endTag := append([]byte("</"), s.open[bytes.LastIndexByte(s.open, ' ')+1:]...)
	for s.err == nil {
		rest := s.buffer[s.at:]
		passed, _, found := bytes.Cut(rest, endTag)
		if !found {
			passed = rest[:max(0, len(rest)-len(endTag))] // The tag may have begun.
		}
		if s.at, count = s.at+len(passed), count+bytes.Count(passed, []byte(mark)); found {
			break
		}
		s.err = s.refill()
	}
	return count
}

// finish reads on to the end of the source, where its checksum is.
func (s *scanner) finish() {
	for s.depth > 0 && s.err == nil {
		s.step(nil)
	}
	if s.err == nil {
		_, s.err = io.Copy(io.Discard, s.source)
	}
}

// step passes the next piece of markup, and reports whether it starts an element. The text up to
// its end is appended to a dst that is not nil.
func (s *scanner) step(dst *[]byte) (started bool) {
	if s.isEmpty {
		s.isEmpty, s.depth = false, s.depth-1
		return false
	}
	start, end := findMarkup(s.buffer[s.at:])
	for end == 0 {
		if s.err = s.refill(); s.err != nil {
			return false
		}
		start, end = findMarkup(s.buffer)
	}
	text, markup := s.buffer[s.at:s.at+start], s.buffer[s.at+start+1:s.at+end-1]
	if s.at += end; dst != nil {
		*dst = appendUnescaped(*dst, text)
	}
	switch {
	case len(markup) == 0:
		s.err = errIllFormed
	case markup[0] == '/':
		s.endElement(markup[1:])
	case markup[0] != '!' && markup[0] != '?':
		s.startElement(markup)
		return true
	case dst != nil && bytes.HasPrefix(markup, []byte("![CDATA[")):
		*dst = append(*dst, markup[len("![CDATA["):len(markup)-len("]]")]...)
	}
	return false
}

func (s *scanner) startElement(tag []byte) {
	if s.isEmpty = tag[len(tag)-1] == '/'; s.isEmpty {
		tag = tag[:len(tag)-1]
	}
	local, end := 0, 0
	for ; end < len(tag) && tag[end] > ' '; end++ {
		if tag[end] == ':' {
			local = end + 1
		}
	}
	if s.name, s.attributes, s.depth = tag[local:end], tag[end:], s.depth+1; !s.isEmpty {
		s.open = append(append(s.open, ' '), tag[:end]...)
	}
}

func (s *scanner) endElement(name []byte) {
	for len(name) > 0 && name[len(name)-1] <= ' ' {
		name = name[:len(name)-1]
	}
	outer := len(s.open) - len(name) - 1
	if outer < 0 || s.open[outer] != ' ' || string(s.open[outer+1:]) != string(name) {
		s.err = errIllFormed
		return
	}
	s.open, s.depth = s.open[:outer], s.depth-1
}

// attribute takes the next one from the last start tag. Its name is nil if there is none left.
func (s *scanner) attribute() (name, value []byte) {
	rest, at := s.attributes, 0
	skip := func() {
		for at < len(rest) && rest[at] <= ' ' {
			at++
		}
	}
	if skip(); at == len(rest) {
		return nil, nil
	}
	first := at
	for at < len(rest) && rest[at] != '=' && rest[at] > ' ' {
		at++
	}
	name = rest[first:at]
	skip()
	hasValue := at < len(rest) && rest[at] == '='
	at++
	skip()
	if hasValue && at < len(rest) && (rest[at] == '"' || rest[at] == '\'') {
		for end := at + 1; end < len(rest); end++ {
			if rest[end] == rest[at] {
				s.attributes = rest[end+1:]
				return name, rest[at+1 : end]
			}
		}
	}
	s.err = errIllFormed
	return nil, nil
}

// find returns the value of the last start tag's attribute of that name, in any namespace.
func (s *scanner) find(local string) string {
	for name, value := s.attribute(); name != nil; name, value = s.attribute() {
		if string(name[bytes.IndexByte(name, ':')+1:]) == local {
			return string(value)
		}
	}
	return ""
}

func (s *scanner) refill() error {
	kept := copy(s.buffer, s.buffer[s.at:])
	if kept > table.MaxLineBytes {
		return fmt.Errorf("a text or a tag is longer than the limit of %s", words.Bytes(table.MaxLineBytes))
	}
	s.buffer, s.at = slices.Grow(s.buffer[:kept], max(kept, bufferBytes)), 0
	n, err := io.ReadAtLeast(s.source, s.buffer[kept:cap(s.buffer)], max(1, kept/2)) // So that a long text is searched only a few times.
	switch s.buffer = s.buffer[:kept+n]; {
	case n > 0 && (err == nil || errors.Is(err, io.ErrUnexpectedEOF)):
		return s.ctx.Err()
	case errors.Is(err, io.EOF):
		return errCutShort
	}
	return err
}

// findMarkup returns the bounds of the first tag, comment or section of CDATA. End is 0 if no whole one is there.
func findMarkup(text []byte) (start, end int) {
	if len(text) == 0 || text[0] != '<' {
		if start = bytes.IndexByte(text, '<'); start < 0 {
			return 0, 0
		}
	}
	if start+1 < len(text) && (text[start+1] == '!' || text[start+1] == '?') {
		opener, closer := "<!--", "-->"
		if text[start+1] == '?' {
			opener, closer = "<?", "?>"
		} else if bytes.HasPrefix(text[start:], []byte("<![CDATA[")) {
			opener, closer = "<![CDATA[", "]]>"
		}
		if _, after, ok := bytes.Cut(text[min(len(text), start+len(opener)):], []byte(closer)); ok {
			return start, len(text) - len(after)
		}
		return 0, 0
	}
	for at := start + 1; at < len(text); at++ {
		switch quote := text[at]; quote {
		case '>':
			return start, at + 1
		case '"', '\'':
			for at++; at < len(text) && text[at] != quote; {
				at++
			}
		}
	}
	return 0, 0
}

func appendUnescaped(dst, text []byte) []byte {
	if bytes.IndexByte(text, '&') < 0 {
		return append(dst, text...)
	}
	return append(dst, html.UnescapeString(string(text))...) // XML's references are among HTML's.
}
