package xlsx

import (
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/klauspost/compress/flate"

	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/words"
)

// A workbook is a zip archive of XML parts, as ECMA-376 describes it.
type workbook struct {
	*zip.ReadCloser
	path  string
	parts map[string]*zip.File // By their names in lower case.

	sheets      []worksheet
	stringsPart string
	styles      []numberKind
	from1904    bool // Dates count their days from then, and not from 1900.
	recalculate bool // The writer asks for that, so its formulas' values may be made up.
}

type worksheet struct {
	name, part string
	visible    bool
}

func openWorkbook(path string) (*workbook, error) {
	archive, err := zip.OpenReader(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot read %s: %w", path, pathErr.Err)
	} else if err != nil {
		return nil, setting.Errorf("%s is not a whole xlsx workbook (%w): it may be cut short, have a password, or be in another format; "+
			"save it again, or see {the other sources|--format}", path, err)
	}
	archive.RegisterDecompressor(zip.Deflate, func(r io.Reader) io.ReadCloser { return flate.NewReader(bufio.NewReaderSize(r, 1<<16)) })
	b, size := &workbook{ReadCloser: archive, path: path, parts: map[string]*zip.File{}}, 0.0
	for _, file := range archive.File {
		b.parts[partKey(file.Name)], size = file, size+float64(file.UncompressedSize64)
	}
	if size > MaxUnpackedSize {
		err = fmt.Errorf("%s unpacks to more than the limit of %s; save the sheet as CSV", path, words.Bytes(MaxUnpackedSize))
	} else if b.parts["mimetype"] != nil {
		err = fmt.Errorf("%s is in OpenDocument's format; save it as xlsx or as CSV", path)
	} else {
		err = b.readIndex()
	}
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func partKey(name string) string {
	return strings.ToLower(strings.TrimPrefix(strings.ReplaceAll(name, `\`, "/"), "/"))
}

func (b *workbook) damaged(part string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return fmt.Errorf("%s is damaged or is no xlsx workbook (part %s: %w); copy or save it again", b.path, words.Quote(part), err)
}

// unpack copies a part, and fails at its end if the checksum is wrong.
func (b *workbook) unpack(out io.Writer, part string) error {
	file := b.parts[partKey(part)]
	if file == nil {
		return errors.New("it is missing")
	}
	content, err := file.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(out, content)
	return err
}

// decode reads one of the small parts.
func (b *workbook) decode(part string, into any) error {
	var content bytes.Buffer
	if err := b.unpack(&content, part); err != nil {
		return b.damaged(part, err)
	}
	return b.damaged(part, xml.Unmarshal(content.Bytes(), into))
}

// scan reads one of the large parts, which is unpacked on another core. It calls read at the start of each child of the root.
func (b *workbook) scan(ctx context.Context, part string, read func(*scanner) error) error {
	content, stop := pipe(func(out io.Writer) error {
		buffered := bufio.NewWriterSize(out, bufferBytes)
		err := b.unpack(buffered, part)
		return cmp.Or(err, buffered.Flush())
	})
	defer stop()
	s := &scanner{ctx: ctx, source: content}
	for s.child(0); s.child(1); {
		if err := read(s); err != nil {
			return b.damaged(part, cmp.Or(s.err, err))
		}
	}
	s.finish()
	return b.damaged(part, s.err)
}

// relations returns the parts that a part refers to, by their ids and by the last word of their types.
func (b *workbook) relations(part string) (byID, byType map[string]string, err error) {
	var list struct {
		Relationship []struct {
			ID     string `xml:"Id,attr"`
			Type   string `xml:",attr"`
			Target string `xml:",attr"`
		}
	}
	folder, name := path.Split(part)
	err = b.decode(folder+"_rels/"+name+".rels", &list)
	byID, byType = map[string]string{}, map[string]string{}
	for _, r := range list.Relationship {
		target := partKey(r.Target)
		if !path.IsAbs(r.Target) {
			target = path.Join(folder, target)
		}
		byID[r.ID], byType[path.Base(r.Type)] = target, target
	}
	return byID, byType, err
}

func (b *workbook) readIndex() error {
	_, root, err := b.relations("")
	if err != nil {
		return err
	}
	var index struct {
		Properties struct {
			From1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Sheets []struct {
			Name  string `xml:"name,attr"`
			State string `xml:"state,attr"`
			ID    string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
		Calculation struct {
			OnLoad bool `xml:"fullCalcOnLoad,attr"`
		} `xml:"calcPr"`
	}
	main := cmp.Or(root["officeDocument"], "xl/workbook.xml")
	if err := b.decode(main, &index); err != nil {
		return err
	}
	byID, byType, err := b.relations(main)
	if err != nil {
		return err
	}
	b.from1904, b.recalculate, b.stringsPart = index.Properties.From1904, index.Calculation.OnLoad, byType["sharedStrings"]
	for _, s := range index.Sheets {
		b.sheets = append(b.sheets, worksheet{s.Name, byID[s.ID], cmp.Or(s.State, "visible") == "visible"})
	}
	if part := byType["styles"]; part != "" {
		return b.readStyles(part)
	}
	return nil
}
