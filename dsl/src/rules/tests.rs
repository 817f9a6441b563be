//! Compiles small descriptions, and looks at the tables or the errors.

use girih_tables::{
    Check, Control, Decision, Dimension, Effect, Expr, IntrinsicMeaning, Lowering, Op, Source, Step, Type, TypeExpr,
};

use super::{Rules, lower};
use crate::context::Context;
use crate::machine::Machine;
use crate::syntax::{Input, Inputs, load};
use crate::{Diagnostic, Diagnostics, Sources};

/// The ops that the tests use. The other core ops are left to the runtime.
const PRELUDE: &str = r#"
enum IntCond { eq, ne, ugt, uge, ult, ule, sgt, sge, slt, sle }
op const<T: scalar>() -> T { builtin; }
op splat<T: vector>(x: lane(T)) -> T { builtin; }
op slot() -> ptr { builtin; }
op inner<T: any>(x: T) -> inner(T) { builtin if promoted(T) || scalarized(T) || widened(T); }
op outer<T: any>(x: inner(T)) -> T { builtin if promoted(T) || scalarized(T) || widened(T); }
op lo<T: any>(x: T) -> lo(T) { builtin if expanded(T) || split(T); }
op hi<T: any>(x: T) -> hi(T) { builtin if expanded(T) || split(T); }
op pair<T: any>(low: lo(T), high: hi(T)) -> T { builtin if expanded(T) || split(T); }
op br() { terminates; builtin; }
op brcond<C: scalar_int>(test: C) { terminates; builtin; }
op trunc<R: int, T: int>(x: T) -> R { where wider(T, R); builtin; }
op zext<R: int, T: int>(x: T) -> R { where wider(R, T); builtin; }
op anyext<R: int, T: int>(x: T) -> R { where wider(R, T); builtin; }
op addrspacecast<R: int, T: int>[from: Access, to: Access](x: T) -> R { builtin; }
op add<T: scalar_int>(x: T, y: T) -> T { commutative; }
op shl<T: scalar_int>(x: T, y: T) -> T;
op xor<T: int>(x: T, y: T) -> T { commutative; ir "xor {T} %x, %y"; }
op setcc<R: scalar_int, T: scalar_int>[cond: IntCond](x: T, y: T) -> R;
op load<T: scalar_int>[m: Access<T>](p: addr) -> T { reads; }

legalize (xor x, y) if promoted(T) || scalarized(T) => (outer (xor (inner x), (inner y)));
legalize (xor x, y) if expanded(T) || split(T) => (pair (xor (lo x), (lo y)), (xor (hi x), (hi y)));
"#;

const MACHINE: &str = r#"
target toy;
feature Fast "fast";
feature Float "float";
space generic 0: i16;
registers R: i16 = r0..r7;
registers F: f32 = f0..f3 if Float;
immediate Byte = signed(8);
class RR { outs d: R; ins a: R, b: R; asm "{mnemonic} {d}, {a}, {b}"; }
class RI { outs d: R; ins a: R, i: Byte; asm "{mnemonic} {d}, {a}, {i}"; }
def XOR : RR { does d = (xor a, b); }
"#;

/// The tables of a description.
pub struct Toy {
    pub rules: Rules,
    pub machine: Machine,
    decisions: &'static [Decision],
}

/// Compiles the toy machine with more items, and then with those of an extension.
fn compile(layers: &[&str], sources: &mut Sources) -> Result<Toy, Diagnostics> {
    let declared = |name: &str| ["<", "("].iter().any(|next| PRELUDE.contains(&format!("op {name}{next}")));
    let rest = Op::CORE.iter().filter(|name| !declared(name)).map(|name| format!("op {name}() {{ builtin; }}\n"));
    let texts = [PRELUDE.to_owned() + &rest.collect::<String>(), MACHINE.to_owned() + layers[0]];
    let texts = texts.into_iter().chain(layers[1..].iter().map(|&text| text.to_owned()));
    let inputs = texts.enumerate().map(|(layer, text)| Input::Text { path: format!("{layer}.gtd").into(), text });
    let description = load(&Inputs(inputs.collect()), sources)?;
    let cx = Context::new(&description, sources)?;
    let mut machine = Machine::new(&cx)?;
    let rules = lower(&cx, &mut machine, &[], None)?;
    Ok(Toy { rules, machine, decisions: cx.finish().0.decisions })
}

/// The tables of a description that has to pass.
#[track_caller]
pub fn passes(layers: &[&str]) -> Toy {
    let mut sources = Sources::default();
    compile(layers, &mut sources).unwrap_or_else(|errors| panic!("{}", errors.render(&sources, false)))
}

/// Checks that a description has just one error, and its code, the text that it points at, its message and its notes.
#[track_caller]
pub fn fails(text: &str, expected: &str) {
    let mut sources = Sources::default();
    let errors = compile(&[text], &mut sources).err().expect("the description has an error");
    let brief = |error: &Diagnostic| {
        let first = format!("{} at `{}`: {}", error.code, sources.text(error.span), error.message);
        [&[first][..], &error.notes].concat().join("\n")
    };
    let found: Vec<String> = errors.list().iter().map(brief).collect();
    assert_eq!(found, [expected.lines().map(str::trim).collect::<Vec<_>>().join("\n")]);
}

impl Toy {
    /// The case of an op with one type for all its variables, aligned, and with its attributes zero.
    pub fn case(&self, op: &str, ty: Type) -> girih_tables::Case {
        let (plan, info) = (self.rules.plan, self.rules.ops.iter().find(|info| info.name == op).expect("a known op"));
        let position = |dimension: &Dimension| match dimension {
            Dimension::Type(_) => plan.classes.of(ty),
            other => usize::from(*other == Dimension::Aligned),
        };
        plan.cases[info.dimensions.iter().fold(info.root, |at, next| plan.trie[at as usize + position(next)]) as usize]
    }

    /// How a case is lowered, with every feature on or with every feature off.
    pub fn lowering(&self, op: &str, ty: Type, features: bool) -> Lowering {
        let holds = |mut condition: girih_tables::Condition| {
            while condition.0 > 1 {
                let decision = self.decisions[condition.index()];
                condition = if features { decision.on } else { decision.off };
            }
            condition.0 == 1
        };
        self.case(op, ty).lowering.iter().find(|(when, _)| holds(*when)).expect("the case is planned").1
    }

    /// The steps of the rewrite that lowers a case.
    pub fn steps(&self, op: &str, ty: Type, features: bool) -> &'static [Step] {
        let Lowering::Rewrite(index) = self.lowering(op, ty, features) else { panic!("`{op}` is not rewritten") };
        self.rules.plan.rewrites[usize::from(index)].body.steps
    }

    /// The ops that the rewrite of a case makes.
    pub fn made(&self, op: &str, ty: Type, features: bool) -> Vec<&'static str> {
        let name = |step: &Step| match step {
            Step::Make { node, .. } => self.rules.ops[node.op.index()].name,
            Step::Constant { .. } => "const",
            _ => "other",
        };
        self.steps(op, ty, features).iter().map(name).collect()
    }

    /// The patterns of a case on the legal integer, best first, each as the name of its last instruction.
    pub fn patterns(&self, op: &str) -> Vec<(&'static str, girih_tables::Pattern)> {
        let patterns =
            self.case(op, I16).patterns.iter().map(|found| self.rules.plan.patterns[usize::from(found.rule)]);
        let name = |emit: &girih_tables::Emit| self.machine.defs[emit.opcode.index()].info.name;
        patterns.map(|pattern| (pattern.emits.last().map_or("", name), pattern)).collect()
    }
}

pub const I16: Type = Type::int(16);

/// An op that input has only on the legal integer.
pub const WORD_OP: &str = r#"op f<T: scalar_int>(x: T) -> T { ir "f {T} %x" if T == i16; }"#;

#[test]
fn does_gives_patterns_through_refinement_and_both_ways() {
    let toy = passes(&["op shl_mod<T: scalar_int>(x: T, y: T) -> T { refines shl; }
        def SHL : RR { does d = (shl_mod a, b); }
        def ADD : RR { does d = (add a, b); }
        def ADDI : RI { does d = (add a, i); }
        def ADD2 : RR { does d = (add (shl a, 1), b); }"]);
    assert_eq!(toy.lowering("shl", I16, false), Lowering::Native);
    let add = toy.patterns("add");
    assert_eq!(add.iter().map(|(name, _)| *name).collect::<Vec<_>>(), ["ADD2", "ADD2", "ADDI", "ADD"]);
    assert_eq!(add[1].1.checks[0], Check::Node { at: 2, op: Op::SHL, first: 3 });
    assert_eq!(add[1].1.emits[0].operands, [Source::Temporary(0), Source::Slot(3), Source::Slot(1)]);
    assert_eq!(add[2].1.checks, [Check::Constant { at: 2, min: -128, max: 127, step: 1 }]);
}

#[test]
fn an_address_with_an_offset_covers_a_bare_one() {
    let toy = passes(&["def LD : RI { does d = (load[aligned] (add a, i)); }"]);
    let (_, bare) = toy.patterns("load")[1];
    assert_eq!((bare.checks, bare.emits[0].operands[2]), (&[][..], Source::Immediate(Expr::Literal(0))));
}

#[test]
fn does_describes_the_instruction() {
    let toy = passes(&[r#"immediate Near = signed(8) { target; }
        def LD : RI { does d = (load[aligned] (add a, i)); }
        def BZ { ins a: R, to: Near; asm "bz {a}, {to}"; does (brcond<i16> (setcc[eq] a, 0)); }"#]);
    let facts = |name| {
        let info = toy.machine.defs[toy.machine.find_opcode(name).expect("a known instruction").index()].info;
        (info.effect, info.control, info.address, info.commutative)
    };
    assert_eq!(facts("XOR"), (Effect::Pure, Control::Continues, None, true));
    assert_eq!(facts("LD"), (Effect::Reads, Control::Continues, Some((1, 2)), false));
    assert_eq!(facts("BZ"), (Effect::Terminates, Control::Branches, None, false));
    assert_eq!(toy.patterns("brcond")[0].1.emits[0].operands, [Source::Slot(2), Source::Successor(0)]);
}

#[test]
fn a_tied_operand_is_an_input_of_a_pattern() {
    let toy = passes(&[r#"def ADD { outs d: R; ins d: R, b: R; asm "add {d}, {b}"; does d = (add d, b); }"#]);
    assert_eq!(toy.patterns("add")[0].1.emits[0].operands, [Source::Temporary(0), Source::Slot(1), Source::Slot(2)]);
}

#[test]
fn an_argument_is_made_once() {
    let toy = passes(&[&format!("{WORD_OP} fn twice(x) = (xor x, x); legalize (f x) => twice((xor x, 1));")]);
    assert_eq!(toy.made("f", I16, false), ["const", "xor", "xor"]);
}

#[test]
fn a_type_is_inferred_from_a_later_operand() {
    let rule = "legalize (f x) => { let wide = (xor (zext x), (const<i32> 1)); (trunc wide) }";
    let toy = passes(&[&format!("{WORD_OP} {rule}")]);
    assert!(matches!(toy.steps("f", I16, false)[0], Step::Make { node, .. } if node.ty == TypeExpr::Fixed(Type::I32)));
}

#[test]
fn an_if_on_numbers_becomes_arms() {
    let toy = passes(&[&format!("{WORD_OP} legalize (f x) => if Fast {{ x }} else {{ (xor x, x) }};")]);
    assert_eq!((toy.made("f", I16, true), toy.made("f", I16, false)), (vec![], vec!["xor"]));
}

#[test]
fn intrinsics_are_sorted_and_the_latest_layer_wins() {
    let toy = passes(&[r#"ignore intrinsics "llvm.b", "llvm.a";"#, r#"refuse intrinsics "llvm.b": "no";"#]);
    let found: Vec<_> = toy.rules.intrinsics.iter().map(|intrinsic| (intrinsic.name, intrinsic.meaning)).collect();
    assert_eq!(found, [("llvm.a", IntrinsicMeaning::Ignored), ("llvm.b", IntrinsicMeaning::Refused("no"))]);
}

#[test]
fn malformed_declarations() {
    fails("op xor(x: i16);", "G0104 at `op xor(x: i16)`: op `xor` is declared twice");
    fails(
        "op g<T: int>(x: lane(T));",
        "G0105 at `T`: a node would not show `T`
        a type variable has to be the type of a result, an operand or an access",
    );
    fails("op g(p: addr);", "G0202 at `g`: each `addr` operand needs an `Access` of its own");
    fails("op g(x: i16) { refines shl; }", "G0201 at `shl`: `shl` has another signature");
    fails("op g(x: i16) -> i16 { means (xr x, x); }", "G0103 at `xr`: unknown op `xr`");
    fails(
        "enum Scope { near, far }",
        "G0201 at `Scope`: the runtime takes `Scope` to be thread, wave, block, cluster, device, system",
    );
    fails("type i8 promote i4;", "G0201 at `type i8 promote i4`: cannot promote i8 to i4");
}

#[test]
fn malformed_rules() {
    for (rule, expected) in [
        ("legalize (f x, y) => x;", "G0202 at `f`: `f` takes 1 operand, not 2"),
        ("legalize (f x) => (x, x);", "G0202 at `(x, x)`: expected 1 value, found 2"),
        ("legalize (f x) => (trunc (zext x));", "G0204 at `trunc`: cannot infer `T` of `trunc`"),
        ("legalize (f x) => (setcc[oeq] x, x);", "G0103 at `oeq`: unknown name `oeq`"),
        ("fn g(x) = (xor g(x), x); legalize (f x) => g(x);", "G0107 at `g`: `g` is defined in terms of itself"),
        ("combine (f x) if x > 1 => x;", "G0201 at `x`: expected a number, but `x` is a node"),
        ("combine (f (load[_] p)) => p;", "G0201 at `load`: `load` has an effect, so only a root can be it"),
        ("pattern (f x) => (XOR x, lo(x));", "G0201 at `lo(x)`: expected a number"),
        ("def G : RR { does d = (f a); }", "G0405 at `(f a)`: this does not say what `b` is"),
        (
            "legalize (f (xor x, y)) => x;",
            "G0105 at `(f (xor x, y))`: the left side of a `legalize` is one node, whose operands are distinct names",
        ),
    ] {
        fails(&format!("{WORD_OP} {rule}"), expected);
    }
}

#[test]
fn meanings_are_checked_even_where_they_select_nothing() {
    let def = |clauses: &str| format!("def G {{ outs d: F; ins a: R; asm \"g {{d}}, {{a}}\"; unselected; {clauses} }}");
    fails(&def("does d = a;"), "G0201 at `a`: expected f32, found i16");
    fails(&def("does a = a;"), "G0201 at `a`: expected an output");
    fails(&def("does d = (nothing a);"), "G0103 at `nothing`: unknown op `nothing`");
    fails(&def("raw other;"), "G0103 at `other`: unknown operand `other`");
    fails("op g<T: scalar_float>(x: T, y: i16) -> T { means y; }", "G0201 at `y`: expected f16, found i16");
}

#[test]
fn a_does_reaches_the_space_that_its_condition_names() {
    let toy = passes(&[r#"
        space shared 3: i16;
        def LDS : RI { does d = (load[m] (add a, i)) if space(m) == shared && aligned(m); unselected; }
    "#]);
    let [behaviour] = toy.rules.semantics.does.last().unwrap() else { panic!("`LDS` has one behaviour") };
    assert_eq!(behaviour.accesses.iter().map(|access| access.space).collect::<Vec<_>>(), [1]);
    assert_eq!((behaviour.inputs[0].slot, behaviour.outputs[0].slot), (1, 0));
}

#[test]
fn what_a_hook_emits_is_checked_like_any_right_side() {
    let rules = |op: &str| format!("{WORD_OP} hook by_hand(x) emits {op}<T>; legalize (f x) => by_hand(x);");
    let toy = passes(&[&rules("xor")]);
    assert_eq!(toy.rules.hooks, ["by_hand"]);
    assert!(matches!(toy.steps("f", I16, false), [Step::Hook { operands: [1], emits: [Op::XOR], .. }]));
    fails(
        &rules("shl"),
        "G0301 at `registers R: i16`: nothing lowers `f<i16>`
        this input would fail: f i16 %x",
    );
}
