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

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def unit(self) -> str:
        if self.is_x86:
            units = {"avx512vl": "AVX-512", "avx2": "AVX2"}
            return next((unit for feature, unit in units.items() if self.has(feature)), "SSE2")
        return "NEON" if self.is_arm else "generic"

    @property
    def vector_bits(self) -> int:
        # Where a CPU has no such vectors, LLVM splits ours into scalars.
        return {"AVX-512": 512, "AVX2": 256}.get(self.unit, 128)

    @property
    def registers(self) -> int:
        return 16 if self.unit in ("AVX2", "SSE2") else 32

    @property
    def has_mask_registers(self) -> bool:
        return self.unit == "AVX-512"
