"""The evaluator scores snapshots on fixed held-out levels."""

import itertools
import time
from contextlib import closing

import numpy as np

from .. import seeds
from ..agents.dqn import DQN
from ..agents.exploration.epsilon_greedy import epsilon_greedy
from ..agents.imagination.accuracy import appraise
from ..agents.policy import Policy
from ..envs import Game, replays
from ..envs.collection import Collector, Level, Watch
from ..envs.scoring import Critic, Scorer, summarise
from ..envs.splits import VALIDATION
from ..settings import phases
from ..specs import Array, Episode, Transitions
from .env_generator import LevelSource
from .game_checks import steps_of_a_copy
from .messages import Score, Scores
from .notebook import Notebook

_MODEL_TEST_EPSILON = 0.3  # enough to try bad actions, and few enough to reach rewards
_MODEL_TEST_STEPS = 10  # for each of final_episodes, once the model has warmed up
_MODEL_TEST_WALK = 150  # steps for each environment, if there are more than usual
_MODEL_TEST_LEAST = 500  # or it would see only how episodes begin
_MODEL_TEST_MOST = 3000
_MODEL_TEST_PIECE = 100  # steps between notes, after a crash


class Evaluator:
    def __init__(
        self,
        game: Game,
        agent: DQN,
        source: LevelSource,
        watch: Watch,
        notebook: Notebook | None = None,
    ) -> None:
        self._notebook = notebook or Notebook()
        self._policy, self._source, self._watch = Policy(game, agent), source, watch
        self._game, self._config = game, agent.config
        self._spec, self._to_states = agent.spec, agent.to_states
        self._began = time.monotonic()
        self._enter(0)

    def _enter(self, phase: int) -> None:
        game, alone = self._game, self._config.envs_per_explorer == 1
        game.phase, splits = phase, game.splits | {VALIDATION: game.validation_split()}
        self._arguments = {name: game.phase_arguments | each for name, each in splits.items()}
        self._scorers = {
            name: Scorer(game, each, self._watch, alone=alone)
            for name, each in self._arguments.items()
        }
        self._levels: dict[tuple[str, int], list[Level]] = {}

    def get_ready(self) -> None:
        """Does ahead what the final evaluation would start with, while it has nothing to do."""
        config, agent, spec = self._config, self._policy.agent, self._spec
        most = min(config.final_episodes, config.envs_per_explorer)
        for split in self._game.splits if self._game.has_layouts and most > 1 else ():
            self._held_out(split, config.final_episodes)
            most = self._scorers[split].open(config.final_episodes)
        for rows in {1, min(most, 64), most}:
            DQN.q_values(agent, np.zeros((rows, *spec.shape), spec.dtype))
        if config.learns_model:
            blank = Transitions.empty(spec, 64)
            self._policy.dynamics.step(blank.obs, blank.action, np.random.default_rng(0))

    def work(self, task: Score) -> Scores:
        config, splits = self._config, self._game.splits
        count = config.final_episodes if task.final else config.eval_episodes
        plans, tests_model = config.plan_budget > 0, task.final and config.learns_model
        if (phase := phases.of_step(config.phases, task.step)) != self._game.phase:
            self.close()
            self._enter(phase)
        self._notebook.begin(task)
        validation = summarise(self._play(VALIDATION, config.eval_episodes))
        greedy = {split: self._play(split, count) for split in splits}
        planned = {s: self._play(s, count, config.plan_budget) for s in splits if plans}
        if task.final and self._game.may_keep_state and not self._notebook.failures:
            # The trial played at random, and a curriculum may wait for a policy that succeeds.
            steps, act = steps_of_a_copy(config), self._policy.scored()
            seconds = (time.monotonic() - self._began) / config.envs_per_explorer
            replays.require_unchanging(
                self._game, self._watch, steps, act, self._to_states, seconds
            )
        estimate, earned = np.array([(e.estimate, e.discounted) for e in greedy["train"]]).T
        named = self._game.achievements
        return Scores(
            greedy={split: summarise(episodes, named) for split, episodes in greedy.items()},
            planning={split: summarise(episodes, named) for split, episodes in planned.items()},
            model={split: self._test_model(split, task) for split in splits if tests_model},
            validation=validation["return"],
            validation_success=validation["success"],
            start_estimate=float(estimate.mean()),
            start_return=float(earned.mean()),
            levels_left_out=sum(count - len(episodes) for episodes in greedy.values()),
            validation_levels_left_out=config.eval_episodes - validation["episodes"],
            firsts={split: [e.first for e in episodes] for split, episodes in greedy.items()},
        )

    def close(self) -> None:
        for scorer in self._scorers.values():
            scorer.close()

    def _held_out(self, split: str, count: int) -> list[Level]:
        if (split, count) not in self._levels:
            level_seeds = seeds.evaluation_levels(
                self._config.eval_seed, count, validation=split == VALIDATION
            )
            levels = self._source.levels(self._arguments[split], iter(level_seeds))
            self._levels[split, count] = list(levels)
        return self._levels[split, count]

    def _play(self, split: str, count: int, budget: int = 0) -> list[Episode]:
        act, levels = self._policy.scored(budget), self._held_out(split, count)
        notebook, scorer = self._notebook, self._scorers[split]

        def note(level: int, episode: Episode) -> None:
            notebook.note((split, budget), (level, episode), episode.length)

        critic = Critic(self._policy.agent.q_values, self._config.gamma)
        # Before it uses several copies the scorer tries the game out, which could crash again.
        in_turn = notebook.failures and self._game.may_keep_state
        return scorer.play(
            act,
            levels,
            repeatable=not self._config.eval_epsilon,
            known=dict(notebook.read((split, budget))),
            ended=note,
            at_once=1 if in_turn else notebook.at_once(scorer.most),
            critic=critic if split == "train" else None,
            to_states=self._to_states,
        )

    def _test_model(self, split: str, task: Score) -> dict[str, float]:
        spec, count, rng = self._spec, self._config.final_episodes, np.random.default_rng(0)

        def act(obs: Array) -> Array:
            greedy = self._policy.greedy(obs)
            return epsilon_greedy(spec, obs, greedy, _MODEL_TEST_EPSILON, rng)

        notebook, topic = self._notebook, (split, "model")
        pieces = notebook.read(topic)
        levels = itertools.islice(itertools.cycle(self._held_out(split, count)), len(pieces), None)
        steps = max(_MODEL_TEST_STEPS * count * task.model_ready, _MODEL_TEST_LEAST)
        steps = min(steps, _MODEL_TEST_MOST)
        envs = min(count, self._config.envs_per_explorer)
        if self._game.has_layouts and envs > 1:  # its environments are light
            envs = max(envs, min(steps // _MODEL_TEST_WALK, 64))
        collector = Collector(
            self._game, envs, levels.__next__, self._arguments[split], self._watch, self._to_states
        )
        with closing(collector):
            while left := steps - sum(piece.size for piece in pieces):
                size = min(left, _MODEL_TEST_PIECE) if notebook.failures else left
                pieces.append(collector.collect(act, size, size)[0])
                notebook.note(topic, pieces[-1], size)
        return appraise(spec, self._policy.dynamics, Transitions.join(pieces), rng)
