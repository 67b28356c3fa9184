"""Turns LLVM text into machine code. A child process runs this file alone, with only llvmlite."""

import llvmlite.binding as llvm

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()

#: By default code may lie far from its constants, and takes two instructions to reach each.
NEAR = {"reloc": "pic", "codemodel": "small"}
#: llvmlite's memory manager reserves no room for a call to libm through a stub, and then aborts.
THROUGH_GOT = '\n!llvm.module.flags = !{!99}\n!99 = !{i32 7, !"RtLibUseGOT", i32 1}'


def target_machine(triple: str, name: str, features: str, is_small: bool) -> llvm.TargetMachine:
    """LLVM's code generator for a processor, with the small code model if `is_small`."""
    near = NEAR if is_small else {}
    target = llvm.Target.from_triple(triple)
    return target.create_target_machine(name, features, opt=2, jit=True, **near)


def emit(text: str, target: tuple[str, str, str, bool], assembly: bool) -> bytes:
    """An object file, or its assembly, for the arguments of `target_machine`."""
    triple, _, _, is_small = target
    with llvm.create_context() as context, target_machine(*target) as generator:
        header = f'target datalayout = "{generator.target_data}"\ntarget triple = "{triple}"'
        flags = THROUGH_GOT if is_small else ""
        with llvm.parse_assembly(f"{header}{flags}\n{text}", context) as module:
            module.verify()  # on bad input the code generator ends the process
            if assembly:
                return bytes(generator.emit_assembly(module).encode())
            return bytes(generator.emit_object(module))
