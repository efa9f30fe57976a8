"""What a scenario can choose by name."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeAlias

from dynvcg.errors import InputError

# Values for settings that are left out: by kind, built-in name and setting.
Defaults: TypeAlias = Mapping[str, Mapping[str, Mapping[str, Any]]]


class Pluggable:
    """Base of each kind of class that a scenario chooses: strategy, mechanism, price rule...

    A class is built in when it is in one of the modules in `homes` and has a `name` of its own.
    The parameters of its constructor are its settings, checked against their annotations; one
    annotated with another kind is chosen by name in turn.
    """

    kind: ClassVar[str]  # as in messages; the entry-point group is "dynvcg.<kind>"
    homes: ClassVar[tuple[str, ...]]
    name: ClassVar[str]
    # The class that this name stands for if it is given a setting that only that class has.
    alternative: ClassVar["type[Pluggable] | None"] = None


@dataclass(frozen=True)
class Choice:
    """A class as the user named it, with its settings. No code is loaded yet."""

    target: str | type  # a built-in name, an entry point, file.py:Class, module:Class or a class
    settings: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, written: object) -> "Choice":
        """Read `"shade"`, `{name = "shade", factor = 0.8}`, a class or a Choice."""
        if isinstance(written, Choice):
            return written
        if isinstance(written, str | type):
            return cls(written)
        if isinstance(written, Mapping) and isinstance(written.get("name"), str | type):
            return cls(written["name"], {k: v for k, v in written.items() if k != "name"})
        raise InputError(
            "expected a name, a class (not an instance), or a table with `name` and its settings"
        )

    @property
    def name(self) -> str:
        return self.target if isinstance(self.target, str) else self.target.__name__

    @property
    def key(self) -> str:
        """The name as built-in classes spell theirs."""
        return self.name.strip().casefold().replace("_", "-")

    @property
    def label(self) -> str:
        """As tables show it: `shade(factor=0.8)`."""
        settings = ", ".join(f"{key}={value}" for key, value in self.settings.items())
        return f"{self.name}({settings})" if settings else self.name
