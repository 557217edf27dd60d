"""Every departure from the textbook. A new one is a file, a switch, and a line here."""

from ..models import class_scale, last_action, memory
from ..models.encoders import routes
from ..models.heads import action_gap, balancing, dueling, huber, layer_norm, squashing, value_bins
from ..models.world_models import ensemble
from ..replay import forgetting, n_step, priorities, surprise
from .exploration import novelty, optimism, persistence, planning, waiting
from .imagination import (
    pessimism,
    rearranging,
    rollout_epsilon,
    rollouts,
    thinning,
    trust,
    uncertainty_cut,
)
from .targets import agreement, clipping, conservative, double_q
from .training import averaging, lr_decay, normalization, real_finish, resets, weight_decay

PARTS = (
    *(memory.PART, last_action.PART, normalization.PART, class_scale.PART, routes.PART),
    *(balancing.PART, layer_norm.PART, dueling.PART),
    *(waiting.PART, persistence.PART, novelty.PART, optimism.PART, planning.PART),
    *(rearranging.PART, rollout_epsilon.PART, uncertainty_cut.PART, pessimism.PART),
    *(rollouts.PART, ensemble.PART, surprise.PART, thinning.PART, forgetting.PART),
    *(priorities.REAL, priorities.IMAGINED, trust.PART, real_finish.PART),
    *(n_step.PART, double_q.PART, clipping.FLOOR, clipping.CEILING, action_gap.PART),
    *(squashing.PART, value_bins.PART, huber.PART, conservative.PART, agreement.PART),
    *(weight_decay.PART, resets.PART, lr_decay.PART, averaging.PART),
)
"""In the order in which they act."""
