"""What a folder would hold, had its process been killed."""

import os
import shutil

import pytest


def states_at_a_kill(work, out):
    """Copies of `out` as it stood before each change that `work` made to the disk."""
    copies, is_copying = [], False

    def copying_first(change):
        def call(*arguments, **options):
            nonlocal is_copying
            if not is_copying:
                is_copying = True
                copies.append(shutil.copytree(out, out.with_name(f"killed-{len(copies)}")))
                is_copying = False
            return change(*arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in ("replace", "rename", "unlink", "rmdir", "mkdir", "fsync"):
            patch.setattr(os, name, copying_first(getattr(os, name)))
        work()
    return copies
