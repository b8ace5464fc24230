// Package plugin finds XLA's plugins on this machine, and installs pinned ones from Python
// wheels, which are zip files. Only Install downloads.
package plugin

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// A Wheel is one pinned file on the package index.
type Wheel struct {
	File   string
	Size   int64
	SHA256 string
}

// A Release is all that one backend needs.
type Release struct {
	Folder  string // Its name in the cache.
	Library string // The plugin, within the folder.
	Wheels  []Wheel
}

const (
	cpuLibrary  = "xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so"
	cudaLibrary = "jax_plugins/xla_cuda13/xla_cuda_plugin.so"
)

var releases = map[string]Release{
	"cpu linux/amd64": {"cpu-0.0.1", cpuLibrary, []Wheel{
		{"xla_cpu_pjrt-0.0.1-py3-none-manylinux_2_27_x86_64.whl", 63461052, "55837b6b7b47daa717f2d9a5a03563ea0ceaa338d06a81a1e2d3f060d960decc"},
	}},
	"cpu linux/arm64": {"cpu-0.0.1-arm64", cpuLibrary, []Wheel{
		{"xla_cpu_pjrt-0.0.1-py3-none-manylinux_2_27_aarch64.whl", 49514947, "8f613be6e891858f40d64f9799319502fff42689661944fc18a6ffd8210b30c9"},
	}},
	"cuda linux/amd64": {"cuda-0.11.2", cudaLibrary, []Wheel{
		{"jax_cuda13_pjrt-0.11.2-py3-none-manylinux_2_27_x86_64.whl", 134162640, "e5ff589d43064913bb74027682d89639c7ea48f9f81c2bae6fc75117e913f93e"},
		{"nvidia_cublas-13.1.0.3-py3-none-manylinux_2_27_x86_64.whl", 423133236, "ee8722c1f0145ab246bccb9e452153b5e0515fd094c3678df50b2a0888b8b171"},
		{"nvidia_cuda_cupti-13.0.85-py3-none-manylinux_2_25_x86_64.whl", 10715597, "4eb01c08e859bf924d222250d2e8f8b8ff6d3db4721288cf35d14252a4d933c8"},
		{"nvidia_cuda_nvcc-13.0.88-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl", 37384532, "56fe502eb77625a12f25172caa3cdddb4e4c8ba2c8c17dba44b164761b380f03"},
		{"nvidia_cuda_nvrtc-13.0.88-py3-none-manylinux2010_x86_64.manylinux_2_12_x86_64.whl", 90215200, "ad9b6d2ead2435f11cbb6868809d2adeeee302e9bb94bcf0539c7a40d80e8575"},
		{"nvidia_cuda_runtime-13.0.96-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl", 2243632, "7f82250d7782aa23b6cfe765ecc7db554bd3c2870c43f3d1821f1d18aebf0548"},
		{"nvidia_cudnn_cu13-9.19.0.56-py3-none-manylinux_2_27_x86_64.whl", 366066321, "d20e1734305e9d68889a96e3f35094d733ff1f83932ebe462753973e53a572bf"},
		{"nvidia_nvjitlink-13.0.88-py3-none-manylinux2010_x86_64.manylinux_2_12_x86_64.whl", 40713933, "13a74f429e23b921c1109976abefacc69835f2f433ebd323d3946e11d804e47b"},
		{"nvidia_nvvm-13.0.88-py3-none-manylinux2010_x86_64.manylinux_2_12_x86_64.whl", 61601415, "c5f41ffeb6466944a026dfa5317d7d85355c119bbec279205d22f1869d1054e0"},
	}},
}

// Pinned returns the release of "cpu" or "cuda" for this machine.
func Pinned(kind string) (Release, error) {
	platform := runtime.GOOS + "/" + runtime.GOARCH
	release, ok := releases[kind+" "+platform]
	if !ok {
		return release, fmt.Errorf("no %s plugin is published for %s; set %s to the path of one", kind, platform, pathVariable(kind))
	}
	return release, nil
}

// Size is the number of bytes to download.
func (r Release) Size() (bytes int64) {
	for _, wheel := range r.Wheels {
		bytes += wheel.Size
	}
	return bytes
}

// Dir is where the release is installed.
func (r Release) Dir() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("there is no cache folder for the plugin: %w", err)
	}
	return filepath.Join(cache, "glmx", r.Folder), nil
}
