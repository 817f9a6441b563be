"""The two forms of output agree with outside assemblers and linkers."""

from __future__ import annotations

import itertools
import re
from argparse import Namespace
from pathlib import Path

from .tools import HERE, TARGETS, Arg, assemble, complaint, must, parallel, run, tally

EXTENSIONS = ("+m,+a,+f,+d,+zicsr,+zifencei,+zicond,+zfh,+zba,+zbb,+zbs,+zbc,+zicbom,+zicbop,+zicboz,+zawrs,"
              "+zihintntl,+zihintpause")

# With C, llvm-mc compresses whatever it can, so that variant comes last and adds only its own instructions.
VARIANTS = [(triple, features) for triple in ("riscv64", "riscv32")
            for features in (EXTENSIONS, "", "+f", f"{EXTENSIONS},+c")]

MODELS = {
    "static": (["-relocation-model=static"], ["-static"]),
    "medium": (["-relocation-model=static", "-code-model=medium"], ["-static"]),
    "pic": (["-relocation-model=pic"], ["-pie"]),
    "relaxed": (["-relocation-model=static", "-code-model=medium", "-mattr=+relax"], ["-static"]),
    "sections": (["-relocation-model=pic", "-function-sections", "-data-sections"], ["-pie", "-Wl,--gc-sections"]),
}


def listing(obj: Path) -> dict[str, list[str]]:
    """Each function's instructions, as bytes and text, and its relocations."""
    # Mapping symbols would show as data what was written as bytes under a `.reloc`.
    must("llvm-objcopy-22", "--wildcard", "--strip-symbol=$*", obj)
    dump = must("llvm-objdump-22", "-drz", "--no-leading-addr", f"--mattr={EXTENSIONS},+c", obj)
    sections = re.split(r"^Disassembly of section \.text\.(\S+):$", dump, flags=re.MULTILINE)[1:]
    unlabelled = (re.sub(r"<.*>:?|\.L.*", "", text).splitlines() for text in sections[1::2])
    return {name: [" ".join(line.split()) for line in lines if line.strip()]
            for name, lines in zip(sections[::2], unlabelled, strict=True)}


def encodings(options: Namespace) -> bool:
    """Every RISC-V instruction's encoding agrees with llvm-mc's, on random operands."""
    unwritten = must("cargo", "run", "-q", "--example", "encodings", "--", options.work, str(options.seed),
                     str(options.count), *(f"{triple}:{features}" for triple, features in VARIANTS), cwd=HERE)
    results: list[tuple[str, str | None]] = [(name, "no variant has it") for name in unwritten.split()]
    for number, (triple, features) in enumerate(VARIANTS):
        text = options.work / f"{number}.s"
        ours = listing(text.with_suffix(".o"))
        if (done := assemble(text, [f"-mtriple={triple}", f"-mattr={features}"])).returncode:
            results.append((f"{triple} {features}", complaint(done)))
            continue
        theirs = listing(text.with_suffix(".o"))
        for name, lines in ours.items():
            faults = (f"girih has `{our}` where llvm-mc has `{their}`"
                      for our, their in itertools.zip_longest(lines, theirs.get(name, [])) if our != their)
            results.append((f"{triple} {name}", next(faults, None)))
    return tally("encodings", results)


def build_and_run(llc: str, work: Path, source: Path, model: str, assembler: str) -> str | None:
    """Makes an object with girih or through an assembler, and runs what each linker makes of it."""
    flags, link_flags = MODELS[model]
    flags = [*TARGETS["riscv64"].flags, *flags]
    text = work / f"{source.stem}-{model}-{assembler}.s"
    obj, program = text.with_suffix(".o"), text.with_suffix(".exe")
    steps: dict[str, list[list[Arg]]] = {
        "girih": [[llc, *flags, "-filetype=obj", source, "-o", obj]],
        "llvm-mc": [[llc, *flags, source, "-o", text],
                    ["llvm-mc-22", "-triple=riscv64", "-target-abi=lp64d", "-mattr=+d", "-filetype=obj", text, "-o", obj]],
        "gas": [[llc, *flags, source, "-o", text], ["riscv64-linux-gnu-as", "-mabi=lp64d", text, "-o", obj]],
    }
    commands = steps[assembler]
    for linker in ("lld", "bfd"):
        commands.append(["clang-22", "--target=riscv64-linux-gnu", f"-fuse-ld={linker}", "-Wl,--fatal-warnings",
                         *link_flags, obj, "-o", program])
        commands.append(["qemu-riscv64", "-L", "/usr/riscv64-linux-gnu", program])
    for command in commands:
        if (done := run(*command)).returncode:
            return f"{command[0]} {command[2]}: {complaint(done)}"
    return None


def objects(options: Namespace) -> bool:
    """Programs that check their own linking run, whichever assembler and linker they pass through."""
    sources = sorted((options.folder or HERE.parent / "objects").glob("*.ll"))
    ways = list(itertools.product(sources, MODELS, ["girih", "llvm-mc", "gas"]))
    faults = parallel(lambda way: build_and_run(options.llc, options.work, *way), ways)
    return tally("objects", [(f"{source.stem} {model} {assembler}", fault)
                             for (source, model, assembler), fault in zip(ways, faults, strict=True)])
