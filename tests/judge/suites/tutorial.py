"""The tutorial's steps as a reader takes them, and crates outside the workspace."""

from __future__ import annotations

import os
import re
import shutil
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from .msp430 import DESCRIPTION, SUPPORT, Result, to_ir
from .proofs import ROOT, girih
from .tools import complaint, must, run, tally

# With the workspace's folder and profile, what comes from the registry is not compiled again. girih itself has to be.
OWN_CRATES = ["girih", *(f"girih-{name}" for name in ("author", "dsl", "macros", "reader", "runtime", "tables", "verify"))]
CARGO_FOLDER = {"CARGO_TARGET_DIR": str(ROOT / "target")}
CARGO_CONFIG = """
[profile.dev]
debug = 0
incremental = false
package."*".opt-level = 1
""" + "".join(f"package.{name}.opt-level = 0\n" for name in OWN_CRATES)
FILES = {"gtd": "tiny.gtd", "c": "sum.c"}


def is_like(output: str, shown: str) -> bool:
    """Whether output is what the tutorial shows, where `…` stands for anything."""
    pattern = ".*".join(re.escape(part.strip()) for part in shown.split("…"))
    return bool(re.fullmatch(pattern, output.strip().expandtabs(), re.DOTALL))


def steps(options: Namespace) -> Iterator[Result]:
    """Adds each block of source to its file, and runs each command."""
    env = {"PATH": f"{girih(options).parent}{os.pathsep}{os.environ['PATH']}", **CARGO_FOLDER}
    for kind, block in re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text(), re.MULTILINE | re.DOTALL):
        if kind != "console":
            with (options.work / FILES[kind]).open("a") as file:
                file.write(block + "\n")
            continue
        for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, _, shown = step.partition("\n")
            for manifest in options.work.glob("*/Cargo.toml"):
                shutil.copy(ROOT / "Cargo.lock", manifest.parent)
            done = run("sh", "-c", f"exec 2>&1; {command}", cwd=options.work, env=env, timeout=3600)
            output = done.stdout.decode(errors="replace")
            agrees = is_like(output, shown) and done.returncode == int("error" in shown)
            yield command, None if agrees else f"exit {done.returncode}:\n{output[-3000:]}"


def example(options: Namespace) -> Iterator[Result]:
    """The MSP430's crate has only the Rust that `girih new` writes, passes its tests, and compiles as its file does."""
    crate, fresh = DESCRIPTION.parent, options.work / "fresh"
    must(girih(options), "new", fresh)

    def rust(folder: Path) -> dict[Path, str]:
        files = [folder / "build.rs", *folder.glob("src/**/*.rs"), *folder.glob("tests/**/*.rs")]
        return {path.relative_to(folder): path.read_text().replace(folder.name, "NAME") for path in files}

    yield "msp430 has only the stubs", None if rust(crate) == rust(fresh) else "its Rust is not that of `girih new`"
    for folder in (fresh, crate):
        shutil.copy(ROOT / "Cargo.lock", folder)
        done = run("cargo", "test", "--manifest-path", folder / "Cargo.toml", cwd=options.work, env=CARGO_FOLDER, timeout=3600)
        yield f"cargo test in {folder}", complaint(done) if done.returncode else None
    module = to_ir(SUPPORT / "tour.c", options.work / "tour.ll", "-O2")
    built, loaded = (run(*llc, "-filetype=obj", module, "-o", "-").stdout
                     for llc in ([ROOT / "target/debug/msp430-llc"], [options.llc, "--target-file", DESCRIPTION]))
    yield "msp430-llc gives the bytes of --target-file", None if built and built == loaded else "they differ"


def tutorial(options: Namespace) -> bool:
    """Each step of docs/tutorial.md prints what it shows, and crates from `girih new` build and pass their tests."""
    (options.work / ".cargo").mkdir(exist_ok=True)
    (options.work / ".cargo/config.toml").write_text(CARGO_CONFIG)
    return tally("tutorial", [*steps(options), *example(options)])
