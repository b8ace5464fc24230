package backend

import "testing"

func TestTheProgramLongestUnusedIsEvicted(t *testing.T) {
	b := new(Backend)
	used, unused := b.Program("used", nil), b.Program("unused", nil)
	for key := range 2 * keptPrograms {
		b.Program(key, nil)
		if b.Program("used", nil) != used {
			t.Fatalf("a program in use was evicted by the %dth other", key)
		}
	}
	if b.Program("unused", nil) == unused || len(b.programs) != keptPrograms {
		t.Errorf("an unused program stays, or the cache holds %d", len(b.programs))
	}
}
