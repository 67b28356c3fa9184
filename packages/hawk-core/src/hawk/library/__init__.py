"""The kernel language's library: what stands for `math`, NumPy and the builtins in a kernel.

`translation` is the way in, and `spellings` is what it hands to the front end. The other modules
hold handlers: functions that take the `Scalars` to write IR with, and then a call's arguments.
"""

from hawk.ir import Program, Type


def routines(name: str, type: Type) -> Program:
    """The IR of the routine that computes the operation `name` on operands of `type`."""
    # Imported only now, so that a stored kernel which needs no routine never loads the front end.
    from hawk.library.translation import translate_routine

    return translate_routine(name, type)
