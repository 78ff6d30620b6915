"""Turns the method names and settings that a user gave into the algorithms to run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from unskew.data.encoded import nothing_usable
from unskew.engine.runner import Runner
from unskew.errors import InputError, unknown_name
from unskew.methods import DEFAULT, MethodConfig, algorithm_names, load_method, method_names
from unskew.tasks.task import Task
from unskew.training.data import TrainData

# A comparison runs the likeliest winners first, so that a time limit cuts the other methods.
_LIKELIEST = ("low-rank", "adapter", "pcgu", "steer")


@dataclass(frozen=True)
class MethodRequest:
    names: Sequence[str]
    """No names means the default method and all other methods that suit the model."""
    settings: Mapping[str, Any]
    """A key is a setting such as `steps`, or one method's setting such as `adapter.steps`."""

    @classmethod
    def of(cls, names: Sequence[str], settings: Mapping[str, Any], top: int | None = None) -> Self:
        request = cls([name.replace("_", "-") for name in names], settings)
        for name in request.names:
            if name not in method_names():
                raise unknown_name("method", name, method_names())
        if top is None:
            return request
        if not request.locates:
            raise InputError(f"{names[0]} does not edit the top sites. Leave --top out.")
        return cls(request.names, {**settings, "top": top})

    @property
    def locates(self) -> bool:
        """Whether the methods edit the top heads or neurons. No default method does."""
        return all(name != DEFAULT and load_method(name).locates for name in self.names)

    def require_task(self, task: Task) -> None:
        """Refuses a method that no data could make suit the task, as building data takes long."""
        for name in self.names:
            if name != DEFAULT:
                task.require(load_method(name).needs, name)

    def resolve(
        self, task: Task, data: TrainData, defaults: Sequence[str], runner: Runner | None = None
    ) -> list[MethodConfig]:
        """The algorithms with their settings. A setting that none of them reads is refused.

        `defaults` are the scenario's default methods, best first. Without a `runner`, the model
        is judged by its configuration alone. Settings never affect which algorithms are chosen.
        """
        everything = dict.fromkeys((*defaults, *_LIKELIEST, *algorithm_names()))
        suited = [name for name in everything if _suits(name, task, data, runner)]
        default = next((name for name in defaults if name in suited), defaults[-1])
        asked = self.names or (DEFAULT, *suited)
        names = list(dict.fromkeys(default if name == DEFAULT else name for name in asked))
        entries = list(self._entries(names, default))
        configs = {}
        for name in names:
            own = {_field(name, key): value for owners, key, value in entries if name in owners}
            configs[name] = MethodConfig.of(name, **{k: v for k, v in own.items() if k})
        if len(names) == 1:
            require_suited(configs[names[0]], task, data)
        for owners, key, _ in entries:
            _require_read(key, [configs[name] for name in owners], suited, task, data)
        return list(configs.values())

    def _entries(
        self, names: Sequence[str], default: str
    ) -> Iterator[tuple[Sequence[str], str, Any]]:
        """Every setting with the methods it is meant for. A method's own settings come last."""
        by_owner: list[tuple[str, Mapping[str, Any]]] = []
        for key, value in self.settings.items():
            owner, dot, name = key.partition(".")
            if dot or isinstance(value, Mapping):
                by_owner.append((owner.replace("_", "-"), {name: value} if dot else value))
            else:
                yield names, key, value
        for owner, values in by_owner:
            if (name := default if owner == DEFAULT else owner) not in names:
                raise InputError(f"There are settings for {owner}, which --methods lacks. Add it.")
            yield from (([name], key, value) for key, value in values.items())


def require_suited(config: MethodConfig, task: Task, data: TrainData) -> None:
    name, method = config.name, config.method
    task.require(method.needs, name)
    task.spec.require_sites(method.level, name)
    uses_corpus = method.uses_corpus(config.settings, task)
    if not (uses_corpus or data.preference or data.invariance):
        raise nothing_usable(data.source, data.left_out, "probe")
    if not method.in_scope(task, data):
        raise InputError(f"{name} is only for {method.scope}. Use --method {DEFAULT}.")
    method.check(task, data, config.settings.with_defaults(task, data))
    if not (uses_corpus or data.preference or method.takes_invariance):
        raise InputError(
            f"{data.source} holds only prompts, and {name} needs probes: pairs whose sides "
            "should be equally likely. Give some, or use another --method."
        )


def _suits(name: str, task: Task, data: TrainData, runner: Runner | None) -> bool:
    try:
        require_suited(config := MethodConfig.of(name), task, data)
    except InputError:
        return False
    return config.method.suits_model(task, runner)


def _field(method: str, key: str) -> str:
    """The method's name for a setting, which may be given by an alias. Empty if it has none."""
    for name, field in load_method(method).settings.model_fields.items():
        if key in getattr(field.validation_alias, "choices", [name]):
            return name
    return ""


def _require_read(
    key: str, owners: Sequence[MethodConfig], suited: Sequence[str], task: Task, data: TrainData
) -> None:
    def why_unread(config: MethodConfig) -> str | None:
        if not (field := _field(config.name, key)):
            return ""
        return config.settings.with_defaults(task, data).unread(task, data).get(field)

    if None in (reasons := list(map(why_unread, owners))):
        return
    who = " or ".join(config.name for config in owners)
    if not any(_field(name, key) for name in algorithm_names()):
        known = {field for config in owners for field in config.method.settings.model_fields}
        raise unknown_name(f"setting of {who}", key, sorted(known))
    because = next((f", because {reason}" for reason in reasons if reason), "")
    readers = [name for name in suited if why_unread(MethodConfig.of(name)) is None]
    remedy = f", or use a method that reads it: --method {', '.join(readers)}" if readers else ""
    raise InputError(f"The setting {key} is not read by {who}{because}. Leave it out{remedy}.")
