//! Reads the declarations that rules are written in terms of: enums, ops, routines, intrinsics and hooks.

use girih_tables::{
    Binary, CORE_ENUMS, Effect, Expr as Number, HookId, Measure, Op, OpInfo, Parameter, Query, TypeExpr, TypeKind,
    Uniformity,
};
use rustc_hash::FxHashMap;

use super::form::{
    Bracket, FALSE, Input, MAX_ACCESSES, MAX_ATTRIBUTES, MAX_VARIABLES, NO_TYPE, OpDecl, TRUE, both, conjuncts, either,
};
use super::intrinsics::call_example;
use super::names::{Binding, Env, Names, Variants};
use crate::bdd::Bdd;
use crate::context::Context;
use crate::machine::{Kind, Slots};
use crate::syntax::{Decl, Expr, ExprKind, Head, Name, Part};
use crate::{Code, Diagnostic, Diagnostics, Result, Span, leak_all};

const EFFECTS: [(&str, Effect); 5] = [
    ("pure", Effect::Pure),
    ("traps", Effect::Traps),
    ("reads", Effect::Reads),
    ("writes", Effect::Writes),
    ("terminates", Effect::Terminates),
];
const OP_CLAUSES: &[&str] = &[
    "ir",
    "intrinsic",
    "where",
    "traps",
    "reads",
    "writes",
    "terminates",
    "commutative",
    "refines",
    "means",
    "builtin",
    "extends",
    "uniform",
    "divergent",
    "expects",
];
const ROUTINE_CLAUSES: &[&str] = &["symbol", "pure", "traps", "reads", "writes", "means"];
const KINDS: [&str; 9] =
    ["any", "int", "float", "scalar", "scalar_int", "scalar_float", "vector", "int_vector", "float_vector"];

/// The words that rules are written in.
#[derive(Default)]
pub struct Vocabulary<'a> {
    /// Each enum and its values.
    pub enums: Vec<(Name, Variants)>,
    /// Ops by [`Op`].
    pub ops: Vec<OpDecl>,
    /// Where each op is declared.
    pub decls: Vec<&'a Decl>,
    /// Hooks by [`HookId`].
    pub hooks: Vec<Hook<'a>>,
    by_name: FxHashMap<&'static str, Op>,
}

/// A Rust function that the description names.
pub struct Hook<'a> {
    /// Its name.
    pub name: Name,
    /// Its parameters.
    pub parameters: Vec<Name>,
    /// The nodes that it may make. With none, it works on numbers.
    pub emits: &'a [Expr],
    /// Whether it adds to a module's output, so that no rule can call it.
    pub appends: bool,
}

impl<'a> Vocabulary<'a> {
    /// Reads the declarations.
    pub fn read(cx: &Context<'a>) -> Result<Vocabulary<'a>, Diagnostics> {
        let (mut words, mut errors) = (Vocabulary::default(), Diagnostics::default());
        for decl in cx.description.all("enum") {
            errors.report(words.read_enum(decl));
        }
        for decl in cx.description.all("hook") {
            errors.report(words.read_hook(decl));
        }
        let mut ops: Vec<(OpDecl, &Decl)> = (cx.description.all("op").chain(cx.description.all("routine")))
            .filter_map(|decl| Some((errors.report(words.signature(cx, decl))?, decl)))
            .collect();
        ops.sort_by_key(|(op, _)| Op::CORE.iter().position(|&core| core == op.info.name).unwrap_or(usize::MAX));
        (words.ops, words.decls) = ops.into_iter().unzip();
        for (op, decl) in (0..).zip(&words.ops) {
            if let Some(first) = words.by_name.insert(decl.info.name, Op(op)) {
                errors.push(Diagnostic::duplicate("op", decl.info.name, decl.span, words.ops[first.index()].span));
            }
        }
        errors.checkpoint()?;
        for name in Op::CORE.iter().filter(|name| !words.by_name.contains_key(*name)) {
            errors.push(Diagnostic::new(
                Code::Missing,
                cx.description.span(),
                format!("the op `{name}` is not declared"),
            ));
        }
        for index in 0..words.ops.len() {
            errors.report(words.read_clauses(cx, index));
        }
        errors.finish(words)
    }

    /// The op with a name.
    pub fn op(&self, name: Name) -> Result<Op> {
        let unknown = || Diagnostic::unknown("op", name.text, name.span, self.ops.iter().map(|op| op.info.name));
        self.by_name.get(name.text).copied().ok_or_else(unknown)
    }

    /// The op with a name, if there is one.
    pub fn find(&self, name: Name) -> Option<Op> {
        self.by_name.get(name.text).copied()
    }

    /// The declaration of an op.
    pub fn decl(&self, op: Op) -> &OpDecl {
        &self.ops[op.index()]
    }

    /// The hook with a name.
    pub fn hook(&self, name: &str) -> Option<(HookId, &Hook<'a>)> {
        (0..).map(HookId).zip(&self.hooks).find(|(_, hook)| hook.name.text == name && !hook.appends)
    }

    fn read_enum(&mut self, decl: &Decl) -> Result<()> {
        let name = decl.takes(&[Part::Values])?.single()?.name()?;
        let values = distinct("value", decl.values.iter().map(Expr::name).collect::<Result<_>>()?)?;
        let values = leak_all(values.iter().map(|value| value.text));
        if let Some((first, _)) = self.enums.iter().find(|(known, _)| known.text == name.text) {
            return Err(Diagnostic::duplicate("enum", name.text, name.span, first.span));
        }
        if !(1..usize::from(u8::MAX)).contains(&values.len()) {
            return Err(Diagnostic::new(Code::Limit, name.span, "an enum has 1 to 254 values"));
        }
        if let Some((_, core)) = CORE_ENUMS.iter().find(|(core, known)| *core == name.text && *known != values) {
            let message = format!("the runtime takes `{name}` to be {}", core.join(", "));
            return Err(Diagnostic::new(Code::Mismatch, name.span, message));
        }
        self.enums.push((name, values));
        Ok(())
    }

    fn read_hook(&mut self, decl: &'a Decl) -> Result<()> {
        let (signature, emits) = decl.takes(&[])?.split_at("emits");
        let appends = emits.is_empty() && matches!(signature, [_, word] if word.is("appends"));
        let [Expr { kind: ExprKind::Call(head, parameters), .. }] =
            &signature[..signature.len() - usize::from(appends)]
        else {
            return Err(decl.malformed("hook name(x, y) emits add<T>;"));
        };
        if let Some(first) = self.hooks.iter().find(|hook| hook.name.text == head.name.text) {
            return Err(Diagnostic::duplicate("hook", head.name.text, head.name.span, first.name.span));
        }
        let parameters = distinct("parameter", parameters.iter().map(Expr::name).collect::<Result<_>>()?)?;
        self.hooks.push(Hook { name: head.name, parameters, emits, appends });
        Ok(())
    }

    /// All of an op that does not refer to other ops.
    fn signature(&self, cx: &Context, decl: &Decl) -> Result<OpDecl> {
        let is_routine = decl.keyword.text == "routine";
        decl.takes(&[Part::Returns, Part::Condition, Part::Clauses])?.only(if is_routine {
            ROUTINE_CLAUSES
        } else {
            OP_CLAUSES
        })?;
        let (head, parameters) = match &decl.single()?.kind {
            ExprKind::Call(head, parameters) if !is_routine || head.types.is_empty() && head.attributes.is_empty() => {
                (head, parameters)
            }
            _ if is_routine => return Err(decl.malformed("routine __divti3(i128, i128) -> i128;")),
            _ => return Err(decl.malformed("op add<T: int>(x: T, y: T) -> T;")),
        };
        let parameters: Vec<&Expr> = parameters
            .iter()
            .map(|parameter| {
                parameter.typed().map(|(_, ty)| ty).or_else(|error| is_routine.then_some(parameter).ok_or(error))
            })
            .collect::<Result<_>>()?;
        let results = decl.returns.as_ref().map_or(&[][..], Expr::elements);
        let Brackets { brackets, attributes, accesses, memory } = self.brackets(head)?;
        // A node has a field for its type in memory, which can show a later result's type instead.
        let hidden = memory.or(results.get(1).filter(|_| accesses == 0));

        let (mut env, mut variables, mut names) = (Env::default(), vec![], vec![]);
        for variable in &head.types {
            let (name, kind) = variable.typed()?;
            let shown = match parameters.iter().position(|parameter| parameter.is(name.text)) {
                _ if results.first().is_some_and(|result| result.is(name.text)) => TypeExpr::Of(0),
                Some(index) => TypeExpr::Of(index as u8 + 1),
                None if hidden.is_some_and(|ty| ty.is(name.text)) => TypeExpr::MemoryOf(0),
                None => {
                    let error = Diagnostic::new(Code::Malformed, name.span, format!("a node would not show `{name}`"));
                    return Err(error.note("a type variable has to be the type of a result, an operand or an access"));
                }
            };
            env = env.with(name.text, Binding::Type(shown));
            variables.push((shown, type_kind(kind)?));
            names.push(name);
        }
        within(head.name.span, "type variables", variables.len(), MAX_VARIABLES)?;
        within(head.name.span, "operands", parameters.len(), 16)?;
        let ty = |expr: &Expr| cx.ty(expr, &Names::new(self, &env));
        let operands = parameters.iter().map(|parameter| match parameter.kind {
            ExprKind::Name("addr") => Ok(Parameter::Address),
            ExprKind::Name("imm") => Ok(Parameter::Immediate),
            ExprKind::Name("symbol") => Ok(Parameter::Symbol),
            _ => ty(parameter).map(Parameter::Value),
        });
        let operands = leak_all(operands.collect::<Result<Vec<_>>>()?);
        if operands.iter().filter(|operand| **operand == Parameter::Address).count() > accesses.into() {
            return Err(Diagnostic::new(
                Code::Arity,
                head.name.span,
                "each `addr` operand needs an `Access` of its own",
            ));
        }
        let mut effect = None;
        for (keyword, meaning) in EFFECTS {
            effect = if decl.flag(keyword)? { Some(meaning) } else { effect };
        }
        let shows_hidden = variables.iter().any(|(shown, _)| *shown == TypeExpr::MemoryOf(0));
        let symbol = decl.setting("symbol")?.map_or(Ok(head.name.text), |symbol| cx.string(symbol))?;
        let effect = effect.unwrap_or(if is_routine { Effect::Traps } else { Effect::Pure });
        let (uniformity, uniform_operands) = uniformity(decl, effect >= Effect::Writes || is_routine)?;
        let info = OpInfo {
            name: head.name.text,
            operands,
            results: leak_all(results.iter().map(ty).collect::<Result<Vec<_>>>()?),
            variables: leak_all(variables),
            attributes: leak_all(attributes),
            accesses,
            memory: memory.or(hidden.filter(|_| shows_hidden)).map_or(Ok(NO_TYPE), ty)?,
            effect,
            uniformity,
            uniform_operands,
            expects: expectation(cx, decl, operands)?,
            commutative: decl.flag("commutative")?,
            extends: decl.setting("extends")?.map_or(Ok(0), |bits| cx.integer(bits))?,
            routine: is_routine.then_some(symbol),
            dimensions: &[],
            root: 0,
        };
        if info.commutative && operands.first().is_none_or(|first| Some(first) != operands.get(1)) {
            return Err(Diagnostic::new(
                Code::Mismatch,
                decl.span,
                "a commutative op begins with two operands of one type",
            ));
        }
        Ok(OpDecl {
            info,
            span: decl.span,
            layer: decl.layer,
            variables: distinct("type variable", names)?,
            brackets,
            constraint: if is_routine { TRUE } else { cx.holds(cx.when(decl)?) },
            same_lanes: None,
            inputs: vec![],
            builtin: FALSE,
            callable: if is_routine { cx.when(decl)? } else { Bdd::FALSE },
            refines: vec![],
        })
    }

    fn brackets<'e>(&self, head: &'e Head) -> Result<Brackets<'e>> {
        let mut found = Brackets::default();
        for attribute in &head.attributes {
            let (name, sort) = attribute.typed()?;
            let bracket = match &sort.kind {
                ExprKind::Name("Access") => Bracket::Access(found.accesses),
                ExprKind::Head(Head { name: Name { text: "Access", .. }, types, .. })
                    if types.len() == 1 && found.accesses == 0 =>
                {
                    found.memory = types.first();
                    Bracket::Access(0)
                }
                _ => {
                    let Name { text, span } = sort.name()?;
                    let unknown =
                        || Diagnostic::unknown("enum", text, span, self.enums.iter().map(|(name, _)| name.text));
                    found.attributes.push(self.enums.iter().find(|(name, _)| name.text == text).ok_or_else(unknown)?.1);
                    Bracket::Attribute(found.attributes.len() as u8 - 1)
                }
            };
            found.accesses += u8::from(matches!(bracket, Bracket::Access(_)));
            found.brackets.push((name, bracket));
            within(name.span, "attributes", found.attributes.len(), MAX_ATTRIBUTES)?;
            within(name.span, "accesses", found.accesses.into(), MAX_ACCESSES)?;
        }
        Ok(found)
    }

    fn read_clauses(&mut self, cx: &Context, index: usize) -> Result<()> {
        let (op, decl) = (&self.ops[index], self.decls[index]);
        let env = op.brackets.iter().fold(Env::of_variables(op), |env, &(name, bracket)| {
            env.with(
                name.text,
                match bracket {
                    Bracket::Access(index) => Binding::Access { slot: 0, index, memory: op.info.memory },
                    Bracket::Attribute(index) => Binding::Attribute(
                        Number::Query(Query::Attribute(index), 0),
                        op.info.attributes[usize::from(index)],
                    ),
                },
            )
        });
        let names = Names::new(self, &env);
        let all =
            |conditions: &[Expr]| conditions.iter().try_fold(TRUE, |all, next| Ok(both(all, cx.number(next, &names)?)));
        let (mut constraint, mut builtin, mut inputs, mut refines) = (op.constraint, FALSE, vec![], vec![]);
        for clause in &decl.clauses {
            match clause.keyword.text {
                "where" => constraint = both(constraint, all(&clause.takes(&[])?.head)?),
                "builtin" => {
                    builtin =
                        either(builtin, clause.takes(&[Part::Condition])?.exactly::<0>().and(all(&clause.conditions))?)
                }
                "ir" | "intrinsic" => {
                    let text = cx.string(clause.takes(&[Part::Condition])?.single()?)?;
                    let intrinsic = (clause.keyword.text == "intrinsic").then_some(text);
                    let example = intrinsic.map_or_else(|| text.to_owned(), |name| call_example(cx, op, decl, name));
                    inputs.push(Input { condition: all(&clause.conditions)?, example, intrinsic });
                }
                "refines" => {
                    for name in &clause.takes(&[])?.head {
                        refines.push(self.refined(op, name.name()?)?);
                    }
                }
                _ => {}
            }
        }
        if !inputs.is_empty() && !decl.conditions.is_empty() {
            let error = Diagnostic::new(Code::Malformed, decl.span, "input can contain this op under any features");
            return Err(error.help("declare it without a condition, and `refuse` it where the target lacks it"));
        }
        let variable = |ty| op.info.variables.iter().position(|&(shown, _)| shown == ty).map(|index| index as u8);
        let same_lanes = conjuncts(constraint).into_iter().find_map(|condition| match condition {
            Number::Binary(Binary::Eq, &Number::Measure(Measure::Lanes, x), &Number::Measure(Measure::Lanes, y)) => {
                variable(x).zip(variable(y)).filter(|(x, y)| x != y).map(|(x, y)| (x.min(y), x.max(y)))
            }
            _ => None,
        });
        let op = &mut self.ops[index];
        (op.constraint, op.same_lanes, op.builtin, op.inputs, op.refines) =
            (constraint, same_lanes, builtin, inputs, refines);
        Ok(())
    }

    fn refined(&self, op: &OpDecl, name: Name) -> Result<Op> {
        let refined = self.op(name)?;
        let form = |info: &OpInfo| (info.operands, info.results, info.attributes, info.accesses, info.variables.len());
        if form(&op.info) != form(&self.decl(refined).info) {
            let error = Diagnostic::new(Code::Mismatch, name.span, format!("`{name}` has another signature"));
            return Err(error.related(self.decl(refined).span, "declared here"));
        }
        Ok(refined)
    }
}

#[derive(Default)]
struct Brackets<'e> {
    brackets: Vec<(Name, Bracket)>,
    attributes: Vec<Variants>,
    accesses: u8,
    memory: Option<&'e Expr>,
}

/// Reads `uniform;`, `divergent;` and `uniform x, y;`. An op that acts may give each lane another answer.
fn uniformity(decl: &Decl, acts: bool) -> Result<(Uniformity, u16)> {
    let ExprKind::Call(_, parameters) = &decl.single()?.kind else { return Ok((Uniformity::Never, 0)) };
    let varies = decl.flag("divergent")? || acts && !parameters.is_empty();
    let (mut results, mut operands) = (if varies { Uniformity::Never } else { Uniformity::Inherited }, 0);
    for clause in decl.all("uniform") {
        if clause.takes(&[])?.head.is_empty() {
            results = Uniformity::Always;
        }
        for name in &clause.head {
            let position = parameters.iter().position(|it| it.typed().is_ok_and(|(own, _)| name.is(own.text)));
            operands |= 1 << position.ok_or_else(|| name.expected("the name of an operand"))?;
        }
    }
    Ok((results, operands))
}

fn type_kind(kind: &Expr) -> Result<TypeKind> {
    let Name { text, span } = kind.name()?;
    if !KINDS.contains(&text) {
        return Err(
            Diagnostic::unknown("kind of type", text, span, KINDS).note(format!("the kinds are {}", KINDS.join(", ")))
        );
    }
    let lacks = |word| !text.contains(word);
    Ok(TypeKind { int: lacks("float"), float: lacks("int"), scalar: lacks("vector"), vector: lacks("scalar") })
}

fn distinct(what: &str, names: Vec<Name>) -> Result<Vec<Name>> {
    for (index, name) in names.iter().enumerate() {
        if let Some(first) = names[..index].iter().find(|first| first.text == name.text) {
            return Err(Diagnostic::duplicate(what, name.text, name.span, first.span));
        }
    }
    Ok(names)
}

fn within(span: Span, what: &str, count: usize, limit: usize) -> Result<()> {
    if count <= limit {
        Ok(())
    } else {
        Err(Diagnostic::new(Code::Limit, span, format!("an op has at most {limit} {what}")))
    }
}

/// What an `expects` clause asks of an op's immediates, and its message.
fn expectation(cx: &Context, decl: &Decl, operands: &[Parameter]) -> Result<Option<(Number, &'static str)>> {
    let Some(clause) = decl.optional("expects")? else { return Ok(None) };
    let (ExprKind::Call(_, parameters), Some(message)) =
        (&decl.single()?.kind, clause.takes(&[Part::Message])?.message)
    else {
        return Err(clause.malformed("expects count < 8: \"why\";"));
    };
    let slot = |(parameter, &kind): (&Expr, &Parameter)| {
        Ok((parameter.typed()?.0.text, Kind { number: kind == Parameter::Immediate, ..Kind::default() }))
    };
    let slots = Slots(parameters.iter().zip(operands).map(slot).collect::<Result<_>>()?);
    Ok(Some((cx.number(clause.single()?, &slots)?, message)))
}
