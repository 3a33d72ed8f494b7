"""One object file, for any machine that LLVM knows, with the interface and its stored data."""

from typing import Any, NamedTuple

from llvmlite import binding, ir
from numba import types

from rtvq.codec.preset import Preset
from rtvq.export.interface import FUNCTIONS
from rtvq.export.stored import stored_bytes
from rtvq.native.memory import CACHE_LINE
from rtvq.native.pipeline import portable_code

SYMBOLS = {f"rtvq_{kernel.__name__}": kernel for kernel in FUNCTIONS}

_WORD, _POINTER = ir.IntType(64), ir.IntType(8).as_pointer()


class Machine(NamedTuple):
    triple: str
    cpu: str
    features: str = ""

    def __str__(self) -> str:
        return f"{self.triple} ({self.cpu})"


def compile_object(preset: Preset, machine: Machine) -> bytes:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    relocation = "static" if machine.triple.startswith("wasm") else "pic"
    target = binding.Target.from_triple(machine.triple).create_target_machine(
        machine.cpu, machine.features, opt=3, reloc=relocation, codemodel="small"
    )
    module = _whole_module(preset, 8 * _POINTER.get_abi_size(target.target_data))
    module.triple, module.data_layout = machine.triple, str(target.target_data)
    for value in module.global_variables:
        value.linkage = binding.Linkage.internal
    options = binding.create_pipeline_tuning_options(speed_level=3)
    builder = binding.create_pass_builder(target, options)
    builder.getModulePassManager().run(module, builder)
    for function in module.functions:  # only now, or LLVM would inline them as the package does not
        if not (function.is_declaration or function.name in SYMBOLS):
            function.linkage = binding.Linkage.internal
    return bytes(target.emit_object(module))


def _whole_module(preset: Preset, pointer_bits: int) -> Any:
    front, data = ir.Module("rtvq"), bytearray(stored_bytes(preset))
    front.triple = binding.get_process_triple()
    stored = ir.GlobalVariable(front, ir.ArrayType(ir.IntType(8), len(data)), "stored")
    stored.initializer, stored.global_constant = stored.value_type(data), True
    stored.align = CACHE_LINE
    kinds = {"int": ir.IntType(32), "size": ir.IntType(pointer_bits), "pointer": _POINTER}
    parts: dict[Any, None] = {}
    for name, kernel in SYMBOLS.items():
        signature = FUNCTIONS[kernel].split()
        symbol, modules = portable_code(kernel, (types.intp,) * len(signature))
        parts |= dict.fromkeys(modules)
        result, *arguments = (kinds[kind] for kind in signature)
        _wrap(
            ir.Function(front, ir.FunctionType(result, arguments), name), symbol, stored, signature
        )
    module = binding.parse_assembly(str(front))
    for part in parts:
        module.link_in(part, preserve=True)
    return module


def _wrap(function: Any, symbol: str, stored: Any, signature: list[str]) -> None:
    """Fill in a C function that calls a kernel, with the stored data first and all as words."""
    builder = ir.IRBuilder(function.append_basic_block())
    widen = {"int": builder.sext, "size": builder.zext, "pointer": builder.ptrtoint}
    pairs = zip(["pointer", *signature[1:]], [stored, *function.args], strict=True)
    result = builder.alloca(_WORD)
    values = [result, builder.alloca(_POINTER), *(widen[kind](x, _WORD) for kind, x in pairs)]
    kind = ir.FunctionType(ir.IntType(32), [value.type for value in values])
    builder.call(ir.Function(function.module, kind, symbol), values)
    narrow = builder.inttoptr if signature[0] == "pointer" else builder.trunc
    builder.ret(narrow(builder.load(result), function.return_value.type))
