//! Writes out all that the reader makes of a module, with leaves in line and other nodes numbered afresh.

use std::collections::HashMap;
use std::fmt::{Debug, Write};

use girih::runtime::ir::{Body, Module, Param, ParamRole, Reference, Signature, SymbolKind, Value};
use girih::runtime::{Error, Result};
use girih::tables::{Op, Tables, Type};
use girih_reader::{Scratch, Source};

pub fn tables() -> &'static Tables {
    girih::TARGETS.iter().map(|target| target.tables).find(|tables| tables.name == "riscv").expect("a RISC-V target")
}

/// The listing of a module for a target with pointers of this width.
pub fn list(input: &[u8], pointer_bits: u32) -> Result<String> {
    let options = girih::Options { triple: Some(format!("riscv{pointer_bits}")), ..Default::default() };
    let reader = Source::open(input)?.read(&girih::subtarget_for(girih::TARGETS, &options).expect("a variant"))?;
    let (module, mut scratch, mut body) = (reader.module(), Scratch::default(), Body::default());
    let Module { flags, comdats, constructors, destructors, retained, asm, .. } = module;
    let mut out = format!("{}\n{comdats:?}\n{constructors:?} {destructors:?} {retained:?}\n", given(flags));
    let mut line = |text: String| writeln!(out, "{text}").map_err(|_| Error::new("cannot write"));
    line(format!("asm \"{}\"", asm.escape_ascii()))?;
    for (id, it) in &module.symbols {
        let section = it.section.as_deref().map(String::from_utf8_lossy);
        let properties =
            (it.linkage, it.visibility, it.dso_local, it.unnamed_addr, it.thread_local, section, it.comdat);
        line(format!("\n@{} {properties:?} align {}", it.name.escape_ascii(), 1u64 << it.align_log2))?;
        if let SymbolKind::Function { defined: true, attributes } = it.kind {
            reader.read_body(id, &mut scratch, &mut body)?;
            line(format!("  {}", given(&module.attributes[attributes as usize])))?;
            Function::new(module, &body).lines().into_iter().try_for_each(&mut line)?;
        } else if let SymbolKind::Variable { size, constant, initializer: Some(initializer) } = &it.kind {
            line(format!("  size {size}, constant {constant}, {}", given(initializer)))?;
        } else {
            line(format!("  {:?}", it.kind))?;
        }
    }
    Ok(out)
}

/// The fields of a struct that differ from their defaults.
fn given<T: Debug + Default>(value: &T) -> String {
    let fields = |value: &T| {
        let text = format!("{value:?}");
        let (mut fields, mut depth) = (vec![String::new()], 0);
        for letter in text[text.find('{').expect("a struct") + 1..text.len() - 2].chars() {
            depth += i32::from("([{".contains(letter)) - i32::from(")]}".contains(letter));
            match fields.last_mut() {
                Some(field) if letter != ',' || depth != 0 => field.push(letter),
                _ => fields.push(String::new()),
            }
        }
        fields
    };
    let usual = fields(&T::default());
    format!(
        "({})",
        fields(value).into_iter().filter(|field| !usual.contains(field)).collect::<Vec<_>>().join(",").trim()
    )
}

struct Function<'a> {
    module: &'a Module,
    body: &'a Body,
    numbers: HashMap<Value, usize>,
}

impl<'a> Function<'a> {
    fn new(module: &'a Module, body: &'a Body) -> Self {
        let placed = body.graph.nodes.iter().filter(|(_, node)| !node.floats());
        Function { module, body, numbers: placed.map(|(value, _)| value).zip(0..).collect() }
    }

    fn lines(&self) -> Vec<String> {
        let graph = &self.body.graph;
        let mut lines = vec![format!("  {}", self.signature(&self.body.signature))];
        lines.extend(self.body.labels.iter().map(|(symbol, block)| format!("  {symbol} = {block}")));
        let mut end = 0;
        for (block, data) in &graph.blocks {
            let edges: Vec<_> = graph.edges(block).iter().map(|edge| format!(" {}*{}", edge.to, edge.weight)).collect();
            lines.push(format!("{block} ->{}", edges.concat()));
            lines.extend(graph.values(block).filter_map(|value| self.node(value)));
            end = data.nodes.end as usize;
        }
        lines.extend(graph.nodes.keys().skip(end).filter_map(|value| Some(self.node(value)? + " (in no block)")));
        lines
    }

    fn signature(&self, signature: &Signature) -> String {
        let param = |param: &Param| {
            let parts: Vec<_> = self.body.parts_of(param).iter().map(|it| format!("{}@{}", it.ty, it.offset)).collect();
            let role = if param.role == ParamRole::Plain { String::new() } else { format!(" {:?}", param.role) };
            format!("{{{}}} {:?}{role}", parts.join(" "), param.extension)
        };
        let params: Vec<_> = self.body.params_of(signature).iter().map(param).collect();
        format!(
            "{} ({}) {:?} -> {}",
            signature.convention,
            params.join(", "),
            signature.fixed,
            param(&signature.result)
        )
    }

    fn operand(&self, value: Value) -> String {
        let node = &self.body.graph[value];
        let payload = node.payload() as usize;
        match node.op {
            Op::CONST => format!("{} {}", node.ty, node.number()),
            Op::WIDE_CONST => {
                format!("{} {:x?}", node.ty, &self.body.words[payload..][..node.ty.width().div_ceil(64) as usize])
            }
            Op::POISON => format!("{} poison", node.ty),
            Op::SLOT => format!("slot{payload} {:?}", self.body.slots.values().as_slice()[payload]),
            Op::SYMBOL => {
                let Reference::Global(symbol) = node.reference() else { panic!("the reader refers only to symbols") };
                format!("@{}{:+}", self.module.symbols[symbol].name.escape_ascii(), node.number())
            }
            _ => format!("%{}", self.numbers[&value]),
        }
    }

    fn node(&self, value: Value) -> Option<String> {
        let (number, graph) = (self.numbers.get(&value)?, &self.body.graph);
        let (node, info) = (&graph[value], tables().op(graph[value].op));
        let mut words = vec![format!("  %{number} = {} {}", node.ty, info.name)];
        words.extend(info.attributes.iter().zip(node.attributes).map(|(names, it)| names[usize::from(it)].into()));
        words.extend((node.flags.0 != 0).then(|| format!("flags {:#x}", node.flags.0)));
        words.extend((node.memory != Type::NONE).then(|| format!("memory {}", node.memory)));
        words.extend(node.accesses[..info.accesses.into()].iter().map(|it| format!("align {}", 1u64 << it.align_log2)));
        let operands: Vec<_> = match node.op {
            Op::PHI => {
                graph.incoming(node).map(|(value, block)| format!("{} from {block}", self.operand(value))).collect()
            }
            _ => graph.operands(node).iter().map(|&value| self.operand(value)).collect(),
        };
        words.push(format!("({})", operands.join(", ")));
        match node.op {
            Op::PARAM | Op::RESULT => words.push(format!("#{}", node.payload())),
            Op::CALL | Op::INLINE_ASM => {
                let call = &self.body.calls.values().as_slice()[node.payload() as usize];
                words.push(format!("{} tail {:?}", self.signature(&call.signature), call.tail));
                words.extend(call.returns_twice.then(|| "returns twice".into()));
                let asm = call.asm.map(|index| &self.body.asms[index as usize]);
                words.extend(
                    asm.map(|it| format!("{} {:?} {}", it.text.escape_ascii(), it.constraints, it.has_side_effects)),
                );
            }
            _ => {}
        }
        Some(words.join(" "))
    }
}
