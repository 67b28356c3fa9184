"""`simulate`: steps every sample until it finishes."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, SupportsIndex

from eagle.plans.deploying import Plan
from eagle.plugins import wrapper_for
from eagle.simulation.calls import Simulation
from eagle.simulation.models import model_of
from eagle.simulation.results import SimResult
from hawk import Kernel
from hawk.arrays import structured
from hawk.errors import BadType
from hawk.running import split_options, switch
from hawk.system import untraced


class _Default:
    """An option that was not passed. A kernel's parameter of that name then keeps its own."""

    def __init__(self, meaning: object) -> None:
        self.meaning = meaning

    def __repr__(self) -> str:
        return repr(self.meaning)


# An option also takes Any, for a kernel may have a parameter of its name, and `**arrays` any name.
_NONE: Any = _Default(None)
_FALSE: Any = _Default(False)
_ZERO: Any = _Default(0)


@untraced
def simulate(
    model: Kernel | Plan | Sequence[Kernel | Plan],
    /,
    *args: object,
    max_steps: SupportsIndex | None = None,
    samples: int | Any | None = _NONE,
    first_sample: int | Any = _ZERO,
    inplace: bool | Any = _FALSE,
    progress: bool | Any | None = _NONE,
    record: bool | Any = _FALSE,
    refine_stop: bool | Any = _FALSE,
    resume: SimResult | Any | None = _NONE,
    save: str | Iterable[str] | Any | None = _NONE,
    save_every: int | Any | None = _NONE,
    **named: object,
) -> SimResult:
    """Steps each sample until it finishes, or has made `max_steps`.

    A sample finishes when a kernel assigns true to its `Terminated`. Where a kernel has a parameter
    with the name of an option after `max_steps`, the value goes to that parameter.

    Args:
        model: A kernel, a plan, or a list of them that make one step in order.
        *args: The kernel's arguments, as in a call but without the mask. State can start from a
            number, and starts at 0 if it is left out. A list takes no arguments by position.
        max_steps: The most steps that a sample may make. It must be given.
        samples: The number of samples, where no plane gives it.
        first_sample: The number of the first sample, for a shard of a larger ensemble.
        inplace: Whether to write the state to the arrays given. Otherwise no input changes.
        progress: Whether to show a bar. By default a terminal or notebook gets one after 2 seconds.
        record: Whether to keep the arguments, so that `eagle.diff` takes `result.record`.
        refine_stop: Whether to end the last step where the comparison that stops the sample becomes
            true. The state then has `stop_steps`, the fractional count, and derivatives see the
            stop move.
        resume: An earlier result to go on from. Its state replaces any that is passed.
        save: The planes that `save_every` keeps. By default it keeps all.
        save_every: Keeps the state after 0, k, 2k, ... steps in `result.saved`.
        **named: The kernel's arguments, by name.

    Returns:
        The last state of each sample, whether it finished, and how many steps it made.

    Examples:
        >>> import hawk
        >>> count = hawk.kernel('''
        ... def count(goal: Index, k: Mutable[Index], done: Terminated):
        ...     k += 1
        ...     done = k >= goal
        ... ''')
        >>> result = simulate(count, [2, 9], max_steps=5)
        >>> result.k, result.finished, result.status
        (array([2, 5]), array([ True, False]), 'max_steps')
    """
    step = model_of(model)
    signature, who = step.signature, step.signature.name
    if max_steps is None:
        raise BadType(f"{who}: simulate needs max_steps=, the most steps that a sample may make")
    if masks := step.masks.intersection(named):
        raise BadType(
            f"{who}: simulate keeps the mask {min(masks)!r}; leave it out, and read result.finished"
        )
    every = {
        "samples": samples,
        "first_sample": first_sample,
        "inplace": inplace,
        "progress": progress,
        "record": record,
        "refine_stop": refine_stop,
        "resume": resume,
        "save": save,
        "save_every": save_every,
    }
    named |= {name: value for name, value in every.items() if not isinstance(value, _Default)}
    named, options = split_options(signature, named, every)
    held = [slot.name for slot in step.state] if options.get("inplace") is True else ()
    parts = partial(structured.parts, who, signature.groups, held)
    given = step.seeds.taken({**signature.defaults, **signature.match(args, named, parts, every)})
    if "max_steps" not in given and "max_steps" in signature.names:
        raise BadType(
            f"{who}: simulate takes max_steps= for itself; pass the kernel's 'max_steps' by "
            "position, or rename it"
        )
    if "refine_stop" in options and switch(who, "refine_stop", options["refine_stop"]):
        step = step.refined
    call = Simulation(step, max_steps, given, options)
    wrapper = wrapper_for(call)
    result: SimResult = wrapper.wrap(call) if wrapper else call.answer(call.run())
    return result
