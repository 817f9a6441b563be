"""`girih prove`, on the rules as they are and on rules that have been spoiled."""

from __future__ import annotations

import random
import re
import shutil
from argparse import Namespace
from pathlib import Path

from .tools import HERE, complaint, run, tally

ROOT = HERE.parent.parent
FOLDERS = ["dsl/prelude", "targets/riscv"]

# Each is a pattern and what replaces one match of it.
MUTATIONS = [
    (r"\b([a-z]\w*), ([a-z]\w*)\)", r"\2, \1)"),
    (r"\bzext", "sext"), (r"\bsext", "zext"), (r"\blshr\b", "ashr"), (r"\bashr\b", "lshr"),
    (r"\(lo ", "(hi "), (r"\(hi ", "(lo "), (r"\(add\b", "(sub"), (r"\(or\b", "(and"),
    (r"\[ult\]", "[ule]"), (r"\[slt\]", "[ult]"), (r"\[eq\]", "[ne]"), (r"\[olt\]", "[ole]"),
    (r" < ", " <= "), (r" > ", " >= "), (r" <= ", " <= 1 + "), (r" - 1\b", ""),
]


def girih(options: Namespace) -> Path:
    return Path(shutil.which(options.llc) or options.llc).resolve().with_name("girih")


def proofs(options: Namespace) -> bool:
    """z3 finds no rule of the prelude or of RISC-V wrong, and proves nearly all."""
    done = run(girih(options), "prove", "riscv", "--at-least", "95", timeout=3600)
    print(done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace"), sep="", end="")
    return tally("proofs", [("riscv", complaint(done) if done.returncode else None)])


def mutants(work: Path) -> list[tuple[Path, int, str]]:
    """Each file, line number and new text that one mutation of an arm gives."""
    return [(path, number, line[:found.start()] + found.expand(new) + line[found.end():])
            for path in sorted(work.rglob("*.gtd"))
            for number, line in enumerate(path.read_text().splitlines(), 1) if "=>" in line
            for old, new in MUTATIONS for found in re.finditer(old, line) if found.expand(new) != found.group()]


def mutations(options: Namespace) -> bool:
    """Each seeded mutation of a rule gets a counterexample, or else a proof that it changes nothing."""
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, options.work / folder, dirs_exist_ok=True)
    candidates = mutants(options.work)
    random.Random(options.seed).shuffle(candidates)
    results: list[tuple[str, str | None]] = []
    for path, number, text in candidates:
        if len(results) == options.count:
            break
        original, place = path.read_text(), f"{path.relative_to(options.work)}:{number}"
        lines = original.splitlines()
        path.write_text("\n".join([*lines[:number - 1], text, *lines[number:], ""]))
        done = run(girih(options), "prove", "targets/riscv/riscv.gtd", "--prelude", "dsl/prelude/prelude.gtd",
                   "--only", place, "--at-least", "100", cwd=options.work, timeout=900)
        path.write_text(original)
        name, errors = f"{place}: {text.strip()}", done.stderr.decode(errors="replace")
        if not done.returncode:
            print(f"harmless {name}")
        # A mutant that does not compile, or that RISC-V never uses, says nothing about the prover.
        if not done.returncode or "G0307" in errors:
            results.append((name, None))
        elif "error[G" not in errors and "no rule that" not in errors:
            results.append((name, complaint(done)))
    return tally("mutations", results)
