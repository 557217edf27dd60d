"""All that is asked of Optuna: the next trial's settings."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import optuna
from optuna import distributions
from optuna.trial import TrialState

from .ranges import Range
from .trials import Trial, ranks

RANDOM_TRIALS = 5
_REDRAWS = 50


def suggest(ranges: Mapping[str, Range], trials: Sequence[Trial]) -> dict[str, Any]:
    """Returns the next trial's settings. The same earlier trials always give the same answer."""
    seed = len(trials) * (_REDRAWS + 1)
    sampler: optuna.samplers.BaseSampler
    sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed)
    study, tried = _study(ranges, trials, sampler), [trial.params for trial in trials]
    for redraw in range(1, _REDRAWS + 1):  # among few choices, TPE would repeat its favourite
        drawn = study.ask(_distributions(ranges)).params
        params = {name: _value(each, drawn[name]) for name, each in ranges.items()}
        if params not in tried:
            break
        study.sampler = optuna.samplers.RandomSampler(seed + redraw)
    return params


def _study(
    ranges: Mapping[str, Range], trials: Sequence[Trial], sampler: optuna.samplers.BaseSampler
) -> optuna.Study:
    """TPE needs only the trials' order, in which pruned and failed ones have a place too."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="minimize", sampler=sampler)
    places = ranks(trials)
    for trial in trials:
        params = {name: _param(each, trial.params[name]) for name, each in ranges.items()}
        frozen = optuna.trial.create_trial(
            state=TrialState.COMPLETE if trial.number in places else TrialState.RUNNING,
            value=places.get(trial.number),
            params=params,
            distributions=_distributions(ranges),
        )
        study.add_trial(frozen)
    return study


def _distributions(ranges: Mapping[str, Range]) -> dict[str, distributions.BaseDistribution]:
    def of(each: Range) -> distributions.BaseDistribution:
        if each.kind == "choices":  # as JSON, since a choice may be a list
            return distributions.CategoricalDistribution([*map(json.dumps, each.values)])
        low, high = each.values
        if isinstance(low, int):
            return distributions.IntDistribution(low, high, log=each.kind == "log")
        return distributions.FloatDistribution(low, high, log=each.kind == "log")

    return {name: of(ranges[name]) for name in sorted(ranges)}


def _param(each: Range, value: Any) -> Any:
    return json.dumps(value) if each.kind == "choices" else value


def _value(each: Range, param: Any) -> Any:
    """Keeps a number to about a thousandth of its range, which is as a paper would give it."""
    if each.kind == "choices":
        return json.loads(param)
    low, high = each.values
    if isinstance(low, int):
        return param
    scale = min(param, high - low) if each.kind == "log" else high - low
    return min(max(round(param, 2 - math.floor(math.log10(scale))), low), high)
