"""`--preset textbook` against DQN and Dyna written out in NumPy, through whole runs."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from dyna_dqn import api
from dyna_dqn.agents.dqn import DQN
from dyna_dqn.agents.dyna import Dyna
from dyna_dqn.agents.training.q_update import QUpdate

LR, GAMMA, PERIOD, BATCH, STEPS = 1e-3, 0.9, 12, 16, 640


class Textbook:
    """A ReLU network, one-step targets from a frozen copy, squared error and Adam."""

    def __init__(self, weights):
        self.weights = [np.float64(each) for each in weights]
        self.frozen, self.updates = list(self.weights), 0
        self.m, self.v = ([0 * each for each in self.weights] for _ in range(2))

    @staticmethod
    def layers(weights, obs):
        found = [obs]
        for place in range(0, len(weights), 2):
            x = found[-1] @ weights[place] + weights[place + 1]
            found.append(x if place == len(weights) - 2 else np.maximum(x, 0))
        return found

    def update(self, obs, action, reward, next_obs, terminated):
        target = reward + GAMMA * ~terminated * self.layers(self.frozen, next_obs)[-1].max(axis=1)
        *inputs, q = self.layers(self.weights, obs)
        taken = np.eye(q.shape[1])[action]
        back, gradients = taken * (q - target[:, None]) / len(obs), []
        for x, kernel in zip(inputs[::-1], self.weights[-2::-2], strict=True):
            gradients[:0] = x.T @ back, back.sum(axis=0)
            back = back @ kernel.T * (x > 0)
        self.updates += 1
        rate = LR * np.sqrt(1 - 0.999**self.updates) / (1 - 0.9**self.updates)
        for i, gradient in enumerate(gradients):
            self.m[i] = 0.9 * self.m[i] + 0.1 * gradient
            self.v[i] = 0.999 * self.v[i] + 0.001 * gradient**2
            self.weights[i] = self.weights[i] - rate * self.m[i] / (np.sqrt(self.v[i]) + 1e-6)
        if self.updates % PERIOD == 0:
            self.frozen = list(self.weights)


def rows(steps):
    columns = steps.obs, steps.action, steps.reward, steps.next_obs, steps.terminated
    return list(zip(*columns, strict=True))


def key(obs, action, next_obs):
    return obs.tobytes(), int(action), next_obs.tobytes()


@pytest.fixture(scope="module", params=["DQN", "DQN_Dyna"])
def run(request, tmp_path_factory):
    """Trains on CartPole. The textbook is told which steps each batch has, and nothing else."""
    seen = SimpleNamespace(real=[], imagined=[], ages=[], shares=[], gaps=[], choices=[], book=None)
    stored = {}

    def after(owner, name, note):
        original = getattr(owner, name)

        def wrapper(self, *arguments):
            note(self, result := original(self, *arguments), *arguments)
            return result

        patch.setattr(owner, name, wrapper)

    def observed(agent, _, steps):
        seen.agent, seen.book = agent, seen.book or Textbook(agent.online.get_weights())
        for row in rows(steps):
            stored[key(*row[:2], row[3])] = row, len(seen.real)
            seen.real.append(row)

    def imagined(_agent, _, steps, dropped):
        seen.imagined += rows(steps)
        stored.update((key(*row[:2], row[3]), (row, None)) for row in rows(steps))
        assert not dropped

    def updated(_update, _, batches, *pace):
        for batch in zip(batches.obs, batches.action, batches.next_obs, strict=True):
            drawn, places = zip(
                *(stored[key(*row)] for row in zip(*batch, strict=True)), strict=True
            )
            seen.ages += [(p + 0.5) / len(seen.real) for p in places if p is not None]
            seen.shares += [places.count(None) / BATCH] * bool(seen.imagined)
            seen.book.update(*map(np.array, zip(*drawn, strict=True)))
        for network in (seen.agent.online, seen.agent.policy):
            pairs = zip(network.get_weights(), seen.book.weights, strict=True)
            seen.gaps.append(max(np.abs(ours - theirs).max() for ours, theirs in pairs))

    def chosen(agent, actions, obs, epsilon):
        seen.choices += [(epsilon, x) for x in actions != agent.q_values(obs).argmax(axis=1)]

    settings = {"game": "CartPole-v1", "preset": "textbook", "method": request.param}
    settings |= {"lr": LR, "gamma": GAMMA, "target_every": PERIOD, "size_batch": BATCH}
    settings |= {"steps_stop": STEPS, "learning_starts": 128, "updates_per_call": 4}
    settings |= {"size_hidden": 8, "size_chunk": 32, "eval_episodes": 1, "final_episodes": 1}
    if request.param == "DQN_Dyna":
        settings |= {"model_warmup": 32, "size_model": 8, "imagined_per_step": 2}
    with pytest.MonkeyPatch.context() as patch:
        after(DQN, "observe", observed)
        after(DQN, "choose_actions", chosen)
        after(Dyna, "observe_imagined", imagined)
        after(QUpdate, "__call__", updated)
        logdir = tmp_path_factory.mktemp("textbook")
        seen.folder = api.train(settings | {"inline": True, "logdir": logdir}).folder
    return seen


def test_every_update_is_the_textbooks(run):
    assert run.book.updates == (STEPS - 128) / 2
    assert max(run.gaps) < 1e-5
    assert np.abs(run.book.weights[-1]).max() > 0.1  # from 0


def test_replay_is_uniform(run):
    assert stats.kstest(run.ages, "uniform").pvalue > 0.001


def test_acting_is_epsilon_greedy(run):
    epsilon, departed = np.transpose(run.choices)
    assert len(epsilon) == STEPS and (np.diff(epsilon) <= 0).all()
    assert (epsilon[0], epsilon[-1]) == (1, 0.05)
    chance = epsilon / 2  # of two actions
    assert abs(departed.sum() - chance.sum()) < 3 * np.sqrt(chance @ (1 - chance))


def test_only_dyna_imagines_and_then_single_steps_from_real_observations(run):
    if not run.agent.imagines:
        assert not run.imagined and not run.agent.counters.model_updates
        return
    assert {row[0].tobytes() for row in run.imagined} <= {row[0].tobytes() for row in run.real}
    assert set(run.shares) == {0.5} and len(run.imagined) > STEPS
    assert run.agent.counters.model_updates == STEPS / 2


def test_the_runs_folder_says_that_it_has_no_part(run):
    text = (run.folder / "algorithm.md").read_text()
    assert "None: this is the textbook's algorithm." in text and "  + " not in text
