package cli

import (
	"strings"
	"testing"
)

func TestTheBarFollowsADownloadThatStartsOver(t *testing.T) {
	for _, reached := range []int64{800, 1000} {
		var screen strings.Builder
		show := byteBar(&progressLine{terminal: &screen}, 1000)
		show(reached)
		screen.Reset()
		if show(250); !strings.Contains(screen.String(), " 25% ") {
			t.Errorf("back from %d to 250 of 1000, the bar shows %q", reached, screen.String())
		}
	}
}
