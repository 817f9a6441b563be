"""The three ways to install girih."""

from __future__ import annotations

import shutil
import tarfile
from argparse import Namespace
from pathlib import Path

from .tools import HERE, complaint, must, run, tally

ROOT = HERE.parent.parent
# What could go wrong is a missing file or version, which no optimizing shows.
QUICKLY = ["--bin", "girih-llc", "--debug", "--config", "profile.dev.opt-level=0", "--config", "profile.dev.incremental=false"]


def unpack_crates(work: Path, build: Path) -> list[str]:
    """The arguments that install from the crates of `cargo package` alone, as if a registry had them."""
    must("cargo", "package", "--workspace", "--no-verify", "--allow-dirty", "--target-dir", build, cwd=ROOT)
    arguments = []
    for crate in sorted((build / "package").glob("*.crate")):
        with tarfile.open(crate) as archive:
            archive.extractall(work / "unpacked")
        name, folder = crate.stem.rpartition("-")[0], work / "unpacked" / crate.stem
        patch = ["--config", f"patch.crates-io.{name}.path='{folder}'"]
        arguments += ["--path", str(folder)] if name == "girih" else patch
    return arguments


def packages(options: Namespace) -> bool:
    """A girih-llc installed from the checkout, from git and from packaged crates compiles the example elsewhere."""
    build = options.work / "build"
    shutil.copy(ROOT / "examples/gcd.ll", options.work)

    def fault(way: str) -> str | None:
        source = {"path": ["--locked", "--path", str(ROOT)], "git": ["--locked", "--git", ROOT.as_uri(), "girih"]}
        arguments = source.get(way) or unpack_crates(options.work, build)
        done = run("cargo", "install", *QUICKLY, *arguments, "--root", options.work / way, "--target-dir", build,
                   timeout=3600, cwd=options.work)
        shutil.rmtree(options.work / "unpacked", ignore_errors=True)
        done = done if done.returncode else run(options.work / way / "bin/girih-llc", "gcd.ll", "-o", "-", cwd=options.work)
        if done.returncode:
            return complaint(done)
        return None if b"\ngcd:\n" in done.stdout else "the output does not define gcd"

    return tally("packages", [(way, fault(way)) for way in options.only or ["path", "git", "crates"]])
