package simulate

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
)

// Shards writes so many CSV files of so many rows each into a folder. They have a response for every
// family, and what makes parts hard to add up: gaps, a level and a class that only the last file
// has, a column that others determine, a level and a column that separate, and a drift from file to file.
func Shards(folder string, files, rows int) error {
	rng := rand.New(rand.NewPCG(7, 7))
	for file := range files {
		var text strings.Builder
		text.WriteString("sold,kind,count,cost,share,trials,hits,x,z,year,twice,flag,region,shop,closed,w,freq,days\n")
		for i := range rows {
			x, z, region := rng.NormFloat64(), math.Exp(rng.NormFloat64()/2), rng.IntN(3+file/max(files-1, 1))
			year, days, trials := 2000+file+rng.IntN(10), 1+rng.IntN(4), 1+rng.IntN(9)
			eta := 0.8*x - 0.4*z + 0.3*float64(region)
			chance, mean, hits, count := 1/(1+math.Exp(-eta)), math.Exp(eta/2), 0, 0
			for range trials {
				hits += boolInt(rng.Float64() < chance)
			}
			for left := float64(days) * mean * rng.ExpFloat64(); ; count++ { // Poisson, with a mean that varies.
				if left -= rng.ExpFloat64(); left < 0 {
					break
				}
			}
			sold, kind := rng.Float64() < chance, min(int(rng.Float64()*(2+chance)), 1+file/max(files-1, 1))
			flag, closed, zText := boolInt(sold && i%97 == 0), []string{"a", "b"}[i%2], fmt.Sprint(z)
			if !sold && i%89 == 0 {
				closed = "c"
			}
			if i%53 == 7 {
				zText = ""
			}
			fmt.Fprintf(&text, "%s,k%d,%d,%v,%v,%d,%d,%v,%s,%d,%v,%d,r%d,%d,%s,%v,%d,%d\n", []string{"no", "yes"}[boolInt(sold)], kind, count,
				mean*(0.5+rng.Float64()), float64(hits)/float64(trials), trials, hits, x, zText, year, 2*x, flag, region, rng.IntN(40), closed, 0.5+rng.Float64(), rng.IntN(4), days)
		}
		if err := os.WriteFile(filepath.Join(folder, fmt.Sprintf("part-%02d.csv", file)), []byte(text.String()), 0o600); err != nil {
			return err
		}
	}
	return nil
}

func boolInt(b bool) int {
	if b {
		return 1
	}
	return 0
}
