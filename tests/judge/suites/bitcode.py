"""The two forms of input agree."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from . import corpus
from .tools import HERE, complaint, parallel, run, tally

# Without a layout, llvm-as would give each access that names no alignment that of no real target.
LAYOUT = "--data-layout=e-m:e-p:64:64-i64:64-i128:128-n32:64-S128"


def disagreement(llc: str, text: Path, binary: Path) -> str | None:
    first, second = (run(llc, "-mtriple=riscv64", "-o", "-", stdin=form.read_bytes()) for form in (text, binary))
    if first.returncode == second.returncode == 1:
        return None
    if first.returncode or second.returncode:
        return f"text: {complaint(first)}; bitcode: {complaint(second)}"
    # llvm-as names a source file where the text names none.
    lines = ([line for line in done.stdout.splitlines() if b"\t.file" not in line] for done in (first, second))
    return None if next(lines) == next(lines) else "the assembly differs"


def bitcode(options: Namespace) -> bool:
    """The programs, and each module under --folder, give the same assembly as text and as bitcode, or are refused."""
    def one(job: tuple[int, Path]) -> tuple[str, str | None] | None:
        number, text = job
        binary = options.work / f"{number}.bc"
        layout = [] if b"target datalayout" in text.read_bytes() else [LAYOUT]
        if run("llvm-as-22", *layout, text, "-o", binary).returncode:
            return None
        return str(text), disagreement(options.llc, text, binary)

    modules = sorted((options.folder or HERE.parent / "cases").rglob("*.ll"))[::options.every]
    results = [result for result in parallel(one, enumerate(modules)) if result]
    for program in corpus.load(options.manifest, options.only, options.cflags):
        results.append((program.name, disagreement(options.llc, program.text, program.bitcode)))
    return tally("bitcode", results)
