package model

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/glmx/glmx/internal/atomicfile"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/model/term"
)

const (
	formatName    = "glmx-model"
	formatVersion = 1
	// MaxFileSize is the size of the largest model file that is written or read.
	MaxFileSize = 1 << 30
)

// envelope is the file. Its checksum covers the model's canonical form (RFC 8785), so the file may
// be indented, or stored by a database that reorders its keys.
type envelope struct {
	Format  string          `json:"format"`
	Version int             `json:"version"`
	SHA256  string          `json:"sha256"`
	Model   json.RawMessage `json:"model"`
}

func checksum(canonical ...[]byte) string {
	sum := sha256.New()
	for _, piece := range canonical {
		sum.Write(piece)
	}
	return hex.EncodeToString(sum.Sum(nil))
}

func canonical(value any) ([]byte, error) {
	text, err := json.Marshal(value)
	if err == nil {
		err = (*jsontext.Value)(&text).Canonicalize()
	}
	return text, err
}

// canonicalPieces returns the model's canonical form, in pieces. Making that form holds about five copies of
// it, so the summary's coefficients, which are most of a large model, are done a few at a time.
func (m *Model) canonicalPieces() ([][]byte, error) {
	const key, perPiece = `"coefficients":[`, 1024
	saved, coefficients := *m, []Coefficient(nil)
	if m.Sparse {
		saved.Terms = nil // They are just the inputs, and may be millions.
	}
	if m.Summary != nil && len(m.Summary.Coefficients) > 0 {
		saved.Summary = new(*m.Summary)
		coefficients, saved.Summary.Coefficients = m.Summary.Coefficients, []Coefficient{}
	}
	rest, err := canonical(&saved)
	if err != nil || coefficients == nil {
		return [][]byte{rest}, err
	}
	gap := bytes.LastIndex(rest, []byte(key+"]")) + len(key) // Only the recipe, which sorts earlier, is free to have that key too.
	pieces := [][]byte{rest[:gap]}
	for some := range slices.Chunk(coefficients, perPiece) {
		list, err := canonical(some)
		if err != nil {
			return nil, err
		}
		pieces = append(pieces, list[1:len(list)-1], []byte(","))
	}
	pieces[len(pieces)-1] = rest[gap:]
	return pieces, nil
}

// Write writes the model as versioned JSON.
func (m *Model) Write(w io.Writer) error {
	body, err := m.canonicalPieces()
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
	switch err := json.NewDecoder(limited).Decode(&file); {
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
	m := new(Model)
	err := json.Unmarshal(body, m)
	if m.Sparse {
		indices := len(m.Inputs)
		for _, offset := range m.Offsets {
			offset.Inputs(func(input int) { indices = max(0, min(indices, input)) })
		}
		m.Terms = term.PlainTerms(m.Inputs[:indices])
	}
	if err == nil {
		err = m.Prepare()
	}
	if err != nil {
		return nil, fmt.Errorf("the model file is not valid: %w", err)
	}
	return m, nil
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
