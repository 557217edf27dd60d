"""Fills an agent's replay with steps that others took, and judges a run that has no game."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import numpy as np

from ..envs import Game
from ..envs.collection import Collector, encode
from ..envs.logged import steps as dataset
from ..envs.trails import Trail
from ..errors import UsageError
from ..replay.buffer import Replay
from ..runtime import log
from ..specs import START, Array, Transitions
from ..store.checkpoints import Checkpoint
from .dqn import DQN
from .imagination import pessimism
from .imagination.accuracy import appraise

_HELD_OUT = 10  # one episode in so many, if there is no game to test on
_MOST_TESTED, _ROLLOUTS = 3000, 200


def fill(agent: DQN, game: Game, source: Checkpoint | None, beat: Callable[[], None]) -> None:
    """Gives it the replay of the run `source`, and then the run's dataset."""
    config, counters = agent.config, agent.counters
    rewards, successors = list[Array](), list[Array]()
    counters.logged_steps, agent.reads_logged = 0, True
    for steps in (_replay_of(source, game) if source else (), _dataset(game, held_out=False)):
        for chunk in steps:
            before = agent.replay.added
            counters.logged_steps += chunk.size
            agent.familiarity.note(chunk.obs)
            agent.observe(agent.to_states.of_logged(chunk))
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
    if not agent.dynamics or not (chunks := _some(_dataset(game, held_out=True))):
        return {}
    held_out = _with_states(agent, Transitions.join(chunks).take(slice(_MOST_TESTED)))
    return {"held_out": appraise(agent.spec, agent.dynamics, held_out, np.random.default_rng(0))}


def estimate(agent: DQN, game: Game) -> dict[str, Any]:
    """Returns what the policy is expected to earn."""
    rng, spec = np.random.default_rng(0), agent.spec
    levels = ({"seed": seed} for seed in range(_ROLLOUTS))
    try:
        with closing(Collector(game, 1, levels.__next__)) as logged:
            firsts = encode(game, [logged.first_observation() for _ in range(_ROLLOUTS)])
    except UsageError as error:  # the rows are out of order, so no start is known
        log.warning("the return cannot be estimated: %s", error)
        return {"q_value": None, "return": None}
    trails = [Trail(agent.to_states) for _ in firsts]
    states, total = Trail.see_each(trails, firsts), 0.0
    q_value = float(agent.q_values(states).max(axis=1).mean())
    if not (agent.dynamics and agent.model_ready):
        return {"q_value": q_value, "return": None}
    for _ in range(game.longest_episode() or 0):
        outcome = agent.dynamics.step(states, actions := agent.greedy_actions(states), rng)
        total += float(outcome.reward.sum())
        for trail, action in zip(trails, actions.tolist(), strict=True):
            trail.took(action)
        goes_on = ~outcome.terminated & spec.valid(outcome.next_obs)
        if not (trails := [*itertools.compress(trails, goes_on)]):
            break
        states = Trail.see_each(trails, spec.observed(outcome.next_obs[goes_on]))
    return {"q_value": q_value, "return": total / _ROLLOUTS}


def _some(chunks: Iterator[Transitions]) -> list[Transitions]:
    found = []
    for chunk in chunks:
        found.append(chunk)
        if sum(each.size for each in found) >= _MOST_TESTED:
            break
    return found


def _with_states(agent: DQN, steps: Transitions) -> Transitions:
    found, trail = agent.spec.with_blank_memories(steps), Trail(agent.to_states)
    for row in range(steps.size if agent.spec.memory else 0):
        found.obs[row] = trail.see(steps.obs[[row]])[0]
        trail.took(int(steps.action[row]) if steps.successor[row] else START)
    return found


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
        spec = game.spec.in_replay_of(source.meta["config"])
        return map(spec.observed_steps, Replay.holding(spec, source.under("replay/")).in_pieces())
