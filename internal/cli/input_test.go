package cli

import (
	"strings"
	"testing"
)

func TestInputFlagsReachTheReader(t *testing.T) {
	data := file(t, "rows", "x,g,y\n1,NA,2\n-999,NA,1\n3,US,5\n?,US,1\n4,NA,9\n7,\"U\\\\S\",3\n8,US,4\nSource: us\n")
	output := mustRun(t, "fit", data, "--target", "y", "--family", "gaussian", "--json",
		"--missing", "-999", "--missing", "?,n.a.", "--not-missing", "NA", "--skip-last", "1", "--backslash")
	for _, want := range []string{`"used":5,"dropped":2`, `"g[US]"`, `"g[U\\S]"`} {
		if !strings.Contains(output, want) {
			t.Errorf("%s lacks %s", output, want)
		}
	}
}
