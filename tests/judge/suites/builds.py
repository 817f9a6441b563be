"""Real projects, built by their own build files with girih-cc as the compiler or linker."""

from __future__ import annotations

import os
import shutil
import subprocess
import tomllib
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from . import corpus
from .tools import CACHE, Arg, complaint, cost, geomean, must, run, tally

Steps = Iterator[subprocess.CompletedProcess[bytes]]
QEMU = {"QEMU_LD_PREFIX": "/usr/riscv64-linux-gnu"}
JOBS = f"-j{os.cpu_count()}"


def debian_source(package: str) -> Path:
    """A package's unpacked source, fetched without a change to the system's own lists."""
    folder = CACHE / "sources" / package
    if not any(folder.glob(f"{package}-*/")):
        (folder / "lists/partial").mkdir(parents=True, exist_ok=True)
        (folder / "debian.list").write_text("deb-src http://deb.debian.org/debian bookworm main\n")
        apt = ["apt-get", "-qq", f"-oDir::Etc::SourceList={folder}/debian.list", "-oDir::Etc::SourceParts=-",
               f"-oDir::State::Lists={folder}/lists", f"-oDir::Cache={folder}"]
        must(*apt, "update")
        must(*apt, "source", package, cwd=folder)
    return next(folder.glob(f"{package}-*/"))


def make(cc: Path, work: Path) -> Steps:
    """bzip2. Its tests run ./bzip2, which therefore becomes a script that calls qemu."""
    shutil.copytree(corpus.crate_root("bzip2-sys@=0.1.13") / "bzip2-1.0.8", work)
    yield run("make", JOBS, f"CC={cc}", "bzip2", "bzip2recover", cwd=work, timeout=900)
    (work / "bzip2").rename(work / "built")
    (work / "bzip2").write_text('#!/bin/sh\nexec qemu-riscv64 ./built "$@"\n')
    (work / "bzip2").chmod(0o755)
    yield run("make", "test", cwd=work, env=QEMU)


def cmake(cc: Path, work: Path) -> Steps:
    """TinyXML-2, in C++, as a shared library."""
    shutil.copytree(debian_source("tinyxml2"), work)
    (work / "girih-c++").symlink_to(cc)
    yield run("cmake", "-Bbuild", "-DCMAKE_BUILD_TYPE=Release", "-DBUILD_SHARED_LIBS=ON", "-DCMAKE_SYSTEM_NAME=Linux",
              "-DCMAKE_CROSSCOMPILING_EMULATOR=qemu-riscv64", cwd=work, env={"CC": str(cc), "CXX": str(work / "girih-c++")})
    yield run("cmake", "--build", "build", JOBS, cwd=work, timeout=900)
    yield run("ctest", "--test-dir", "build", "--no-tests=error", cwd=work, env=QEMU)


def cargo(cc: Path, work: Path) -> Steps:
    """num-bigint, with its dependencies and the standard library as bitcode. Some of its tests have to unwind."""
    shutil.copytree(corpus.crate_root("num-bigint@=0.4.6"), work)
    target = f"CARGO_TARGET_{corpus.RUST_TARGET.upper().replace('-', '_')}"
    settings = {f"{target}_LINKER": str(cc), f"{target}_RUNNER": "qemu-riscv64", f"{target}_RUSTFLAGS": "-Clinker-plugin-lto"}
    done = run("cargo", "test", "--lib", "--test=bigint", "--test=biguint", "-Zbuild-std", "--target", corpus.RUST_TARGET,
               "--target-dir", CACHE / "builds", cwd=work, timeout=1800, env={**QEMU, **corpus.standard_library(), **settings})
    yield done
    print(f"cargo: {done.stdout.count(b' ... ok')} tests of num-bigint pass")


def driver(cc: Path, work: Path) -> Steps:
    """Dependency files, standard input, assembly sources, bitcode in a library, and options that the IR lacks."""
    work.mkdir()
    (work / "名 前.h").write_text("int two(void), three(void);\r\n")
    (work / "main.c").write_text('#include "名 前.h"\nint zeros[9];\nint main(void) { return two() + three() - 5; }')
    (work / "three.S").write_text("#define N 3\n.globl three\nthree: li a0, N\nret\n")
    yield run(cc, "-flto", "-O2", "-xc", "-", "-c", "-o", "two.o", stdin=b"int two(void) { return 2; }", cwd=work)
    yield run("llvm-ar-22", "rc", "libtwo.a", "two.o", cwd=work)
    yield run(cc, "-MD", "-S", "-ffunction-sections", "-fno-zero-initialized-in-bss", "main.c", cwd=work)
    yield run("grep", "-q", "前.h", "main.d", cwd=work)
    yield run("sh", "-c", "grep -q text.main main.s && ! grep -q bss main.s", cwd=work)
    for linker in ("lld", "bfd"):
        yield run(cc, "-flto", f"-fuse-ld={linker}", "main.s", "three.S", "-L.", "-ltwo", cwd=work)
        yield run("qemu-riscv64", "a.out", cwd=work, env=QEMU)
    for arguments in (["-MD", "-c", "main.c"], ["-MMD", "-c", "main.c", "-g", "-o", "a b$.o"]):
        texts = []
        for command in ([cc], ["clang-22", "--target=riscv64-linux-gnu"]):
            for old in work.glob("*.d"):
                old.unlink()
            yield run(*command, *arguments, cwd=work)
            texts.append({file.name: file.read_bytes() for file in work.glob("*.d")})
        yield subprocess.CompletedProcess(arguments, int(texts[0] != texts[1]), b"", b"the dependency file differs from clang's")
    for arguments in (["-c", "main.c", "-Weverything"], ["-c", "absent.c"], ["-c", "main.c", "-Dzeros=1"], ["-c", "main.c", "-lm"], ["-dumpmachine"],
                      ["-E", "main.c"]):
        ours, clangs = (run(*command, *arguments, cwd=work) for command in ([cc], ["clang-22", "--target=riscv64-linux-gnu"]))
        is_same = (ours.returncode, ours.stdout, ours.stderr) == (clangs.returncode, clangs.stdout, clangs.stderr)
        yield subprocess.CompletedProcess(ours.args, int(not is_same), b"", f"{arguments} differs from clang".encode())


def builds(options: Namespace) -> bool:
    """Make, CMake and Cargo projects build with girih-cc, found beside --llc, and pass their own tests under qemu."""
    cc, results = Path(options.llc).resolve().with_name("girih-cc"), []
    for project in (driver, make, cmake, cargo):
        if not options.only or project.__name__ in options.only:
            failed = next((done for done in project(cc, options.work / project.__name__) if done.returncode), None)
            results.append((project.__name__, f"{Path(failed.args[0]).name}: {complaint(failed)}" if failed else None))
    return tally("builds", results)


def build_speed(options: Namespace) -> bool:
    """The C programs compile, file by file, in less CPU time with girih-cc than with clang."""
    compilers: list[list[Arg]] = [[Path(options.llc).resolve().with_name("girih-cc")], ["clang-22", "--target=riscv64-linux-gnu"]]
    ratios = []
    for name, entry in tomllib.loads(options.manifest.read_text()).items():
        if "cargo" in entry or (options.only and name not in options.only):
            continue
        sources, flags = corpus.c_sources(entry, options.manifest.parent)
        arguments = ["-w", *options.cflags.split(), *flags, "-c", "-o", options.work / "built.o"]
        costs = [[cost(*compiler, *arguments, source) for compiler in compilers] for source in sources]
        if not all(map(all, costs)):
            print(f"FAIL {name}: a file does not compile")
            return False
        ours, clangs = (sum(each.cpu for each in column if each) for column in zip(*costs))
        ratios.append(clangs / ours)
        print(f"{name:10} {len(sources):3} files   girih-cc {ours:6.2f} s   clang {clangs:6.2f} s   {ratios[-1]:.2f}x")
    print(f"build-speed: {geomean(ratios):.2f}x clang in CPU time")
    return geomean(ratios) > 1
