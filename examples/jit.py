#!/usr/bin/env python3
"""Gets PTX from girih's C interface, as a JIT would: jit.py target/release/libgirih_c.so"""

import ctypes
import sys

KERNEL = b"""
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @scale(ptr %data, float %factor) {
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %place = getelementptr float, ptr %data, i32 %thread
  %old = load float, ptr %place
  %new = fmul float %old, %factor
  store float %new, ptr %place
  ret void
}
"""


class Result(ctypes.Structure):
    """The header's girih_result."""

    _fields_ = (("status", ctypes.c_int), ("output", ctypes.c_void_p), ("output_size", ctypes.c_size_t),
                ("diagnostics", ctypes.c_char_p), ("line", ctypes.c_size_t), ("column", ctypes.c_size_t))


class CompileError(Exception):
    """Why a module could not be compiled."""


class Girih:
    """The library. Threads may share it, and ctypes lets them compile at the same time."""

    def __init__(self, path: str) -> None:
        self.library = ctypes.CDLL(path)
        self.library.girih_compile.argtypes = (ctypes.c_char_p, ctypes.c_size_t, ctypes.POINTER(ctypes.c_char_p),
                                               ctypes.c_size_t)
        self.library.girih_compile.restype = ctypes.POINTER(Result)
        self.library.girih_free.argtypes = (ctypes.POINTER(Result),)
        self.library.girih_free.restype = None

    def compile(self, module: bytes, *flags: str) -> bytes:
        words = (ctypes.c_char_p * len(flags))(*(flag.encode() for flag in flags))
        result = self.library.girih_compile(module, len(module), words, len(words))
        try:
            if result.contents.status:
                raise CompileError(result.contents.diagnostics.decode())
            return ctypes.string_at(result.contents.output, result.contents.output_size)
        finally:
            self.library.girih_free(result)


if __name__ == "__main__":
    print(Girih(sys.argv[1]).compile(KERNEL, "-mcpu=sm_80").decode(), end="")
