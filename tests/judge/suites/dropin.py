"""C and C++ programs that check what a compiler has to get right beside their arithmetic."""

from __future__ import annotations

import re
from argparse import Namespace
from pathlib import Path

from .tools import HERE, TARGETS, Arg, complaint, must, parallel, run, tally

CLANG = ["--target=riscv64-linux-gnu", "-march=rv64gc", "-w"]

# Who makes the object, from which form of the IR, and who links it.
WAYS = [("girih", ".bc", "lld"), ("girih", ".ll", "bfd"), ("llvm-mc", ".ll", "lld"), ("gas", ".bc", "bfd")]


def build_and_run(llc: str, source: Path, cflags: list[str], stem: Path, way: tuple[str, str, str]) -> str | None:
    assembler, form, linker = way
    text = stem.with_name(f"{stem.name}-{assembler}-{linker}.s")
    obj, program, is_static = text.with_suffix(".o"), text.with_suffix(".exe"), "-fno-pic" in cflags
    sections = [flag.replace("-f", "-", 1) for flag in cflags if flag in ("-ffunction-sections", "-fdata-sections")]
    compile_: list[Arg] = [llc, *TARGETS["riscv64"].flags, f"-relocation-model={'static' if is_static else 'pic'}",
                           *sections, stem.with_suffix(form)]
    steps: dict[str, list[list[Arg]]] = {
        "girih": [[*compile_, "-filetype=obj", "-o", obj]],
        "llvm-mc": [[*compile_, "-o", text],
                    ["llvm-mc-22", "-triple=riscv64", "-target-abi=lp64d", "-mattr=+d", "-filetype=obj", text, "-o", obj]],
        "gas": [[*compile_, "-o", text], ["riscv64-linux-gnu-as", "-mabi=lp64d", text, "-o", obj]],
    }
    link: list[Arg] = ["clang++-22" if source.suffix == ".cpp" else "clang-22", *CLANG, f"-fuse-ld={linker}",
                       "-Wl,--fatal-warnings", "-no-pie" if is_static else "-pie", obj, "-o", program]
    execute: list[Arg] = ["qemu-riscv64", "-L", "/usr/riscv64-linux-gnu", program]
    for command in [*steps[assembler], [*link, "-Wl,--gc-sections"] if sections else link, execute]:
        if (done := run(*command)).returncode:
            return f"{Path(command[0]).name}: {complaint(done)}"
    return None


def dropin(options: Namespace) -> bool:
    """Exceptions, inline assembly, hardened frames and relaxed code work with each assembler and linker."""
    sources = sorted((options.folder or HERE / "dropin").glob("*.c*"))
    builds = [(source, flags.split(), options.work / f"{source.stem}{number}")
              for source in sources if all(word in source.name for word in options.only)
              for number, flags in enumerate(re.findall(r"^// build: (.*)$", source.read_text(), re.MULTILINE))]

    def to_ir(build: tuple[Path, list[str], Path]) -> None:
        source, cflags, stem = build
        must("clang-22", *CLANG, *cflags, "-emit-llvm", "-c", source, "-o", stem.with_suffix(".bc"))
        must("llvm-dis-22", stem.with_suffix(".bc"), "-o", stem.with_suffix(".ll"))

    parallel(to_ir, builds)
    jobs = [(source, cflags, stem, way) for source, cflags, stem in builds for way in WAYS][::options.every]
    faults = parallel(lambda job: build_and_run(options.llc, *job), jobs)
    return tally("dropin", [(f"{stem.name} {' '.join(way)}", fault)
                            for (_, _, stem, way), fault in zip(jobs, faults, strict=True)])
