"""Lets XLA's CPU plugin play the CUDA one, which runs glmx's code for a device with memory of its own."""

from pathlib import Path

TOOLKIT = ["bin/ptxas", "nvvm/libdevice/libdevice.10.bc", "lib/libcudart.so", "lib/libcublas.so", "lib/libcudnn.so"]


def environment(folder: Path, cpu_plugin: str) -> dict[str, str]:
    files = dict.fromkeys(TOOLKIT, "")
    files["bin/nvidia-smi"] = "#!/bin/sh\necho 4096\n"
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o700)
    return {
        "PATH": str(folder / "bin"),
        "CUDA_HOME": str(folder),
        "GLMX_CUDA_PLUGIN": cpu_plugin,
        "GLMX_GPU_MEMORY": "4096",
        "JAX_PLATFORMS": "cpu",
    }
