"""What each RISC-V instruction `does`, run by girih's simulator, agrees with qemu."""

from __future__ import annotations

import random
import re
import struct
from argparse import Namespace
from dataclasses import dataclass, field
from pathlib import Path

from .objects import EXTENSIONS
from .tools import HERE, complaint, must, parallel, run, tally

VARIANTS = [(triple, features) for triple in ("riscv64", "riscv32") for features in (EXTENSIONS, f"{EXTENSIONS},+c")]
QEMU_EXTENSIONS = "Zfh=true,zba=true,zbb=true,zbs=true"

# A pseudo-instruction runs as the instructions that it expands to, and no two reads of a counter agree.
# What only assembly text uses has no meaning, or needs a privilege.
NOT_COMPARED = re.compile(
    r"LIW?|F?LD_POOL|CALL.*|TAIL.*|JUMP|SAVE|PROBE|LLA.*|LA_.*|LGA_.*|.*_TEXT|CMPXCHG_.*|RD(CYCLE|TIME|INSTRET)H?|"
    r"CSR.*|F[RS](CSR|FLAGS).*|FSRMI?_.*|ROUNDED_.*|FCLASS_.*|CLMUL.?|ORC_B|[MS]RET|ECALL|WFI|WRS_.*|CBO_.*|PREFETCH_.*|"
    r"S?FENCE_(I|VMA.*)|JA?L?R_(ANY|OFFSET|PLUS|LINK.*)")
SIGNALS = {"unimp": 4, "c.unimp": 4, "ebreak": 5, "c.ebreak": 5}
# Older qemus lack Zicond, but have on RV64 the vendor's instructions that it was taken from.
STAND_INS = {"czero.eqz": 6, "czero.nez": 7}

INTEGER = re.compile(r"\b(?:zero|ra|sp|gp|tp|[tsa]\d+)\b")
FLOAT = re.compile(r"\bf[tsa]\d+\b")
ADDRESS = re.compile(r"(-?\d*)\((\w+)\)")
BRANCH = re.compile(r"(c\.)?(b(eq|ne|lt|le|gt|ge)[uz]?|j|jal)")
JUMP = re.compile(r"(c\.)?(jalr|jr|ret)")
FORMATS = {"h": (16, 10), "s": (32, 23), "d": (64, 52)}
PRESERVED = ["ra", "sp", "gp", "tp", *(f"s{n}" for n in range(12))]


def integer(rng: random.Random, bits: int) -> int:
    """Mostly numbers near zero or near a power of two, where instructions differ from their neighbours."""
    power = 1 << rng.choice([7, 15, 31, 32, bits - 1, rng.randrange(bits)])
    choices = [0, -1, 1 << (bits - 1), -(1 << 31), rng.randint(-70, 70), power + rng.randint(-2, 2),
               -power + rng.randint(-2, 2), rng.getrandbits(rng.randint(1, bits)), rng.getrandbits(bits)]
    return rng.choice(choices) % (1 << bits)


def boxed_float(rng: random.Random, letter: str) -> int:
    """A register that holds a special float, one near an integer's limits, or any; now and then wrongly boxed."""
    bits, fraction = FORMATS[letter]
    top = (1 << (bits - fraction - 1)) - 1
    near = top // 2 + rng.choice([-2, -1, 0, 1, 2, fraction, 30, 31, 32, 62, 63, 64])
    exponent = rng.choice([0, 1, top, top - 1, min(near, top), min(near, top), rng.randint(0, top)])
    digits = rng.choice([0, 0, 1, (1 << fraction) - 1, rng.getrandbits(2) << (fraction - 2), rng.getrandbits(fraction)])
    box = rng.getrandbits(64) if rng.random() < 0.06 else -1
    return (box << bits | rng.getrandbits(1) << (bits - 1) | exponent << fraction | digits) % (1 << 64)


@dataclass
class Case:
    """One instruction, and code that runs it on a record of 64-bit words and leaves its results there."""

    name: str
    text: str
    labels: list[str] = field(default_factory=list)
    words: list[int] = field(default_factory=list)
    code: list[str] = field(default_factory=list)

    def word(self, label: str, value: int) -> int:
        self.labels.append(label)
        self.words.append(value)
        return 8 * (len(self.words) - 1)


def make_case(name: str, text: str, bits: int, rng: random.Random) -> Case | None:
    """Nothing if the operands would make the result depend on where the program lies."""
    mnemonic, _, operands = text.partition(" ")
    operands = "ra" if re.fullmatch(r"ret|jal -?\d+", text) else operands
    integers, floats = INTEGER.findall(operands), FLOAT.findall(operands)
    address, jumps = ADDRESS.search(operands), JUMP.fullmatch(mnemonic)
    pointer, offset = (address[2], int(address[1] or 0)) if address else (integers[0] if jumps else None, 0)
    is_stored = re.fullmatch(r"(c\.)?s[bhwd](sp)?|(sc|amo).*", mnemonic) and integers[-2] == pointer
    if pointer == "zero" or is_stored:
        return None
    integers = list(dict.fromkeys([*integers, *(["ra"] if jumps else [])]))
    base, spare, taken = [it for it in ("t1", "t2", "t3", "t4", "t5", "t6") if it not in integers][:3]
    load, store = ("ld", "sd") if bits == 64 else ("lw", "sw")
    case = Case(name, text)
    code = case.code

    memory = case.word("memory", integer(rng, 64))
    if "amo" in mnemonic:
        case.words[0] = integer(rng, 32 if ".w" in mnemonic else 64) | rng.getrandbits(32) << 32 * (".w" in mnemonic)
    mode = case.word("frm", rng.randrange(5 if floats else 8))
    code += [f"{load} {spare}, {mode}({base})", f"fsrm {spare}"]
    values = [integer(rng, bits) for _ in integers]
    if len(values) > 1 and rng.random() < 0.15:
        values[-1] = values[-2]
    if mnemonic == "ctzw":
        # Where the low word is zero the specification gives 32, but qemu 7.2 counts on into the high word.
        values = [value if value % (1 << 32) else 0 for value in values]
    places = {it: case.word(it, value) for it, value in zip(integers, values, strict=True)}
    letters = [part for part in mnemonic.split(".") if part in FORMATS] or [rng.choice("hsd")]
    places |= {it: case.word(it, boxed_float(rng, letters[-1])) for it in dict.fromkeys(floats)}
    code += [f"{'fld' if it in floats else load} {it}, {place}({base})" for it, place in places.items()]

    if pointer:
        code += [f"lla {pointer}, 2f" if jumps else f"addi {pointer}, {base}, {memory}",
                 f"li {spare}, {offset - (rng.getrandbits(1) if jumps else 0)}", f"sub {pointer}, {pointer}, {spare}"]
    if mnemonic.startswith("sc."):
        # With a reservation of this word, of another, or none: a store of any word gives it up.
        size = mnemonic.split(".")[1]
        code += [f"addi {spare}, {pointer}, {rng.choice([0, 0, 8])}", f"lr.{size} {taken}, ({spare})"]
        code += [f"sc.{size} zero, {taken}, ({spare})"] * (rng.random() < 0.2)
    if BRANCH.fullmatch(mnemonic):
        text = re.sub(r"-?\d+$", "2f", text)
    scoped = [".option push", ".option rvc", text, ".option pop"] if mnemonic.startswith("c.") else [text]
    code += [f"li {taken}, 1", "1:", *scoped, f"li {taken}, 0", "2:"]

    # Addresses are recorded as distances from the instruction or from the record.
    relative = {integers[0]} if mnemonic in ("auipc", "jal") else set()
    if jumps:
        has_link = mnemonic.endswith("jalr")
        relative = {str(pointer), *([integers[0] if address else "ra"] if has_link else [])}
    code += [f"lla {spare}, 1b", *(f"sub {it}, {it}, {spare}" for it in sorted(relative))]
    is_overwritten = re.fullmatch(r"(c\.)?l.*|(sc|amo).*", mnemonic) and integers[0] == pointer
    if pointer and not jumps and not is_overwritten:
        code.append(f"sub {pointer}, {pointer}, {base}")
    code += [f"{'fsd' if it in floats else store} {it}, {place}({base})" for it, place in places.items()]
    code += [f"{store} {taken}, {case.word('taken', 0)}({base})", f"frrm {spare}", f"{store} {spare}, {mode}({base})"]
    # A jump that links looks like a call, which needs an aligned stack.
    code += [f"lla {spare}, saved", f"{load} sp, 8({spare})"] * ("sp" in integers)
    code.insert(0, f"lla {base}, RECORD")
    return None if "sp" in integers and "jal" in mnemonic and "ra" in integers else case


def program(cases: list[Case], bits: int) -> str:
    """`test` runs every case, and `_start` prints the records afterwards."""
    def each_preserved(integer_access: str, float_access: str) -> list[str]:
        accesses = [(integer_access, it) for it in PRESERVED] + [(float_access, f"fs{n}") for n in range(12)]
        return ["lla t0, saved", *(f"{access} {it}, {8 * n}(t0)" for n, (access, it) in enumerate(accesses))]

    lines = [".option norelax", ".option norvc", ".globl test, _start", "test:"]
    lines += each_preserved("sd" if bits == 64 else "sw", "fsd")
    size = 0
    for case in cases:
        lines += [line.replace("RECORD", f"records + {size}") for line in case.code]
        size += 8 * len(case.words)
    lines += [*each_preserved("ld" if bits == 64 else "lw", "fld"), "ret"]
    lines += ["_start:", "call test", "li a0, 1", "lla a1, records", f"li a2, {size}", "li a7, 64", "ecall",
              "li a0, 0", "li a7, 93", "ecall", ".data", ".p2align 3", "saved: .zero 256", "records:"]
    lines += [f".8byte {', '.join(map(str, case.words))}" for case in cases]
    return "\n".join([*lines, f".size records, {size}", ""])


@dataclass(frozen=True)
class Runner:
    girih: Path
    stem: Path
    triple: str
    features: str

    def assembled(self, text: str, suffix: str) -> Path:
        source = self.stem.with_suffix(f".{suffix}.s")
        source.write_text(text)
        must("llvm-mc-22", f"-triple={self.triple}", f"-mattr={self.features}", "-filetype=obj", source,
             "-o", source.with_suffix(".o"))
        return source.with_suffix(".o")

    def simulator(self, text: str) -> list[str | Path]:
        return [self.girih, "run", "--triple", self.triple, "--features", self.features, self.assembled(text, "girih"),
                "test", "--dump", "records"]

    def qemu(self, text: str) -> list[str | Path]:
        for mnemonic, funct3 in STAND_INS.items():
            text = text.replace(mnemonic, f".insn r 0x7b, {funct3}, 0,")
        linked = self.stem.with_suffix(".exe")
        must("ld.lld-22", self.assembled(text, "qemu"), "-o", linked)
        cpu = f"rv{self.triple[-2:]},{QEMU_EXTENSIONS}" + ",xventanacondops=true" * (self.triple == "riscv64")
        return ["prlimit", "--core=0", f"qemu-{self.triple}", "-cpu", cpu, linked]

    def compare(self, cases: list[Case]) -> dict[str, str | None]:
        """The first disagreement of each instruction."""
        text = program(cases, int(self.triple[-2:]))
        ours, theirs = run(*self.simulator(text), timeout=1800), run(*self.qemu(text))
        if failed := next((done for done in (ours, theirs) if done.returncode), None):
            return {self.features: f"{failed.args[0]}: {complaint(failed)}"}
        outputs = [bytes.fromhex(ours.stdout.decode().partition("=")[2]), theirs.stdout]
        found, wanted = ([word for (word,) in struct.iter_unpack("<Q", output)] for output in outputs)
        pairs = iter(zip(found, wanted, strict=True))
        faults: dict[str, str | None] = {}
        for case in cases:
            differences = [f"{label} is {our:#x} and should be {their:#x}"
                           for label, (our, their) in zip(case.labels, pairs, strict=False) if our != their]
            inputs = ", ".join(f"{label} = {word:#x}" for label, word in zip(case.labels, case.words[:-1], strict=False))
            fault = f"after `{case.text}` with {inputs}, {differences[0]}" if differences else None
            faults[case.name] = faults.get(case.name) or fault
        return faults

    def traps(self, case: Case) -> str | None:
        text = program([case], int(self.triple[-2:]))
        ours, theirs = run(*self.simulator(text)), run(*self.qemu(text))
        if theirs.returncode != -SIGNALS[case.text]:
            return f"qemu: {complaint(theirs)}"
        return None if b"the program trapped" in ours.stderr else f"girih does not trap: {complaint(ours)}"


def check_variant(options: Namespace, number: int) -> list[tuple[str, str | None]]:
    triple, features = VARIANTS[number]
    runner = Runner(Path(options.llc).with_name("girih"), options.work / f"variant{number}", triple, features)
    rng, cases = random.Random(options.seed), []
    faults: dict[str, str | None] = {}
    listing = (options.work / f"{number}.s").read_text()
    for name, body in re.findall(r"^(\w+):\n(.*?)^\t\.size", listing, re.MULTILINE | re.DOTALL):
        lines = [line.strip() for line in body.splitlines() if re.fullmatch(r"\t[a-z][^%]*", line)]
        if NOT_COMPARED.fullmatch(name) or (options.only and name not in options.only):
            continue
        if triple == "riscv32" and lines[0].split()[0] in STAND_INS:
            print(f"not compared: {triple} {name}, which this qemu has only on RV64")
            continue
        made = [case for line in lines if (case := make_case(name, line, int(triple[-2:]), rng))]
        if lines[0] in SIGNALS:
            faults[name] = runner.traps(made[0])
        elif made:
            cases += made
        else:
            faults[name] = "none of its samples can be run"
    faults |= runner.compare(cases) if cases else {}
    return [(f"{triple} {name}", fault) for name, fault in faults.items()]


def meanings(options: Namespace) -> bool:
    """Every RISC-V instruction does in girih's simulator what it does in qemu, on edge and random operands."""
    must("cargo", "run", "-q", "--example", "encodings", "--", options.work, str(options.seed), str(options.count),
         *(f"{triple}:{features}" for triple, features in VARIANTS), cwd=HERE)
    results = parallel(lambda number: check_variant(options, number), range(len(VARIANTS)))
    return tally("meanings", [result for variant in results for result in variant])
