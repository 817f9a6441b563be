"""Kernels as Triton hands them to its backend, in files called KERNEL-PROCESSOR.ll."""

from __future__ import annotations

import struct
import sys
from argparse import Namespace
from pathlib import Path

from .gpu_simulated import launch
from .hsa import first_fault
from .tools import PTXAS, Target, parallel, tally

# `add` sums two arrays of halves, 1,024 in each block. The second block is only partly in use.
BLOCKS, ROOM, COUNT = 2, 2048, 1504


def target_of(processor: str) -> Target:
    """As Triton chooses: from sm_90 on, it uses the instructions that only one processor has."""
    if processor.startswith("gfx"):
        return Target("amdgcn-amd-amdhsa", processor, "+cumode")
    return Target("nvptx64-nvidia-cuda", processor + ("a" if int(processor.removeprefix("sm_")) >= 90 else ""), "+ptx87")


def wrong_sum(options: Namespace, program: Path, target: Target) -> str | None:
    left, right = ([(index * step % 97 - 40) / 4 for index in range(ROOM)] for step in (1, 3))
    for name, values in (("left", left), ("right", right)):
        program.with_suffix(f".{name}").write_bytes(struct.pack(f"<{ROOM}e", *values))
    inputs = " ".join(f"file={program.with_suffix(name)}" for name in (".left", ".right"))
    (outcome,) = launch(options, program, target, [f"add {inputs} zeros={2 * ROOM} i32:{COUNT} 0 0 --grid={BLOCKS} --block=128"])
    sums = struct.pack(f"<{ROOM}e", *(left[index] + right[index] if index < COUNT else 0 for index in range(ROOM)))
    return None if outcome == f"argument 3 = {sums.hex()}" else f"the simulator leaves: {outcome[:160]}"


def check(options: Namespace, source: Path) -> str | None:
    kernel, _, processor = source.stem.rpartition("-")
    target, stem = target_of(processor), options.work / source.name
    obj = stem.with_suffix(".o")
    if processor.startswith("gfx"):
        program = stem.with_suffix(".hsaco")
        # These name their triple themselves, in a form that only the newest LLVM has.
        fault = first_fault([options.llc, f"-mattr={target.features}", "-filetype=obj", source, "-o", obj],
                            ["ld.lld-22", "-shared", "--no-undefined", obj, "-o", program])
    else:
        program = stem.with_suffix(".ptx")
        fault = first_fault([options.llc, *target.flags, source, "-o", program], [PTXAS, f"-arch={target.cpu}", program, "-o", obj])
    return fault or (wrong_sum(options, program, target) if kernel == "add" else None)


def triton(options: Namespace) -> bool:
    """Triton's kernels in --folder compile, ptxas or lld accepts them, and each `add` is right in the simulator."""
    if not options.folder:
        sys.exit("judge: pass --folder with Triton's .ll files")
    sources = sorted(options.folder.glob("*.ll"))
    return tally("triton", list(zip((source.stem for source in sources), parallel(lambda source: check(options, source), sources))))
