package plugin

import (
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

func pathVariable(kind string) string { return "GLMX_" + strings.ToUpper(kind) + "_PLUGIN" }

// IsNamed reports whether the environment names the plugin.
func IsNamed(kind string) bool { return os.Getenv(pathVariable(kind)) != "" }

// ErrNotInstalled says that no plugin was found.
var ErrNotInstalled = errors.New("its plugin is not installed")

// Find returns the path of the "cpu" or "cuda" plugin: the one that the environment names, else
// the one that Install wrote, else JAX's in a Python environment, else one of GoMLX's.
func Find(kind string) (string, error) {
	if path := os.Getenv(pathVariable(kind)); path != "" {
		if err := checkLibrary(path); err != nil {
			return "", fmt.Errorf("%s names %s, which is not a plugin: %w", pathVariable(kind), path, err)
		}
		return filepath.Abs(path)
	}
	release, unpinned := Pinned(kind)
	var found []string
	if dir, err := release.Dir(); err == nil && unpinned == nil {
		found = glob(dir, release.Library)
	}
	home, _ := os.UserHomeDir()
	if kind == "cuda" {
		for _, prefix := range pythonPrefixes(home) {
			found = append(found, glob(prefix, "lib/python3*/*-packages/jax_plugins/xla_cuda*/xla_cuda_plugin.so")...)
		}
	}
	for _, dir := range []string{home + "/.local/lib/go-xla", home + "/Library/Application Support/go-xla", "/usr/local/lib/go-xla"} {
		found = append(found, glob(dir, "pjrt_c_api_"+kind+"*_plugin.*")...)
		found = append(found, glob(dir, "nvidia/pjrt_c_api_"+kind+"*_plugin.*")...)
	}
	switch {
	case len(found) > 0:
		if err := checkLibrary(found[0]); err != nil {
			return "", fmt.Errorf("the plugin %s is damaged (%w); run `glmx backend install %s`", found[0], err, kind)
		}
		return found[0], nil
	case unpinned != nil:
		return "", fmt.Errorf("%w: %w", ErrNotInstalled, unpinned)
	}
	return "", fmt.Errorf("%w; run `glmx backend install %s`", ErrNotInstalled, kind)
}

func glob(dir, pattern string) []string {
	escaped := strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]").Replace(dir)
	matches, _ := filepath.Glob(filepath.Join(escaped, pattern)) // The patterns are well formed.
	return matches
}

// pythonPrefixes lists where packages may be installed, without starting Python.
func pythonPrefixes(home string) []string {
	dirs := []string{os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX")}
	for _, bin := range filepath.SplitList(os.Getenv("PATH")) {
		dirs = append(dirs, filepath.Dir(bin))
	}
	dirs = append(dirs, filepath.Join(home, ".local"))
	// Never load a library from the working directory.
	return slices.DeleteFunc(dirs, func(dir string) bool { return !filepath.IsAbs(dir) })
}

// checkLibrary refuses a cut file, since loading one kills the process.
func checkLibrary(path string) error {
	info, err := os.Stat(path)
	if err != nil || runtime.GOOS != "linux" {
		return err
	}
	library, err := elf.Open(path)
	if err != nil {
		return errors.New("it is not a whole shared library")
	}
	defer library.Close()
	for _, segment := range library.Progs {
		if segment.Off+segment.Filesz > uint64(info.Size()) {
			return errors.New("it is cut short")
		}
	}
	return nil
}

const cudaRemedy = "run `glmx backend install cuda`"

// toolkits lists the folders where NVIDIA's tools and libraries may be.
func toolkits(pluginPath string) []string {
	if resolved, err := filepath.EvalSymlinks(pluginPath); err == nil {
		pluginPath = resolved
	}
	dirs := append(glob(filepath.Join(pluginPath, "../../.."), "nvidia/*"), os.Getenv("CUDA_HOME"), "/usr/local/cuda")
	if ptxas, err := exec.LookPath("ptxas"); err == nil {
		dirs = append(dirs, filepath.Dir(filepath.Dir(ptxas)))
	}
	return dirs
}

// CheckCUDALibraries makes sure that NVIDIA's libraries lie where the plugin looks for them.
func CheckCUDALibraries(pluginPath string) error {
	libraries := append(filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), "/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64")
	for _, dir := range toolkits(pluginPath) {
		libraries = append(libraries, filepath.Join(dir, "lib"), filepath.Join(dir, "lib64"))
	}
	for _, library := range []string{"libcudart.so", "libcublas.so", "libcudnn.so"} {
		if firstWith(libraries, library+"*") == "" {
			return fmt.Errorf("NVIDIA's %s is missing; %s", library, cudaRemedy)
		}
	}
	return nil
}

// CUDAToolkit returns the folder that holds ptxas and libdevice, which XLA needs to compile for a GPU.
func CUDAToolkit(pluginPath string) (string, error) {
	if toolkit := firstWith(toolkits(pluginPath), "bin/ptxas", "nvvm/libdevice/libdevice*.bc"); toolkit != "" {
		return toolkit, nil
	}
	return "", errors.New("NVIDIA's ptxas and libdevice are missing; set CUDA_HOME or " + cudaRemedy)
}

// firstWith returns the first folder that matches all the patterns.
func firstWith(dirs []string, patterns ...string) string {
	for _, dir := range dirs {
		lacks := func(pattern string) bool { return glob(dir, pattern) == nil }
		if filepath.IsAbs(dir) && !slices.ContainsFunc(patterns, lacks) {
			return dir
		}
	}
	return ""
}
