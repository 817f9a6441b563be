"""Every form of every AMDGPU instruction has the encoding that llvm-mc gives its text."""

from __future__ import annotations

import re
from argparse import Namespace

from .hsa import amd_targets
from .tools import HERE, must, run, tally

DESCRIPTION = HERE.parent.parent / "targets/amdgpu/amdgpu.gtd"
SAMPLES = 8

# The description does not say which registers can be issued together, so random ones often cannot.
BANK_CONFLICT = re.compile(r"must use different VGPR banks|violates constant bus restrictions")


def encode(lines: list[str], cpu: str) -> list[str]:
    """For each line, its bytes in hexadecimal, or llvm-mc's complaint."""
    done = run("llvm-mc-22", "-triple=amdgcn-amd-amdhsa", f"-mcpu={cpu}", "-show-encoding", stdin="\n".join(lines).encode())
    errors = {int(line): why for line, why in re.findall(r"<stdin>:(\d+):\d+: error: (.*)", done.stderr.decode())}
    encodings = iter(re.findall(r"encoding: \[(.*)\]", done.stdout.decode()))
    return [errors.get(number) or re.sub("0x|,", "", next(encodings)) for number in range(1, len(lines) + 1)]


def compare(listing: str, cpu: str) -> list[tuple[str, str | None]]:
    # A branch's text is a distance, which llvm-mc leaves as a fixup. The suite `code-objects` compares branches.
    samples = [line.split("\t") for line in listing.splitlines() if not re.search(r" \.([+-]\d+)?\t", line)]
    faults: dict[str, str | None] = {name: "llvm-mc took no sample" for name, _, _ in samples}
    wrong: dict[str, str] = {}
    for (name, text, ours), theirs in zip(samples, encode([text for _, text, _ in samples], cpu), strict=True):
        if theirs == ours:
            faults[name] = None
        elif not (name.startswith("V_DUAL") and BANK_CONFLICT.search(theirs)):
            wrong.setdefault(name, f"`{text}` is {ours}, and for llvm-mc {theirs}")
    return [(f"{cpu} {name}", wrong.get(name, fault)) for name, fault in faults.items()]


def forms(options: Namespace) -> bool:
    """Every form of every AMDGPU instruction agrees with llvm-mc, on random operands."""
    results = []
    for cpu in amd_targets(options):
        results += compare(must("cargo", "run", "-q", "--example", "forms", "--", DESCRIPTION, "amdgcn", cpu,
                                str(options.seed), str(SAMPLES), cwd=HERE), cpu)
    return tally("forms", results)
