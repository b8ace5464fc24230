package layout_test

import (
	"encoding/json"
	"encoding/xml"
	"html"
	"io"
	"strings"
	"testing"
	"unicode"

	"github.com/glmx/glmx/internal/layout"
)

func TestPlainSpellsOutWhatIsNotText(t *testing.T) {
	for text, want := range map[string]string{
		"\x00\a\t\n\r\x1b":           `\x00\a\t\n\r\x1b`,
		"\x7f\u0085\u009b":           `\u007f\u0085\u009b`,
		"\u061c\u202e\u2066\u2028":   `\u061c\u202e\u2066\u2028`,
		"a\ufffe\uffffb":             `a\ufffe\uffffb`,
		"\x9b2J caf\xe9\xed\xa0\x80": `\x9b2J caf\xe9\xed\xa0\x80`,
		"\"é\\\ufffd\x01":            "\"é\\\ufffd" + `\x01`,
		"年齢\u3000שלום 👩\u200d🔬":      "年齢\u3000שלום 👩\u200d🔬",
	} {
		if got := layout.Plain(text); got != want {
			t.Errorf("Plain(%+q) = %+q, want %+q", text, got, want)
		}
	}
}

func TestEveryPlainCharacterSuitsXMLAndJSON(t *testing.T) {
	var all strings.Builder
	for r := range rune(unicode.MaxRune + 1) {
		all.WriteRune(r)
	}
	var got string
	plain := layout.Plain(all.String() + "\xff")
	if err := xml.Unmarshal([]byte("<a>"+html.EscapeString(plain)+"</a>"), &got); err != nil || got != plain {
		t.Errorf("XML does not keep the text: %v", err)
	}
	encoded, _ := json.Marshal(all.String())
	if err := json.Unmarshal([]byte(layout.Plain(string(encoded))), &got); err != nil || got != all.String() {
		t.Errorf("JSON does not keep its meaning: %v", err)
	}
}

func TestWritePlainKeepsLinesAndSplitCharacters(t *testing.T) {
	var got strings.Builder
	err := layout.WritePlain(&got, func(w io.Writer) error {
		for _, b := range []byte("年\u009b\r\n\nlast\u202e") {
			if _, err := w.Write([]byte{b}); err != nil {
				return err
			}
		}
		return nil
	})
	if want := "年\\u009b\\r\n\nlast\\u202e"; err != nil || got.String() != want {
		t.Errorf("wrote %q with error %v, want %q", got.String(), err, want)
	}
}
