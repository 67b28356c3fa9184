"""Turns LLVM text into PTX. A child process runs this file alone, with only llvmlite."""

import llvmlite.binding as llvm

llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()

_TRIPLE = "nvptx64-nvidia-cuda"


def emit(text: str, architecture: str, features: str) -> bytes:
    """The PTX of a module, for an architecture such as sm_75."""
    target = llvm.Target.from_triple(_TRIPLE)
    with (
        llvm.create_context() as context,
        target.create_target_machine(architecture, features, opt=2) as machine,
    ):
        # The layout must be in the text: parsed without it, an i64 is aligned to four bytes.
        header = f'target datalayout = "{machine.target_data}"\ntarget triple = "{_TRIPLE}"'
        with llvm.parse_assembly(f"{header}\n{text}", context) as module:
            module.verify()
            return bytes(machine.emit_assembly(module).encode())
