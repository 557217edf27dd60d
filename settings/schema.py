"""The settings that exist for a run: the built-in ones, and those that its plugins declare."""

from collections.abc import Iterable
from typing import Any, Self

from ..errors import UsageError, suggestion
from . import declared, values
from .groups import GROUPS

FIELDS = {name: each for group in GROUPS for name, each in values.declarations(group).items()}
"""The built-in settings."""
TEXTBOOK = {name: each.off for name, each in FIELDS.items() if each.off is not values.NO_SWITCH}
"""The switch of each built-in part, turned off."""
ADDED = frozenset(
    (
        *("inline", "eager", "wrappers", "frame_stack", "read_as", "action_mask", "atari_protocol"),
        *("normalize", "huber_delta", "novelty", "persistence", "size_ensemble", "eval_epsilon"),
        *("uncertainty_limit", "model_settles", "prioritized_model", "rearranged_starts"),
        *("huber_final", "cut_tolerance", "anneal_share", "gaussians", "real_finish"),
        *("epsilon_unrewarded", "preset", "double_q", "uncertainty_cut"),
        *("balance_inputs", "standardize_classes"),
        *("memory", "size_memory", "memory_episodes", "memory_window"),
        *("phases", "dataset", "offline_updates", "conservative", "pessimism", "init_parts"),
        *("conservative_least", "local_forgetting", "accept_edits", "reading", "reading_steps"),
        *("weight_decay", "resets", "routes", "last_action", "optimism"),
    )
)
"""The settings that the first release's config.yaml lacks. Each new setting belongs here."""
RETIRED = {
    "curiosity": "give its value to novelty",
    "detours": "leave it out",
    "rewarded_share": "leave it out",
    "thin_model_updates": "model_settles is its switch",
}
"""The settings of deleted parts, each with what to do."""
PLUGGABLE = ("method", "type_extractor", "world_model", "memory")
"""The settings that may name a class with settings of its own."""
_RESERVED = (
    *("config", "help", "version", "file", "seeds", "parallel", "executor", "dry_run"),  # flags
    *("family", "ablate", "settled", "remembers", "state_spec", "init_path", "takes_replay"),
    *(
        "given",
        "references",
        "wrapper_calls",
        "schema",
        "replace",
        "over",
        "as_dict",
        "from_stored",
        "progress",
        "step_limit",
    ),
    *("imagines", "learns_model", "dyna_explorers", "real_explorers", "lock_step", "in_process"),
)


def is_whole(names: Iterable[str]) -> bool:
    """Says whether these are the names in a run's config.yaml, of any release."""
    return {*names} >= FIELDS.keys() - ADDED


class Schema:
    def __init__(self, references: Iterable[str] = ()) -> None:
        self.plugins = {each: declared.describe(each) for each in dict.fromkeys(references)}
        self.own: dict[str, values.Declaration] = {}
        """The plugins' settings."""
        for plugin in self.plugins.values():
            for name in plugin.settings:
                if values.canonical(name) in (*FIELDS, *_RESERVED):
                    raise UsageError(
                        f"{plugin.reference}.Settings: dyna-dqn already has a {name}: "
                        "use that one, or choose another name"
                    )
            self.own |= {
                name: each for name, each in plugin.settings.items() if name not in self.own
            }
        self._spellings = {values.canonical(name): name for name in self.fields}

    @classmethod
    def named_in(cls, settings: Iterable[tuple[str, Any]]) -> Self:
        """Returns the schema with every plugin that some (name, value) pair names."""
        named = (
            FIELDS[values.canonical(key)].parse(raw)
            for key, raw in settings
            if values.canonical(key) in PLUGGABLE and (callable(raw) or ":" in str(raw))
        )
        return cls(named)

    @property
    def fields(self) -> dict[str, values.Declaration]:
        return FIELDS | self.own

    def find(self, key: str) -> values.Declaration | None:
        """Returns the setting that `key` names, with dashes or capitals or not."""
        name = self._spellings.get(values.canonical(key), "")
        return FIELDS.get(name) or self.own.get(name)

    def field(self, key: str) -> values.Declaration:
        """The same, but raises `UsageError` if there is none."""
        if not (field := self.find(key)):
            if step := RETIRED.get(values.canonical(key)):
                raise UsageError(f"the setting {key} is gone: {step}. See CHANGELOG.md")
            hint = suggestion(values.canonical(key), self.fields)
            raise UsageError(f"unknown setting {key!r}.{hint}")
        return field

    def current(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Takes the settings of deleted parts out of a stored run's. Others stay as they are."""
        gone = RETIRED.keys() - self.own.keys() if is_whole(settings) else ()
        return {name: value for name, value in settings.items() if name not in gone}

    def parse(self, key: str, raw: Any) -> tuple[str, Any]:
        """Returns one setting's own name and checked value."""
        field = self.field(key)
        return field.name, field.parse(raw)

    def imagines(self, method: str) -> bool:
        """Says whether a method has a model."""
        plugin = self.plugins.get(method)
        return bool(plugin.imagines) if plugin else method == "DQN_Dyna"

    def check_names_are_distinct(self) -> None:
        """Plugins of one run may share a setting only if they declare it alike."""
        for plugin in self.plugins.values():
            for name, each in plugin.settings.items():
                if each != self.own[name]:
                    raise UsageError(
                        f"{plugin.reference} and another of the run's plugins both declare "
                        f"{name}, and differently: rename one"
                    )
