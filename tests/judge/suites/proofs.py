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
DESCRIPTIONS = {"ris": "riscv", "nvp": "nvptx", "gfx": "amdgpu"}  # by the start of a target's name
WRONG_RULE = "G0307"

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
    """z3 finds no rule of the prelude or of a target's description wrong, and proves nearly all."""
    results = []
    for name in dict.fromkeys(DESCRIPTIONS[target[:3]] for target in options.targets):
        done = run(girih(options), "prove", name, "--at-least", "95", timeout=3600)
        print(done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace"), sep="", end="")
        results.append((name, complaint(done) if done.returncode else None))
    return tally("proofs", results)


def mutants(work: Path) -> list[tuple[Path, int, str]]:
    """Each file, line number and new text that one mutation of a line gives.

    A `does` clause is what rules are proved against, and not a rule: the `meanings` suite checks those.
    """
    return [(path, number, line[:found.start()] + found.expand(new) + line[found.end():])
            for path in sorted(work.rglob("*.gtd")) for number, line in enumerate(path.read_text().splitlines(), 1)
            for old, new in MUTATIONS for found in re.finditer(old, re.split(r"//|\bdoes\b", line)[0])
            if found.expand(new) != found.group()]


def fate(options: Namespace, place: str) -> str | None:
    """What comes of the mutant at a place. None if it does not compile or is in no rule that RISC-V uses."""

    def tool(command: str, *flags: str) -> tuple[bool, str]:
        done = run(girih(options), command, "targets/riscv/riscv.gtd", "--prelude", "dsl/prelude/prelude.gtd", *flags,
                   cwd=options.work, timeout=900)
        return not done.returncode, (done.stdout + done.stderr).decode(errors="replace")

    passed, report = tool("prove", "--fail-fast", "--only", place)
    if not passed:
        return "refuted" if WRONG_RULE in report else None if re.search(r"error\[G|no rule that", report) else report
    # A changed guard can also spoil the arms after it.
    if WRONG_RULE in tool("prove", "--fail-fast", "--only", place.rpartition(":")[0])[1]:
        return "refuted"
    doubts: list[str] = re.findall(r"^unproved .*", report, re.MULTILINE)
    if not doubts:
        return "harmless"
    # The op that the rule is for is the likeliest to show a fault, and the quickest to test.
    ops = [["--op", op] for op in sorted(set(re.findall(r": \((\w+)", "\n".join(doubts))))]
    for flags in [*ops, ["--per-op", "8", "--bits", "256"]]:
        passed, report = tool("test", *flags)
        if not passed and "failure" in report:
            return "failed a test"
    return doubts[0]


def mutations(options: Namespace) -> bool:
    """Each seeded mutation of a rule is refuted, fails `girih test`, or is proved to change no meaning."""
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
        outcome = fate(options, place)
        path.write_text(original)
        if outcome:
            print(f"{outcome}: {place}: {text.strip()}", flush=True)
            results.append((place, None if outcome in ("refuted", "failed a test", "harmless") else "not caught"))
    return tally("mutations", results)
