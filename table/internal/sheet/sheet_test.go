package sheet

import "testing"

func TestShortest(t *testing.T) {
	for stored, want := range map[string]string{
		"1.1000000000000001": "1.1", "5.0000000000000001E-3": "0.005", "1E-3": "0.001", "1.10": "1.10", "12345678901234567891": "12345678901234567891",
	} {
		if got := Shortest(stored); got != want {
			t.Errorf("Shortest(%q) = %q, want %q", stored, got, want)
		}
	}
}
