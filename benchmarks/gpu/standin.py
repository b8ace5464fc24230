"""Lets XLA's CPU plugin play the CUDA one, which runs glmx's code for a device with memory of its own."""

from pathlib import Path

TOOLKIT = ["bin/ptxas", "nvvm/libdevice/libdevice.10.bc", "lib/libcudart.so", "lib/libcublas.so", "lib/libcudnn.so"]


def environment(folder: Path, cpu_plugin: str) -> dict[str, str]:
    for name in TOOLKIT:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return {
        "CUDA_HOME": str(folder),
        "GLMX_CUDA_PLUGIN": cpu_plugin,
        "GLMX_GPU_MEMORY": "4096",
        "JAX_PLATFORMS": "cpu",
    }
