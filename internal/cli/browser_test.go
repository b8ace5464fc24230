package cli

import (
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestTheReportShowsItsPicturesInABrowser(t *testing.T) {
	browser, err := exec.LookPath("chromium")
	if testing.Short() || err != nil && os.Getenv("CI") == "" {
		t.Skip("it needs chromium, and time")
	}
	dir := t.TempDir()
	saved, page, shot := filepath.Join(dir, "m.json"), filepath.Join(dir, "r.html"), filepath.Join(dir, "r.png")
	mustRun(t, "fit", rowsFile, "--formula", "event ~ x + z", "-o", saved)
	mustRun(t, "report", saved, rowsFile, "-o", page)
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--user-data-dir=" + filepath.Join(dir, "profile"), "--window-size=1200,1800", "--screenshot=" + shot,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Chromium does not start as root without it.
	}
	if output, err := exec.CommandContext(t.Context(), browser, append(args, "file://"+page)...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	file, err := os.Open(shot)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	picture, err := png.Decode(file)
	if err != nil {
		t.Fatal(err)
	}
	// The page itself is grey, so colour comes only from the shaded boundary and the curves.
	blue, orange := 0, 0
	for y := range picture.Bounds().Dy() {
		for x := range picture.Bounds().Dx() {
			if r, _, b, _ := picture.At(x, y).RGBA(); b > r+0x2000 {
				blue++
			} else if r > b+0x2000 {
				orange++
			}
		}
	}
	if blue < 10_000 || orange < 10_000 {
		t.Errorf("the page shows %d blue and %d orange pixels", blue, orange)
	}
}
