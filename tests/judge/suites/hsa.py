"""AMDGPU's ABI: code objects beside llvm-mc's, calls to and from llc's code, and kernels that check their own launch."""

from __future__ import annotations

import itertools
import random
import re
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path

from . import gpu_corpus
from .gpu import flags, gpus
from .gpu_simulated import launch
from .tools import HERE, REFERENCE, Arg, assemble, complaint, must, parallel, run, tally

LANES = 40  # a whole wave, and part of another
SLOT = 256  # bytes for each value of a lane
KEPT = 24  # words that the caller keeps across the call


def amd_targets(options: Namespace) -> list[str]:
    return [target for target in gpus(options) if target.startswith("gfx")]


def own_kernels(options: Namespace) -> list[Path]:
    sources = sorted((options.folder or HERE.parent / "hsa").glob("*.ll"))
    return [source for source in sources if not options.only or source.stem in options.only]


def first_fault(*commands: list[Arg]) -> str | None:
    failures = (done for command in commands if (done := run(*command)).returncode)
    return next((f"{Path(done.args[0]).name}: {complaint(done)}" for done in failures), None)


def loaded(obj: Path) -> list[str]:
    """All that a loader sees of an object once it is linked."""
    linked = obj.with_suffix(".hsaco")
    must("ld.lld-22", "-shared", obj, "-o", linked)
    header = re.findall(r"(?:OS/ABI|ABI Version|Machine|Flags):.*", must("llvm-readelf-22", "-h", linked))
    symbols = sorted(must("llvm-readelf-22", "--dyn-syms", "-W", linked).splitlines()[3:], key=lambda line: line.split()[-1])
    sections = [f"--section={name}" for name in (".text", ".rodata", ".note", ".data", ".data.rel.ro")]
    return header + [line.split(":", 1)[1] for line in symbols] + must("llvm-objdump-22", "-s", *sections, linked).splitlines()[2:]


def compare_forms(options: Namespace, source: Path, target: str) -> str | None:
    stem = options.work / f"{source.stem}-{target}"
    ours, text = stem.with_suffix(".girih.o"), stem.with_suffix(".s")
    fault = first_fault([options.llc, *flags(target, "obj"), source, "-o", ours], [options.llc, *flags(target, "asm"), source, "-o", text])
    if fault or (done := assemble(text, flags(target, "asm"))).returncode:
        return fault or f"llvm-mc: {complaint(done)}"
    pairs = itertools.zip_longest(loaded(ours), loaded(text.with_suffix(".o")))
    return next((f"girih has `{our}` where llvm-mc has `{their}`" for our, their in pairs if our != their), None)


def code_objects(options: Namespace) -> bool:
    """girih's code objects hold the code, descriptors and metadata that llvm-mc makes of its text."""
    jobs = [(source, target) for target in amd_targets(options)
            for source in [*gpu_corpus.load(target, options.only).values(), *own_kernels(options)]][::options.every]
    faults = parallel(lambda job: compare_forms(options, *job), jobs)
    return tally("code-objects", [(f"{target} {source.stem}", fault) for (source, target), fault in zip(jobs, faults)])


def run_own_kernel(options: Namespace, source: Path, target: str, level: str) -> str | None:
    """Its first line has its arguments, after the words in which each thread leaves 1 if all is well."""
    obj = options.work / f"{source.stem}-{target}{level}.o"
    program, threads = obj.with_suffix(".hsaco"), 2 * LANES
    fault = first_fault([options.llc, level, "-verify-machineinstrs", *flags(target, "obj"), source, "-o", obj],
                        ["ld.lld-22", "-shared", "--no-undefined", obj, "-o", program])
    if fault:
        return fault
    arguments = source.read_text().split("\n", 1)[0].removeprefix("; launch:")
    (outcome,) = launch(options, program, target, [f"kernel zeros={4 * threads} {arguments}"])
    words = re.findall(".{8}", outcome.split()[0])
    wrong = (f"thread {thread} leaves {word}" for thread, word in enumerate(words) if word != "01000000")
    return outcome if len(words) != threads else next(wrong, None)


def launches(options: Namespace) -> bool:
    """Kernels that check their arguments, ids, stack and shared memory pass in the simulator."""
    jobs = list(itertools.product(own_kernels(options), amd_targets(options), ["-O0", "-O2"]))
    faults = parallel(lambda job: run_own_kernel(options, *job), jobs)
    return tally("launches", [(f"{target} {source.stem} {level}", fault) for (source, target, level), fault in zip(jobs, faults)])


@dataclass(frozen=True)
class Kind:
    """A type with no padding, and how it is passed."""
    text: str
    size: int
    attribute: str = ""


SCALARS = [Kind("i32", 4), Kind("i64", 8), Kind("float", 4), Kind("double", 8), Kind("ptr addrspace(3)", 4)]
VALUES = [*SCALARS, Kind("i8", 1), Kind("i16", 2), Kind("half", 2), Kind("i128", 16), Kind("<2 x i16>", 4), Kind("<3 x half>", 6),
          Kind("<8 x half>", 16), Kind("<3 x i32>", 12), Kind("<4 x float>", 16), Kind("<2 x double>", 16), Kind("<2 x i8>", 2),
          Kind("{ i64, float, i16, i16 }", 16), Kind("[20 x i32]", 80), Kind("[40 x i32]", 160)]
PARAMETERS = [*VALUES, *(Kind(kind.text, kind.size, "inreg") for kind in SCALARS), Kind("i8", 1, "signext"), Kind("i16", 2, "zeroext"),
              Kind("[5 x i32]", 20, "byval"), Kind("[2 x i64]", 16, "byval")]


class Call:
    """A random signature. Each value is loaded from its slot of the input, and has to reach the same slot of the output."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.fixed = self.random.choices(PARAMETERS, k=self.random.randrange(14))
        self.extra = self.random.choices(SCALARS, k=self.random.choice([0, 0, 0, 5]))
        self.result, self.is_indirect = self.random.choice(VALUES), self.random.random() < 0.3
        self.kinds = [*self.fixed, *self.extra, self.result, Kind(f"[{KEPT} x i32]", 4 * KEPT)]
        self.row = SLOT * len(self.kinds)

    def fetch(self, index: int) -> str:
        kind = self.kinds[index]
        return (f"%from{index} = getelementptr i8, ptr addrspace(1) {'%ins' if kind.attribute == 'inreg' else '%in'}, i64 {SLOT * index}\n"
                f"%v{index} = load {kind.text}, ptr addrspace(1) %from{index}, align 16\n")

    def keep(self, index: int) -> str:
        return (f"%to{index} = getelementptr i8, ptr addrspace(1) %out, i64 {SLOT * index}\n"
                f"store {self.kinds[index].text} %v{index}, ptr addrspace(1) %to{index}, align 16\n")

    def arguments(self, kinds: list[Kind]) -> str:
        passed = [f"ptr addrspace(5) byval({kind.text}) %copy{index}" if kind.attribute == "byval" else f"{kind.text} {kind.attribute} %v{index}"
                  for index, kind in enumerate(kinds)]
        return ", ".join(["ptr addrspace(1) %out", "ptr addrspace(1) %in", *passed])

    def head(self) -> str:
        return f"{self.result.text} @callee({self.arguments(self.fixed)}{', ...' * bool(self.extra)})"

    def callee(self) -> str:
        body = "%list = alloca ptr, addrspace(5)\n%flat = addrspacecast ptr addrspace(5) %list to ptr\n"
        body += "call void @llvm.va_start.p0(ptr %flat)\n" * bool(self.extra)
        for index, kind in enumerate([*self.fixed, *self.extra]):
            body += f"%v{index} = load {kind.text}, ptr addrspace(5) %copy{index}\n" * (kind.attribute == "byval")
            body += f"%v{index} = va_arg ptr %flat, {kind.text}\n" * (index >= len(self.fixed)) + self.keep(index)
        last = len(self.kinds) - 2
        return f"define {self.head()} {{\n{body}{self.fetch(last)}ret {self.result.text} %v{last}\n}}\n"

    def caller(self) -> str:
        passed, last = [*self.fixed, *self.extra], len(self.kinds) - 2
        body = "".join(f"%copy{index} = alloca {kind.text}, addrspace(5)\n" for index, kind in enumerate(passed) if kind.attribute == "byval")
        body += f"%lane = call i32 @llvm.amdgcn.workitem.id.x()\n%row = mul i32 %lane, {self.row}\n"
        body += "".join(f"%{name} = getelementptr i8, ptr addrspace(1) %{name}s, i32 %row\n" for name in ("out", "in"))
        for index, kind in enumerate(passed):
            body += self.fetch(index) + f"store {kind.text} %v{index}, ptr addrspace(5) %copy{index}\n" * (kind.attribute == "byval")
        types = ["ptr addrspace(1)"] * 2 + ["ptr addrspace(5)" if kind.attribute == "byval" else kind.text for kind in self.fixed]
        body += self.fetch(last + 1) + "%target = load volatile ptr, ptr addrspace(1) @pointer\n"
        body += (f"%v{last} = call {self.result.text} ({', '.join(types + ['...'] * bool(self.extra))}) "
                 f"{'%target' if self.is_indirect else '@callee'}({self.arguments(passed)})\n")
        return (f"@pointer = internal addrspace(1) global ptr @callee\ndeclare {self.head()}\n"
                f"define amdgpu_kernel void @kernel(ptr addrspace(1) %outs, ptr addrspace(1) %ins) {{\n"
                f"{body}{self.keep(last)}{self.keep(last + 1)}ret void\n}}\n")

    def lost(self, given: bytes, outcome: str) -> str | None:
        for lane, (index, kind) in itertools.product(range(LANES), enumerate(self.kinds)):
            start = self.row * lane + SLOT * index
            sent = given[SLOT * index if kind.attribute == "inreg" else start:][:kind.size].hex()
            if (arrived := outcome[2 * start:2 * (start + kind.size)]) != sent:
                return f"in lane {lane}, value {index} ({kind.text} {kind.attribute}) is {arrived} and not {sent}"
        return None


def as_clang_reads_variadics(module: str, most_alignment: int) -> str:
    """llc's own `va_arg` is missing or wrong on GPUs, so clang never uses it."""
    def read(found: re.Match[str]) -> str:
        name, kind = found.groups()
        size = 8 if kind in ("i64", "double") else 4
        alignment = min(size, most_alignment)
        return (f"{name}.p = load ptr, ptr %flat\n{name}.q = getelementptr i8, ptr {name}.p, i64 {alignment - 1}\n"
                f"{name}.a = call ptr @llvm.ptrmask.p0.i64(ptr {name}.q, i64 {-alignment})\n"
                f"{name} = load {kind}, ptr {name}.a, align {alignment}\n"
                f"{name}.n = getelementptr i8, ptr {name}.a, i64 {size}\nstore ptr {name}.n, ptr %flat")
    return re.sub(r"(%\w+) = va_arg ptr %flat, (.+)", read, module)


def check_call(options: Namespace, seed: int, target: str) -> str | None:
    call, stem = Call(seed), options.work / f"call-{seed}-{target}"
    # Every byte is small, so that no float is a NaN.
    given = bytes(byte % 0x70 for byte in call.random.randbytes(LANES * call.row))
    stem.with_suffix(".in").write_bytes(given)
    # A kernel of llc's asks for no registers on behalf of a function in another object.
    claim = f'call void asm sideeffect "", "~{{v{127 if target == "gfx1030" else 255}}}"()\n'
    for side, module in (("caller", call.caller()), ("callee", call.callee())):
        theirs = as_clang_reads_variadics(module, 4).replace("%lane =", f"{claim}%lane =")
        for name, llc, text in (("girih", options.llc, module), ("llc", REFERENCE, theirs)):
            source = stem.with_suffix(f".{side}-{name}.ll")
            source.write_text(text)
            if fault := first_fault([llc, *flags(target, "obj"), source, "-o", source.with_suffix(".o")]):
                return fault
    # On RDNA2 llc passes `inreg` arguments from s0 on, although its own functions expect them from s16 on.
    is_llc_wrong = target == "gfx1030" and any(kind.attribute == "inreg" for kind in call.fixed)
    for caller, callee in (("girih", "llc"), ("girih" if is_llc_wrong else "llc", "girih")):
        program = stem.with_suffix(f".{caller}.hsaco")
        must("ld.lld-22", "-shared", stem.with_suffix(f".caller-{caller}.o"), stem.with_suffix(f".callee-{callee}.o"), "-o", program)
        (outcome,) = launch(options, program, target, [f"kernel zeros={len(given)} file={stem.with_suffix('.in')} --block={LANES}"])
        if fault := outcome if outcome.startswith("error") else call.lost(given, outcome):
            return f"{caller} calls {callee}: {fault}"
    return None


def gpu_abi(options: Namespace) -> bool:
    """Random signatures pass between girih's code and llc's, in the simulator."""
    jobs = list(itertools.product(range(options.seed, options.seed + options.count), amd_targets(options)))
    faults = parallel(lambda job: check_call(options, *job), jobs)
    return tally("gpu-abi", [(f"{target} seed {seed}", fault) for (seed, target), fault in zip(jobs, faults)])
