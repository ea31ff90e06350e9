"""The command line's compilation cache, which spares a second process the compiler."""

import contextlib
import glob
import os
import re
from pathlib import Path

import platformdirs

MAX_BYTES = 2**29
# JAX's warning, which names the program but not its entry.
TROUBLE = re.compile(r"Error (reading|writing) persistent compilation cache entry for '(.*?)': ")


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


def heal(trouble: re.Match[str]) -> None:
    """Mend what JAX warned of, since it never writes over an entry, however damaged."""
    action, program = trouble.groups()
    with contextlib.suppress(KeyError, OSError):  # a cache that stays bad costs only time
        folder = Path(os.environ["JAX_COMPILATION_CACHE_DIR"])
        if action == "reading":
            for file in folder.glob(f"{glob.escape(program)}-*"):
                file.unlink(missing_ok=True)
        else:
            # One entry without its time of last use stops every later write.
            for entry in folder.glob("*-cache"):
                entry.with_name(entry.name.removesuffix("cache") + "atime").touch()
