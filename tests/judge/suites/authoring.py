"""The author's tools, as an editor, a browser and Graphviz meet them."""

from __future__ import annotations

import asyncio
import os
import shutil
import struct
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from .proofs import ROOT, girih
from .tools import CACHE, must, tally

sys.path.append(str(CACHE / "clients"))

Checks = list[tuple[str, str | None]]


def expect(name: str, found: object, holds: bool) -> tuple[str, str | None]:
    return name, None if holds else f"got {str(found)[:300]}"


async def edit(tool: Path, file: Path) -> Checks:
    """Opens RISC-V's base.gtd, asks about it, makes a hole and mends it."""
    from lsprotocol import types
    from pygls.lsp.client import LanguageClient

    client, text = LanguageClient("judge", "1"), "// 𝔘𝔫𝔦𝔠𝔬𝔡𝔢\n" + file.read_text() + "/* 𝔘 */ let extra = ADDI;\n"
    published: asyncio.Queue[types.PublishDiagnosticsParams] = asyncio.Queue()
    client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: published.put_nowait(params))
    await client.start_io(str(tool), "lsp")
    await client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
    client.initialized(types.InitializedParams())
    document, times = types.TextDocumentIdentifier(file.as_uri()), {}

    async def errors(name: str, new: str) -> list[types.Diagnostic]:
        started = time.perf_counter()
        client.text_document_did_change(types.DidChangeTextDocumentParams(
            types.VersionedTextDocumentIdentifier(2, document.uri), [types.TextDocumentContentChangeWholeDocument(new)]))
        found = list((await asyncio.wait_for(published.get(), 60)).diagnostics)
        times[name] = time.perf_counter() - started
        await asyncio.sleep(0.2)
        while not published.empty():
            found += published.get_nowait().diagnostics
        return found

    def at(word: str) -> types.Position:
        before = text[:text.rindex(word) + 1]
        return types.Position(before.count("\n"), len(before.rpartition("\n")[2].encode("utf-16-le")) // 2)

    client.text_document_did_open(types.DidOpenTextDocumentParams(types.TextDocumentItem(document.uri, "gtd", 1, text)))
    opened = await asyncio.wait_for(published.get(), 60)
    started = time.perf_counter()
    definition = await client.text_document_definition_async(types.DefinitionParams(document, at("ShiftI")))
    in_prelude = await client.text_document_definition_async(types.DefinitionParams(document, at("sext_inreg")))
    hover = await client.text_document_hover_async(types.HoverParams(document, at("ADDI;")))
    completions = await client.text_document_completion_async(types.CompletionParams(document, at("ADDI;")))
    uses = await client.text_document_references_async(types.ReferenceParams(types.ReferenceContext(True), document, at("ADDI;")))
    times["five requests"] = time.perf_counter() - started
    hole = await errors("a hole", text.replace("(lshr_mod rs1, rs2);", "(lshr_mod rs1, rs2); unselected;"))
    broken = await errors("a syntax error", text + "def (")
    mended = await errors("no error", text)
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()  # type: ignore[no-untyped-call]
    print("lsp: " + ", ".join(f"{name} in {1000 * seconds:.0f} ms" for name, seconds in times.items()))
    return [
        expect("no error at first", opened, not opened.diagnostics),
        expect("definition", definition, "formats.gtd" in str(definition)),
        expect("definition in the prelude", in_prelude, "prelude/ops/" in str(in_prelude)),
        expect("hover", hover, "def ADDI" in str(hover)),
        expect("completion", completions, "'ADDIW'" in str(completions)),
        expect("references", uses, "compressed.gtd" in str(uses) and "frame.gtd" in str(uses)),
        expect("hole", hole, any(error.code == "G0301" and "lshr" in error.message for error in hole)),
        expect("syntax error", broken, [error.code for error in broken] == ["G0101"]),
        expect("errors go away", mended, not mended),
    ]


def browse(page_file: Path) -> Iterator[tuple[str, str | None]]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-background-networking"]).new_page()
        faults: list[str] = []
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda request: faults.append(request.url) if request.url != page_file.as_uri() else None)
        page.goto(page_file.as_uri())

        def cell(name: str, outcome: str) -> tuple[str, str | None]:
            title = page.locator(f'#grid button[title^="{name}:"]').get_attribute("title")
            return expect(f"{name} is {outcome}", title, title == f"{name}: {outcome}")

        yield from [cell("add i8", "promoted"), cell("add i128", "expanded"), cell("mul i64", "library"), cell("setcc i64", "promoted")]
        page.check('input[name="M"]')
        yield cell("mul i64", "native")
        page.click('#grid button[title^="ctpop i64:"]')
        yield expect("chain", chain := page.inner_text("#chain"), "prelude/legalize/" in chain and "MUL\nby the pattern" in chain)
        page.screenshot(path=page_file.with_suffix(".png"))
        page.fill("#filter", "beq")
        diagram = page.locator('article[data-name="BEQ"] .encoding').text_content()
        yield expect("encoding", diagram, "[10:5]" in str(diagram) and "1100011" in str(diagram))
        yield expect("filter", shown := page.locator("#grid tbody tr:visible").count(), shown == 0)
        unused = str(page.locator("#unused").text_content())
        yield expect("rules that never fired", unused, "float.gtd" in unused)
        yield expect("no error, and nothing fetched", faults, not faults)


def extension(options: Namespace) -> Iterator[tuple[str, str | None]]:
    """The multiply-accumulate of the examples is selected from C, proved and run."""
    description, module, tool = ROOT / "examples/mac/mac.gtd", options.work / "dot.ll", girih(options)
    must("clang-22", "--target=riscv64", "-O1", "-S", "-emit-llvm", description.with_name("dot.c"), "-o", module)
    text = must(options.llc, "--target-file", description, "-mattr=+xmac", module, "-o", "-")
    yield expect("mac is selected", text, "\tmac " in text)
    yield expect("mac is proved", proof := must(tool, "prove", description, "--only", "mac.gtd", "--at-least", "100"), bool(proof))
    vectors = [f"bytes={struct.pack('<3q', *numbers).hex()}" for numbers in [(1, 2, 3), (4, 5, -6)]]
    result = must(tool, "run", "--description", description, "--features", "+xmac", module, "dot", *vectors, "3")
    yield expect("mac runs", result, result.startswith("i64 -4 "))
    drawing = options.work / "dot.gv"
    drawing.write_text(must(tool, "explain", description, module, "--dot"))
    yield expect("Graphviz draws the DAG", picture := must("dot", "-Tsvg", drawing), "mul i64" in picture)


def authoring(options: Namespace) -> bool:
    """The language server, the report and an extension of RISC-V work, through real clients."""
    os.environ["XDG_CACHE_HOME"] = str(options.work / "cache")
    copy, report = shutil.copytree(ROOT / "targets/riscv", options.work / "my target", dirs_exist_ok=True), options.work / "riscv.html"
    must(girih(options), "report", "riscv", "--triple", "riscv64", "--ir", ROOT / "examples/gcd.ll", "-o", report)
    return tally("authoring", [*asyncio.run(edit(girih(options), copy / "base.gtd")), *browse(report), *extension(options)])
