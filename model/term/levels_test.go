package term

import "testing"

func TestALevelIsFoundAsOtherProgramsSpellIt(t *testing.T) {
	index := IndexLevels([]string{"2", "TRUE", "2024-02-29", "2024-03-01 00:00:00", "2024-03-01 10:30:00"})
	for level, want := range map[string]int{
		"2.0": 0, "true": 1, "2024-02-29 00:00:00": 2, "2024-03-01": 3, "2024-03-01T10:30:00.000000": 4, "2024-03-01 10:30:00.5": -1, "02": -1,
	} {
		if got, ok := index.Find(level); ok != (want >= 0) || ok && got != want {
			t.Errorf("%s is level %d (%v), want %d", level, got, ok, want)
		}
	}
}
