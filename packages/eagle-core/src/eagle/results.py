"""What `simulate` returns."""

from dataclasses import dataclass
from typing import Literal

from hawk.errors import MissingAttribute, suggestion
from hawk.ir.types import Array


@dataclass(frozen=True, eq=False, repr=False)
class SimResult:
    """The end of a simulation. Each state plane is also an attribute, unless its name is taken."""

    #: The last value of each `Mutable`, by name.
    state: dict[str, Array]
    #: `(n,)`: whether each sample stopped by itself.
    finished: Array
    #: `(n,)`: how many steps each sample made, the one that finished it included.
    sample_steps: Array
    #: What a reverse pass would need. A run keeps none.
    record: None = None

    @property
    def n(self) -> int:
        """The number of samples."""
        return len(self.finished)

    @property
    def steps(self) -> int:
        """The most steps that any sample made."""
        return int(self.sample_steps.max(initial=0))

    @property
    def status(self) -> Literal["finished", "max_steps"]:
        """Whether every sample finished, or some ran to the cap."""
        return "finished" if self.finished.all() else "max_steps"

    def __getattr__(self, name: str) -> Array:
        state: dict[str, Array] = self.__dict__.get("state", {})
        if name not in state:
            hint = suggestion(name, [*state, *dir(type(self)), *self.__dict__])
            raise MissingAttribute(
                f"the result has no {name!r}{hint} (its state: {', '.join(state)})"
            )
        return state[name]

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self.state})

    def __repr__(self) -> str:
        return (
            f"<eagle.SimResult {self.status}: {int(self.finished.sum()):,} of {self.n:,} samples "
            f"finished within {self.steps:,} steps; state {', '.join(self.state) or 'none'}>"
        )
