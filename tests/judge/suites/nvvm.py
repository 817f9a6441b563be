"""LLVM's own list of `llvm.nvvm` intrinsics: each is refused, or becomes the instruction that llc makes of it."""

from __future__ import annotations

import ctypes
import re
import shutil
from argparse import Namespace
from pathlib import Path

from .tools import PTXAS, REFERENCE, complaint, must, parallel, run, tally

# Processors and versions. With none, it is the oldest that the processor can have. The first is compared with llc.
VARIANTS = [("sm_90a", "+ptx88"), ("sm_50", ""), ("sm_60", ""), ("sm_70", ""), ("sm_75", "+ptx65"), ("sm_80", ""), ("sm_90", "")]
# Families of hundreds that are refused as a whole, and the one intrinsic that takes a string.
LEFT_OUT = re.compile(r"llvm\.nvvm\.(reflect|tex|tld4|txq|suld|sust|suq|wmma|tcgen05|mma\.(sp|block)|cp\.async\.bulk\.tensor)")
# Immediates that have to be something other than 1.
IMMEDIATES = {"discard": "128", "applypriority": "128", "setmaxnreg": "64"}
# What moves arguments and results, which each compiler does in its own way.
PLUMBING = re.compile(r"(ld|st)\.param|mov\.[bfu]|cvt\.[us]\d+\.[us]\d+|selp|setp|and\.b|ret|cvta")
FEWEST = 700
REFUSAL = re.compile("not supported| needs? ")


def declarations() -> dict[str, str]:
    """The type of each intrinsic that is not overloaded, from LLVM's library."""
    path = Path(re.findall(r"libLLVM\S* => (\S+)", must("ldd", shutil.which(REFERENCE) or REFERENCE))[0])
    llvm, pointer = ctypes.CDLL(str(path)), ctypes.c_void_p
    llvm.LLVMModuleCreateWithName.restype = llvm.LLVMGetIntrinsicDeclaration.restype = pointer
    llvm.LLVMPrintValueToString.restype = ctypes.c_char_p
    module, found = pointer(llvm.LLVMModuleCreateWithName(b"")), {}
    for name in sorted(set(re.findall(rb"llvm\.nvvm\.[\w.]+", path.read_bytes()))):
        number = llvm.LLVMLookupIntrinsicID(name, ctypes.c_size_t(len(name)))
        if number and not llvm.LLVMIntrinsicIsOverloaded(number) and not LEFT_OUT.match(name.decode()):
            function = pointer(llvm.LLVMGetIntrinsicDeclaration(module, number, None, ctypes.c_size_t(0)))
            found[name.decode()] = llvm.LLVMPrintValueToString(function).decode()
    return found


def symbol(name: str) -> str:
    return name.replace(".", "$")


def caller(name: str, declaration: str) -> str:
    """A function that passes its parameters to an intrinsic and gives its result, and one that passes it constants."""
    bare = re.sub(r" (captures|range)\([^)]*\)| (noundef|readonly|writeonly|readnone|noalias|nonnull)\b", "", declaration)
    result, inside = re.findall(r"declare (.*) @[\w.]+\((.*)\)", bare)[0]
    types = inside.split(", ") if inside else []
    constant = next((value for word, value in IMMEDIATES.items() if word in name), "1")
    arguments = [t.replace("immarg", constant) if "immarg" in t else f"{t} %a{i}" for i, t in enumerate(types)]
    parameters = ", ".join(argument for argument in arguments if "%" in argument)

    def define(prefix: str, passed: list[str]) -> str:
        call = f"call {result} @{name}({', '.join(passed)})"
        body = f"{call}\nret void" if result == "void" else f"%r = {call}\nret {result} %r"
        return f"define {result} @{prefix}{symbol(name)}({parameters}) {{\n{body}\n}}\n"

    # After the first, a barrier's operands count whole warps.
    constants = [re.sub(r"^(i16|i32|i64) %a\d+", r"\1 32" if i and "barrier.cta" in name else r"\1 1", argument)
                 for i, argument in enumerate(arguments)]
    constants = [re.sub(r"^(?!ptr)(.*) %a\d+", r"\1 zeroinitializer", argument) for argument in constants]
    return f"declare {result} @{name}({inside})\n{define('', arguments)}{define('constant_', constants)}"


def instructions(ptx: str) -> dict[str, set[str]]:
    """The mnemonics in each function, with the special registers that they read. Defaults and order do not count."""
    ptx = re.sub(r"(mbarrier\S*)\.(release|acquire)\.cta", r"\1", ptx).replace(".sat.ftz", ".ftz.sat")
    bodies = re.findall(r"\.func[^{;]*?\s(llvm\$[\w$]+)\s*\([^{;]*\{(.*?)^\}", ptx, re.DOTALL | re.MULTILINE)
    lines = r"^\s*([a-z][\w.:]*)(?:\s+%\w+, (%(?![rp]\d|r[sd]\d)[\w.]+))?[^;]*;"
    return {name: {special or mnemonic for mnemonic, special in re.findall(lines, body, re.MULTILINE)
                   if special or not PLUMBING.match(mnemonic)} for name, body in bodies}


def on_variant(options: Namespace, callers: dict[str, str], cpu: str, features: str) -> list[tuple[str, str | None]]:
    flags = ["-O2", "-mtriple=nvptx64-nvidia-cuda", f"-mcpu={cpu}", f"-mattr={features}"]
    tried = dict(zip(callers, parallel(lambda text: run(options.llc, *flags, "-", "-o", "-", stdin=text.encode()), callers.values())))
    results = [(f"{cpu} {name}", None if done.returncode == 1 and REFUSAL.search(done.stderr.decode()) else complaint(done))
               for name, done in tried.items() if done.returncode]
    accepted = [name for name, done in tried.items() if not done.returncode]
    print(f"nvvm: {len(accepted)} of {len(callers)} intrinsics compile on {cpu}")
    source, text = options.work / f"{cpu}.ll", options.work / f"{cpu}.ptx"
    source.write_text("".join(callers[name] for name in accepted))
    must(options.llc, *flags, source, "-o", text)
    done = run(PTXAS, "-c", "-O0", f"-arch={cpu}", text, "-o", text.with_suffix(".o"), timeout=600)
    results.append((f"{cpu} ptxas", complaint(done) if done.returncode else None))
    if (cpu, features) == VARIANTS[0]:
        ours, theirs = instructions(text.read_text()), instructions(must(REFERENCE, *flags, source, "-o", "-"))
        for name in accepted:
            found, wanted = ours[symbol(name)], theirs[symbol(name)]
            results.append((name, None if found == wanted else f"{sorted(found)}, where llc has {sorted(wanted)}"))
        is_whole = options.every == 1 and not options.only
        results.append(("count", f"fewer than {FEWEST} compile" if is_whole and len(accepted) < FEWEST else None))
    return results


def nvvm(options: Namespace) -> bool:
    """Each `llvm.nvvm` intrinsic is refused, or becomes llc's instruction, which ptxas accepts."""
    callers = {name: caller(name, text) for name, text in list(declarations().items())[::options.every]
               if all(word in name for word in options.only)}
    return tally("nvvm", [result for cpu, features in VARIANTS for result in on_variant(options, callers, cpu, features)])
