"""The command line's compilation cache, which spares a second process the compiler."""

import os
from pathlib import Path

import platformdirs

MAX_BYTES = 2**29


def enable() -> None:
    """Point JAX at a per-user folder. JAX reads these variables when it is first imported."""
    if os.environ.get("JAXNOISE_NO_CACHE", "0") not in ("", "0"):
        return
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        try:
            folder = Path(platformdirs.user_cache_dir("jaxnoise")) / "compiled"
            # The entries are machine code, so nobody else may write them.
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except (OSError, RuntimeError):
            return
        if not os.access(folder, os.W_OK):
            return
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
        os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(MAX_BYTES))
    # A study is many small programs, most of them under JAX's threshold of a second.
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
