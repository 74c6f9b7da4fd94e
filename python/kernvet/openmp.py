"""For processes that have imported PyTorch, and will not end in the usual way."""

import contextlib
import os


def remove_registration() -> None:
    """LLVM's OpenMP leaves this note for other copies of itself, and removes it only at exit."""
    with contextlib.suppress(OSError):
        os.unlink(f"/dev/shm/__KMP_REGISTERED_LIB_{os.getpid()}_{os.getuid()}")
