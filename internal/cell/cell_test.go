package cell

import "testing"

func TestPlain(t *testing.T) {
	for text, want := range map[string]string{
		"1.0": "1", "100": "100", "-2.50": "-2.5", ".5": "0.5", "3.": "3", "1e+05": "100000", "1.5E3": "1500", "007.0": "007",
		"12345678901234567891.0": "12345678901234567891", "7E3": "7E3", "0e+12": "0e+12", "1.2.0": "1.2.0", ".": ".", "2024-01": "2024-01",
	} {
		if got := Plain(text); got != want {
			t.Errorf("Plain(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestGapCode(t *testing.T) {
	for text, want := range map[string]bool{".": true, ".a": true, ".Z": true, "._": true, `\N`: true, ".5": false, "..": false, ".[": false, ".ab": false} {
		if GapCode(text) != want {
			t.Errorf("GapCode(%q) is not %v", text, want)
		}
	}
}

func TestTextsMatchANumberHoweverItIsSpelt(t *testing.T) {
	set := NewTexts([]string{"99", "-1.50", "?"})
	for text, want := range map[string]bool{"99.0": true, "-1.5": true, "?": true, "099": false, "990": false} {
		if set.Has(text) != want {
			t.Errorf("Has(%q) is not %v", text, want)
		}
	}
}

func TestGrouped(t *testing.T) {
	for _, c := range []struct {
		text    string
		decimal byte
		want    float64 // Zero if it is no number.
	}{
		{"-1,234.5", '.', -1234.5}, {"1.234.567,89", ',', 1234567.89}, {"1'234", '.', 1234},
		{"1,234,5", '.', 0}, {"1.234,5", '.', 0}, {"1,234,", '.', 0},
	} {
		if got, ok := Grouped(c.text, c.decimal); got != c.want || ok != (c.want != 0) {
			t.Errorf("Grouped(%q, %q) = %v, %v", c.text, c.decimal, got, ok)
		}
	}
}
