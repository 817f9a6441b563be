"""Debug information, as gdb and llvm-dwarfdump read it."""

from __future__ import annotations

import re
import subprocess
import time
from argparse import Namespace
from pathlib import Path

from . import corpus
from .programs import FLAGS
from .tools import HERE, assemble, complaint, link_linux, must, parallel, run, tally

# The flags of clang, and whether girih is to write text for an assembler.
BUILDS = [("-O0 -g", False), ("-O2 -g", False), ("-O2 -g", True), ("-O0 -gdwarf-4", True),
          ("-O2 -gdwarf-4 -mno-relax -fno-exceptions -fno-unwind-tables -fno-asynchronous-unwind-tables", False),
          ("-O2 -g -fno-exceptions -fno-unwind-tables -fno-asynchronous-unwind-tables", False)]


def invalid(obj: Path) -> str | None:
    done = run("llvm-dwarfdump-22", "--verify", obj, timeout=900)
    errors = re.findall(r"^error: .*", done.stdout.decode(errors="replace"), re.MULTILINE)
    return f"llvm-dwarfdump: {next(iter(errors), complaint(done))}" if done.returncode else None


def transcript(program: Path, commands: list[str]) -> str:
    socket = program.with_suffix(".socket")
    with subprocess.Popen(["qemu-riscv64", "-g", socket, program]) as qemu:
        while not socket.exists() and qemu.poll() is None:
            time.sleep(0.02)
        script = [word for command in [f"target remote {socket}", *commands] for word in ("-ex", command)]
        done = run("gdb-multiarch", "-nx", "-batch", *script, program)
        qemu.kill()
    return (done.stdout + done.stderr).decode(errors="replace")


def session(llc: str, source: Path, cflags: str, as_text: bool, stem: Path) -> str | None:
    """Builds a program, and runs the `gdb:` lines of its source. They have to print its `shows:` lines in order."""
    module, obj = stem.with_suffix(".ll" if as_text else ".bc"), stem.with_suffix(".o")
    must("clang-22", "--target=riscv64-linux-gnu", *cflags.split(), "-emit-llvm", "-S" if as_text else "-c", source, "-o", module)
    output = stem.with_suffix(".s") if as_text else obj
    done = run(llc, cflags.split()[0], *FLAGS, f"-filetype={'asm' if as_text else 'obj'}", module, "-o", output)
    done = assemble(output, FLAGS) if as_text and not done.returncode else done
    done = done if done.returncode else link_linux(stem, obj)
    if done.returncode:
        return complaint(done)
    rest = printed = transcript(stem, re.findall(r"^// gdb: (.*)", source.read_text(), re.MULTILINE))
    for wanted in re.findall(r"^// shows: (.*)", source.read_text(), re.MULTILINE):
        if wanted not in rest:
            return f"gdb does not show `{wanted}`:\n{printed}"
        rest = rest.partition(wanted)[2]
    return invalid(obj)


def code(llc: str, module: Path, obj: Path) -> str:
    must(llc, "-O2", *FLAGS, "-filetype=obj", module, "-o", obj)
    return must("llvm-objdump-22", "-s", *(f"-j{name}" for name in sections(obj) if name.startswith(".text")), obj).partition("Contents")[2]


def sections(obj: Path) -> list[str]:
    return re.findall(r"^(\.\S+)", must("llvm-size-22", "-A", obj), re.MULTILINE)


def whole(llc: str, program: corpus.Program, work: Path) -> str | None:
    """Checks a program's object, and that its code is what it would be with no debug information."""
    stripped, obj = work / f"{program.name}.bc", work / f"{program.name}.o"
    must("opt-22", "-strip-debug", program.bitcode, "-o", stripped)
    return "-g changes the code" if code(llc, stripped, obj) != code(llc, program.bitcode, obj) else invalid(obj)


def debugging(options: Namespace) -> bool:
    """gdb shows what the sources say it should. With --cflags='-O2 -g', the programs' DWARF is checked too."""

    def one(job: tuple[Path, int]) -> tuple[str, str | None]:
        source, (cflags, as_text) = job[0], BUILDS[job[1]]
        name = f"{source.name} {cflags} {'asm' if as_text else 'obj'}"
        return name, session(options.llc, source, cflags, as_text, options.work / f"{source.stem}{job[1]}")

    sources = sorted((HERE.parent / "debugging").iterdir())
    results = parallel(one, [(source, build) for source in sources for build in range(len(BUILDS))][::options.every])
    if "-g" in options.cflags:
        for program in corpus.load(options.manifest, options.only, options.cflags):
            results.append((program.name, whole(options.llc, program, options.work)))
    return tally("debugging", results)
