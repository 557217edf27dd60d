"""The `evaluate` command: scores a checkpoint on fixed levels."""

import json
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ... import seeds
from ...errors import UsageError
from ...mp.progress import achievement_lines
from ...settings.flags import Parser
from ...settings.values import setting
from .. import markup
from ..saved_run import SavedRun, SavedRunSettings

DESCRIPTION = """\
Scores a checkpoint on fixed levels, with standard deviations and 95% intervals over episodes.
The same command gives the same answer. With --plan_budget, planning is scored as well.
The levels' seeds are held out from training, except those of Procgen's split `train`."""


@dataclass(frozen=True)
class EvaluateSettings(SavedRunSettings):
    """The evaluation."""

    episodes: int | None = setting(
        None, "levels a split; None is the run's final_episodes", least=1, most=seeds.LEVELS_PER_SET
    )
    json: bool = setting(False, "print JSON in place of a table")
    draw_model: str | None = setting(
        None, "draw the model's error by rollout depth, and its calibration, to this .png and .pdf"
    )


def main(arguments: Sequence[str]) -> int:
    parser = Parser("dyna-dqn evaluate", DESCRIPTION)
    parser.add_operand("run", "a run's folder, or a checkpoint file")
    parser.add_argument(
        "--splits",
        "--split",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="the splits to score (default: all, or train with --env_kwargs)",
    )
    parser.add_settings(EvaluateSettings)
    given = parser.read(arguments)
    run, splits = given.pop("run"), given.pop("splits")
    settings = EvaluateSettings(**given)
    with redirect_stdout(sys.stderr):  # an environment that prints must not spoil the JSON
        answer = evaluate(SavedRun(run, settings), splits, settings)
    print(json.dumps(answer, indent=2) if settings.json else _text(answer))
    return 0


def evaluate(
    saved: SavedRun, splits: Sequence[str] | None, settings: EvaluateSettings
) -> dict[str, Any]:
    """Returns the scores under the keys that summary.json uses."""
    from ...envs import replays
    from ...envs.deadlines import Watch
    from ...envs.familiarity import Familiarity
    from ...mp.game_checks import steps_of_a_copy
    from .scores import score

    saved.require_game()
    splits = splits or (["train"] if settings.env_kwargs else list(saved.game.splits))
    arguments = {split: saved.arguments(split) for split in splits}
    levels = saved.levels(settings.episodes or saved.config.final_episodes)
    if settings.draw_model:
        saved.require_model("draw_model")
        stem = _stem(settings.draw_model)
    policy = saved.load()
    if saved.game.may_keep_state:
        steps, to_states = steps_of_a_copy(saved.config), policy.agent.to_states
        watch = Watch(saved.config.stall_timeout)
        replays.require_unchanging(saved.game, watch, steps, policy.scored(), to_states)

    seen = Familiarity()
    with saved.checkpoint.reading():
        seen.restore(saved.checkpoint)

    def scores(budget: int) -> dict[str, Any]:
        return {name: score(policy, budget, own, levels, seen) for name, own in arguments.items()}

    answer = {
        "game": saved.config.game,
        "checkpoint": str(saved.checkpoint.path),
        "real_steps": saved.checkpoint.counters["real_steps"],
        "eval_seed": saved.eval_seed,
        "env_kwargs": settings.env_kwargs,
        "edited": saved.edited,
        "eval": scores(0),
    }
    if budget := settings.plan_budget:
        answer["eval_planning"] = {"budget": budget, "eval": scores(budget)}
    if settings.draw_model:
        from . import model_checks, model_figure

        answer["model_checks"] = checks = {
            split: model_checks.measure(policy, own, levels) for split, own in arguments.items()
        }
        answer["model_figure"] = str(model_figure.write(checks, stem))
    return answer


def _stem(name: str) -> Path:
    path = Path(name).expanduser()
    if path.is_dir() or not path.parent.is_dir():
        raise UsageError(f"draw_model: give a file's name in a folder that exists, not {path}")
    return path.with_suffix("") if path.suffix in (".png", ".pdf") else path


def _text(answer: Mapping[str, Any]) -> str:
    changed = f" with {json.dumps(answer['env_kwargs'])}" if answer["env_kwargs"] else ""
    changed += f", after edits to {', '.join(answer['edited'])}" if answer["edited"] else ""
    parts = [
        f"{answer['checkpoint']}: {answer['real_steps']:,} real steps\n",
        _table(f"{answer['game']}{changed}: greedy policy", answer["eval"]),
        *achievement_lines(answer["eval"]),
    ]
    if planning := answer.get("eval_planning"):
        title = f"{answer['game']}{changed}: planning with {planning['budget']} expansions"
        parts.append(_table(title, planning["eval"]))
    if figure := answer.get("model_figure"):
        parts.append(f"The model's errors are drawn in {figure}.")
    return "\n".join(parts).rstrip()


def _table(title: str, cards: Mapping[str, Any]) -> str:
    def number(value: float | None) -> str:
        return "-" if value is None else f"{value:.3f}"

    def estimate(card: Mapping[str, Any], name: str) -> str:
        ends = card[f"{name}_interval"]
        return number(card[name]) + (f" [{', '.join(map(number, ends))}]" if ends else "")

    def episodes(card: Mapping[str, Any]) -> str:
        hung = card["levels_left_out"]
        return str(card["episodes"]) + f" (!) {hung:,} more hung" * bool(hung)

    plain = {"return_std": "SD of return", "optimal_actions": "Optimal actions"}
    plain["seen"] = "Starts seen"
    header = ["Split", "Episodes", "Success", "Return", *plain.values()]
    rows = [
        [
            *(split, episodes(card), estimate(card, "success"), estimate(card, "return")),
            *(number(card[name]) for name in plain),
        ]
        for split, card in cards.items()
    ]
    return markup.markdown(markup.Table(title, header, rows, names=1))
