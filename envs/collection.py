"""Steps real environments, and collects their transitions."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

import numpy as np

from ..errors import RunError, UsageError, require_finite
from ..runtime import warn_once
from ..specs import START, Array, Episode, States, Stream, Transitions
from . import tally
from .deadlines import Overdue, Watch
from .game import Arguments, Game
from .probes import as_reward
from .trails import Trail

__all__ = [
    "Act",
    "Collector",
    "Level",
    "Seen",
    "TrackedEnv",
    "Watch",
    "close_all",
    "encode",
]

Act = Callable[[Array], Array]
"""Maps a batch of an agent's states to actions."""
Level = dict[str, Any]
"""The arguments of an environment's `reset`."""
_MOST_STUCK_IN_A_ROW = 5


class Seen(NamedTuple):
    """One of the game's own observations, with the legal actions if the game masks any."""

    obs: Any
    legal: Array | None


class TrackedEnv:
    """One environment, and the totals of its current episode."""

    def __init__(self, game: Game, arguments: Arguments | None, watch: Watch | None = None) -> None:
        self._game, self._arguments, self._watch = game, arguments, watch or Watch()
        self._watch.beat()
        self._make()
        self.total_reward, self._length = 0.0, 0
        """In the game's own units, which `step` does not give if a wrapper normalizes them."""
        self.achieved: list[str] = []
        """In the last episode that ended."""

    def _make(self) -> None:
        self.env = self._game.make(self._arguments)
        self._tally, self._actions = tally.insert(self.env), self.env.action_space

    def reset(self, level: Level) -> Seen | None:
        """Starts an episode. Returns None, with a warning, for a level whose reset hangs."""
        watch, seed = self._watch, level.get("seed", -1)
        if seed in watch.stuck:
            return None
        self.total_reward, self._length = 0.0, 0
        watch.beat()
        watch.resetting(seed)
        try:
            with watch.deadline.enforced():
                obs, info = self.env.reset(**level)
        except Overdue:
            watch.beat()
            watch.leave_out(seed)
            with suppress(Exception):  # it was interrupted in the middle of something
                self.env.close()
            self._make()
            return None
        finally:
            watch.resetting(-1)
        if self._tally:
            self._tally.total = 0.0
        if self.env.action_space != self._actions:
            raise UsageError(
                f"this level's actions are {self.env.action_space}, but the game declared "
                f"{self._actions} when it was made: keep to one space, and give an action mask"
            )
        return self._seen(obs, info, over=False)

    def step(self, action: int) -> tuple[Seen, float, bool, Episode | None]:
        """Returns the observation, reward and termination, and the episode if it is over."""
        game = self._game
        self._watch.beat()
        obs, raw_reward, terminated, truncated, info = self.env.step(game.actions.own(action))
        reward, terminated = as_reward(raw_reward), bool(terminated)
        if not abs(reward) < 3e38:  # the limit of float32; NaN fails too
            require_finite(np.inf, f"a reward from the environment ({reward})")
        self.total_reward = self._tally.total if self._tally else self.total_reward + reward
        self._length += 1
        seen = self._seen(obs, info, over=terminated or bool(truncated))
        if not (terminated or truncated):
            return seen, reward, game.ends_return(info), None
        limit = game.config.max_episode_steps
        if limit and self._length < limit and not (terminated or game.config.wrappers):
            warn_once(
                "own limit",
                f"the game cut an episode itself, after {self._length:,} steps: max_episode_steps "
                f"({limit:,}) cannot lengthen its episodes",
            )
        self.achieved = [name for name in game.achievements if info["achievements"][name]]
        success = game.success(reward, terminated, info)
        return seen, reward, terminated, Episode(self.total_reward, self._length, success)

    def give_up(self) -> Episode:
        """Ends the episode as a failure."""
        return Episode(self.total_reward, self._length, False)

    def close(self) -> None:
        self.env.close()

    def _seen(self, obs: Any, info: dict[str, Any], *, over: bool) -> Seen:
        legal = self._game.mask.legal(self.env, obs, info)
        if not over and legal is not None and not legal.any():
            raise UsageError("the action mask allows no action, though the episode has not ended")
        return Seen(obs, legal)


def encode(game: Game, seen: Sequence[Seen]) -> Array:
    observations = [each.obs for each in seen]
    if not game.spec.masked:
        return game.encoding.encode(observations)
    everything = np.ones(game.spec.num_actions, bool)
    legal = [everything if each.legal is None else each.legal for each in seen]
    return game.encoding.encode(observations, np.array(legal))


def close_all(envs: list[TrackedEnv]) -> None:
    """Empties the list. One environment that fails to close does not keep the others open."""
    with ExitStack() as stack:
        while envs:
            stack.callback(envs.pop().close)


class Collector:
    """Steps its environments with one batched decision. Episodes run on between calls."""

    def __init__(
        self,
        game: Game,
        envs: int,
        next_level: Callable[[], Level],
        arguments: Arguments | None = None,
        watch: Watch | None = None,
        to_states: States | None = None,
    ) -> None:
        self._to_states = to_states or States(game.spec)
        self._game, self._count, self._next_level = game, envs, next_level
        self._arguments, self._watch = arguments, watch or Watch()
        self._envs: list[TrackedEnv] = []
        self._trails = [Trail(self._to_states) for _ in range(envs)]
        self._first = self._taken = self._number = 0
        self.between_episodes: Callable[[], None] = lambda: None
        """Called when an episode has ended, before the next reset. It may call `close`."""
        self.ended: Callable[[Array], None] = lambda envs: None
        """Is told the numbers of the environments whose episodes have just ended."""

    def close(self) -> None:
        """Closes the environments. Another `collect` makes new ones, and starts new episodes."""
        close_all(self._envs)

    def collect(self, act: Act, steps: int, max_episodes: int) -> tuple[Transitions, list[Episode]]:
        """Takes `steps` steps, or fewer if `max_episodes` episodes end first."""
        if not self._envs:  # any episodes that were under way are gone
            self._number = secrets.randbits(62)
        self._open()
        chunk = Transitions.empty(self._to_states.spec, steps)
        episodes: list[Episode] = []
        taken, envs = 0, self._count
        while taken < steps and len(episodes) < max_episodes:
            # A step ends at most one episode, so this many cannot overshoot either limit.
            count = min(envs, steps - taken, max_episodes - len(episodes))
            episodes += self._step(act, chunk.take(slice(taken, taken + count)))
            taken += count
        chunk = chunk.take(slice(taken))
        self._taken += taken
        # Environments take strict turns, so an episode's next step is `envs` places on.
        goes_on = ~(chunk.terminated | chunk.truncated) & (np.arange(taken) + envs < taken)
        chunk.successor[goes_on] = envs
        return chunk, episodes

    def first_observation(self) -> Seen:
        """Returns the start of the next level, for a caller that never collects."""
        if not self._envs:
            self._envs.append(TrackedEnv(self._game, self._arguments, self._watch))
        return self._start(self._envs[0])

    def stream(self, chunk: Transitions) -> Stream:
        """Says where the chunk that was last collected stands."""
        return Stream(self._number, self._taken - chunk.size, self._count)

    def _open(self) -> None:
        if not self._envs:
            for _ in range(self._count):
                self._envs.append(TrackedEnv(self._game, self._arguments, self._watch))
            self._obs = self._begin(np.arange(self._count))

    def _begin(self, places: Array) -> Array:
        return self._see(places, encode(self._game, [self._start(self._envs[i]) for i in places]))

    def _see(self, places: Array, obs: Array, actions: list[int] | None = None) -> Array:
        """Returns the states that follow the actions. Without any, memories begin afresh."""
        trails = [self._trails[i] for i in places.tolist()]
        for trail, action in zip(trails, actions or [START] * len(trails), strict=True):
            trail.took(action)
        return Trail.see_each(trails, obs)

    def _start(self, env: TrackedEnv) -> Seen:
        for _ in range(_MOST_STUCK_IN_A_ROW):
            if seen := env.reset(self._next_level()):
                return seen
        raise RunError(f"reset did not return for {_MOST_STUCK_IN_A_ROW} levels in a row")

    def _step(self, act: Act, steps: Transitions) -> list[Episode]:
        """Fills `steps` with one each from the environments whose turn it is."""
        turns = (self._first + np.arange(steps.size)) % self._count
        self._first = (int(turns[-1]) + 1) % self._count
        steps.obs[:] = self._obs[turns]
        steps.action[:] = act(steps.obs)
        actions = steps.action.tolist()
        results = [self._envs[i].step(a) for i, a in zip(turns.tolist(), actions, strict=True)]
        seen, rewards, terminated, endings = zip(*results, strict=True)
        # Encoded before any reset, since an environment may reuse its observation's array.
        obs = encode(self._game, seen)
        steps.next_obs[:] = self._obs[turns] = self._see(turns, obs, actions)
        steps.reward[:] = self._game.training_reward(np.array(rewards))
        steps.terminated[:] = terminated
        over = np.array([ending is not None for ending in endings])
        steps.truncated[:] = over & ~steps.terminated
        if (revived := steps.terminated & ~over).any():  # replay takes a life for an episode
            self._obs[turns[revived]] = self._see(turns[revived], obs[revived])
        if over.any():
            self.ended(turns[over])
            self.between_episodes()
            if self._envs:
                self._obs[turns[over]] = self._begin(turns[over])
            self._open()
        return [ending for ending in endings if ending]
