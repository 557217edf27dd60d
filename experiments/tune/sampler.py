"""All that is asked of Optuna: the next trial's settings, and which settings mattered."""

import json
import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import optuna
from optuna import distributions
from optuna.importance import PedAnovaImportanceEvaluator
from optuna.trial import TrialState

from .ranges import Range
from .trials import Trial, ranked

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


def importances(ranges: Mapping[str, Range], trials: Sequence[Trial]) -> dict[str, float]:
    """Returns each setting's share in what sets the best quarter of the trials apart."""
    evaluator = PedAnovaImportanceEvaluator(target_quantile=0.25, evaluate_on_local=False)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that it is experimental
        study = _study(ranges, trials, None)
        return optuna.importance.get_param_importances(study, evaluator=evaluator)


def _study(
    ranges: Mapping[str, Range],
    trials: Sequence[Trial],
    sampler: optuna.samplers.BaseSampler | None,
) -> optuna.Study:
    """Both uses need only the trials' order, in which pruned and failed ones have a place too."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="minimize", sampler=sampler)
    order = [(trial.state, trial.score) for trial in ranked(trials)]
    for trial in trials:
        running = trial.state == "running"
        params = {name: _param(each, trial.params[name]) for name, each in ranges.items()}
        frozen = optuna.trial.create_trial(
            state=TrialState.RUNNING if running else TrialState.COMPLETE,
            value=None if running else order.index((trial.state, trial.score)),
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
