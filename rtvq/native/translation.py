"""From a kernel's bytecode to LLVM's instructions, by Numba's passes, less what kernels never need.

All of this is private to Numba. Together it halves the time that translation takes.
"""

import functools
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, lowering, typed_passes, untyped_passes


class Passes:
    """In place of a `PassManager`, which would check and analyse the code again after each pass.

    Kernels have no closures, `with` blocks or counted references, so most passes are left out.
    """

    pipeline_name, exec_times = "kernel", None

    def run(self, state: Any) -> None:
        state.typingctx = _Typing(state.typingctx)
        for step in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.ReconstructSSA,
            typed_passes.NopythonTypeInference,
            typed_passes.PreLowerStripPhis,
            _Lowering,
        ):
            step().run_pass(state)
        state.typingctx = state.typingctx.context
        typed_passes.NoPythonBackend().run_pass(state)


@functools.cache
def _resolved(context: Any, function: Any, arguments: tuple[Any, ...]) -> Any:
    """Numba tries dozens of templates for each `+`, in each round of inference."""
    return context.resolve_function_type(function, arguments, {})


class _Typing:
    def __init__(self, context: Any) -> None:
        self.context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self.context, name)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        if keywords:
            return self.context.resolve_function_type(function, arguments, keywords)
        return _resolved(self.context, function, tuple(arguments))


class _Lower(lowering.Lower):
    def lower_binop(self, result: Any, expression: Any, operator: Any) -> Any:
        """Inference has chosen the signature, which Numba would look for again."""
        context, signature = self.context, self.fndesc.calltypes[expression]
        names = expression.lhs.name, expression.rhs.name
        operands = [
            context.cast(self.builder, self.loadvar(name), self.typeof(name), kind)
            for name, kind in zip(names, signature.args, strict=True)
        ]
        function = context.typing_context.resolve_value_type(operator)
        exact = _resolved(context.typing_context, function, signature.args)
        value = context.get_function(function, exact)(self.builder, operands)
        return context.cast(self.builder, value, signature.return_type, result)

    def lower_expr(self, result: Any, expression: Any) -> Any:
        """An array in a record is a constant but for its address: 4 instructions, and not 30."""
        if expression.op != "getattr" or not isinstance(result, types.NestedArray):
            return super().lower_expr(result, expression)
        context, owner = self.context, expression.value.name
        model, size = context.data_model_manager[result], context.get_value_type(types.intp)
        counts = ir.ArrayType(size, result.ndim)
        constant = model.get_value_type()(
            [
                *(None, None, int(result.nitems), int(result.strides[-1]), None),
                *(counts(list(result.shape)), counts(list(result.strides))),
            ]
        )
        offset, item = (
            self.typeof(owner).offset(expression.attr),
            context.get_data_type(result.dtype),
        )
        data = cgutils.get_record_member(self.builder, self.loadvar(owner), offset, item)
        return model.set(self.builder, constant, data, "data")


class _Lowering(typed_passes.NativeLowering):
    lowering_class = _Lower
