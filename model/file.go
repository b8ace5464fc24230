package model

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"

	"github.com/glmx/glmx/internal/atomicfile"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model/term"
)

const (
	formatName    = "glmx-model"
	formatVersion = 2
	// MaxFileSize is the size of the largest model file that is written or read.
	MaxFileSize = 1 << 30
)

// envelope is the file. Its checksum covers the model's canonical form (RFC 8785), so the file may
// be indented, or stored by a database that reorders its keys.
type envelope struct {
	Format  string         `json:"format"`
	Version int            `json:"version"`
	SHA256  string         `json:"sha256"`
	Model   jsontext.Value `json:"model"`
}

func checksum(pieces ...[]byte) string {
	sum := sha256.New()
	for _, piece := range pieces {
		sum.Write(piece)
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// Write writes the model as versioned JSON.
func (m *Model) Write(w io.Writer) error {
	if err := m.check(); err != nil {
		return fmt.Errorf("the model is not valid: %w", err)
	}
	body, err := canonicalPieces(m.toFile())
	if err != nil {
		return err
	}
	size := 0
	for _, piece := range body {
		size += len(piece)
	}
	if size > MaxFileSize-200 {
		return fmt.Errorf("the model takes %s, and a model file holds at most %s", words.Bytes(float64(size)), words.Bytes(MaxFileSize))
	}
	head := fmt.Sprintf("{\"format\":%q,\"version\":%d,\"sha256\":%q,\n\"model\":", formatName, formatVersion, checksum(body...))
	for _, piece := range slices.Concat([][]byte{[]byte(head)}, body, [][]byte{[]byte("}\n")}) {
		if _, err := w.Write(piece); err != nil {
			return err
		}
	}
	return nil
}

// Save writes the model to a file. An existing file is replaced only once the new one is whole.
func (m *Model) Save(path string) error { return atomicfile.Write(path, m.Write) }

// Read reads a model that [Model.Write] wrote, in this version of glmx or an earlier one.
func Read(r io.Reader) (*Model, error) {
	limited := &io.LimitedReader{R: r, N: MaxFileSize}
	var file envelope
	switch err := jsonv1.NewDecoder(limited).Decode(&file); {
	case err != nil && limited.N == 0:
		return nil, errTooLarge
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errors.New("the model file is cut short; copy or fit it again")
	case err != nil || file.Format != formatName || file.Version < 1:
		return nil, errors.New("this is not a glmx model file; `glmx fit DATA -o FILE` writes one")
	case file.Version > formatVersion:
		return nil, fmt.Errorf("the model file has format version %d, and this glmx reads up to %d; upgrade glmx", file.Version, formatVersion)
	}
	body := file.Model
	if checksum(body) != file.SHA256 && (body.Canonicalize() != nil || checksum(body) != file.SHA256) {
		return nil, errors.New("the model file was edited or damaged, so that its checksum fails; copy or fit it again")
	}
	m, err := decode(file.Version, body)
	if err != nil { // The file is as it was written, so the likely cause is a feature that this version lacks.
		return nil, fmt.Errorf("this glmx cannot use the model in the file: %w; if a later version wrote it, upgrade glmx", err)
	}
	return m, nil
}

func decode(version int, body []byte) (*Model, error) {
	var file interface{ model() (*Model, error) } = new(format2)
	if version == 1 {
		file = new(format1)
	}
	// The summary's coefficients are most of a large model, and a list that grows is held twice.
	makeRoom := json.UnmarshalFromFunc(func(_ *jsontext.Decoder, list *[]Coefficient) error {
		*list = make([]Coefficient, 0, bytes.Count(body, []byte(`"estimate":`)))
		return errors.ErrUnsupported // It is then filled as usual.
	})
	err := json.Unmarshal(body, file, json.RejectUnknownMembers(version > 1), json.WithUnmarshalers(makeRoom))
	if unknown, ok := errors.AsType[*json.SemanticError](err); ok && errors.Is(err, json.ErrUnknownName) {
		return nil, fmt.Errorf("its member %s is unknown", words.Quote(string(unknown.JSONPointer)))
	} else if err != nil {
		return nil, err
	}
	return file.model()
}

var errTooLarge = fmt.Errorf("a model file holds at most %s, and this is larger", words.Bytes(MaxFileSize))

// Load reads a model from a file.
func Load(path string) (*Model, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > MaxFileSize {
		return nil, fmt.Errorf("%s: %w", path, errTooLarge)
	}
	m, err := Read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

func canonical(value any, options ...json.Options) (jsontext.Value, error) {
	text, err := json.Marshal(value, jsonv1.DefaultOptionsV1(), json.JoinOptions(options...))
	if err == nil {
		err = (*jsontext.Value)(&text).Canonicalize()
	}
	return text, err
}

// A canonicalText is the canonical form (RFC 8785) of a model, in pieces. Making that form holds about five copies of
// it, so the lists that can be long are done a few items at a time, and a mark keeps their place in the rest.
type canonicalText struct {
	mark  string // Random, so that no user's text has it.
	lists [][][]byte
}

func canonicalPieces(file *format2) ([][]byte, error) {
	c := &canonicalText{mark: rand.Text()}
	rest, err := canonical(file, json.WithMarshalers(json.JoinMarshalers(
		inPieces[term.Input](c), inPieces[term.Term](c), inPieces[block](c),
		inPieces[Coefficient](c, json.OmitZeroStructFields(true)), // Those of a large model have no standard errors.
	)))
	between := bytes.Split(rest, []byte(`"`+c.mark))
	pieces := [][]byte{between[0]}
	for _, text := range between[1:] {
		number, after, _ := bytes.Cut(text, []byte(`"`))
		i, _ := strconv.Atoi(string(number)) // It was written below.
		pieces = append(append(pieces, c.lists[i]...), after)
	}
	return pieces, err
}

// inPieces adds each list of that type to c.lists, and writes a mark with its number there.
func inPieces[T any](c *canonicalText, options ...json.Options) *json.Marshalers {
	const perPiece = 1024
	return json.MarshalToFunc(func(encoder *jsontext.Encoder, list []T) error {
		if len(list) == 0 {
			return errors.ErrUnsupported // It is then written as usual.
		}
		pieces := [][]byte{[]byte("[")}
		for some := range slices.Chunk(list, perPiece) {
			text, err := canonical(some, options...)
			if err != nil {
				return err
			}
			pieces = append(pieces, text[1:len(text)-1], []byte(","))
		}
		pieces[len(pieces)-1] = []byte("]")
		c.lists = append(c.lists, pieces)
		return encoder.WriteToken(jsontext.String(c.mark + strconv.Itoa(len(c.lists)-1)))
	})
}
