"""LLVM's code generator. It imports only llvmlite, so that a process of its own starts quickly."""

import llvmlite.binding as llvm

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()

#: By default code may lie far from its constants, and takes two instructions to reach each.
NEAR = {"reloc": "pic", "codemodel": "small"}
#: llvmlite's memory manager reserves no room for a call to libm through a stub, and then aborts.
THROUGH_GOT = '\n!llvm.module.flags = !{!99}\n!99 = !{i32 7, !"RtLibUseGOT", i32 1}'


def machine(triple: str, name: str, features: str, is_compact: bool) -> llvm.TargetMachine:
    near = NEAR if is_compact else {}
    return llvm.Target.from_triple(triple).create_target_machine(
        name, features, opt=2, jit=True, **near
    )


def emit(text: str, target: tuple[str, str, str, bool], assembly: bool) -> bytes:
    triple, _, _, is_compact = target
    with llvm.create_context() as context, machine(*target) as emitter:
        header = f'target datalayout = "{emitter.target_data}"\ntarget triple = "{triple}"'
        with llvm.parse_assembly(f"{header}{THROUGH_GOT * is_compact}\n{text}", context) as module:
            module.verify()  # on bad input the code generator ends the process
            return bytes(
                emitter.emit_assembly(module).encode() if assembly else emitter.emit_object(module)
            )
