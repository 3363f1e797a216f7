"""`CheckpointManager`: a folder of numbered checkpoints, of which the newest few are kept."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from typing import Any

from autodiff.base.files import PathLike, local_path
from autodiff.base.locks import lock_for
from autodiff.checkpoints import state_file
from autodiff.checkpoints.checkpoint import Checkpoint, write_numbered
from autodiff.checkpoints.session_state import given_or_default, step_number
from autodiff.checkpoints.state_file import Kept, identity


class CheckpointManager:
    """Saves a `Checkpoint` in the default session, and goes on from what the folder already has.

    With `checkpoint_interval`, a save is skipped until `step_counter` has grown by that much.

    >>> import os, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     manager = tf.train.CheckpointManager(tf.train.Checkpoint(), folder, max_to_keep=2)
    ...     prefixes = [manager.save() for _ in range(3)]
    >>> [os.path.basename(prefix) for prefix in manager.checkpoints]
    ['ckpt-2', 'ckpt-3']
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        directory: PathLike,
        max_to_keep: int | None,
        keep_checkpoint_every_n_hours: float | None = None,
        checkpoint_name: str = "ckpt",
        step_counter: Any = None,
        checkpoint_interval: int | None = None,
        init_fn: Callable[[], Any] | None = None,
        last_checkpoint_step: int | None = None,
    ) -> None:
        if not isinstance(checkpoint, Checkpoint):
            raise TypeError(f"checkpoint must be a tf.train.Checkpoint, not {checkpoint!r}.")
        max_to_keep = state_file.count_to_keep(max_to_keep)
        if max_to_keep is not None and max_to_keep <= 0:
            raise ValueError(f"max_to_keep must be positive, or None for all, not {max_to_keep}.")
        if checkpoint_interval is not None and step_counter is None:
            raise ValueError("checkpoint_interval needs a step_counter.")
        self.checkpoint, self.directory = checkpoint, local_path(directory)
        self.checkpoint_interval = checkpoint_interval
        self._stem = os.path.join(self.directory, checkpoint_name)
        self._max_to_keep, self._hours = max_to_keep, keep_checkpoint_every_n_hours
        self._step_counter, self._last_step = step_counter, last_checkpoint_step
        self._init_fn = init_fn
        self._newest_first: list[Kept] = []
        self._kept: list[Kept] = []
        self._recording = lock_for(self, "_recording")
        self._last_preserved = time.time() - 1
        if state := state_file.get_checkpoint_state(self.directory):
            self._take_over(state)

    def _take_over(self, state: state_file.CheckpointState) -> None:
        """Checkpoints without a time are a Saver's, and those elsewhere are not ours to delete."""
        now, home = time.time(), os.path.dirname(identity(self._stem))
        self._newest_first = state_file.listed_in(state)
        self._last_preserved = min(state.last_preserved_timestamp or self._last_preserved, now)
        paths, times = state.all_model_checkpoint_paths, state.all_model_checkpoint_timestamps
        self._kept = [
            Kept.of(path, min(when, now))
            for path, when in zip(paths, times, strict=False)
            if os.path.dirname(identity(path)) == home
        ]

    @property
    def latest_checkpoint(self) -> str | None:
        """The prefix of the newest checkpoint that has not been deleted, or None."""
        return next((kept.prefix for kept in state_file.still_there(self._newest_first)), None)

    @property
    def checkpoints(self) -> list[str]:
        """The prefixes that `max_to_keep` counts, from the oldest on."""
        return [kept.prefix for kept in self._kept]

    def save(self, checkpoint_number: Any = None, check_interval: bool = True) -> str | None:
        """Return the prefix of a new checkpoint, or None if it is too soon for one."""
        step = self._step()
        if step is not None and self._last_step is not None:
            wait = self.checkpoint_interval if check_interval else 0
            if step == self._last_step or (wait and step < self._last_step + wait):
                return None
        prefix = write_numbered(self.checkpoint, self._stem, checkpoint_number, None)
        with self._recording:
            self._record(Kept.of(prefix, time.time()))
        self._last_step = step
        return prefix

    def _step(self) -> int | None:
        if self.checkpoint_interval is None:
            return None
        return step_number(given_or_default(None), self._step_counter)

    def _record(self, new: Kept) -> None:
        """List the new checkpoint before any old one is deleted."""
        every = new.after(self._kept)
        kept = every[-(self._max_to_keep or len(every)) :]
        doomed, last_preserved = [], self._last_preserved
        for old in every[: -len(kept)]:
            if self._hours and old.time >= last_preserved + self._hours * 3600:
                last_preserved = old.time
            else:
                doomed.append(old)
        paths, times = [x.absolute_prefix for x in kept], [x.time for x in kept]
        state_file.update_checkpoint_state(
            self.directory, new.prefix, paths, None, times, last_preserved
        )
        self._newest_first, self._kept, self._last_preserved = kept[::-1], kept, last_preserved
        for old in doomed:
            old.discard()

    def restore_or_initialize(self) -> str | None:
        """Return the latest prefix, once it is restored, or call `init_fn` and return None."""
        if (latest := self.latest_checkpoint) is None:
            if self._init_fn is not None:
                self._init_fn()
            return None
        self.checkpoint.restore(latest).run_restore_ops()
        self._last_step = self._step()
        return latest

    def sync(self) -> None:
        """Do nothing: a checkpoint is on disk when `save` returns."""
