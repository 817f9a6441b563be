"""Operations that the matrix leaves out because LLVM cannot fold them. The right answers are those of llc's build."""

from __future__ import annotations

import random
import struct
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from .cells import SLOT, Cell, Type, intrinsic, sample
from .matrix import BATCH, check, support_objects
from .tools import REFERENCE, TARGETS, link_linux, must, parallel, run, tally

ROWS = 40
I8, I32, I64 = Type("i8"), Type("i32"), Type("i64")
BYTES = Type("i8", 64)


def integer_cells() -> Iterator[Cell]:
    for t in (I8, Type("i24"), I32, I64, Type("i16", 3)):
        for op in ("smul.fix", "umul.fix", "smul.fix.sat", "umul.fix.sat"):
            yield intrinsic(op, [t, t], t, ", i32 5")
        for op in ("sdiv.fix.sat", "udiv.fix.sat"):
            yield Cell(op, [t, t], t, f"%d = or {t} %b, {splat(t, 2)}\n%r = call {t} @llvm.{op}({t} %a, {t} %d, i32 3)")
        for op in ("sshl.sat", "ushl.sat"):
            yield Cell(op, [t, t], t, f"%n = and {t} %b, {splat(t, 7)}\n%r = call {t} @llvm.{op}({t} %a, {t} %n)")
        yield intrinsic("clmul", [t, t], t)
        for op in ("fshl", "fshr"):
            yield Cell(f"{op} of one value", [t, t], t, f"%r = call {t} @llvm.{op}({t} %a, {t} %a, {t} %b)")
    for t in map(Type, ("i8", "i16", "i32", "i64")):
        for divisor in (1, -1, 2, -2, 3, -3, 5, 6, 10, 14, 19, 25, 100, 127, -128):
            yield from (Cell(f"{op} by {divisor}", [t], t, f"%x = or {t} %a, 1\n%r = {op} {t} %x, {divisor}")
                        for op in ("udiv", "sdiv", "urem", "srem"))
        for op in ("uinc_wrap", "udec_wrap", "usub_cond", "usub_sat"):
            yield Cell(f"atomicrmw {op}", [t, t], t, f"%old = atomicrmw {op} ptr %in, {t} %b monotonic\n%r = load {t}, ptr %in")


def splat(t: Type, value: int) -> str:
    return f"splat ({t.scalar} {value})" if t.lanes else str(value)


def float_cells() -> Iterator[Cell]:
    for t in (*map(Type, ("half", "float", "double", "fp128")), Type("float", 2)):
        yield from (intrinsic(op, [t, t], t) for op in ("minimumnum", "maximumnum"))
        yield from (intrinsic("is.fpclass", [t], t.of("i1"), f", i32 {1 << bit}") for bit in range(10))
        yield Cell("ldexp", [t, t.of("i8")], t, f"%n = sext {t.of('i8')} %b to {t.of('i32')}\n"
                   f"%r = call {t} @llvm.ldexp({t} %a, {t.of('i32')} %n)")
        for op, second in (("frexp", t.of("i32")), ("modf", t)):
            yield Cell(op, [t], t, f"%p = call {{{t}, {second}}} @llvm.{op}({t} %a)\n%r = extractvalue {{{t}, {second}}} %p, 0")
    for t in (Type("float", 3), Type("double", 4)):
        lane = Type(t.scalar)
        yield from (intrinsic(f"vector.reduce.{op}", [lane, t], lane) for op in ("fadd", "fmul"))
        yield from (intrinsic(f"vector.reduce.{op}", [t], lane) for op in ("fminimum", "fmaximum"))


def strict_cells() -> Iterator[Cell]:
    """The result is the exception flags that an operation raises."""
    exceptions = 'metadata !"fpexcept.strict"'
    for t in map(Type, ("float", "double")):
        calls = {f"{op} {cond}": f'i1 @llvm.experimental.constrained.{op}({t} %a, {t} %b, metadata !"{cond}", {exceptions})'
                 for op in ("fcmp", "fcmps") for cond in ("oeq", "olt", "oge", "one", "ult", "une", "uno")}
        calls |= {op: f'{t} @llvm.experimental.constrained.{op}({t} %a, {t} %b, metadata !"round.dynamic", {exceptions})'
                  for op in ("fadd", "fdiv")}
        calls |= {op: f"{t} @llvm.experimental.constrained.{op}({t} %a, {exceptions})" for op in ("floor", "trunc", "round")}
        for name, call in calls.items():
            yield Cell(f"flags of {name}", [t, t], I32,
                       f'call void asm sideeffect "fsflags zero", ""()\n%x = call {call} strictfp\n'
                       f'store volatile {call.split()[0]} %x, ptr %in\n%r = call i32 asm sideeffect "frflags $0", "=r"()')


def vector_cells() -> Iterator[Cell]:
    for t in (Type("i8", 8), Type("i32", 4), Type("double", 4)):
        mask, half, twice = t.of("i1"), Type(t.scalar, t.lanes // 2), Type(t.scalar, 2 * t.lanes)
        yield intrinsic("vector.reverse", [t], t)
        yield intrinsic("vector.extract", [t], half, f", i64 {half.lanes}")
        yield intrinsic("vector.insert", [t, half], t, f", i64 {half.lanes}")
        yield from (intrinsic(op, [t, t], t, ", i32 1") for op in ("vector.splice.left", "vector.splice.right"))
        yield intrinsic("vector.interleave2", [t, t], twice)
        yield Cell("vector.deinterleave2", [t], half, f"%p = call {{{half}, {half}}} @llvm.vector.deinterleave2({t} %a)\n"
                   f"%r = extractvalue {{{half}, {half}}} %p, 1")
        yield intrinsic("experimental.vector.compress", [t, mask, t], t)
        for op in ("load", "expandload"):
            yield Cell(f"masked.{op}", [t, mask, t], t, f"%r = call {t} @llvm.masked.{op}(ptr align 8 %in, {mask} %b, {t} %c)")
        for op in ("store", "compressstore"):
            yield Cell(f"masked.{op}", [t, mask, t], t,
                       f"call void @llvm.masked.{op}({t} %c, ptr align 8 %in, {mask} %b)\n%r = load {t}, ptr %in, align 8")
        pointers = f"%i = and {t.of('i8')} %c, splat (i8 3)\n%p = getelementptr {t.scalar}, ptr %in, {t.of('i8')} %i\n"
        arguments = f"{t.of('ptr')} align {t.bits // 8} %p, {mask} %b"
        yield Cell("masked.gather", [t, mask, t.of("i8")], t, f"{pointers}%r = call {t} @llvm.masked.gather({arguments}, {t} %a)")
        yield Cell("masked.scatter", [t, mask, t.of("i8")], t,
                   f"{pointers}call void @llvm.masked.scatter({t} %a, {arguments})\n%r = load {t}, ptr %in, align 8")


def memory_cells() -> Iterator[Cell]:
    for size in ("0", "1", "7", "15", "24", "33", "%size"):
        for align in (1, 2, 8):
            start = f"%size = and i8 %c, 31\n%to = getelementptr i8, ptr %in, i32 {8 + align}\n"
            sources = {"memcpy": f"ptr align {align} %pb", "memcpy.inline": f"ptr align {align} %pb",
                       "memmove": f"ptr align {align} %in", "memset": "i8 %c", "memset.inline": "i8 %c"}
            for op, source in sources.items():
                yield Cell(f"{op} of {size}, aligned to {align},", [BYTES, BYTES, I8], BYTES,
                           f"{start}call void @llvm.{op}(ptr align {align} %to, {source}, i8 {size}, i1 false)\n"
                           f"%r = load {BYTES}, ptr %in, align 8")


def switch_cells(rng: random.Random) -> Iterator[Cell]:
    for number in range(120):
        t = Type(rng.choice(("i5", "i8", "i16", "i32", "i64", "i128")))
        base, spread, ways = rng.choice((0, 1, -6, 1 << t.bits - 1)), rng.choice((8, 24, 60)), rng.choice((1, 2, 3, 9))
        values = {(base + rng.randrange(-spread, spread) + rng.choice((0, 0, 0, 1000))) % (1 << t.bits) for _ in range(rng.randrange(40))}
        table = " ".join(f"{t} {value}, label %w{rng.randrange(ways)}" for value in sorted(values))
        blocks = "".join(f"w{way}:\nbr label %join\n" for way in range(ways))
        joined = "".join(f", [{way}, %w{way}]" for way in range(ways))
        near = f"%s = ashr i8 %a, 1\n%w = sext i8 %s to i136\n%m = add i136 %w, {base}\n%x = trunc i136 %m to {t}\n"
        yield Cell(f"switch {number} on {t}", [I8], I32,
                   f"{near}switch {t} %x, label %join [{table}]\n{blocks}join:\n%r = phi i32 [-1, %entry]{joined}")


def fill_rows(cell: Cell, stem: Path, support: list[str]) -> None:
    """Runs llc's build of a cell. If llc cannot build it, the cell only has to compile."""
    rng = random.Random(cell.name)
    rows = [[[sample(rng, cell, i) for _ in range(t.lanes or 1)] for i, t in enumerate(cell.operands)] for _ in range(ROWS)]
    source, obj, program = (stem.with_suffix(suffix) for suffix in (".ll", ".o", ".exe"))
    source.write_text(cell.define("cell") + "@cells = constant [1 x ptr] [ptr @cell]\n")
    must("opt-22", "-S", f"-mtriple={TARGETS['riscv64'].triple}", source, "-o", source)
    if run(REFERENCE, "-O0", *TARGETS["riscv64"].flags, "-filetype=obj", source, "-o", obj).returncode:
        return
    if link_linux(program, obj, *support).returncode:
        return
    output = run("qemu-riscv64", program, stdin=b"".join(struct.pack("<I", 0) + cell.packed(row) for row in rows)).stdout
    size = cell.result.stored.bits // 8
    for at, row in enumerate(rows):
        lanes = (output[at * SLOT + lane * size:][:size] for lane in range(cell.result.lanes or 1))
        cell.rows.append((row, [int.from_bytes(lane, "little") for lane in lanes]))


def applies(cell: Cell, target: str) -> bool:
    """Exception flags need a floating-point unit, and bare metal has no libatomic and few routines for fp128."""
    if target.startswith("riscv64") and target != "riscv64-soft":
        return True
    quad = any(t.scalar == "fp128" for t in cell.operands)
    return not quad and not cell.op.startswith(("flags of", "atomicrmw"))


def intrinsics(options: Namespace) -> bool:
    """Fixed-point, masked, strict and memory intrinsics, and switches, give what llc's build gives."""
    generators = (integer_cells(), float_cells(), strict_cells(), vector_cells(), memory_cells(),
                  switch_cells(random.Random(options.seed)))
    cells = [cell for cells in generators for cell in cells if all(word in cell.name for word in options.only)][::options.every]
    reference_support = support_objects("riscv64", options.work)
    parallel(lambda at: fill_rows(cells[at], options.work / f"reference-{at}", reference_support), range(len(cells)))
    print(f"intrinsics: llc cannot build {sum(not cell.rows for cell in cells)} of {len(cells)} cells, which only have to link")

    def on_target(target: str) -> list[tuple[str, str | None]]:
        chosen, support = [cell for cell in cells if applies(cell, target)], support_objects(target, options.work)
        batches = parallel(lambda at: check(chosen[at:at + BATCH], options.work / f"{target}-{at}", options.llc, target, support),
                           range(0, len(chosen), BATCH))
        return [(f"{target} {cell.name}", fault) for cell, fault in zip(chosen, (fault for batch in batches for fault in batch))]

    return tally("intrinsics", [result for target in options.targets for result in on_target(target)])
