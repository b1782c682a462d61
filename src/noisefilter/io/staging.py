"""Outputs appear together or not at all, and a failure leaves the old ones as they were."""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from noisefilter.errors import InputError
from noisefilter.io.locations import Location


class _Replacement:
    """A hidden folder beside one output, for its draft and for what it replaces."""

    def __init__(self, output: Location) -> None:
        parent = output.parent()
        assert parent is not None
        self.output, self.folder = output, parent.child(f".noisefilter-{uuid.uuid4().hex[:12]}")
        self.draft, self.old = self.folder.child("new"), self.folder.child("old")
        self.is_under_way = False
        try:
            self.folder.make_folder()
        except OSError as error:
            raise InputError(f"Cannot write {output}: {error.strerror}.") from None

    def carry_out(self, *, overwrite: bool) -> None:
        if self.output.exists() and not overwrite:
            raise InputError(
                f"{self.output} has appeared meanwhile. Pass --overwrite to replace it."
            )
        self.is_under_way = self.draft.exists()
        if self.output.exists():
            set_aside = self.output.move_to if self.draft.is_dir() else self.output.back_up_to
            set_aside(self.old)
        self.draft.move_to(self.output)

    def undo(self) -> None:
        """Goes by what is on disk, since an interruption can come between any two steps."""
        if self.is_under_way and not self.draft.exists():
            self.output.move_to(self.draft)
        if self.old.exists() and not self.output.exists():
            self.old.move_to(self.output)


@contextmanager
def staged(outputs: Sequence[Location], *, overwrite: bool) -> Iterator[list[Location]]:
    """Yield a draft for each output, and move the drafts into place once all are written."""
    replacements: list[_Replacement] = []
    try:
        replacements.extend(_Replacement(output) for output in outputs if output.can_move)
        drafts = (replacement.draft for replacement in replacements)
        yield [next(drafts) if output.can_move else output for output in outputs]
        for replacement in replacements:
            replacement.carry_out(overwrite=overwrite)
    except BaseException as error:
        if stranded := [str(each.old) for each in replacements if not _undone(each)]:
            kept = ", ".join(stranded)
            raise InputError(
                f"The outputs could not be replaced. The old are in {kept}."
            ) from error
        raise
    for replacement in replacements:
        replacement.folder.remove()


def _undone(replacement: _Replacement) -> bool:
    try:
        replacement.undo()
    except Exception:
        if replacement.old.exists():
            return False
    replacement.folder.remove()
    return True
