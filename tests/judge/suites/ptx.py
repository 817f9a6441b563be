"""PTX's parameter ABI: calls to and from llc's code."""

from __future__ import annotations

import re
from argparse import Namespace

from .gpu import flags
from .gpu_simulated import launch
from .hsa import KEPT, LANES, PARAMETERS, SLOT, VALUES, Call, Kind, as_clang_reads_variadics, first_fault
from .tools import PTXAS, REFERENCE, TARGETS, parallel, tally

TARGET = "nvptx64"
NARROW = [Kind("i24", 3), Kind("i48", 6), Kind("bfloat", 2), Kind("<3 x i8>", 3), Kind("{ i8, i8, i16 }", 4), Kind("[3 x i8]", 3, "byval")]
SPELLINGS = {", addrspace(5)": "", "addrspacecast ptr addrspace(5) %list to ptr": "getelementptr i8, ptr %list, i64 0",
             "ptr addrspace(5)": "ptr", "amdgcn.workitem.id.x": "nvvm.read.ptx.sreg.tid.x", "amdgpu_kernel": "ptx_kernel"}


def portable(kinds: list[Kind]) -> list[Kind]:
    return [kind for kind in kinds if kind.attribute != "inreg" and "addrspace" not in kind.text]


class PtxCall(Call):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.fixed = self.random.choices(portable(PARAMETERS) + NARROW, k=len(self.fixed))
        self.extra, self.result = portable(self.extra), self.random.choice(portable(VALUES))
        self.kinds = [*self.fixed, *self.extra, self.result, Kind(f"[{KEPT} x i32]", 4 * KEPT)]
        self.row = SLOT * len(self.kinds)


def respell(module: str) -> str:
    for old, new in SPELLINGS.items():
        module = module.replace(old, new)
    return module


def check_call(options: Namespace, seed: int) -> str | None:
    call, stem = PtxCall(seed), options.work / f"call-{seed}"
    # Every byte is small, so that no float is a NaN.
    given = bytes(byte % 0x70 for byte in call.random.randbytes(LANES * call.row))
    stem.with_suffix(".in").write_bytes(given)
    texts = {}
    for side, module in (("caller", call.caller()), ("callee", call.callee())):
        for name, llc in (("girih", options.llc), ("llc", REFERENCE)):
            source, text = stem.with_suffix(f".{side}-{name}.ll"), stem.with_suffix(f".{side}-{name}.s")
            source.write_text(respell(as_clang_reads_variadics(module, 8) if name == "llc" else module))
            if fault := first_fault([llc, *flags(TARGET, "asm"), source, "-o", text]):
                return fault
            texts[side, name] = text.read_text()
    for caller, callee in (("girih", "llc"), ("llc", "girih")):
        # In one module, ptxas holds the call to the callee's own header.
        program = stem.with_suffix(f".{caller}.ptx")
        program.write_text(texts["callee", callee] + re.sub(r"\.extern \.func[^;]*;", "", texts["caller", caller].partition(".address_size 64")[2]))
        if fault := first_fault([PTXAS, "-O0", f"-arch={TARGETS[TARGET].cpu}", program, "-o", program.with_suffix(".o")]):
            return f"{caller} calls {callee}: {fault}"
        (outcome,) = launch(options, program, TARGET, [f"kernel zeros={len(given)} file={stem.with_suffix('.in')} --block={LANES}"])
        if fault := outcome if outcome.startswith("error") else call.lost(given, outcome):
            return f"{caller} calls {callee}: {fault}"
    return None


def ptx_abi(options: Namespace) -> bool:
    """Random signatures pass between girih's PTX and llc's, by ptxas and in the simulator."""
    seeds = range(options.seed, options.seed + options.count)
    return tally("ptx-abi", [(f"seed {seed}", fault) for seed, fault in zip(seeds, parallel(lambda seed: check_call(options, seed), seeds))])
