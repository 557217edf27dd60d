"""Turns a dataset into a game's stored steps, and refuses what does not fit that game."""

import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from ...errors import NonFiniteError, UsageError, require_finite
from ...specs import Array, Transitions
from ..game import Game
from ..observations import leaves
from .sources import Block, open_source

_CHUNK_BYTES = 2**20


class Facts(NamedTuple):
    steps: int
    episodes: int
    checksum: int


def check(game: Game, *, in_order: bool) -> Facts:
    """Reads the whole dataset. With `in_order`, each step must follow from the one before."""
    steps = episodes = checksum = 0
    for chunk in chunks(game, in_order=in_order):
        steps += chunk.size
        episodes += int((chunk.terminated | chunk.truncated).sum())
        for column in chunk:
            checksum = zlib.crc32(column.tobytes(), checksum)
    return Facts(steps, episodes, checksum)


def chunks(game: Game, *, in_order: bool = False) -> Iterator[Transitions]:
    """Yields every step. One that no other follows from is truncated, unless it is an ending."""
    waiting, rows = list[Transitions](), 0
    for block in _blocks(game):
        waiting, rows = [*waiting, block], rows + block.size
        if rows > 1 and rows * game.spec.nbytes >= _CHUNK_BYTES:
            steps = _linked(Transitions.join(waiting), in_order)
            waiting, rows = [steps.take(slice(-1, None))], 1  # which waits to see what follows
            yield steps.take(slice(-1))
    steps = _linked(Transitions.join(waiting), in_order)
    steps.truncated[-1] = not steps.terminated[-1]
    yield steps


def _linked(steps: Transitions, in_order: bool) -> Transitions:
    """A step's successor may be the next chunk's first."""
    over = (steps.terminated | steps.truncated)[:-1]
    follows = (steps.next_obs[:-1] == steps.obs[1:]).all(axis=tuple(range(1, steps.obs.ndim)))
    if in_order and not (over | follows).all():
        raise UsageError(
            "dataset: some observations are not the next_observations of the row before, though "
            "no episode ended there. A memory, last_action, and a simulator without a game need "
            "whole episodes in order: sort the rows, and mark each episode's end"
        )
    steps.truncated[:-1] |= ~over & ~follows
    steps.successor[:-1] = ~over & follows
    return steps


def _blocks(game: Game) -> Iterator[Transitions]:
    assert game.config.dataset
    source, episodes, into = open_source(game.config.dataset), 0, 0
    if not source.steps:
        raise UsageError(f"dataset: {game.config.dataset} has no steps")
    own = {"observations": game.observation_space, "actions": game.declared.actions}
    for (name, ours), theirs in zip(own.items(), source.declared or (), strict=False):
        _require_same(name, ours, theirs, game.config.game)
    for block in source.blocks():
        try:
            steps = _stored(game, block)
        except UsageError as error:
            raise _located(game, block, episodes, into) or error from None
        ends = np.flatnonzero(steps.terminated | steps.truncated)
        episodes += len(ends)
        into = steps.size - 1 - int(ends[-1]) if len(ends) else into + steps.size
        yield steps


def _require_same(name: str, ours: gym.Space[Any], theirs: gym.Space[Any], game: str) -> None:
    def form(leaf: Any) -> object:
        if isinstance(leaf, leaves.CATEGORICAL):
            return [ends.tolist() for ends in leaves.bounds(leaf)]
        return leaf.shape if isinstance(leaf, gym.spaces.Box) else "text"

    forms = [{p: form(x) for p, x in leaves.of_space(each).items()} for each in (ours, theirs)]
    if forms[0] != forms[1]:
        raise UsageError(
            f"dataset: its {name} are {theirs!s:.300}, and those of {game}, with this run's "
            f"wrappers, are {ours!s:.300}"
        )


def _located(game: Game, block: Block, episode: int, step: int) -> UsageError | None:
    """Returns the error of the first row that has one."""
    for row in range(len(block.rewards)):
        try:
            one = _stored(game, block.take(slice(row, row + 1)))
        except UsageError as error:
            return UsageError(f"dataset: episode {episode:,}, step {step:,}: {error}")
        over = one.terminated[0] or one.truncated[0]
        episode, step = (episode + 1, 0) if over else (episode, step + 1)
    return None


def _stored(game: Game, block: Block) -> Transitions:
    def read(name: str, convert: Callable[..., Array], *more: Any) -> Array:
        try:
            return convert(getattr(block, name), *more)
        except (UsageError, NonFiniteError) as error:
            said = str(error).replace(" from the environment", "")
            raise UsageError(f"{name}: {said}") from None

    def encoded(observations: Any, masks: Any) -> Array:
        if masks is None and game.mask.is_beside_observation:
            raise UsageError(
                f"{game.config.game} masks its actions, and these have no masks. Log them, as "
                "action_masks and next_action_masks or in Minari's infos, or give "
                "--action_mask none"
            )
        stored = game.encode(observations, masks)
        if not game.spec.valid(stored).all():
            raise UsageError(f"{game.config.game} has no such observation")
        return stored

    obs = read("observations", encoded, block.action_masks)
    action = read("actions", game.actions.numbers).astype(np.int32)
    if not game.spec.legal_actions(obs)[range(len(obs)), action].all():
        raise UsageError("actions: the mask forbids this one")
    reward = game.training_reward(read("rewards", _numbers))
    next_obs = read("next_observations", encoded, block.next_action_masks)
    terminated, truncated = read("terminations", _flags), read("truncations", _flags)
    unlinked = np.zeros(len(obs), np.int32)
    return Transitions(obs, action, reward, next_obs, terminated, truncated & ~terminated, unlinked)


def _numbers(column: Array) -> Array:
    if np.size(column) != len(column):
        raise UsageError(f"a step has one, and not {np.shape(column)[1:]}")
    with np.errstate(over="ignore"):
        numbers = np.ravel(column).astype(np.float32)
    require_finite(numbers, "them")
    return numbers


def _flags(column: Array) -> Array:
    if not np.isin(numbers := _numbers(column), (0, 1)).all():
        raise UsageError("each must be 0 or 1")
    return numbers.astype(bool)
