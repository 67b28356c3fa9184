"""Kernels, and `@hawk.kernel`, which makes one of a function."""

import functools
import reprlib
import sys
from collections.abc import Callable, Mapping
from types import FrameType, FunctionType
from typing import TYPE_CHECKING, Any, NoReturn, Self, overload

from hawk.declarations import Declaration, Structure
from hawk.definition import Definition, Differentiation, Lineage, Signature
from hawk.errors import BadType, can_call, missing_attribute
from hawk.groups import NO_GROUPS, Groups
from hawk.ir import Program, Role, parse, to_text
from hawk.running import Deployment
from hawk.system import handed
from hawk.system.cache import Binaries
from hawk.system.tracers import untraced

_IN_EAGLE = {
    "bind": "use eagle.deploy(kernel).bind(...)",
    "simulate": "use eagle.simulate(kernel, ...)",
}


class Kernel(Definition):
    """One sample's work, frozen when it was decorated. It pickles without its source.

    Attributes:
        program: Its IR, which `hawk.ir.to_text` prints.

    Examples:
        >>> kernel("def double(x: Scalar): return 2 * x")
        <Kernel double slots=1>
    """

    def __new__(cls, program: object = None, *_: object, **__: object) -> Self:
        if not isinstance(program, Program):
            raise BadType(
                "hawk.Kernel is not called; decorate a function with @hawk.kernel. What that, "
                "hawk.diff.vjp and hawk.diff.jvp give is a kernel already, so call or deploy it"
            )
        return super().__new__(cls)

    def __init__(
        self,
        program: Program,
        signature: Signature,
        binaries: Binaries | None = None,
        lineage: Lineage | None = None,
    ) -> None:
        super().__init__(program, signature, lineage)
        self.__name__ = signature.name
        self._deployment = Deployment(self)
        self._binaries = binaries

    @untraced
    def __call__(self, /, *args: object, **named: object) -> Any:
        """Launches it once over all the samples, which are the last axis of each array.

        It converts its inputs, writes the `Mutable` arrays that it is given in place, and starts
        the others at zero.

        Args:
            *args: Its arguments, by position.
            **named: Its arguments by name, and two options. `samples` is their number, where no
                plane has that axis, and `first_sample` the number of the first.

        Returns:
            What the body returns, else its one `Mutable`, else a dict of them.

        Examples:
            >>> kernel("def double(x: Scalar): return 2 * x")([1, 2])
            array([2., 4.])
        """
        return self._deployment.call(*self._deployment.match(args, named))

    if not TYPE_CHECKING:  # a checker would then take any name

        def __getattr__(self, name: str) -> NoReturn:
            remedy = _IN_EAGLE.get(name, "call it, or pass it to eagle.deploy or eagle.simulate")
            raise missing_attribute("a kernel", name, (), remedy)

    def __repr__(self) -> str:
        return f"<Kernel {self.__name__} slots={len(self._signature.slots)}>"

    def __reduce__(self) -> tuple[object, ...]:
        (original, steps), (_, _, positional, defaults, groups) = self._lineage, self._signature
        source = to_text(original) if original and steps else None
        state = {"__doc__": self.__doc__, "__name__": self.__name__, "_binaries": self._binaries}
        return _restore, (to_text(self.program), positional, defaults, source, steps, groups), state


def _restore(
    text: str,
    positional: tuple[str, ...],
    defaults: dict[str, object],
    original: str | None = None,
    steps: tuple[Differentiation, ...] = (),
    groups: Groups = NO_GROUPS,
) -> Kernel:
    program = parse(text)
    slots = tuple(slot for slot in program.slots if slot.role is not Role.RESULT)
    lineage = Lineage(parse(original) if original else None, steps) if steps else None
    return Kernel(
        program, Signature(program.name, slots, positional, defaults, groups), lineage=lineage
    )


@overload
def kernel(function: Callable[..., object] | str, /, *, contract: bool = True) -> Kernel: ...
@overload
def kernel(*, contract: bool = True) -> Callable[[Callable[..., object]], Kernel]: ...


def kernel(
    function: Callable[..., object] | str | None = None,
    /,
    *,
    contract: bool = True,
    **unknown: object,
) -> Kernel | Callable[[Callable[..., object]], Kernel]:
    """Makes a kernel of a function whose parameters are all declared.

    Globals and closures are read now.

    Args:
        function: The function or, where Python keeps no source, its text. A text is run, and its
            last function is the kernel. It sees the caller's names, the declarations, and the
            functions of `hawk.math`. A function of Numba's or of `lambdify` needs no declarations.
        contract: Whether a product and the sum around it round once, as an fma. Without that,
            arithmetic equals Python's bit for bit.
        **unknown: Any other option is refused, naming where it belongs.

    Returns:
        The kernel or, with no function, a decorator.

    Examples:
        >>> double = kernel("def double(x: Scalar): return 2 * x")
        >>> double([1, 2])
        array([2., 4.])
    """
    check_options("hawk.kernel", contract, unknown)
    if function is None:
        return functools.partial(kernel, contract=contract)
    if can_call(function) and not isinstance(function, Kernel) and not _is_handwritten(function):
        from hawk.library.adapters import as_kernel_function

        function = as_kernel_function(function)
    found = function_of("hawk.kernel", function, sys._getframe(1))
    return found if isinstance(found, Kernel) else translated(found, contract=contract)


def _is_handwritten(function: object) -> bool:
    """Whether it is a plain function, and none that SymPy has written."""
    return isinstance(function, FunctionType) and function.__code__.co_name != "_lambdifygenerated"


def run(loaded: Kernel, /, *args: object, **named: object) -> Any:
    """Launches a kernel once, just as calling it does.

    Args:
        loaded: A kernel from `hawk.load`, or any other.
        *args: Its arguments, by position.
        **named: Its arguments by name, and the options of a call.

    Returns:
        What the call returns.

    Examples:
        >>> run(kernel("def double(x: Scalar): return 2 * x"), [1, 2])
        array([2., 4.])
    """
    if not isinstance(loaded, Kernel):
        raise BadType(
            f"hawk.run: {reprlib.repr(loaded)} is not a kernel; pass what hawk.load(dir, name) "
            "or @hawk.kernel gives"
        )
    return loaded(*args, **named)


def check_options(who: str, contract: object, unknown: Mapping[str, object]) -> None:
    """Checks the options of a decorator that makes kernels."""
    if unknown:
        raise BadType(
            f"{who} has no option {next(iter(unknown))!r}, only contract; "
            "targets, cache_dir and scalar_type are options of eagle.deploy"
        )
    if not isinstance(contract, bool):
        raise BadType(f"{who}: contract is {contract!r}; give True or False")


def function_of(who: str, given: object, caller: FrameType) -> FunctionType | Kernel:
    """Gives the function that a decorator was given. A text is run among the caller's names."""
    if isinstance(given, str):
        from hawk.library.snippets import last_function

        given = last_function(given, {**caller.f_globals, **caller.f_locals})
    if not isinstance(given, FunctionType | Kernel):
        from hawk.library.adapters import python_of

        given = python_of(given)
    if not isinstance(given, FunctionType | Kernel):
        raise BadType(
            f"{who} takes a Python function or its source text, not {given!r}; "
            "write a def that calls it"
        )
    return given


def translated(
    function: FunctionType,
    *,
    contract: bool,
    vocabulary: Mapping[str, Declaration | Structure] = {},
    skips_finished: bool = True,
) -> Kernel:
    from hawk.library.translation import translate_kernel

    definition = translate_kernel(
        function, contract=contract, vocabulary=vocabulary, skips_finished=skips_finished
    )
    result = Kernel(definition.program, Signature.of(definition))
    result.__doc__ = function.__doc__
    return result


handed.make_kernel = kernel
