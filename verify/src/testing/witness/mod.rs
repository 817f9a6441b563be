//! A program for each case that input can contain, written from its op's `ir` clause or intrinsic.

mod control;

use fastrand::Rng;
use girih_dsl::catalog::{Catalog, Example, Spelling};
use girih_runtime::Subtarget;
use girih_tables::{Op, OpInfo, Ordering, Parameter, Sharing, Type, TypeExpr};

use super::program::{Program, aggregate, alignment, literal};
use super::values;

/// The names in LLVM IR of the values of `Scope`.
const SCOPES: [&str; 6] = ["singlethread", "wavefront", "workgroup", "cluster", "agent", ""];
/// What a pointer points at if its op does not say.
const SOME_MEMORY: Type = Type::int(512);
/// What a copy or a fill works on: enough for every size that an `i8` can give.
const BLOCK: Type = Type::int(2048);
/// The types on which `va_arg` and a call have to agree.
const VARIADIC_TYPES: [Type; 5] = [Type::I32, Type::I64, Type::int(128), Type::F64, Type::F128];

/// How a witness gets its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    /// It loads them, so that nothing folds.
    Memory,
    /// It is a function of them, so that they go through the calling convention too.
    Parameters,
    /// One of them is a constant, so that combines and patterns with immediates apply.
    Constant,
}

impl Passing {
    /// Every way.
    pub const ALL: [Passing; 3] = [Passing::Memory, Passing::Parameters, Passing::Constant];
}

/// A program that contains one case, and what the plan predicts for it.
#[derive(Clone, Debug)]
pub struct Witness {
    /// The case, and the types that stand for it.
    pub name: String,
    /// The program.
    pub program: Program,
    /// The messages with one of which it is refused. With none, it compiles.
    pub refusals: Vec<&'static str>,
    /// Why no run of it could prove anything, if that is so.
    pub obstacle: Option<&'static str>,
    /// The op that it needs besides its own, which the target may refuse too.
    pub scaffold: Option<&'static str>,
    /// Whether a constant, or a switch that needs no table, may spare it the refusal.
    may_fold: bool,
}

impl Witness {
    /// The witness of an example, unless input cannot contain that under these features.
    pub fn new(
        catalog: &Catalog,
        example: &Example,
        subtarget: &Subtarget,
        passing: Passing,
        seed: u64,
    ) -> Option<Witness> {
        subtarget.holds(example.when).then(|| {
            let op = catalog.tables.op(example.op);
            let writer = Writer {
                catalog,
                example,
                subtarget,
                op,
                rng: Rng::with_seed(seed),
                program: Program::default(),
                inputs: String::new(),
                parameters: vec![],
                objects: Code::default(),
            };
            let types: Vec<String> = example.types.iter().map(Type::to_string).collect();
            let refusals = example.refusals.iter().filter(|(when, _)| subtarget.holds(*when));
            Witness {
                name: format!("{} on ({}), by {passing:?}", example.case, types.join(", ")),
                obstacle: writer.obstacle(),
                scaffold: match example.op {
                    Op::SET_STACK_POINTER => Some("`llvm.stacksave`"),
                    Op::ADDRSPACECAST => None,
                    _ => example.spaces.iter().any(|&space| space != 0).then_some("`addrspacecast`"),
                },
                program: writer.write(passing),
                refusals: refusals.map(|&(_, message)| message).collect(),
                may_fold: passing == Passing::Constant || example.op == Op::BR_TABLE,
            }
        })
    }

    /// Holds the outcome of compiling it to the prediction. An error is the compiler's message.
    pub fn judge(&self, outcome: Result<(), &str>) -> Result<(), String> {
        match (outcome, self.refusals.first()) {
            (Ok(()), Some(message)) if !self.may_fold => Err(format!("it compiles, but the plan says: {message}")),
            (Err(error), _) if !self.refusals.iter().any(|message| error.contains(message)) => Err(error.to_owned()),
            _ => Ok(()),
        }
    }
}

/// An operand as an instruction writes it.
struct Operand {
    name: &'static str,
    ty: String,
    value: String,
}

/// The lines that compute `%result`, and what they need at the top level.
#[derive(Default)]
struct Code {
    lines: String,
    globals: String,
}

struct Writer<'a> {
    catalog: &'a Catalog,
    example: &'a Example,
    subtarget: &'a Subtarget,
    op: &'a OpInfo,
    rng: Rng,
    program: Program,
    /// The lines that make the operands.
    inputs: String,
    /// Those operands, each with its type.
    parameters: Vec<String>,
    /// The objects that stand in for fields in other address spaces, and the lines that copy them back.
    objects: Code,
}

impl Writer<'_> {
    fn obstacle(&self) -> Option<&'static str> {
        let is_out_of_reach = |&space: &u8| {
            let is_global = self.catalog.tables.spaces[usize::from(space)].sharing == Sharing::Device;
            is_global && self.subtarget.pointer(space) != self.subtarget.pointer(0)
        };
        match self.example.op {
            Op::ADDRSPACECAST => Some("the machine chooses where each address space lies"),
            Op::VA_ARG if !VARIADIC_TYPES.contains(&self.example.types[0]) => Some("C has no such variadic argument"),
            _ if self.op.name == "partial_sum" && self.example.types[0].width() != self.example.types[1].width() => {
                Some("LLVM has no such call")
            }
            _ if self.example.spaces.iter().any(is_out_of_reach) => Some("its address space cannot reach the buffer"),
            _ => None,
        }
    }

    fn write(mut self, passing: Passing) -> Program {
        let operands = self.operands(passing);
        let results: Vec<Type> = self.op.results.iter().map(|ty| self.ty(ty)).collect();
        let (Code { lines, globals }, results) = match self.control(&operands) {
            Some(code) => (code, vec![Type::I32]),
            None => (self.computation(&operands, &results), results),
        };
        let result = aggregate(&results);
        let (callee, lines) = match passing {
            Passing::Parameters => {
                let signature = format!("{result} @operation({})", self.parameters.join(", "));
                let (named, given) = if results.is_empty() { ("", "") } else { ("%result = ", " %result") };
                let callee = format!("define {signature} noinline {{\n{lines}  ret {result}{given}\n}}\n");
                (callee, format!("  {named}call {signature}\n"))
            }
            _ => (String::new(), lines),
        };
        let mut outputs = String::new();
        for (index, &ty) in results.iter().enumerate() {
            let name = if results.len() == 1 { "result".to_owned() } else { format!("result{index}") };
            if results.len() > 1 {
                outputs += &format!("  %{name} = extractvalue {result} %result, {index}\n");
            }
            outputs += &self.program.add_output(&name, ty, &format!("%{name}"));
        }
        let (head, inputs, Code { lines: copies, globals: objects }) = (Program::head(), self.inputs, self.objects);
        let text = format!("{objects}{globals}{callee}{head}{inputs}{lines}{copies}{outputs}  ret void\n}}\n");
        Program { has_variables: text.lines().any(|line| line.starts_with('@')), text, ..self.program }
    }

    fn ty(&self, expr: &TypeExpr) -> Type {
        self.subtarget.evaluate_type(expr, &|leaf| {
            let variable = self.op.variables.iter().position(|(shown, _)| shown == leaf);
            variable.map_or(Type::NONE, |index| self.example.types[index])
        })
    }

    /// The type of as many pointers as `like` has lanes, in the space of an access.
    fn pointer(&self, access: usize, like: Type) -> String {
        let space =
            self.example.spaces.get(access).map_or(0, |&index| self.catalog.tables.spaces[usize::from(index)].number);
        let one = if space == 0 { "ptr".to_owned() } else { format!("ptr addrspace({space})") };
        if like.is_vector() { format!("<{} x {one}>", like.lanes()) } else { one }
    }

    /// The type of a pointer into the stack.
    fn stack_pointer(&self) -> String {
        let tables = self.catalog.tables;
        format!("ptr addrspace({})", tables.spaces[usize::from(tables.stack_space())].number)
    }

    fn operands(&mut self, passing: Passing) -> Vec<Operand> {
        let declared = &self.catalog.declarations[self.example.op.index()].operands;
        let values =
            (0..declared.len()).filter(|&at| !declared[at].1 && matches!(self.op.operands[at], Parameter::Value(_)));
        let values: Vec<usize> = values.collect();
        // Constants mostly stand last.
        let constant = if self.rng.bool() { values.last() } else { self.rng.choice(&values) };
        let (mut accesses, parameters) = (0.., self.op.operands);
        let operand = |(at, (&(name, is_pointer), parameter)): (usize, (&(&'static str, bool), &Parameter))| {
            let ty = if let Parameter::Value(ty) = parameter { self.ty(ty) } else { Type::NONE };
            match parameter {
                Parameter::Immediate => self.immediate(name),
                Parameter::Symbol => Operand { name, ty: "ptr".to_owned(), value: "@entry".to_owned() },
                _ if is_pointer => self.address(name, accesses.next().unwrap_or(0), ty),
                _ if passing == Passing::Constant && constant == Some(&at) => {
                    Operand { name, ty: ty.to_string(), value: literal(&values::value(&mut self.rng, ty)) }
                }
                _ => self.input(name, ty),
            }
        };
        declared.iter().zip(parameters).enumerate().map(operand).collect()
    }

    fn parameter(&mut self, name: &'static str, ty: String) -> Operand {
        self.parameters.push(format!("{ty} %{name}"));
        Operand { name, ty, value: format!("%{name}") }
    }

    fn input(&mut self, name: &'static str, ty: Type) -> Operand {
        self.inputs += &self.program.add_input(name, ty);
        self.parameter(name, ty.to_string())
    }

    /// A pointer to a field of its own, or a vector of pointers into one.
    fn address(&mut self, name: &'static str, access: usize, ty: Type) -> Operand {
        let lanes = self.example.types.first().filter(|ty| ty.is_vector()).map(|ty| (ty.lanes(), ty.scalar().bytes()));
        let (pointee, skew) = match (self.ty(&self.op.memory), lanes) {
            (Type::NONE, Some((lanes, bytes))) => (Type::int(8 * lanes * bytes), 0),
            (Type::NONE, None) => (if self.is_on_blocks() { BLOCK } else { SOME_MEMORY }, 0),
            (memory, _) => (memory, u32::from(!self.example.aligned)),
        };
        self.inputs += &self.program.add_field(name, pointee, skew);
        let (pointer, mut base) = (self.pointer(access, Type::NONE), format!("%{name}.at"));
        if pointer != "ptr" {
            base = self.stand_in(name, access, pointee, skew).unwrap_or(base);
            self.inputs += &format!("  %{name}.cast = addrspacecast ptr {base} to {pointer}\n");
            base = format!("%{name}.cast");
        }
        let offsets = match lanes.filter(|_| ty.is_vector()) {
            Some((lanes, bytes)) => {
                let each: Vec<_> = (0..lanes).map(|_| format!("i32 {}", bytes * self.rng.u32(..lanes))).collect();
                format!("<{lanes} x i32> <{}>", each.join(", "))
            }
            None => "i32 0".to_owned(),
        };
        self.inputs += &format!("  %{name} = getelementptr i8, {pointer} {base}, {offsets}\n");
        self.parameter(name, self.pointer(access, ty))
    }

    /// The generic address of a copy of a field, if an access is to memory that the buffer is not in.
    fn stand_in(&mut self, name: &str, access: usize, ty: Type, skew: u32) -> Option<String> {
        let space = self.catalog.tables.spaces[usize::from(*self.example.spaces.get(access)?)];
        // A narrow atomic update works on the whole word around it.
        let shared = self.catalog.tables.spaces.iter().find(|first| first.sharing == space.sharing)?;
        let (size, number, alignment) = (ty.bytes(), shared.number, alignment(ty).max(4));
        let whole = (size + skew).next_multiple_of(4);
        let object = format!("[{whole} x i8]");
        self.inputs += &match space.sharing {
            Sharing::Device => return None,
            Sharing::Thread => format!("  %{name}.object = alloca {object}, align {alignment}, addrspace(0)\n"),
            Sharing::Block => {
                self.objects.globals +=
                    &format!("@{name} = internal addrspace({number}) global {object} undef, align {alignment}\n");
                format!("  %{name}.object = addrspacecast ptr addrspace({number}) @{name} to ptr\n")
            }
        };
        self.inputs += &format!("  call void @llvm.memset.p0.i32(ptr %{name}.object, i8 0, i32 {whole}, i1 true)\n");
        let copy = |to: &str, from: &str| {
            format!("  call void @llvm.memcpy.p0.p0.i32(ptr %{name}.{to}, ptr %{name}.{from}, i32 {size}, i1 true)\n")
        };
        self.inputs +=
            &format!("  %{name}.moved = getelementptr i8, ptr %{name}.object, i32 {skew}\n{}", copy("moved", "at"));
        self.objects.lines += &copy("at", "moved");
        Some(format!("%{name}.moved"))
    }

    /// A constant that LLVM allows. The prelude's names tell what each is for.
    fn immediate(&mut self, name: &'static str) -> Operand {
        let (ty, count) = match name {
            "scale" => ("i32", self.example.types[0].width()),
            "classes" => ("i32", 1 << 10),
            "kind" => ("i8", 1 << 7),
            "may_be_poison" | "is_volatile" | "least" | "null_is_unknown" | "dynamic" => ("i1", 2),
            _ => ("i32", 2),
        };
        Operand { name, ty: ty.to_owned(), value: self.rng.u32(..count).to_string() }
    }

    fn computation(&mut self, operands: &[Operand], results: &[Type]) -> Code {
        let result = results.first().copied().unwrap_or_default();
        let named = if results.is_empty() { "" } else { "%result = " };
        let lines = match (self.example.op, &self.example.spelling) {
            (Op::CONST, _) => {
                format!("  %result = freeze {result} {}\n", literal(&values::value(&mut self.rng, result)))
            }
            (Op::SPLAT, _) => {
                let (Operand { ty, value, .. }, lanes) = (&operands[0], result.lanes());
                let first = format!("  %first = insertelement {result} poison, {ty} {value}, i32 0\n");
                format!(
                    "{first}  %result = shufflevector {result} %first, {result} poison, <{lanes} x i32> zeroinitializer\n"
                )
            }
            // Input has these bits only between functions, where the narrow value travels in a wide register.
            (Op::ANYEXT, _) => {
                let Operand { ty, value, .. } = &operands[0];
                let globals = format!("define {ty} @same({ty} %x) noinline {{\n  ret {ty} %x\n}}\n");
                let lines =
                    format!("  %same = call {ty} @same({ty} {value})\n  %result = zext {ty} %same to {result}\n");
                return Code { lines, globals };
            }
            (Op::ADDRSPACECAST, _) => {
                let (Operand { ty, value, .. }, from, to) =
                    (&operands[0], self.pointer(0, result), self.pointer(1, result));
                let cast =
                    format!("  %from = inttoptr {ty} {value} to {from}\n  %to = addrspacecast {from} %from to {to}\n");
                format!("{cast}  %result = ptrtoint {to} %to to {result}\n")
            }
            (Op::SIGNAL_UNORDERED, _) => {
                let (name, [x, y]) = ("@llvm.experimental.constrained.fcmps", [&operands[0], &operands[1]]);
                let (ty, test) = (&x.ty, Type::I1.with_lanes(self.example.types[0].lanes()));
                let rest = "metadata !\"uno\", metadata !\"fpexcept.strict\"";
                let lines = format!("  %unordered = call {test} {name}({ty} {}, {ty} {}, {rest})\n", x.value, y.value);
                return Code { lines, globals: format!("declare {test} {name}({ty}, {ty}, metadata, metadata)\n") };
            }
            (Op::VA_ARG, _) => return self.variadic(result),
            // Which lane each addend goes to is open.
            (_, Spelling::Intrinsic(name)) if self.op.name == "partial_sum" => {
                let (Code { lines, globals }, lane) = (self.intrinsic(name, operands, results), result.scalar());
                let sum = format!("  %total = call {lane} @llvm.vector.reduce.add({result} %sums)\n");
                let first = format!("  %result = insertelement {result} zeroinitializer, {lane} %total, i32 0\n");
                return Code { lines: lines.replace("%result", "%sums") + &sum + &first, globals };
            }
            (Op::CMPXCHG, Spelling::Instruction(text)) => {
                format!(
                    "  %both = {}\n  %result = extractvalue {{ {result}, i1 }} %both, 0\n",
                    self.instruction(text, operands)
                )
            }
            (_, Spelling::Instruction(text)) => format!("  {named}{}\n", self.instruction(text, operands)),
            (_, Spelling::Intrinsic(name)) => return self.intrinsic(name, operands, results),
        };
        Code { lines, globals: String::new() }
    }

    /// An `ir` clause with its operands, and with the space and the scope that it leaves out.
    fn instruction(&self, text: &str, operands: &[Operand]) -> String {
        let mut words: Vec<String> = text.split(' ').map(str::to_owned).collect();
        for index in 1..words.len() {
            let word = words[index].trim_end_matches(',').to_owned();
            if let Some(operand) = operands.iter().find(|operand| word.strip_prefix('%') == Some(operand.name)) {
                words[index] = words[index].replace(&word, &operand.value);
                if words[index - 1] == "ptr" {
                    words[index - 1] = operand.ty.clone();
                }
            }
        }
        let scope = self.op.attributes.iter().position(|values| *values == girih_tables::Scope::NAMES);
        let order = words.iter().position(|word| Ordering::NAMES.contains(&word.trim_end_matches(',')));
        if let (Some(scope), Some(order)) = (scope.and_then(|index| self.example.attributes[index]), order) {
            words.insert(order, format!("syncscope(\"{}\")", SCOPES[usize::from(scope)]));
        }
        words.join(" ")
    }

    fn is_on_blocks(&self) -> bool {
        matches!(self.op.name, "memcpy" | "memcpy_inline" | "memmove" | "memset" | "memset_inline")
    }

    fn intrinsic(&mut self, name: &str, operands: &[Operand], results: &[Type]) -> Code {
        let gives_pointer = self.catalog.declarations[self.example.op.index()].gives_pointer;
        let result = match gives_pointer {
            true if results[0] != self.subtarget.pointer(0) => self.stack_pointer(),
            true => "ptr".to_owned(),
            false => aggregate(results),
        };
        let types: Vec<&str> = operands.iter().map(|operand| &*operand.ty).collect();
        let promise = if self.is_on_blocks() { format!(" align {}", 1 << self.rng.u32(..4)) } else { String::new() };
        let argument = |Operand { ty, value, .. }: &Operand| {
            format!("{ty}{} {value}", if ty.starts_with("ptr") { &promise } else { "" })
        };
        let arguments: Vec<String> = operands.iter().map(argument).collect();
        let call = format!("call {result} @{name}({})\n", arguments.join(", "));
        let lines = match results {
            [] => format!("  {call}"),
            [ty] if gives_pointer => format!("  %pointer = {call}  %result = ptrtoint {result} %pointer to {ty}\n"),
            _ => format!("  %result = {call}"),
        };
        Code { lines, globals: format!("declare {result} @{name}({})\n", types.join(", ")) }
    }
}
