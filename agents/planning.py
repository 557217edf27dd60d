"""Planning at decision time: best-first search through a model, guided by Q."""

import heapq
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..specs import Array, Dynamics, Spec

# The search discounts by gamma to this power, as weighted A* inflates its heuristic. With the
# full discount every step of a good path ties, so noise in Q sends the search sideways.
_PATIENCE = 0.25


class _Node(NamedTuple):
    cost: float  # minus the estimated return, so that the heap's top is the best
    order: int  # breaks ties, oldest first
    first_action: int
    earned: float
    discount: float
    obs: Array | None  # None once the episode has ended


class _Search:
    """The frontier of one decision."""

    def __init__(self, root: Array) -> None:
        self.frontier = [_Node(0.0, 0, -1, 0.0, 1.0, root)]
        self.seen = {root.tobytes()}

    @property
    def open(self) -> bool:
        """False once the best path has ended, since nothing left promises more."""
        return bool(self.frontier) and self.frontier[0].obs is not None


def plan(
    spec: Spec,
    dynamics: Dynamics,
    q_values: Callable[[Array], Array],
    obs: Array,
    *,
    budget: int,
    gamma: float,
    rng: np.random.Generator,
) -> Array:
    """Returns, for each observation, the first action of the best path found.

    An expansion takes the most promising state and tries every action in it. A path is worth
    its rewards plus the greatest Q-value where it stops. States already seen are skipped.
    All the searches advance together, so each expansion is one batched call of the model.
    """
    searches, actions = [_Search(root) for root in obs], spec.num_actions
    order = itertools.count(1)
    for _ in range(budget):
        active = [search for search in searches if search.open]
        if not active:
            break
        parents = [heapq.heappop(search.frontier) for search in active]
        states = np.repeat(np.array([parent.obs for parent in parents]), actions, axis=0)
        outcome = dynamics.step(states, np.tile(np.arange(actions), len(active)), rng)
        values = np.where(outcome.terminated, 0, q_values(outcome.next_obs).max(axis=1)).tolist()
        rewards, ended = outcome.reward.tolist(), outcome.terminated.tolist()
        legal = spec.legal_actions(states[::actions]).ravel()
        possible = legal & (spec.valid(outcome.next_obs) | outcome.terminated)
        for row in np.flatnonzero(possible).tolist():
            search, parent, child = active[row // actions], parents[row // actions], None
            if not ended[row]:
                child = outcome.next_obs[row]
                if (key := child.tobytes()) in search.seen:
                    continue
                search.seen.add(key)
            earned = parent.earned + parent.discount * rewards[row]
            discount = parent.discount * gamma**_PATIENCE
            first = row % actions if parent.first_action < 0 else parent.first_action
            cost = -(earned + discount * values[row])
            heapq.heappush(
                search.frontier, _Node(cost, next(order), first, earned, discount, child)
            )
    greedy = q_values(obs).argmax(axis=1)  # for a search that ran out of states
    return np.array(
        [
            s.frontier[0].first_action if s.frontier else g
            for s, g in zip(searches, greedy, strict=True)
        ]
    )
