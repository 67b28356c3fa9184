"""What the code generator needs to know of a CPU."""

from typing import NamedTuple


class Processor(NamedTuple):
    """A CPU by LLVM's names. `features` is a list such as "+avx2,-avx512f"."""

    triple: str
    name: str
    features: str = ""

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def is_arm(self) -> bool:
        return self.triple.startswith(("aarch64", "arm64"))

    @property
    def has_small_code_model(self) -> bool:
        """Whether llvmlite's own memory manager loads the code, in one piece with its constants."""
        return self.is_x86 and "linux" in self.triple

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def unit(self) -> str:
        """The name of its widest vector instructions."""
        if self.is_x86:
            units = {"avx512vl": "AVX-512", "avx2": "AVX2"}
            return next((unit for feature, unit in units.items() if self.has(feature)), "SSE2")
        return "NEON" if self.is_arm else "generic"

    def masks_accesses(self, bits: int) -> bool:
        """Whether one instruction loads or stores some lanes of a vector, and skips the others."""
        if bits < 32:
            return self.unit == "AVX-512" and self.has("avx512bw")
        return self.unit in ("AVX-512", "AVX2")

    def scatters(self, bits: int) -> bool:
        """Whether one instruction stores some lanes, each to its own address."""
        return self.unit == "AVX-512" and bits >= 32

    @property
    def vector_bits(self) -> int:
        # Where a CPU has no such vectors, LLVM splits ours into scalars.
        return {"AVX-512": 512, "AVX2": 256}.get(self.unit, 128)

    @property
    def registers(self) -> int:
        """How many vector registers it has."""
        return 16 if self.unit in ("AVX2", "SSE2") else 32
