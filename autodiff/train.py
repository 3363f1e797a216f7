"""`tf.train`: optimizers, schedules and checkpoints."""

from typing import TYPE_CHECKING as _TYPE_CHECKING

from autodiff.namespaces import publish as _publish
from autodiff.training.checkpoints import experimental
from autodiff.training.optimizers.formulas import *
from autodiff.training.optimizers.global_step import *
from autodiff.training.optimizers.moving_averages import *
from autodiff.training.optimizers.optimizer import *
from autodiff.training.optimizers.schedules import *

if _TYPE_CHECKING:
    from autodiff.training.checkpoints.checkpoint import Checkpoint as Checkpoint
    from autodiff.training.checkpoints.inspection import NewCheckpointReader as NewCheckpointReader
    from autodiff.training.checkpoints.inspection import list_variables as list_variables
    from autodiff.training.checkpoints.inspection import load_checkpoint as load_checkpoint
    from autodiff.training.checkpoints.inspection import load_variable as load_variable
    from autodiff.training.checkpoints.manager import CheckpointManager as CheckpointManager
    from autodiff.training.checkpoints.saveable import SaveableObject as SaveableObject
    from autodiff.training.checkpoints.saveable import SaveSpec as SaveSpec
    from autodiff.training.checkpoints.saver import Saver as Saver
    from autodiff.training.checkpoints.saver import SaverDef as SaverDef
    from autodiff.training.checkpoints.sources import checkpoint_exists as checkpoint_exists
    from autodiff.training.checkpoints.sources import remove_checkpoint as remove_checkpoint
    from autodiff.training.checkpoints.state_file import (
        get_checkpoint_state as get_checkpoint_state,
    )
    from autodiff.training.checkpoints.state_file import latest_checkpoint as latest_checkpoint
    from autodiff.training.checkpoints.state_file import (
        update_checkpoint_state as update_checkpoint_state,
    )
    from autodiff.training.checkpoints.trackable import Trackable as Trackable
    from autodiff.training.checkpoints.warm_start import (
        init_from_checkpoint as init_from_checkpoint,
    )
    from autodiff.training.summaries.event_files import summary_iterator as summary_iterator

_publish(
    __name__,
    on_first_use={
        "training.checkpoints.checkpoint": "Checkpoint",
        "training.checkpoints.inspection": "NewCheckpointReader list_variables "
        "load_checkpoint load_variable",
        "training.checkpoints.manager": "CheckpointManager",
        "training.checkpoints.saveable": "SaveableObject SaveSpec",
        "training.checkpoints.saver": "Saver SaverDef",
        "training.checkpoints.sources": "checkpoint_exists remove_checkpoint",
        "training.checkpoints.state_file": "get_checkpoint_state latest_checkpoint "
        "update_checkpoint_state",
        "training.checkpoints.trackable": "Trackable",
        "training.checkpoints.warm_start": "init_from_checkpoint",
        "training.summaries.event_files": "summary_iterator",
    },
)
