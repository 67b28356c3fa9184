"""Philox4x32-10, of Salmon, Moraes, Dror and Shaw. Calls on one block share all their work.

Each word has a uint64 to itself, whose upper half is garbage until it is masked: a vector unit
multiplies such lanes in one instruction.
"""

from hawk.ir.meanings import PHILOX_BUMPS, PHILOX_FACTORS

_WORD = 0xFFFFFFFF


def _block(low: int, high: int, key: int) -> tuple[int, int, int, int]:
    """The four words of a 128-bit counter under a key."""
    a, b, c, d = low, low >> 32, high, high >> 32
    for i in range(10):
        first, second = (a & _WORD) * PHILOX_FACTORS[0], (c & _WORD) * PHILOX_FACTORS[1]
        a = second >> 32 ^ (b ^ key + i * PHILOX_BUMPS[0])
        c = first >> 32 ^ (d ^ (key >> 32) + i * PHILOX_BUMPS[1])
        b, d = second, first
    return a, b, c, d


def philox_low(low: int, high: int, key: int) -> int:
    """The block's first two words."""
    a, b, _, _ = _block(low, high, key)
    return a & _WORD | b << 32


def philox_high(low: int, high: int, key: int) -> int:
    """The block's last two words."""
    _, _, c, d = _block(low, high, key)
    return c & _WORD | d << 32
