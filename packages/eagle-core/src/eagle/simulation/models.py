"""A kernel, a plan or a list of them, as one step with one signature."""

import itertools
from collections.abc import Sequence

from eagle.plans.deploying import Plan, require_kernel
from hawk import Kernel
from hawk.errors import BadValue
from hawk.running.deployment import Deployment
from hawk.running.steps import Step, simulation_step


class Model:
    """`signature` has the kernels' parameters, merged by name, and no mask."""

    def __init__(self, model: object) -> None:
        is_list = isinstance(model, list | tuple)
        self._given = [*model] if isinstance(model, list | tuple) else model
        members = list(map(_deployment, model if isinstance(model, list | tuple) else [model]))
        if not members:
            raise BadValue("eagle.simulate: the list of kernels is empty; give at least one")
        # The compiled code of a list stays with the member whose settings it follows.
        self.deployment = _leader(members)
        kernels, derived = tuple(member.kernel for member in members), self.deployment.derived
        if kernels not in derived:
            derived[kernels] = simulation_step(kernels)
        step: Step = derived[kernels]
        self.programs, self.masks = step.programs, step.masks
        self.signature = step.signature._replace(positional=()) if is_list else step.signature
        self.state = [slot for slot in self.signature.slots if slot.role.is_mutable]

    @classmethod
    def of(cls, model: object) -> "Model":
        """That of one kernel or plan is made once."""
        if not isinstance(model, Kernel | Plan):
            return cls(model)
        derived = Deployment.of(model).derived
        found: Model = derived.get("model") or derived.setdefault("model", cls(model))
        return found

    def __reduce__(self) -> tuple[object, ...]:
        return Model, (self._given,)


def _deployment(member: object) -> Deployment:
    return Deployment.of(member if isinstance(member, Plan) else require_kernel("simulate", member))


def _leader(members: Sequence[Deployment]) -> Deployment:
    """The member whose settings all follow: the first that has any."""
    decided = [m for m in members if m.settings.targets or m.settings.precision]
    for a, b in itertools.pairwise(decided):
        if a.settings.targets != b.settings.targets or a.settings.precision != b.settings.precision:
            raise BadValue(
                f"eagle.simulate: {a.kernel.program.name!r} and {b.kernel.program.name!r} differ "
                "in their targets or scalar_type; deploy the list in one call"
            )
    return (decided or [m for m in members if m.settings.cache.chosen] or members)[0]
