"""Fills an agent's replay with steps that others took, and judges a run that has no game."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..envs import Game
from ..envs.logged import steps as dataset
from ..errors import UsageError
from ..replay.buffer import Replay
from ..runtime import log
from ..specs import START, Array, Transitions
from ..store.checkpoints import Checkpoint
from .dqn import DQN
from .imagination import pessimism
from .imagination.trust import appraise

_HELD_OUT = 10  # one episode in so many, if there is no game to test on
_MOST_TESTED, _ROLLOUTS = 3000, 200


def fill(agent: DQN, game: Game, source: Checkpoint | None, beat: Callable[[], None]) -> None:
    """Gives it the replay of the run `source`, and then the run's dataset."""
    config, counters = agent.config, agent.counters
    rewards, successors = list[Array](), list[Array]()
    counters.logged_steps, agent.reads_logged = 0, True
    for steps in (_replay_of(source, game) if source else (), _dataset(game, held_out=False)):
        for chunk in steps:
            before, spec = agent.replay.added, agent.spec
            counters.logged_steps += chunk.size
            agent.observe(
                chunk._replace(obs=spec.state(chunk.obs), next_obs=spec.state(chunk.next_obs))
            )
            if agent.replay.added - before != chunk.size:
                raise UsageError("observe must store each logged step once")
            rewards.append(chunk.reward)
            successors.append(chunk.successor)
            beat()
    agent.reads_logged = False
    if config.pessimism and rewards:
        columns = np.concatenate(rewards), np.concatenate(successors)
        counters.worst_return = pessimism.worst_return(*columns, config.gamma)
    counters.learn_from = max(counters.real_steps, counters.learn_from - counters.logged_steps)


def test_model(agent: DQN, game: Game) -> dict[str, dict[str, float]]:
    held_out = _with_states(agent, _some(_dataset(game, held_out=True)))
    if not (agent.dynamics and held_out.size):
        return {}
    return {"held_out": appraise(agent.spec, agent.dynamics, held_out, np.random.default_rng(0))}


def estimate(agent: DQN, game: Game) -> dict[str, Any]:
    """Returns what the policy is expected to earn."""
    rng, spec = np.random.default_rng(0), agent.spec
    try:
        firsts = [game.encode(*_first(game, seed)) for seed in range(_ROLLOUTS)]
    except UsageError as error:  # the rows are out of order, so no start is known
        log.warning("the return cannot be estimated: %s", error)
        return {"q_value": None, "return": None}
    states, total = agent.to_states.first(np.concatenate(firsts)), 0.0
    q_value = float(agent.q_values(states).max(axis=1).mean())
    if not agent.dynamics:
        return {"q_value": q_value, "return": None}
    for _ in range(game.longest_episode() or 0):
        outcome = agent.dynamics.step(states, agent.greedy_actions(states), rng)
        total += float(outcome.reward.sum())
        if not len(states := outcome.next_obs[~outcome.terminated & spec.valid(outcome.next_obs)]):
            break
    return {"q_value": q_value, "return": total / _ROLLOUTS}


def _first(game: Game, seed: int) -> tuple[list[Any], list[Any] | None]:
    obs, info = game.make().reset(seed=seed)
    return [obs], [info["action_mask"]] if game.spec.masked else None


def _some(chunks: Iterator[Transitions]) -> list[Transitions]:
    found = []
    for chunk in chunks:
        found.append(chunk)
        if sum(each.size for each in found) >= _MOST_TESTED:
            break
    return found


def _with_states(agent: DQN, chunks: list[Transitions]) -> Transitions:
    spec, to_states = agent.spec, agent.to_states
    steps = Transitions.join([Transitions.empty(spec.observation), *chunks]).take(
        slice(_MOST_TESTED)
    )
    obs = spec.state(steps.obs)
    for row in range(steps.size if spec.memory else 0):
        goes_on = row and steps.successor[row - 1]
        action = np.array([steps.action[row - 1] if goes_on else START])
        obs[row] = to_states.following(obs[[row - 1]], action, steps.obs[[row]])[0]
    return steps._replace(obs=obs, next_obs=spec.state(steps.next_obs))


def _dataset(game: Game, *, held_out: bool) -> Iterator[Transitions]:
    """The second episode is the first to be held out."""
    episodes = 0
    for chunk in dataset.chunks(game) if game.config.dataset else ():
        over = chunk.terminated | chunk.truncated
        numbers, episodes = episodes + np.cumsum(over) - over, episodes + int(over.sum())
        own = chunk.take(((numbers % _HELD_OUT == 1) & (not game.is_playable)) == held_out)
        if own.size:
            yield own


def _replay_of(source: Checkpoint, game: Game) -> Iterator[Transitions]:
    with source.reading():
        state = source.under("replay/")
        replay = Replay(game.spec, max(len(state["action"]), 1), np.random.default_rng(), alpha=0)
        replay.restore(state)
    return replay.in_pieces()
