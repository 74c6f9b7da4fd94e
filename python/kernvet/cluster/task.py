"""One verification, on a node."""

import hashlib
import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from kernvet.cluster.bundles import Bundle, unpack
from kernvet.program import environment, find_program
from kernvet.store import locked

CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGILL, signal.SIGFPE)


def architectures() -> set[int]:
    """Of this node's GPUs, such as 90; 0 for unknown. nvidia-smi sees them without holding any."""
    command = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    try:
        listed = subprocess.check_output(command, text=True).split()
        return {int(capability.replace(".", "")) for capability in listed} or {0}
    except (OSError, ValueError, subprocess.CalledProcessError):
        return {0}


def keep_problem(bundle: Bundle) -> Path:
    """Under a name that its content gives, so that its reference is built once for each node."""
    parent = Path(tempfile.gettempdir(), f"kernvet-problems-{os.getuid()}")
    parent.mkdir(mode=0o700, exist_ok=True)
    if parent.lstat().st_uid != os.getuid():
        raise PermissionError(f"{parent} belongs to another user")
    digest = hashlib.sha256()
    for name, contents in sorted(bundle.items()):
        digest.update(hashlib.sha256(os.fsencode(name) + b"\0" + contents).digest())
    root = parent / digest.hexdigest()[:32]
    with locked(root):
        if not (root / "complete").exists():
            unpack(bundle, root)
            (root / "complete").touch()
    return root


def call_program(run: dict[str, Any], problem: str, root: Path) -> subprocess.CompletedProcess[str]:
    def moved(word: str) -> str:
        return f"{root}{word}" if word.startswith("/") and Path(f"{root}{word}").exists() else word

    folder = root / run["folder"].lstrip("/")
    folder.mkdir(parents=True, exist_ok=True)
    settings = {**environment(), "KERNVET_HISTORY": "off"}
    if run["stage"] == "gate":
        settings.setdefault("KERNVET_THREADS", "1")
    words = [*map(moved, run["flags"]), "--json", "-", "--", problem, moved(run["candidate"])]
    return subprocess.run(
        [find_program(), "verify", *words],
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env=settings,
        cwd=folder,
    )


def verify(run: dict[str, Any], problem_files: Bundle, own_files: Bundle) -> dict[str, Any]:
    kept = keep_problem(problem_files) if problem_files else None
    problem = os.path.normpath(os.path.join(run["folder"], run["problem"]))
    with tempfile.TemporaryDirectory(prefix="kernvet-") as root:
        unpack(own_files, Path(root))
        done = call_program(run, f"{kept}{problem}" if kept else run["problem"], Path(root))
    # Paths in the result become those that the user knows.
    text = (done.stdout or done.stderr[-1500:]).replace(root, "").replace(str(kept or root), "")
    if done.stdout:
        return {"result": json.loads(text)}
    text = text.strip() or f"kernvet ended with status {done.returncode}"
    return {"error": text, "retryable": done.returncode < 0 and -done.returncode not in CRASHES}
