"""The example target for the MSP430, beside llvm-mc, llc and mspdebug's simulator."""

from __future__ import annotations

import re
import struct
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from .generated import abi_sources, seeds
from .proofs import ROOT, girih
from .tools import HERE, REFERENCE, Arg, complaint, must, parallel, run, tally

DESCRIPTION = ROOT / "examples/msp430/msp430.gtd"
SUPPORT = HERE / "msp430"
CLANG: list[Arg] = ["clang-22", "--target=msp430", "-w", "-nostdlibinc", "-I", SUPPORT, "-idirafter", "/usr/include/csmith"]
SCALARS = ["signed char", "unsigned short", "int", "long", "long long"]
REPORT = "0x200", "2048"  # where flat.ld puts what library.c reports, and its size
MOST_LINES = 600

Result = tuple[str, str | None]


def link(program: Path, *objects: Path) -> str | None:
    support = [program.with_name(name) for name in ("start.o", "library.o")]
    done = run("ld.lld-22", "-T", SUPPORT / "flat.ld", *support, *objects, "-o", program)
    return complaint(done) if done.returncode else None


def simulate(program: Path, timeout: float) -> bytes | str:
    """What a program prints, or else what went wrong."""
    report = program.with_suffix(".report")
    done = run("mspdebug", "-n", "-q", "sim", f"prog {program.name}", "setbreak halt", "run",
               f"save_raw {' '.join(REPORT)} {report.name}", timeout=timeout, cwd=program.parent)
    if done.returncode:
        return f"mspdebug: {complaint(done)}"
    status, length = struct.unpack_from("<hH", report.read_bytes())
    return f"main gives {status}" if status else report.read_bytes()[4:4 + length]


def to_ir(source: Path, module: Path, flags: str) -> Path:
    must(*CLANG, *flags.split(), "-S", "-emit-llvm", source, "-o", module)
    return module


def image(program: Path) -> bytes:
    must("llvm-objcopy-22", "-O", "binary", program, program.with_suffix(".bin"))
    return program.with_suffix(".bin").read_bytes()


def fault(options: Namespace, module: Path, level: str, wanted: bytes, *others: Path) -> str | None:
    """Compiles a module to an object, which has to print something, and to text, of which llvm-mc makes the same."""
    ours, text, theirs = (module.with_suffix(suffix) for suffix in (".o", ".s", ".mc.o"))
    llc: list[Arg] = [options.llc, "--target-file", DESCRIPTION, "-verify-machineinstrs", level, module]
    commands: list[list[Arg]] = [[*llc, "-filetype=obj", "-o", ours], [*llc, "-o", text],
                                 ["llvm-mc-22", "-triple=msp430", "-filetype=obj", text, "-o", theirs]]
    for command in commands:
        if (done := run(*command)).returncode:
            return complaint(done)
    program, twin = ours.with_suffix(".elf"), theirs.with_suffix(".elf")
    if error := link(program, ours, *others) or link(twin, theirs, *others):
        return error
    if image(program) != image(twin):
        return "llvm-mc makes other bytes of the text"
    got = simulate(program, 120)
    return got if isinstance(got, str) else None if got == wanted else f"prints {got[:200]!r}"


def tour(options: Namespace) -> list[Result]:
    """A program prints what it prints on the host."""
    must("clang-22", "-fsanitize=undefined", "-fsanitize-trap=all", SUPPORT / "tour.c", "-o", options.work / "tour")
    wanted = must(options.work / "tour").encode()

    def one(flags: str) -> Result:
        module = to_ir(SUPPORT / "tour.c", options.work / f"tour{flags.replace(' ', '')}.ll", flags)
        return module.stem, fault(options, module, "-O0" if flags == "-O0" else "-O2", wanted)

    return parallel(one, ["-O0", "-O2", "-Os -g -fno-omit-frame-pointer"])


def calls(options: Namespace, seed: int) -> Result:
    """Our code calls llc's, or llc's ours.

    llc's code fails against itself where a variadic argument is a struct, and where it optimizes `va_arg`.
    """
    ours, theirs = options.work / f"abi-{seed}.c", options.work / f"abi-{seed}-llc.c"
    for path, text in zip((ours, theirs)[::1 if seed % 2 else -1], abi_sources(seed, SCALARS, variadic_structs=False)):
        path.write_text(text)
    must(*CLANG, "-O0", "-c", theirs, "-o", theirs.with_suffix(".o"))
    return ours.stem, fault(options, to_ir(ours, ours.with_suffix(".ll"), "-O1"), "-O2", b"", theirs.with_suffix(".o"))


def random_program(options: Namespace, seed: int) -> Result | None:
    """A Csmith program prints what llc's builds do. One on which they disagree, or that does not fit or end, is left out."""
    source = options.work / f"csmith-{seed}.c"
    with TemporaryDirectory() as scratch:
        Path(scratch, "platform.info").write_text("integer size = 2\npointer size = 2\n")
        must("csmith", "--seed", str(seed), "--no-argc", "--no-longlong", "--no-math64", "--no-packed-struct",
             "--max-funcs", "4", "-o", source, cwd=Path(scratch))
    module = to_ir(source, source.with_suffix(".ll"), ("-O0", "-O1", "-O2")[seed % 3])
    theirs, program = source.with_suffix(".llc.o"), source.with_suffix(".llc.elf")

    def reference(level: str) -> bytes | str:
        done = run(REFERENCE, level, "-filetype=obj", module, "-o", theirs)
        return complaint(done) if done.returncode else link(program, theirs) or simulate(program, 2)

    wanted = reference("-O2")
    if isinstance(wanted, str) or wanted != reference("-O0"):
        return None
    return source.stem, fault(options, module, "-O0" if seed % 5 == 0 else "-O2", wanted)


def encodings(options: Namespace) -> list[Result]:
    """Every instruction with random operands. Jumps are compared in the programs, where they have labels."""
    listing = must("cargo", "run", "-q", "--example", "forms", "--", DESCRIPTION, "msp430", "generic", str(options.seed), "40", cwd=HERE)
    samples = [line.split("\t") for line in listing.splitlines() if not line.startswith("J")]
    source = options.work / "forms.s"
    source.write_text("".join(f"{text}\n" for _, text, _ in samples))
    found = re.findall(r"encoding: \[(.*)\]", must("llvm-mc-22", "-triple=msp430", "-show-encoding", source))
    faults: dict[str, str | None] = {}
    for (name, text, ours), theirs in zip(samples, found, strict=True):
        differs = re.sub("0x|,", "", theirs) != ours
        faults[name] = faults.get(name) or (f"`{text}` is {ours}, and for llvm-mc {theirs}" if differs else None)
    return list(faults.items())


def own_checks(options: Namespace) -> list[Result]:
    """The description's length, `girih prove` and `girih test`. With `--every`, only its own rules and a few witnesses."""
    lines, is_slice = len(DESCRIPTION.read_text().splitlines()), options.every > 1
    results: list[Result] = [("length", None if lines < MOST_LINES else f"{lines} lines")]
    for command, whole, part in [("prove", "--at-least 90", "--at-least 95 --only msp430.gtd"),
                                 ("test", "", "--bits 64 --per-op 4 --programs 30")]:
        done = run(girih(options), command, DESCRIPTION, *(part if is_slice else whole).split(), timeout=3600)
        print(done.stdout.decode(errors="replace")[-1500:], end="")
        results.append((f"girih {command}", complaint(done) if done.returncode else None))
    return results


def msp430(options: Namespace) -> bool:
    """The example for the MSP430 is proved and tested, agrees with llvm-mc, and runs C in mspdebug."""
    must(*CLANG, "-c", SUPPORT / "start.s", "-o", options.work / "start.o")
    must(*CLANG, "-O1", "-ffreestanding", "-c", SUPPORT / "library.c", "-o", options.work / "library.o")
    parts: dict[str, Callable[[], list[Result]]] = {
        "checks": lambda: own_checks(options), "encodings": lambda: encodings(options), "tour": lambda: tour(options),
        "abi": lambda: parallel(lambda seed: calls(options, seed), seeds(options)),
        "csmith": lambda: [it for it in parallel(lambda seed: random_program(options, seed), seeds(options)) if it],
    }
    verdicts = [tally(f"msp430 {name}", parts[name]()) for name in options.only or parts]
    return all(verdicts)
