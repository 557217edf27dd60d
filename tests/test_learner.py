"""The learner's orchestration, with a fake agent and fake workers, in one process."""

import queue
from types import SimpleNamespace

import numpy as np
import pytest

from dyna_dqn.agents.schedules import Pacing
from dyna_dqn.config import Config
from dyna_dqn.envs import open_game
from dyna_dqn.errors import RunError
from dyna_dqn.mp import trainer as trainer_module
from dyna_dqn.mp.channels import Channels
from dyna_dqn.mp.context import workers
from dyna_dqn.mp.learner import Learner
from dyna_dqn.mp.messages import Chunk, Collect, Goodbye, Hello, Imagine, Reply, Score, Scores
from dyna_dqn.mp.worker_pool import WorkerPool
from dyna_dqn.specs import Episode, Outcome, Transitions, Weights
from dyna_dqn.store.checkpoints import CheckpointManager

REAL, IMAGINED = 1, 2  # the fake workers mark their rows by reward


class FakeVariable:
    shape, dtype = (1,), "float32"

    def numpy(self):
        return np.zeros(1, np.float32)

    def assign(self, value):
        pass


class FakeDQN:
    def __init__(self, spec, config):
        self.batches, self.policy = [], SimpleNamespace(weights=[FakeVariable()])

    def variables(self):
        return {"policy": self.policy.weights}

    def update(self, batches, lr, done):
        self.batches.append(batches)
        return 0.0, 10 * batches.reward


class FakeModel:
    """Predicts the fake workers' real rows perfectly."""

    def __init__(self, spec, config):
        self.batches, self.dynamics = [], self

    def variables(self):
        return {"model": [FakeVariable()]}

    def step(self, obs, action, rng):
        zeros = np.zeros(len(obs))
        return Outcome(obs + 1, zeros + REAL, zeros > 0, zeros)

    def update(self, rows, lr):
        self.batches.append(rows)
        return np.zeros(3)


class Rig:
    """Answers each order at once. `mishap(order, reply)` may return other messages to deliver."""

    def __init__(self, folder, mishap=lambda order, reply: [reply], resume=False, **settings):
        base = {"game": "CartPole-v1", "steps_stop": 1000, "learning_starts": 200, "n_step": 1}
        base |= {"size_chunk": 50, "size_batch": 8, "updates_per_step": 0.5, "updates_per_call": 4}
        base |= {"model_warmup": 20, "imagined_per_step": 2, "imagined_share": 0.25}
        base |= {"model_updates_per_step": 0.1, "rollouts_per_order": 10, "eval_every_steps": 400}
        config = Config(**base | settings)
        self.game, self.shelf, self._mishap = open_game(config), CheckpointManager(folder), mishap
        self.orders, self.steps_made, self.model_updates_at_first_rollout = [], 0, None
        self.channels = Channels.create(SimpleNamespace(Queue=queue.Queue), workers(config))
        for name, role in workers(config).items():
            self.channels.orders[name] = SimpleNamespace(put=self._answer)
            self.channels.replies.put(Hello(name, role, 0))
        self.trainer = trainer_module.Trainer(self.game.spec, config, 0)
        if resume:
            self.trainer.restore(self.shelf.newest())
        self.counters = self.trainer.pacing.counters

    def run(self):
        Learner(self.game, self.trainer, self.channels, self.shelf, lambda: None).run()
        return self

    def _rows(self, count, reward):
        rows = Transitions.empty(self.game.spec, count)
        rows.reward[:] = reward
        if reward == REAL:
            rows.obs[:, 0] = self.steps_made + np.arange(count)
            self.steps_made += count
        rows.next_obs[:] = rows.obs + 1
        return rows

    def _answer(self, order):
        self.orders.append(order)
        task = order.task
        if isinstance(task, Collect):
            episodes = [Episode(1, 10, None)] * min(task.episodes, task.steps // 10)
            result = Chunk(self._rows(task.steps, REAL), task.steps, episodes)
        elif isinstance(task, Imagine):
            if self.model_updates_at_first_rollout is None:
                self.model_updates_at_first_rollout = self.counters.model_updates
            result = Chunk(self._rows(10, IMAGINED), task.walk.steps if task.walk else 0, [])
        else:
            scores = {"train": {"success": None, "return": 0, "episodes": 1}}
            result = Scores(scores, {}, {}, validation=-abs(task.step - 400))
        for message in self._mishap(order, Reply(order.worker, order.number, result, 0.0)):
            self.channels.replies.put(message)


@pytest.fixture(autouse=True)
def fake_agent(monkeypatch):
    monkeypatch.setattr(trainer_module, "DQN", FakeDQN)
    monkeypatch.setattr(trainer_module, "ModelTrainer", FakeModel)


def test_imagined_rows_reach_the_q_update_at_their_share(tmp_path):
    rig = Rig(tmp_path).run()
    last = rig.trainer.dqn.batches[-1].reward
    assert last.shape == (4, 8)
    assert (last == IMAGINED).sum(axis=1).tolist() == [2] * 4


def test_the_model_trains_on_real_rows_only_and_warms_up_first(tmp_path):
    rig = Rig(tmp_path).run()
    assert {reward for rows in rig.trainer.model.batches for reward in rows.reward} == {REAL}
    assert rig.model_updates_at_first_rollout >= 20


def test_priorities_are_updated_in_both_buffers(tmp_path):
    trainer = Rig(tmp_path, prioritized_imagined=True).run().trainer
    for buffer, error in ((trainer.real, 10 * REAL), (trainer.imagined, 10 * IMAGINED)):
        assert dict(buffer.state())["priorities"].max() == pytest.approx(error, abs=0.01)


def test_dqn_gets_the_same_updates_and_batch_size_from_real_rows(tmp_path):
    dyna, dqn = Rig(tmp_path).run(), Rig(tmp_path, method="DQN").run()
    assert dyna.counters.updates == dqn.counters.updates == 400
    assert dqn.trainer.dqn.batches[-1].reward.tolist() == [[REAL] * 8] * 4
    assert dqn.counters.imagined_steps == 0


def test_a_useless_model_leaves_the_batches_real(tmp_path, monkeypatch):
    def copy(self, obs, action, rng):
        return Outcome(obs, obs[:, 0] * 0 + REAL, action < 0, action * 0)

    monkeypatch.setattr(FakeModel, "step", copy)
    rig = Rig(tmp_path).run()
    assert all((batch.reward == REAL).all() for batch in rig.trainer.dqn.batches)
    assert rig.counters.dropped_steps == rig.counters.imagined_steps > 0


@pytest.mark.parametrize("explorers", [2, 7])
def test_ratios_decide_the_experiment_whatever_the_number_of_explorers(tmp_path, explorers):
    counters = Rig(tmp_path, num_explorers=explorers, steps_stop=1016).run().counters
    assert (counters.real_steps, counters.updates) == (1016, 408)
    assert counters.imagined_steps == pytest.approx(2 * (1016 - 200), abs=10)


def test_the_first_limit_reached_stops_the_run(tmp_path):
    assert Rig(tmp_path, steps_max=333).run().counters.real_steps == 333
    assert Rig(tmp_path, episodes_max=17).run().counters.episodes == 17


def test_dyna_explorers_own_steps_count_as_real(tmp_path):
    rig = Rig(tmp_path, dyna_source="env").run()
    assert rig.counters.real_steps == 1000
    assert rig.counters.dyna_env_steps == 1000 - len(rig.trainer.real) > 0


def test_every_row_arrives_once_through_repeats_and_restarts(tmp_path):
    def mishap(order, reply):
        if order.number % 11 == 3 and isinstance(order.task, Collect):
            return [Hello(order.worker, "explorer", order.epoch + 1), reply]  # too late
        return [reply, reply]

    rig = Rig(tmp_path, mishap).run()
    stored = dict(rig.trainer.real.state())["obs"][:, 0]
    assert rig.steps_made > len(stored) == len(set(stored)) == rig.counters.real_steps == 1000
    firsts = {(order.worker, order.epoch): order for order in reversed(rig.orders)}
    assert all(order.weights is not None for order in firsts.values())


def test_evaluations_include_the_final_weights_and_the_best_is_kept(tmp_path):
    rig = Rig(tmp_path, milestone_steps=500).run()
    scored = [order for order in rig.orders if isinstance(order.task, Score)]
    assert [order.task for order in scored] == [(400, False), (800, False), (1000, True)]
    assert scored[-1].weights.version == rig.trainer.version
    assert rig.shelf.find("best").counters["real_steps"] == 400
    assert rig.shelf.milestone(500).exists()
    assert rig.shelf.milestone(1000).exists()


def test_freq_eval_counts_episodes(tmp_path):
    orders = Rig(tmp_path, freq_eval=30).run().orders
    assert [o.task.step for o in orders if isinstance(o.task, Score)] == [300, 600, 900, 1000]


def test_a_resume_restores_replay_counters_and_random_state(tmp_path):
    first = Rig(tmp_path).run()
    second = Rig(tmp_path, resume=True, steps_stop=2000)
    assert second.counters.updates == 400
    assert second.trainer.meta()["random_state"] == first.trainer.meta()["random_state"]
    np.testing.assert_equal(dict(second.trainer.real.state()), dict(first.trainer.real.state()))
    assert second.run().counters.updates == 900


def test_without_saved_replay_there_is_a_pause_and_no_burst(tmp_path):
    Rig(tmp_path, save_replay=False).run()
    rig = Rig(tmp_path, resume=True, steps_stop=2000).run()
    assert len(rig.trainer.real) == 1000
    assert rig.counters.updates == 400 + (1000 - 200) / 2


def test_schedules_follow_the_limit_that_the_run_will_reach():
    settings = {"epsilon_share": 0.5, "epsilon_final": 0.2, "lr_final_share": 0.1}
    pacing = Pacing(Config(steps_stop=10**9, steps_max=1000, priority_beta=0.4, **settings))
    pacing.count_real(250, 0)
    assert pacing.counters.epsilon == 1  # nothing has paid yet
    pacing.counters.rewarded = True
    pacing.count_real(250, 0)
    assert [pacing.counters.epsilon, pacing.beta, pacing.lr_factor] == pytest.approx(
        [0.6, 0.7, 0.55]
    )
    pacing.count_real(500, 0)
    assert [pacing.counters.epsilon, pacing.beta, pacing.lr_factor] == pytest.approx([0.2, 1, 0.1])


def test_a_leavers_orders_go_to_another_and_weights_are_sent_once():
    replies, sent = queue.Queue(), []
    pool = WorkerPool(replies, sent.append, in_order=False)

    def hear(message):
        replies.put(message)
        pool.listen()

    hear(Hello("a", "explorer", 0))
    for task in ("first", "second"):
        pool.submit("explorer", task, Weights(1, None, None))
    assert pool.room("explorer") == 0
    hear(Hello("b", "explorer", 0))
    hear(Goodbye("a"))
    assert [(order.worker, order.task, bool(order.weights)) for order in sent] == [
        *(("a", "first", True), ("a", "second", False)),
        *(("b", "first", True), ("b", "second", False)),
    ]


def test_only_real_rewards_are_favoured(tmp_path):
    """One row in ten is rewarded, in both buffers. An imagined reward may be a mistake."""

    def thin_out(order, reply):
        if isinstance(reply.result, Chunk):
            rows = reply.result.rows
            rows.action[:] = isinstance(order.task, Imagine)
            rows.reward[np.arange(rows.size) % 10 > 0] = 0
        return [reply]

    settings = {"prioritized_replay": 0, "prioritized_imagined": 0, "max_model_error": 1e9}
    batches = Rig(tmp_path, thin_out, rewarded_share=0.5, **settings).run().trainer.dqn.batches
    imagined = np.concatenate([batch.action for batch in batches]) == 1
    rewarded = np.concatenate([batch.reward for batch in batches]) > 0
    assert rewarded[~imagined].mean() == pytest.approx(0.55, abs=0.05)
    assert rewarded[imagined].mean() == pytest.approx(0.1, abs=0.05)


def test_an_evaluation_cut_off_by_a_stop_is_made_after_the_resume(tmp_path):
    def stop_while_scoring(order, reply):
        if isinstance(order.task, Score):
            first.channels.stop.value = 1
            return []
        return [reply]

    first = Rig(tmp_path, stop_while_scoring)
    first.run()
    orders = Rig(tmp_path, resume=True).run().orders
    scored = [order.task.step for order in orders if isinstance(order.task, Score)]
    assert scored == [first.counters.real_steps + 50, 800, 1000]


def test_a_reward_that_the_bounds_would_erase_stops_the_run(tmp_path):
    def ending(order, reply):
        if isinstance(order.task, Collect):
            reply.result.rows.terminated[-1] = True
        return [reply]

    with pytest.raises(RunError, match="reward of 1, outside return_min"):
        Rig(tmp_path, ending, return_max=0.5).run()
