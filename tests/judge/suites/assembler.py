"""girih's own assembler and disassembler, on real programs."""

from __future__ import annotations

import shutil
from argparse import Namespace
from pathlib import Path

from . import corpus
from .programs import FLAGS, expected
from .tools import TARGETS, Arg, complaint, link_linux, must, run, tally

RISCV64 = TARGETS["riscv64"]


def code(obj: Path) -> list[str]:
    """A hexadecimal dump of each section of code, as llvm-objdump reads them."""
    headers = (line.split() for line in must("llvm-objdump-22", "-h", obj).splitlines())
    names = {words[1] for words in headers if words[-1:] == ["TEXT"]}
    sections = must("llvm-objdump-22", "-s", obj).split("Contents of section ")
    return sorted(section.strip() for section in sections if section.partition(":\n")[0] in names)


def reassemble(llc: str, program: corpus.Program, source: str, work: Path) -> str | None:
    """Assembles the compiler's text, or the disassembly of its object, and compares the result with that object."""
    girih = Path(shutil.which(llc) or llc).with_name("girih")
    stem = work / f"{program.name}-{source}"
    first, text, second = work / f"{program.name}.o", stem.with_suffix(".s"), stem.with_suffix(".o")
    writers: dict[str, list[Arg]] = {
        "disasm": [girih, "disasm", first, "-o", text],
        "text": [llc, *FLAGS, program.bitcode, "-o", text],
    }
    commands: list[list[Arg]] = [
        [llc, *FLAGS, "-filetype=obj", program.bitcode, "-o", first],
        writers[source],
        [girih, "asm", text, "-o", second, "--triple", RISCV64.triple, "--features", RISCV64.features,
         "--abi", RISCV64.abi],
    ]
    for command in commands:
        if (done := run(*command, timeout=900)).returncode:
            return f"{Path(command[0]).name}: {complaint(done)}"
    if not (before := code(first)) or before != code(second):
        return "the code differs"
    done = link_linux(stem, second)
    done = done if done.returncode else run("qemu-riscv64", stem, *program.args)
    if done.returncode:
        return f"{Path(done.args[0]).name}: {complaint(done)}"
    return None if done.stdout.decode(errors="replace") == expected(program, work).printed else "it prints something else"


def assembler(options: Namespace) -> bool:
    """`girih disasm` and `girih asm` give back the code bytes of real programs, which still run."""
    return tally("assembler", [(f"{program.name} {source}", reassemble(options.llc, program, source, options.work))
                               for program in corpus.load(options.manifest, options.only, options.cflags)
                               for source in ("disasm", "text")])
