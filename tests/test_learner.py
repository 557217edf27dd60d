"""The learner's orchestration, with a fake agent and fake workers, in one process."""

import queue
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from dyna_dqn.agents import weights
from dyna_dqn.config import Config
from dyna_dqn.envs import open_game
from dyna_dqn.errors import RunError, UsageError
from dyna_dqn.mp.channels import Channels
from dyna_dqn.mp.context import workers
from dyna_dqn.mp.env_generator import LevelSource
from dyna_dqn.mp.explorer import Explorer
from dyna_dqn.mp.learner import Learner
from dyna_dqn.mp.messages import Chunk, Collect, Goodbye, Hello, Imagine, Reply, Score, Scores
from dyna_dqn.mp.worker_pool import WorkerPool
from dyna_dqn.specs import Episode, Outcome, Transitions, Weights
from dyna_dqn.store.checkpoints import CheckpointManager
from tests.agents import fake_learner

REAL, IMAGINED = 2, 1  # the fake workers mark their rows by reward


class PerfectModel:
    """Predicts the fake workers' real transitions."""

    def step(self, obs, action, rng):
        zeros = np.zeros(len(obs))
        return Outcome(obs + 1, zeros + REAL, zeros > 0, zeros)


class Rig:
    """Answers each order at once. `mishap(order, reply)` may return other messages to deliver."""

    def __init__(self, folder, mishap=lambda order, reply: [reply], resume=False, **settings):
        base = {"game": "CartPole-v1", "steps_stop": 1000, "learning_starts": 200, "n_step": 1}
        base |= {"size_chunk": 50, "size_batch": 8, "updates_per_step": 0.5, "updates_per_call": 4}
        base |= {"model_warmup": 20, "imagined_per_step": 2, "imagined_share": 0.25}
        base |= {"model_updates_per_step": 0.1, "rollouts_per_order": 10, "eval_every_steps": 400}
        config = Config(**base | {"real_finish": 0} | settings)
        self.game, self.saved, self._mishap = open_game(config), CheckpointManager(folder), mishap
        self.orders, self.steps_made, self.model_updates_at_first_rollout = [], 0, None
        self.channels = Channels.create(queue.Queue, workers(config))
        for name, role in workers(config).items():
            self.channels.orders[name] = SimpleNamespace(put=self._answer)
            self.channels.replies.put(Hello(name, role, 0))
        self.agent = fake_learner(self.game.spec, config, PerfectModel())
        if resume:
            weights.restore(self.agent, self.saved.newest())
        self.counters = self.agent.counters

    def run(self):
        Learner(self.game, self.agent, self.channels, self.saved, lambda: None).run()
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


def test_imagined_rows_reach_the_q_update_at_their_share(tmp_path):
    rig = Rig(tmp_path).run()
    last = rig.agent.q_update.batches[-1].reward
    assert last.shape == (4, 8)
    assert (last == IMAGINED).sum(axis=1).tolist() == [2] * 4


def test_the_model_trains_on_real_rows_only_and_warms_up_first(tmp_path):
    rig = Rig(tmp_path).run()
    assert {reward for rows in rig.agent.model_trainer.batches for reward in rows.reward} == {REAL}
    assert rig.model_updates_at_first_rollout >= 20


def test_priorities_are_updated_in_both_buffers(tmp_path):
    agent = Rig(tmp_path, prioritized_imagined=True).run().agent
    for buffer, error in ((agent.replay, 10 * REAL), (agent.imagined_replay, 10 * IMAGINED)):
        assert dict(buffer.state())["priorities"].max() == pytest.approx(error, abs=0.01)


def test_a_bonus_on_imagined_rewards_is_kept_whole(tmp_path):
    rig = Rig(tmp_path).run()
    rig.agent.observe_imagined(rig._rows(10, 1000), 0)
    assert rig.agent.imagined_replay.rewards.max() == 1000


def test_a_run_ends_on_real_steps_alone(tmp_path):
    """The share falls from step 600 to step 800. Updates begin at step 200."""
    rig = Rig(tmp_path, real_finish=0.4, imagined_share=1).run()
    shares = [(batch.reward == IMAGINED).mean() for batch in rig.agent.q_update.batches]
    assert shares[40] == 1 and shares[60] == 0.5 and shares[75:] == [0] * 25
    assert rig.counters.imagined_steps < 2 * (800 - 200)


def test_model_updates_thin_out_once_the_model_has_settled(tmp_path, monkeypatch):
    """0.4 a step for 200 steps, and then 0.4 * 200 / step, at each chunk's end."""
    step = PerfectModel.step
    monkeypatch.setattr(PerfectModel, "step", lambda self, obs, *rest: step(self, obs + 1, *rest))
    rig = Rig(tmp_path, model_updates_per_step=0.4, model_settles=200).run()
    expected = 80 + sum(50 * 80 / step for step in range(250, 1001, 50))
    assert rig.counters.model_updates == pytest.approx(expected, abs=2)


def test_dqn_gets_the_same_updates_and_batch_size_from_real_rows(tmp_path):
    dyna, dqn = Rig(tmp_path).run(), Rig(tmp_path, method="DQN").run()
    assert dyna.counters.updates == dqn.counters.updates == 400
    assert dqn.agent.q_update.batches[-1].reward.tolist() == [[REAL] * 8] * 4
    assert dqn.counters.imagined_steps == 0


def test_a_useless_model_leaves_the_batches_real(tmp_path, monkeypatch):
    def copy(self, obs, action, rng):
        return Outcome(obs, obs[:, 0] * 0 + REAL, action < 0, action * 0)

    monkeypatch.setattr(PerfectModel, "step", copy)
    rig = Rig(tmp_path).run()
    assert all((batch.reward == REAL).all() for batch in rig.agent.q_update.batches)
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
    assert rig.counters.dyna_env_steps == 1000 - len(rig.agent.replay) > 0


def test_every_row_arrives_once_through_repeats_and_restarts(tmp_path):
    def mishap(order, reply):
        if order.number % 11 == 3 and isinstance(order.task, Collect):
            return [Hello(order.worker, "explorer", order.epoch + 1), reply]  # too late
        return [reply, reply]

    rig = Rig(tmp_path, mishap).run()
    stored = dict(rig.agent.replay.state())["obs"][:, 0]
    assert rig.steps_made > len(stored) == len(set(stored)) == rig.counters.real_steps == 1000
    firsts = {(order.worker, order.epoch): order for order in reversed(rig.orders)}
    assert all(order.weights is not None for order in firsts.values())


def test_evaluations_include_the_final_weights_and_the_best_is_kept(tmp_path):
    rig = Rig(tmp_path, milestone_steps=500).run()
    scored = [order for order in rig.orders if isinstance(order.task, Score)]
    assert [order.task[:2] for order in scored] == [
        (0, False),
        (400, False),
        (800, False),
        (1000, True),
    ]
    assert scored[-1].weights.version == weights.version(rig.agent)
    assert rig.saved.find("best").counters["real_steps"] == 400
    assert rig.saved.milestone(500).exists()
    assert rig.saved.milestone(1000).exists()


def test_freq_eval_counts_episodes(tmp_path):
    orders = Rig(tmp_path, freq_eval=30).run().orders
    assert [o.task.step for o in orders if isinstance(o.task, Score)] == [0, 300, 600, 900, 1000]


def test_a_resume_restores_replay_counters_and_random_state(tmp_path):
    first = Rig(tmp_path).run()
    second = Rig(tmp_path, resume=True, steps_stop=2000)
    assert second.counters.updates == 400
    assert weights.meta(second.agent)["random_state"] == weights.meta(first.agent)["random_state"]
    np.testing.assert_equal(dict(second.agent.replay.state()), dict(first.agent.replay.state()))
    assert second.run().counters.updates == 900


def test_a_stopped_run_keeps_what_it_has_imagined(tmp_path):
    def stop_halfway(order, reply):
        first.channels.stop.value = first.counters.real_steps >= 500
        return [reply]

    first = Rig(tmp_path, stop_halfway)
    kept, restored = first.run().agent.imagined_replay, Rig(tmp_path, resume=True).agent
    assert len(kept) > 100
    np.testing.assert_equal(dict(restored.imagined_replay.state()), dict(kept.state()))


def test_a_resumed_explorer_counts_on_from_the_steps_in_replay(tmp_path):
    """Every stored step took action 0, so the least tried one is 1."""
    first = Rig(tmp_path, novelty=1).run()
    assert all(getattr(order.task, "visits", None) is None for order in first.orders)
    rig = Rig(tmp_path, resume=True, steps_stop=2000, novelty=1).run()
    (told,) = [o.task for o in rig.orders if getattr(o.task, "visits", None) is not None]
    assert told.visits[1].sum() == 1000

    actor = fake_learner(rig.game.spec, rig.agent.config)
    with closing(Explorer(rig.game, actor, LevelSource(rig.game, None), 0)) as explorer:
        explorer.collect(told._replace(steps=1, episodes=1, epsilon=1.0))
    seen = first.agent.replay.get(np.arange(100)).obs
    assert actor.ways_to_explore[-1].most_novel(seen, actor.rng).tolist() == [1] * 100


def test_without_saved_replay_there_is_a_pause_and_no_burst(tmp_path):
    Rig(tmp_path, save_replay=False).run()
    rig = Rig(tmp_path, resume=True, steps_stop=2000).run()
    assert len(rig.agent.replay) == 1000
    assert rig.counters.updates == 400 + (1000 - 200) / 2


def test_schedules_follow_the_limit_that_the_run_will_reach():
    settings = {"epsilon_share": 0.5, "epsilon_final": 0.2, "lr_final_share": 0.1}
    settings |= {"anneal_share": 0.75}
    config = Config(steps_stop=10**9, steps_max=1000, priority_beta=0.4, **settings)
    agent = fake_learner(open_game(config).spec, config)

    def after(steps):
        agent.count_steps(steps, 0)
        return [agent.counters.epsilon, agent.schedules.beta, agent.schedules.lr_factor]

    assert after(250)[0] == 1  # nothing has paid yet
    agent.counters.rewarded = True
    assert after(250) == pytest.approx([0.6, 0.8, 0.55])
    assert after(500) == pytest.approx([0.2, 1, 0.1])


@pytest.mark.parametrize(("final", "deltas"), [(None, [4, np.inf, np.inf]), (2, [2, 2, 2])])
def test_the_huber_loss_becomes_squared_error_unless_it_is_told_to_stay(final, deltas):
    config = Config(steps_stop=1000, anneal_share=0.5, huber_delta=2, huber_final=final)
    agent = fake_learner(open_game(config).spec, config)
    for delta in deltas:
        agent.count_steps(250, 0)
        assert agent.schedules.pace.huber_delta == pytest.approx(delta)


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


def test_an_evaluation_cut_off_by_a_stop_is_made_after_the_resume(tmp_path):
    def stop_while_scoring(order, reply):
        if isinstance(order.task, Score) and order.task.step:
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
            reply.result.transitions.terminated[-1] = True
        return [reply]

    with pytest.raises(RunError, match="reward of 2, outside return_min"):
        Rig(tmp_path, ending, return_max=0.5).run()


def test_each_priority_is_the_td_error_of_its_own_transition(tmp_path):
    def numbered(order, reply):
        if isinstance(order.task, Imagine):
            reply.result.transitions.obs[:, 0] = 5000 + 10 * order.number + np.arange(10)
        return [reply]

    rig = Rig(tmp_path, numbered)
    rig.agent.q_update.error = lambda batches: batches.obs[..., 0] + 7
    rig.run()
    seen = np.concatenate([batches.obs[..., 0].ravel() for batches in rig.agent.q_update.batches])
    for buffer in (rig.agent.replay, rig.agent.imagined_replay):
        numbers = buffer.get(np.arange(len(buffer))).obs[:, 0]
        trained = np.isin(numbers, seen)
        assert trained.sum() > 100
        assert buffer.priorities[trained] == pytest.approx(numbers[trained] + 7, abs=0.01)


def test_orders_carry_the_uncertainty_limit_and_the_models_readiness(tmp_path):
    tasks = [order.task for order in Rig(tmp_path, uncertainty_limit=0.125).run().orders]
    assert {task.uncertainty_limit for task in tasks if isinstance(task, Imagine)} == {0.125}
    ready = [task.model_ready for task in tasks if isinstance(task, Collect)]
    assert ready == sorted(ready) and not ready[0] and ready[-1]


def test_the_imagined_transitions_that_updates_used_are_counted(tmp_path):
    rig = Rig(tmp_path).run()
    used = sum((batches.reward == IMAGINED).sum() for batches in rig.agent.q_update.batches)
    assert rig.counters.imagined_used == used > 0


def test_an_observe_that_stores_nothing_fails_the_run(tmp_path):
    rig = Rig(tmp_path, method="DQN")
    rig.agent.observe = lambda transitions: None
    with pytest.raises(RunError, match="observe stored no step"):
        rig.run()


@pytest.mark.parametrize("hook", ["observe", "observe_imagined"])
def test_an_action_that_the_game_lacks_is_never_stored(tmp_path, hook):
    rig = Rig(tmp_path)
    (rows := rig._rows(10, REAL)).action[3] = 2
    with pytest.raises(UsageError, match=f"{hook} must .* actions from 0 to 1"):
        getattr(rig.agent, hook)(rows, *[0] * (hook != "observe"))
    assert len(rig.agent.replay) == len(rig.agent.imagined_replay) == 0


def test_nan_is_never_taken_for_the_best_value(tmp_path):
    agent = Rig(tmp_path).agent
    agent.q_values = lambda obs: np.array([[1, np.nan]])
    with pytest.raises(RunError, match="q_values gave NaN"):
        agent.greedy_actions(np.zeros((1, 4)))
