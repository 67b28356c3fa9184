"""Keeps PTX clear of a fault in the assembler of CUDA 13.0, which that driver's JIT shares.

Where it finds late that a register always holds 2**31 - 1, it drops the sign of that number's
negation, and `a - b` becomes `a + b`. So whatever it would negate is first joined to a zero that it
cannot know. This is done in the text, because LLVM makes such instructions of its own.
"""

import re

_ZERO = ".const .align 8 .b8 unknown_zero[8];\n"
# A division subtracts its divisor, and one of 64 bits has a short way through one of 32.
_NEGATING = re.compile(
    r"^\t((?:(?:sub|neg|abs)\.s32|(?:div|rem)\.[su](?:32|64))\s[^;]*, )(%rd?\d+);$", re.MULTILINE
)


def shielded(ptx: str) -> str:
    """Hides from the assembler each register that an instruction negates."""

    def hidden(match: re.Match[str]) -> str:
        head, register = match.groups()
        bits = "b64" if register.startswith("%rd") else "b32"
        return (
            f"\t{{ .reg .{bits} hidden; ld.const.{bits} hidden, [unknown_zero]; "
            f"xor.{bits} hidden, hidden, {register}; {head}hidden; }}"
        )

    text, count = _NEGATING.subn(hidden, ptx)
    return text.replace(".address_size 64\n", f".address_size 64\n{_ZERO}", 1) if count else ptx
