"""What each version of clang makes of the same sources."""

from __future__ import annotations

import tomllib
from argparse import Namespace
from pathlib import Path

from . import corpus
from .programs import FLAGS, expected
from .tools import CACHE, complaint, link_linux, must, parallel, run, tally

VERSIONS = [14, 16, 19]


def modules(options: Namespace, name: str, version: int) -> list[Path]:
    """The bitcode of each source of a program, with its text beside it."""
    folder = CACHE / "producers" / f"{name}{options.cflags.replace(' ', '')}-{version}"
    if not (folder / "done").exists():
        folder.mkdir(parents=True, exist_ok=True)
        sources, flags = corpus.c_sources(tomllib.loads(options.manifest.read_text())[name], options.manifest.parent)
        clang = [f"clang-{version}", "--target=riscv64-linux-gnu", "-march=rv64gc", "-w", "-emit-llvm",
                 "--sysroot=/usr/riscv64-linux-gnu"]
        for number, source in enumerate(sources):
            binary = folder / f"{number}.bc"
            must(*clang, *options.cflags.split(), *flags, "-fPIC", "-c", source, "-o", binary)
            must(*clang, "-S", "-Xclang", "-disable-llvm-passes", binary, "-o", binary.with_suffix(".ll"))
        (folder / "done").touch()
    return sorted(folder.glob("*.bc"))


def producers(options: Namespace) -> bool:
    """Programs that older versions of clang compile, to text and to bitcode, print what llc's build prints."""
    def one(job: tuple[corpus.Program, str, int]) -> list[tuple[str, str | None]]:
        program, printed, version = job
        return [(f"{program.name}{suffix} from clang {version}", fault(program, printed, version, suffix))
                for suffix in (".bc", ".ll")]

    def fault(program: corpus.Program, printed: str, version: int, suffix: str) -> str | None:
        stem, objects = options.work / f"{program.name}-{version}-{suffix[1:]}", []
        for module in modules(options, program.name, version):
            objects.append(f"{stem}-{module.stem}.o")
            done = run(options.llc, *FLAGS, "-filetype=obj", module.with_suffix(suffix), "-o", objects[-1], timeout=900)
            if done.returncode:
                return complaint(done)
        done = link_linux(stem, *objects)
        done = done if done.returncode else run("qemu-riscv64", stem, *program.args)
        if done.returncode:
            return complaint(done)
        return None if done.stdout.decode(errors="replace") == printed else "prints something else"

    chosen = corpus.load(options.manifest, options.only or ["bzip2", "lua", "zlib"], "-O2")
    jobs = [(program, expected(program, options.work).printed, version) for program in chosen for version in VERSIONS]
    return tally("producers", [result for results in parallel(one, jobs[::options.every]) for result in results])
