"""Runs a workload's expression in NumPy or in a peer, as a user of each would write it.

The expression is Python already, so a library only has to supply its functions. Each library is
imported when it is first asked for.
"""

import ast
import linecache
import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tests.bench import keops, numexpr_parts
from tests.bench.job_names import cupy_job_names, jax_job_names, numpy_job_names, timed_job_names
from tests.bench.workloads import Workload
from tests.support.rpc import BFLOAT16, Array

Function = Callable[..., Any]

# What every library spells as the expressions do.
SAME_EVERYWHERE = ("abs", "argmax", "argmin", "cos", "exp", "mean", "sin", "sqrt", "sum", "float32")


@dataclass(frozen=True)
class Library:
    version: str
    module: Any
    names: dict[str, Any]
    upload: Callable[[Array], Any]
    wait: Callable[[Any], object] = lambda _: None  # Until the given result is computed.
    compile: Callable[[Function], Function] = lambda function: function
    release_memory: Callable[[], object] = lambda: None
    copy: Callable[[Any], Any] = lambda x: x.copy()  # On the device.
    formulas: dict[str, Function] = field(default_factory=dict)  # By workload, for its expression.
    rewrite: Callable[[str], str] = lambda expr: expr

    def translate(self, workload: Workload) -> Function:
        """A function that takes the workload's inputs in order."""
        if workload.name in self.formulas:
            return self.formulas[workload.name]
        *assignments, outputs = map(ast.unparse, ast.parse(self.rewrite(workload.expr)).body)
        body = "; ".join([*assignments, f"return {outputs}"])
        source = f"def workload({', '.join(workload.inputs)}): {body}"
        scope = dict(self.names)
        # torch.compile takes all functions without a source file for one, and soon gives up on it.
        filename = f"{workload.name}.py"
        linecache.cache[filename] = (len(source), None, [source], filename)
        exec(compile(source, filename, "exec"), scope)
        return self.compile(scope["workload"])


def _numpy_style_names(module: Any, **special: Function) -> dict[str, Any]:
    return {
        **{name: getattr(module, name) for name in (*SAME_EVERYWHERE, "max", "min", "std", "var")},
        "asin": module.arcsin,
        "astype": lambda x, dtype: x.astype(dtype),
        "cumulative_sum": module.cumsum,
        "permute_dims": module.transpose,
        **special,
    }


def numpy_library() -> Library:
    def softmax(x: Any, axis: int) -> Any:
        e = np.exp(x - x.max(axis, keepdims=True))
        return e / e.sum(axis, keepdims=True)

    def logsumexp(x: Any, axis: int) -> Any:
        top = x.max(axis, keepdims=True)
        return np.log(np.exp(x - top).sum(axis)) + top.squeeze(axis)

    names = _numpy_style_names(np, erf=np.vectorize(math.erf), softmax=softmax, logsumexp=logsumexp)
    return Library(f"NumPy {np.__version__}", np, names | numpy_job_names(), np.asarray)


def timed_numpy_library(_on_gpu: bool) -> Library:
    """At its fastest: it gets float32 for the 16-bit floats, which it computes one at a time."""
    from scipy.special import erf  # type: ignore[import-untyped, import-not-found, unused-ignore]

    def upload(array: Array) -> Array:
        return array.astype(np.float32) if array.dtype in (np.float16, BFLOAT16) else array

    def permute_dims(x: Array, axes: tuple[int, ...]) -> Array:
        """In C order, as the others write it, which also makes the next steps faster."""
        return np.ascontiguousarray(x.transpose(axes))

    library = numpy_library()
    names = library.names | timed_job_names() | {"erf": erf, "permute_dims": permute_dims}
    return replace(library, names=names, upload=upload)


def numexpr_library(on_gpu: bool) -> Library:
    import numexpr  # type: ignore[import-untyped, import-not-found, unused-ignore]

    def softmax(x: Any, axis: int) -> Any:
        e = numexpr_parts.evaluate("exp(x0 - x1)", x, x.max(axis, keepdims=True))
        return numexpr_parts.evaluate("x0 / x1", e, e.sum(axis, keepdims=True))

    def logsumexp(x: Any, axis: int) -> Any:
        top = x.max(axis, keepdims=True)
        return np.log(numexpr_parts.evaluate("exp(x0 - x1)", x, top).sum(axis)) + top.squeeze(axis)

    library = timed_numpy_library(on_gpu)
    names = library.names | {
        "evaluate": numexpr_parts.evaluate,
        "softmax": softmax,
        "logsumexp": logsumexp,
    }
    version = f"numexpr {numexpr.__version__}"
    return replace(library, version=version, names=names, rewrite=numexpr_parts.rewrite)


def torch_library(on_gpu: bool) -> Library:
    import torch

    def upload(array: Array) -> Any:
        if array.dtype == BFLOAT16:
            return upload(array.view(np.int16)).view(torch.bfloat16)
        return torch.tensor(array, device="cuda" if on_gpu else "cpu")

    def var(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
        return torch.var(x, axis, correction=0, keepdim=keepdims)

    def std(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
        return torch.std(x, axis, correction=0, keepdim=keepdims)

    names = {
        **{name: getattr(torch, name) for name in (*SAME_EVERYWHERE, "asin", "erf")},
        "astype": lambda x, dtype: x.to(dtype),
        "cumulative_sum": lambda x, axis: torch.cumsum(x, axis),
        "logsumexp": lambda x, axis: torch.logsumexp(x, axis),
        "max": lambda x, axis=(), keepdims=False: torch.amax(x, axis, keepdims),
        "min": lambda x, axis=(), keepdims=False: torch.amin(x, axis, keepdims),
        # The other libraries write the result in C order; PyTorch would keep the old strides.
        "permute_dims": lambda x, axes: x.permute(axes).contiguous(),
        "softmax": lambda x, axis: torch.softmax(x, axis),
        "std": std,
        "var": var,
    }
    library = Library(f"PyTorch {torch.__version__}", torch, names, upload, copy=torch.clone)
    if not on_gpu:
        return library
    return replace(
        library, wait=lambda _: torch.cuda.synchronize(), release_memory=torch.cuda.empty_cache
    )


def compiled_torch_library(on_gpu: bool, tuned: bool = False) -> Library:
    eager = torch_library(on_gpu)

    def compile_whole(function: Function) -> Any:
        options = {"coordinate_descent_tuning": tuned}
        return eager.module.compile(function, fullgraph=True, dynamic=False, options=options)

    return replace(eager, compile=compile_whole)


def jax_library(on_gpu: bool) -> Library:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax
    import jax.scipy.special as special

    jax.config.update("jax_enable_x64", True)
    device = jax.devices("gpu" if on_gpu else "cpu")[0]
    names = _numpy_style_names(
        jax.numpy, erf=special.erf, softmax=jax.nn.softmax, logsumexp=special.logsumexp
    )
    return Library(
        f"JAX {jax.__version__}",
        jax.numpy,
        names | jax_job_names(),
        upload=lambda array: jax.device_put(array, device),
        wait=jax.block_until_ready,
        compile=jax.jit,
        copy=lambda x: x,  # It has no views.
    )


def cupy_library(_on_gpu: bool) -> Library:
    import cupy
    import cupyx.scipy.special as special

    def upload(array: Array) -> Any:
        """CuPy is timed on float16 in place of bfloat16, which older versions lack."""
        if array.dtype != BFLOAT16:
            return cupy.asarray(array)
        bits = cupy.asarray(array.view(np.uint16)).astype(np.uint32) << 16
        return bits.view(np.float32).astype(np.float16)

    names = _numpy_style_names(
        cupy, erf=special.erf, softmax=special.softmax, logsumexp=special.logsumexp
    )
    return Library(
        f"CuPy {cupy.__version__}",
        cupy,
        names | cupy_job_names(),
        upload,
        wait=lambda _: cupy.cuda.runtime.deviceSynchronize(),
        release_memory=lambda: cupy.get_default_memory_pool().free_all_blocks(),
    )


def keops_library(on_gpu: bool) -> Library:
    library = torch_library(on_gpu)
    import pykeops

    if on_gpu and not pykeops.config.gpu_available:
        raise RuntimeError("KeOps finds no GPU, or not libcuda and libnvrtc")
    return replace(library, version=f"KeOps {pykeops.__version__}", formulas=keops.FORMULAS)


# Each takes whether to run on the GPU.
PEERS: dict[str, Callable[[bool], Library]] = {
    "eager": torch_library,
    "compile": compiled_torch_library,
    "tuned": lambda on_gpu: compiled_torch_library(on_gpu, tuned=True),
    "jax": jax_library,
    "cupy": cupy_library,
    "keops": keops_library,
    "numpy": timed_numpy_library,
    "numexpr": numexpr_library,
}
