"""Runs commands against a deadline, and logs them."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import IO, Any


class Failed(Exception):
    """A command failed, or gave a wrong answer."""


class Overran(Exception):
    """The deadline passed."""


class Shell:
    def __init__(self, log: Path) -> None:
        self.log = log
        self.env = os.environ | {"PYTHONFAULTHANDLER": "1"}
        self.deadline = 0.0

    def note(self, text: str) -> None:
        with self.log.open("a", encoding="utf-8") as log:
            log.write(text + "\n")

    def run(
        self, *command: Any, stdin: IO[bytes] | None = None, env: dict[str, str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        """Several threads may call it at once."""
        words, start = [str(word) for word in command], time.monotonic()
        if start >= self.deadline:
            raise Overran
        # Files, since a pipe would stay open for as long as a process hangs in the driver.
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            source, variables = stdin or subprocess.DEVNULL, self.env | (env or {})
            process = subprocess.Popen(words, stdin=source, stdout=out, stderr=err, env=variables, process_group=0)
            try:
                while process.poll() is None and time.monotonic() < self.deadline:
                    time.sleep(0.02)
            finally:
                if (status := process.poll()) is None:
                    stop(process)
            stdout, stderr = contents(out), contents(err)
        ending = "stopped" if status is None else f"exit status {status}"
        said = "".join(clip(text, 2000 if status == 0 else 30_000) for text in (stdout, stderr))
        self.note(f"$ {' '.join(words)[:300]}\n{said}[{ending} after {time.monotonic() - start:.1f} s]")
        if status is None:
            raise Overran
        return subprocess.CompletedProcess(words, status, stdout, stderr)

    def output(self, *command: Any, **options: Any) -> str:
        done = self.run(*command, **options)
        if done.returncode:
            raise Failed(complaint(done))
        return done.stdout


def stop(process: subprocess.Popen[bytes]) -> None:
    """On SIGABRT, Go and Python first say where they were."""
    for how, seconds in ((signal.SIGABRT, 2), (signal.SIGKILL, 5)):
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, how)
            process.wait(seconds)


def contents(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace")


def clip(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2]}\n[...]\n{text[-most // 2 :]}"


def complaint(done: subprocess.CompletedProcess[str]) -> str:
    last = (done.stderr.strip() or done.stdout.strip()).rpartition("\n")[2]
    return f"exit status {done.returncode}: {last[:300]}"
