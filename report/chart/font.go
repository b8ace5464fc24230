package chart

import (
	_ "embed"
	"fmt"
	"os"
	"sync"

	"golang.org/x/image/font/opentype"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/font/liberation"
)

//go:embed font/Mplus1-Regular.otf
var japanese []byte

// builtInFonts are Liberation Sans, for Latin, Greek and Cyrillic, and M+ 1, for Japanese.
var builtInFonts = sync.OnceValues(func() ([]*opentype.Font, error) {
	latin := font.NewCache(liberation.Collection()).Lookup(font.Font{Typeface: "Liberation", Variant: "Sans"}, fontSize).Face
	mplus, err := opentype.Parse(japanese)
	return []*opentype.Font{latin, mplus}, err
})

// chooseFont returns the first font that has every character, or else the last and a text that it lacks.
func (f *Figure) chooseFont() (face *opentype.Font, lacking string, err error) {
	faces, err := builtInFonts()
	if path := os.Getenv("GLMX_FONT"); path != "" {
		if face, err = readFont(path); err != nil {
			return nil, "", fmt.Errorf("GLMX_FONT names %s, which is not a font: %w", path, err)
		}
		faces = append([]*opentype.Font{face}, faces...)
	}
	for _, face = range faces {
		lacking = ""
		for _, s := range f.texts {
			for _, r := range s {
				if glyph, _ := face.GlyphIndex(nil, r); glyph == 0 {
					lacking = s
				}
			}
		}
		if lacking == "" {
			break
		}
	}
	return face, lacking, err
}

func readFont(path string) (*opentype.Font, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	collection, err := opentype.ParseCollection(data)
	if err != nil {
		return nil, err
	}
	return collection.Font(0)
}
