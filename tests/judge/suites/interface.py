"""The C interface, as C and Python use it."""

from __future__ import annotations

import ctypes
import os
import runpy
import statistics
import subprocess
import sys
import timeit
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .tools import HERE, TARGETS, assemble, complaint, must, run, tally

ROOT = HERE.parent.parent
CALLS, THREADS = 10_000, 4
# malloc counts the freed blocks that each thread keeps at hand as in use, which would look like a leak.
NO_CACHES = "glibc.malloc.tcache_count=0"


class Heap(ctypes.Structure):
    """glibc's mallinfo2."""

    _fields_ = (("unused", ctypes.c_size_t * 4), ("mapped", ctypes.c_size_t), ("more", ctypes.c_size_t * 2),
                ("allocated", ctypes.c_size_t), ("last", ctypes.c_size_t * 2))


def heap_bytes() -> int:
    measure = ctypes.CDLL(None).mallinfo2
    measure.restype = Heap
    heap = measure()
    return int(heap.mapped + heap.allocated)


def interface(options: Namespace) -> bool:
    """libgirih_c.so, found beside --llc, serves C and Python; calls from four threads agree, leak nothing and are quick."""
    if os.environ.get("GLIBC_TUNABLES") != NO_CACHES:
        again = subprocess.run([sys.executable, *sys.argv], env={**os.environ, "GLIBC_TUNABLES": NO_CACHES}, check=False)
        return again.returncode == 0
    library, example = Path(options.llc).resolve().with_name("libgirih_c.so"), ROOT / "examples/jit.py"
    must("gcc", "-std=c99", "-Wall", "-Werror", f"-I{ROOT / 'capi/include'}", HERE / "support/interface.c", library,
         "-o", options.work / "interface")
    from_c = run(options.work / "interface")
    ptx = must(sys.executable, example, library)
    (options.work / "scale.ptx").write_text(ptx)
    assembled = assemble(options.work / "scale.ptx", TARGETS["nvptx64"].flags)

    names = runpy.run_path(str(example))
    girih, kernel = names["Girih"](str(library)), names["KERNEL"]

    def call(is_valid: bool) -> bool:
        try:
            return bool(girih.compile(kernel if is_valid else kernel.replace(b"fmul", b"mul"), "-mcpu=sm_80") == ptx.encode())
        except names["CompileError"] as error:
            return not is_valid and "expected an integer" in str(error)

    def calls(count: int) -> bool:
        with ThreadPoolExecutor(THREADS) as pool:
            return all(pool.map(lambda _: all(call(n % 10 != 0) for n in range(count // THREADS)), range(THREADS)))

    calls(100)
    before, agree = heap_bytes(), calls(CALLS)
    grown = heap_bytes() - before
    milliseconds = 1000 * statistics.median(timeit.repeat(lambda: call(True), number=1, repeat=200))
    print(f"{milliseconds:.3f} ms a call; the heap grew by {grown} bytes in {CALLS} calls")
    return tally("interface", [
        ("C", complaint(from_c) if from_c.returncode else None),
        ("PTX", complaint(assembled) if assembled.returncode else None),
        ("threads", None if agree else "a call gave another result"),
        # The smallest leak in one call of ten would be 32 bytes.
        ("leaks", None if grown < 32 * CALLS // 10 else f"{grown} bytes"),
        ("time", None if milliseconds < 1 else "a call takes over 1 ms")])
