"""The CUDA kernels without a GPU: run in Triton's interpreter, and compiled ahead of time."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

triton = pytest.importorskip("triton")


def test_kernels_pass_in_the_interpreter():
    tests = Path(__file__).with_name("test_kernels.py")
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        tests,
        "-k",
        "interpreter and float32",
        "-p",
        "no:cacheprovider",
    ]
    run = subprocess.run(command, env=os.environ | {"TRITON_INTERPRET": "1"}, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


def compile_for(kernel, capability, dtype):
    from triton.backends.compiler import GPUTarget

    from so3uformer.ops.cuda.tiles import LAUNCH

    constants = {
        "H": 2,
        "MIRROR": False,
        "GELU": True,
        "ACROSS": 32,
        "DOWN": 64,
        "D": 32,
        "K": 19,
        "C": 32,
        "WIDTH": 168 if "uphill" in kernel.arg_names else 32,
        "COLUMNS": 32,
        "ROWS": 32 if dtype == "bf16" else 16,
    }
    kinds = (
        dict.fromkeys(constants, "constexpr")
        | dict.fromkeys(["nodes", "inputs", "outputs", "terms", "count"], "i32")
        | dict.fromkeys(["neighbours", "slots", "index"], "*i32")
        | dict.fromkeys(["qkv", "d_qkv", "x", "d_x", "out", "d_out"], f"*{dtype}")
        | dict.fromkeys(
            ["all_terms", "signs", "d_terms", "first", "second", "d_first", "d_second"],
            f"*{dtype}",
        )
    )
    signature = {name: kinds.get(name, "*fp32") for name in kernel.arg_names}
    aligned = {(n,): [["tt.divisibility", 16]] for n, kind in enumerate(signature.values()) if kind[0] == "*"}
    source = triton.compiler.ASTSource(
        kernel, signature, {k: v for k, v in constants.items() if k in signature}, aligned
    )
    return triton.compile(source, target=GPUTarget("cuda", capability, 32), options=LAUNCH)


@pytest.mark.parametrize(("capability", "dtype"), [(80, "fp32"), (80, "bf16"), (90, "fp32"), (90, "bf16")])
def test_kernels_compile_without_atomics(capability, dtype):
    from so3uformer.ops.cuda import attention, convolution, linear, norm, resample, upright

    for kernel in (
        attention._attend,
        attention._query_gradients,
        attention._key_gradients,
        upright._terms,
        upright._gradients,
        convolution._products,
        convolution._products_gradients,
        resample._resample,
        norm._normalise,
        norm._gradients,
        *[linear._gradients] * (dtype == "bf16"),
    ):
        compiled = compile_for(kernel, capability, dtype)
        assert compiled.asm["cubin"]
        assert "atom." not in compiled.asm["ptx"]
