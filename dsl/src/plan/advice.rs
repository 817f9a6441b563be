//! For an unfinished target: the primitives that it lacks, the most needed first, each with a rule to start from.

use girih_tables::{Op, Parameter, Type, TypeAction};

use super::cases::Key;
use super::graph::CaseId;
use super::holes;
use super::reach::{Hole, Reach};
use super::universe::Universe;
use super::world::World;
use crate::bdd::Bdd;
use crate::context::type_name;
use crate::diagnostic::{Advice, Primitive};
use crate::rules::form::{Bracket, NO_TYPE};
use crate::syntax::Decl;

/// What to add first.
pub fn advise(reach: &Reach) -> Advice {
    let (graph, solution) = (reach.graph(), reach.solution);
    let (universe, bdds) = (graph.universe, graph.universe.bdds);
    let open = |handled: &[Bdd]| -> Vec<Hole> {
        let rest = reach.holes.iter().map(|&hole| Hole { when: bdds.without(hole.when, handled[hole.case]), ..hole });
        rest.filter(|hole| hole.when.is_possible()).collect()
    };

    // One missing case can hide another, so the search goes on as if those found so far were there.
    let mut missing: Vec<(CaseId, Bdd)> = vec![];
    loop {
        let handled = solution.handled_with(missing.iter().map(|&(case, _)| case));
        let known = missing.len();
        for hole in open(&handled) {
            let cause = holes::trace(reach, &handled, hole);
            match missing.iter_mut().find(|(case, _)| *case == cause.case) {
                Some((_, when)) => *when = bdds.or(*when, cause.when),
                None => missing.push((cause.case, cause.when)),
            }
        }
        if missing.len() == known {
            break;
        }
    }
    missing.sort_by_key(|&(case, when)| (!is_legal(universe, graph.cases[case].key, when), case));

    // With a branch, a `select` needs no instruction.
    let op_of = |case: CaseId| graph.cases[case].key.op;
    let lacks_branch = missing.iter().any(|&(case, _)| op_of(case) == Op::BRCOND);
    let remedy = |case| if op_of(case) == Op::SELECT && lacks_branch { Op::BRCOND } else { op_of(case) };
    let mut primitives = vec![];
    for (index, &(case, when)) in missing.iter().enumerate() {
        let op = op_of(case);
        if remedy(case) == op && missing[..index].iter().all(|&(earlier, _)| op_of(earlier) != op) {
            let others = missing.iter().map(|&(other, _)| other).filter(|&other| remedy(other) != op);
            let key = graph.cases[case].key;
            let (holes, rule) = (open(&solution.handled_with(others)).len(), rule_for(universe, key, when));
            primitives.push(Primitive { case: universe.name(key), holes, rule });
        }
    }
    primitives.sort_by_key(|primitive| std::cmp::Reverse(primitive.holes));

    // An operand can be a symbol only through this.
    let is_bare = |decl: &Decl| decl.head.first().is_some_and(|name| name.is("bare"));
    if !universe.cx.description.all("relocation").any(is_bare)
        && let Some(first) = primitives.iter_mut().find(|primitive| primitive.rule.contains(": symbol"))
    {
        first.rule.insert_str(0, "relocation bare;\n");
    }
    Advice { holes: reach.holes.len(), primitives }
}

fn is_legal(universe: &Universe, key: Key, when: Bdd) -> bool {
    let has_register = |shape| universe.bdds.overlap(when, universe.classes.has_action(shape, TypeAction::Legal));
    let (op, mut in_registers) = (universe.op(key.op), universe.shapes(key).enumerate());
    // The type in memory of an extending load or a truncating store is in no register.
    let is_only_in_memory =
        |index: usize| index > 0 && op.has_memory_type() && op.info.variables[index].0 == op.info.memory;
    in_registers.all(|(index, shape)| has_register(shape) || is_only_in_memory(index))
}

/// An instruction that covers a case, or else a refusal of its op.
fn rule_for(universe: &Universe, key: Key, when: Bdd) -> String {
    let settings = universe.cx.settings_for(when).into_iter();
    let settings: Vec<String> = settings.map(|(name, on)| format!("{}{name}", if on { "" } else { "!" })).collect();
    let condition = if settings.is_empty() { String::new() } else { format!(" if {}", settings.join(" && ")) };
    let mut found = None;
    World::new(universe).explore(|world| {
        if found.is_none() && world.enter(key) && universe.bdds.overlap(world.when, when) {
            found = instruction(world, &condition);
        }
    });
    found.unwrap_or_else(|| {
        let (op, blanks) = (universe.op(key.op), |count| vec!["_"; count].join(", "));
        let brackets = if op.brackets.is_empty() { String::new() } else { format!("[{}]", blanks(op.brackets.len())) };
        let (name, operands) = (op.info.name, blanks(op.info.operands.len()));
        let node = format!("{name}{brackets} {operands}");
        format!("refuse ({}){condition}: \"this target has no `{name}` for this type\";", node.trim_end())
    })
}

/// A `def` for the world's case, with what it needs around it, if registers hold all its values.
fn instruction(world: &mut World, condition: &str) -> Option<String> {
    let (universe, key, op) = (world.universe, world.key, world.op());
    let types: Vec<Type> = universe.shapes(key).map(|shape| shape.least()).collect();
    let class_of = |world: &mut World, ty| {
        let ty = world.shape(ty).least();
        let held = universe.book.legal.iter().find(|it| it.ty == ty && universe.bdds.overlap(it.when, world.when))?;
        let decl = universe.cx.description.all("registers").find(|decl| decl.span == held.span)?;
        Some((decl.subject().ok()?.0.name().ok()?.text, ty))
    };

    let mut attributes = vec![];
    let brackets = op.brackets.iter().map(|&(_, bracket)| match bracket {
        Bracket::Attribute(index) if universe.is_decisive(key.op, index.into()) => {
            *attributes.push_mut(universe.attribute(key, index))
        }
        Bracket::Access(0) if key.aligned && op.info.memory != NO_TYPE => "aligned",
        _ => "_",
    });
    let brackets = brackets.collect::<Vec<_>>().join(", ");
    let is_usual = |ty: &&Type| universe.book.legal.iter().all(|held| held.ty == **ty);
    let suffixes = types.iter().filter(|ty| !is_usual(ty)).map(Type::to_string);
    let words = [op.info.name.to_owned()].into_iter().chain(suffixes).chain(attributes.iter().map(|&it| it.into()));
    let words: Vec<String> = words.map(|word| word.replace(|c: char| !c.is_alphanumeric() && c != '_', "")).collect();
    let name = words.join("_").to_uppercase();

    let mut outputs = vec![];
    for (result, ty) in ["d", "e", "f"].into_iter().zip(op.info.results) {
        outputs.push((result, class_of(world, ty)?));
    }
    let (number, target) = (format!("{name}_Number"), format!("{name}_Target"));
    let (mut inputs, mut accesses) = (vec![], key.spaces.into_iter());
    for (operand, parameter) in ('a'..).zip(op.info.operands) {
        let kind = match parameter {
            Parameter::Value(ty) => class_of(world, ty)?.0,
            Parameter::Address => class_of(world, &universe.book.spaces[usize::from(accesses.next()?)].pointer)?.0,
            Parameter::Immediate => &number,
            Parameter::Symbol => "symbol",
        };
        inputs.push((operand.to_string(), kind));
    }
    let list = |items: Vec<String>| items.join(", ");
    let enclosed = |open, text: String, close| if text.is_empty() { text } else { format!("{open}{text}{close}") };
    let mut meaning = format!(
        "({}{}{}{})",
        op.info.name,
        enclosed("<", list(types.iter().map(|&ty| type_name(ty)).collect()), ">"),
        enclosed("[", brackets, "]"),
        enclosed(" ", list(inputs.iter().map(|(operand, _)| operand.clone()).collect()), ""),
    );

    // The leaves are no nodes that an instruction could do, and a branch names its block.
    let mut pattern = String::new();
    match (key.op, &outputs[..]) {
        (Op::CONST, &[(_, (_, ty))]) => {
            inputs.push(("k".into(), &number));
            meaning = "k; unselected".into();
            pattern = format!("\npattern c: const {}{condition} => ({name} c);", type_name(ty));
        }
        (Op::SLOT, &[(_, (class, _))]) => {
            inputs.extend([("p".into(), class), ("k".into(), &*number)]);
            meaning = "(add p, k); unselected".into();
            pattern = format!("\npattern s: slot{condition} => ({name} s, 0);");
        }
        (Op::BR | Op::BRCOND, _) => inputs.push(("to".into(), &target)),
        _ => {}
    }
    let has = |kind: &str| inputs.iter().any(|&(_, own)| own == kind);
    let bits = outputs.first().map_or(32, |(_, (_, ty))| ty.bits().min(64));
    let mut text = String::new();
    text.extend(has(&number).then(|| format!("immediate {number} = signed({bits});\n")));
    text.extend(has(&target).then(|| format!("immediate {target} = signed(32) {{ target; }}\n")));

    let results = list(outputs.iter().map(|(result, _)| (*result).into()).collect());
    let operands = outputs.iter().map(|&(result, _)| result).chain(inputs.iter().map(|(operand, _)| &**operand));
    Some(format!(
        "{text}def {name}{condition} {{ {}{}asm \"{{mnemonic}}{}\"; does {}{meaning}; }}{pattern}",
        enclosed("outs ", list(outputs.iter().map(|(it, (class, _))| format!("{it}: {class}")).collect()), "; "),
        enclosed("ins ", list(inputs.iter().map(|(it, kind)| format!("{it}: {kind}")).collect()), "; "),
        enclosed(" ", list(operands.map(|operand| format!("{{{operand}}}")).collect()), ""),
        if outputs.len() > 1 { enclosed("(", results, ") = ") } else { enclosed("", results, " = ") },
    ))
}
