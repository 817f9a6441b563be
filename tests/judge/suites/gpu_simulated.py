"""Runs GPU code in `girih run`: every row of the matrix, and the kernels from the compiler under test and from llc."""

from __future__ import annotations

from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from support.gpu_launch import COUNT, GROUPS, LANES, difference

from . import cells, gpu_corpus, gpu_kernels
from .cells import SLOT, Cell
from .gpu import flags, gpus
from .matrix import count_faults, summarize
from .tools import REFERENCE, TARGETS, Target, complaint, parallel, run, tally

BATCH = 400  # cells for each start of the simulator
RESULT = 128  # bytes for the result of one row

# The convention of a kernel, and the intrinsics for the index of a thread and of a block.
DIALECTS = {
    "nvptx64": ("ptx_kernel", "llvm.nvvm.read.ptx.sreg.tid.x", "llvm.nvvm.read.ptx.sreg.ctaid.x"),
    "amdgcn": ("amdgpu_kernel", "llvm.amdgcn.workitem.id.x", "llvm.amdgcn.workgroup.id.x"),
}


def build(llc: str, source: Path, target: str, stem: Path) -> Path | str:
    """PTX, or a code object as the linker leaves it. Otherwise the fault."""
    output = stem.with_suffix(".ptx" if target == "nvptx64" else ".o")
    done = run(llc, "-O2", *flags(target, "obj"), source, "-o", output, timeout=600)
    if done.returncode:
        return f"{'refused' if done.returncode == 1 else 'crashed'}: {complaint(done)}"
    if target == "nvptx64":
        return output
    done = run("ld.lld-22", "-shared", output, "-o", stem.with_suffix(".hsaco"))
    return f"unlinked: {complaint(done)}" if done.returncode else stem.with_suffix(".hsaco")


def launch(options: Namespace, program: Path, target: str | Target, launches: Sequence[str]) -> list[str]:
    """What each launch leaves in its first argument, in hexadecimal, or else its fault, which begins with "error"."""
    first, *rest = launches
    program.with_suffix(".launches").write_text("".join(f"{line}\n" for line in rest))
    variant = TARGETS[target] if isinstance(target, str) else target
    done = run(Path(options.llc).with_name("girih"), "run", f"--triple={variant.triple}", f"--cpu={variant.cpu}",
               f"--features={variant.features}", program, *first.split(), "--then", program.with_suffix(".launches"), timeout=1800)
    reports = f"\n{done.stdout.decode()}".split("\n> ")[1:]
    outcomes = [" ".join(report.split()[1:]).removeprefix("argument 1 = ") for report in reports]
    return outcomes + [f"error: {complaint(done)}"] * (len(launches) - len(outcomes))


def kernels_of(cell: Cell, name: str, target: str) -> str:
    """Two kernels. In one each lane calls the cell on a row; in the other each block has a row, so values are uniform."""
    convention, thread, block = DIALECTS[TARGETS[target].triple.split("-")[0]]

    def head(kernel: str, index: str) -> str:
        steps = (("out", RESULT), ("in", 4 * SLOT))
        return (f"define {convention} void @{kernel}(ptr addrspace(1) noalias %outs, ptr addrspace(1) noalias %ins) {{\n"
                f"entry:\n%row = call i32 @{index}()\n" + "".join(
                    f"%{to}.offset = mul i32 %row, {step}\n%{to}.row = getelementptr i8, ptr addrspace(1) %{to}s, i32 %{to}.offset\n"
                    f"%{to} = addrspacecast ptr addrspace(1) %{to}.row to ptr\n" for to, step in steps))

    divergent = f"{cell.define(name)}{head(f'{name}_lanes', thread)}call void @{name}(ptr %out, ptr %in)\nret void\n}}\n"
    uniform = f"{name}_blocks"
    return divergent + cell.define(uniform).replace(f"define void @{uniform}(ptr %out, ptr %in) {{\nentry:\n", head(uniform, block))


def compile_cells(options: Namespace, batch: dict[str, Cell], target: str, stem: Path) -> Path | str:
    stem.with_suffix(".ll").write_text("".join(kernels_of(cell, name, target) for name, cell in batch.items()))
    return build(options.llc, stem.with_suffix(".ll"), target, stem)


def uncompiled(options: Namespace, batch: dict[str, Cell], target: str, stem: Path) -> dict[str, str]:
    """The fault of each cell that does not compile, found by halving."""
    fault = compile_cells(options, batch, target, stem)
    if not isinstance(fault, str) or len(batch) == 1:
        return dict.fromkeys(batch, fault) if isinstance(fault, str) else {}
    items = list(batch.items())
    halves = items[:len(items) // 2], items[len(items) // 2:]
    return {name: fault for half in halves for name, fault in uncompiled(options, dict(half), target, stem).items()}


def wrong_row(cell: Cell, outcome: str) -> str | None:
    if outcome.startswith("error"):
        return f"stopped: {outcome}"
    size = cell.result.stored.bits // 8 * (cell.result.lanes or 1)
    for row in range(len(cell.rows)):
        digits = outcome[2 * RESULT * row:][:2 * size]
        if fault := f"wrong: row {row} leaves {digits}" if "?" in digits else cell.mismatch(row, bytes.fromhex(digits)):
            return fault
    return None


def check_cells(options: Namespace, chosen: Sequence[Cell], target: str, stem: Path) -> list[str | None]:
    batch = {f"cell{number}": cell for number, cell in enumerate(chosen)}
    faults = uncompiled(options, batch, target, stem)
    runnable = {name: cell for name, cell in batch.items() if name not in faults and cell.rows}
    program = compile_cells(options, runnable, target, stem)
    if isinstance(program, str):
        faults |= dict.fromkeys(runnable, program)
    elif runnable:
        launches = []
        for name, cell in runnable.items():
            rows, count = stem.with_suffix(f".{name}"), len(cell.rows)
            rows.write_bytes(b"".join(cell.packed(inputs) for inputs, _ in cell.rows))
            launches += [f"{name}_{shape} zeros={RESULT * count} file={rows} --{flag}={count}"
                         for shape, flag in (("lanes", "block"), ("blocks", "grid"))]
        outcomes = launch(options, program, target, launches)
        for (name, cell), lanes, blocks in zip(runnable.items(), outcomes[::2], outcomes[1::2]):
            if fault := wrong_row(cell, lanes):
                faults[name] = f"{fault} (in {stem.name}, {name}_lanes)"
            elif fault := wrong_row(cell, blocks):
                faults[name] = f"{fault} (in {stem.name}, {name}_blocks)"
    return [faults.get(name) for name in batch]


def check_target(options: Namespace, target: str) -> Counter[str]:
    chosen = [cell for cell in cells.load()[::options.every] if all(word in cell.name for word in options.only)]
    batches = parallel(lambda at: check_cells(options, chosen[at:at + BATCH], target, options.work / f"{target}-{at}"),
                       range(0, len(chosen), BATCH))
    return count_faults(chosen, [fault for batch in batches for fault in batch], target)


def simulated_matrix(options: Namespace) -> bool:
    """Every cell of the matrix computes the right values in the simulator, on divergent and on uniform operands."""
    return summarize("simulated-matrix", {target: check_target(options, target) for target in gpus(options)})


def check_kernel(options: Namespace, name: str, target: str, llc: str) -> str | None:
    stem = options.work / f"{name}-{target}-{Path(llc).name}"
    program = build(llc, gpu_corpus.module(name, target), target, stem)
    if isinstance(program, str):
        return program
    buffers = f"zeros={4 * COUNT} file={options.work / 'reals'} file={options.work / 'words'}"
    (outcome,) = launch(options, program, target, [f"kernel {buffers} i32:{COUNT} --grid={GROUPS} --block={LANES}"])
    if outcome.startswith("error") or "?" in outcome:
        return outcome if outcome.startswith("error") else f"byte {outcome.index('?') // 2} was never written"
    return difference(name, bytes.fromhex(outcome), gpu_kernels.expected(name).read_bytes())


def simulated_kernels(options: Namespace) -> bool:
    """Each kernel computes in the simulator what its source computes on the host, and so does llc's code for it."""
    data, names = gpu_kernels.inputs(), gpu_corpus.names(options.only)
    (options.work / "reals").write_bytes(data[:len(data) // 2])
    (options.work / "words").write_bytes(data[len(data) // 2:])
    parallel(gpu_kernels.expected, names)
    for target in gpus(options):
        gpu_corpus.load(target, options.only)
    jobs = [(name, target, llc) for target in gpus(options) for llc in (options.llc, REFERENCE) for name in names]
    faults = parallel(lambda job: check_kernel(options, *job), jobs)
    return tally("simulated-kernels", [(f"{name} on {target} from {Path(llc).name}", fault)
                                       for (name, target, llc), fault in zip(jobs, faults)])
