package model

import (
	"bytes"
	"crypto/rand"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"slices"
	"strconv"

	"github.com/glmx/glmx/model/term"
)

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
