"""A kernel, a plan or a list of them, as one step with one signature."""

import itertools
from collections.abc import Sequence

from eagle.plans.deploying import Plan, require_kernel
from hawk.errors import BadValue
from hawk.running import Definition, Deployment, SeedParams, refined_step, simulation_step


class Model:
    """What `simulate` steps. `signature` has the kernels' parameters, merged, and no mask."""

    def __init__(
        self,
        deployment: Deployment,
        kernels: tuple[Definition, ...],
        is_list: bool,
        is_refined: bool = False,
    ) -> None:
        self.deployment, self._made_of = deployment, (deployment, kernels, is_list, is_refined)
        self.programs, signature, self.masks = (refined_step if is_refined else simulation_step)(
            kernels
        )
        self.signature = signature._replace(positional=()) if is_list else signature
        self.seeds = SeedParams(signature.slots, [kernel.program for kernel in kernels])
        self.state = [slot for slot in signature.slots if slot.role.is_mutable]
        #: The state that `refine_stop` has added: `stop_steps`, and any tangents of that.
        self.counts: set[str] = set()
        if is_refined:
            plain = deployment.once(Model, deployment, kernels, is_list)
            self.counts = {*signature.names} - {*plain.signature.names}

    @property
    def refined(self) -> "Model":
        """The model that stops within its last step."""
        return self.deployment.once(Model, *self._made_of[:3], True)

    def __reduce__(self) -> tuple[object, ...]:
        return Model, self._made_of


def model_of(model: object) -> Model:
    """Gives the model for `simulate`'s first argument. It is made and checked once."""
    if not isinstance(model, list | tuple):
        deployment = _deployment(model)
        return deployment.once(Model, deployment, (deployment.kernel,), False)
    if not model:
        raise BadValue("eagle.simulate: the list of kernels is empty; give at least one")
    members = [*map(_deployment, model)]
    # The compiled code of a list stays with the member whose settings it follows.
    leader = _leader(members)
    return leader.once(Model, leader, tuple(member.kernel for member in members), True)


def _deployment(member: object) -> Deployment:
    return Deployment.of(member if isinstance(member, Plan) else require_kernel("simulate", member))


def _leader(members: Sequence[Deployment]) -> Deployment:
    """Chooses the member whose settings all follow: the first that has any."""
    decided = [m for m in members if m.settings.targets or m.settings.precision]
    for a, b in itertools.pairwise(decided):
        if a.settings.targets != b.settings.targets or a.settings.precision != b.settings.precision:
            raise BadValue(
                f"eagle.simulate: {a.kernel.program.name!r} and {b.kernel.program.name!r} differ "
                "in their targets or scalar_type; deploy the list in one call"
            )
    return (decided or [m for m in members if m.settings.cache.chosen] or members)[0]
