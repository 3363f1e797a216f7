"""`tf.train`: optimizers, schedules and checkpoints."""

from typing import TYPE_CHECKING as _TYPE_CHECKING

from autodiff.api.namespaces import publish as _publish
from autodiff.api.namespaces import small_namespace as _small_namespace
from autodiff.checkpoints.trackable import PythonState as _PythonState
from autodiff.training.optimizers.formulas import *
from autodiff.training.optimizers.global_step import *
from autodiff.training.optimizers.moving_averages import *
from autodiff.training.optimizers.optimizer import *
from autodiff.training.optimizers.schedules import *

if _TYPE_CHECKING:
    from autodiff.checkpoints.checkpoint import Checkpoint as Checkpoint
    from autodiff.checkpoints.checkpoint import CheckpointManager as CheckpointManager
    from autodiff.checkpoints.inspection import NewCheckpointReader as NewCheckpointReader
    from autodiff.checkpoints.inspection import list_variables as list_variables
    from autodiff.checkpoints.inspection import load_checkpoint as load_checkpoint
    from autodiff.checkpoints.inspection import load_variable as load_variable
    from autodiff.checkpoints.saveable import SaveableObject as SaveableObject
    from autodiff.checkpoints.saveable import SaveSpec as SaveSpec
    from autodiff.checkpoints.saver import Saver as Saver
    from autodiff.checkpoints.saver import SaverDef as SaverDef
    from autodiff.checkpoints.sources import checkpoint_exists as checkpoint_exists
    from autodiff.checkpoints.sources import remove_checkpoint as remove_checkpoint
    from autodiff.checkpoints.state_file import get_checkpoint_state as get_checkpoint_state
    from autodiff.checkpoints.state_file import latest_checkpoint as latest_checkpoint
    from autodiff.checkpoints.state_file import update_checkpoint_state as update_checkpoint_state
    from autodiff.checkpoints.trackable import Trackable as Trackable
    from autodiff.checkpoints.warm_start import init_from_checkpoint as init_from_checkpoint
    from autodiff.summaries.event_files import summary_iterator as summary_iterator

experimental = _small_namespace(f"{__name__}.experimental", PythonState=_PythonState)

_publish(
    __name__,
    on_first_use={
        "checkpoints.checkpoint": "Checkpoint CheckpointManager",
        "checkpoints.inspection": "NewCheckpointReader list_variables "
        "load_checkpoint load_variable",
        "checkpoints.saveable": "SaveableObject SaveSpec",
        "checkpoints.saver": "Saver SaverDef",
        "checkpoints.sources": "checkpoint_exists remove_checkpoint",
        "checkpoints.state_file": "get_checkpoint_state latest_checkpoint update_checkpoint_state",
        "checkpoints.trackable": "Trackable",
        "checkpoints.warm_start": "init_from_checkpoint",
        "summaries.event_files": "summary_iterator",
    },
)
