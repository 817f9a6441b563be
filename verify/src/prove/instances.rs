//! The nodes that each rule is proved on: every one of a range of types that the plan gives to it.

use girih_tables::{Candidate, Condition, Dimension, Lowering, Op, Opcode, Scope, Tables, Type, TypeKind};
use rustc_hash::FxHashMap;

use super::world::case_of;

/// A rule in the tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RuleId {
    /// A rewrite that lowers a case.
    Legalization(u16),
    /// A rewrite that improves one.
    Combine(u16),
    /// A pattern.
    Pattern(u16),
    /// The peephole with this index among an instruction's.
    Peephole(Opcode, usize),
    /// Likewise, one that spans several instructions.
    Fusion(Opcode, usize),
}

/// The root of a rule, and the features under which the rule is tried on it.
#[derive(Clone, Debug)]
pub struct Root {
    /// Its op.
    pub op: Op,
    /// The op's type variables.
    pub types: Vec<Type>,
    /// Its attributes.
    pub attributes: Vec<u8>,
    /// Whether its first access is aligned, if the plan asks.
    pub aligned: Option<bool>,
    /// The address space of each access.
    pub spaces: Vec<u8>,
    /// What has to hold.
    pub when: Condition,
    /// What must not.
    pub unless: Vec<Condition>,
    /// For a combine, those that are tried before it.
    pub earlier: &'static [Candidate],
}

/// The widths of C's integers, and small odd ones.
const WIDTHS: [u32; 9] = [1, 3, 8, 13, 16, 24, 32, 64, 128];
/// Widths for the rules that take none of those.
const RARE_WIDTHS: [u32; 4] = [48, 65, 256, 512];
/// Vectors for the same.
const RARE_VECTORS: [Type; 2] = [Type::F32.with_lanes(4), Type::int(24).with_lanes(2)];
const LANES: [Type; 5] = [Type::I1, Type::int(3), Type::I8, Type::F16, Type::F32];

/// A vector whose lanes share bytes, and fill more than one.
const PACKED: Type = Type::int(4).with_lanes(4);

/// The types that a variable of a kind is tried at.
pub fn types_of(tables: &Tables, kind: TypeKind, rare: bool) -> Vec<Type> {
    let widths = WIDTHS.iter().chain(if rare { &RARE_WIDTHS[..] } else { &[] });
    let scalars = widths.map(|&width| Type::int(width)).chain(Type::FLOATS);
    let vectors = (1..=3).flat_map(|lanes| LANES.map(|lane| lane.with_lanes(lanes)));
    let in_registers = tables.classes.iter().flat_map(|class| class.types).flat_map(|ty| match *ty {
        girih_tables::TypeExpr::Fixed(ty) => vec![ty],
        girih_tables::TypeExpr::Alias(alias) => tables.aliases[usize::from(alias)].iter().map(|&(_, ty)| ty).collect(),
        _ => vec![],
    });
    let widened = tables.plan.classes.actions.iter().copied().flatten().map(|(_, holding)| holding.inner);
    let widened = widened.filter(|ty| ty.is_vector()).map(|ty| ty.with_lanes(ty.lanes() - 1));
    let mut types: Vec<_> = scalars
        .chain(vectors)
        .chain([PACKED])
        .chain(RARE_VECTORS.into_iter().filter(|_| rare))
        .chain(in_registers)
        .chain(widened)
        .filter(|&ty| is_of_kind(ty, kind))
        .collect();
    types.sort_by_key(|&ty| (ty.bits(), ty));
    types.dedup();
    types
}

/// Whether a variable of a kind may be this type.
pub fn is_of_kind(ty: Type, kind: TypeKind) -> bool {
    (if ty.is_float() { kind.float } else { kind.int }) && if ty.is_vector() { kind.vector } else { kind.scalar }
}

/// Every way to take one value from each list.
fn product<T: Copy>(lists: impl IntoIterator<Item = Vec<T>>) -> Vec<Vec<T>> {
    lists.into_iter().fold(vec![vec![]], |starts, list| {
        starts.iter().flat_map(|start| list.iter().map(move |&last| [&start[..], &[last]].concat())).collect()
    })
}

/// The roots of every rewrite and pattern, narrow types first. Those of rare widths are listed apart.
pub fn roots(tables: &'static Tables) -> FxHashMap<RuleId, [Vec<Root>; 2]> {
    let mut roots = FxHashMap::<_, [Vec<Root>; 2]>::default();
    for (op, info) in (0..).map(Op).zip(tables.ops) {
        let asks = |dimension| info.dimensions.contains(&dimension);
        // A scope has no meaning for one thread, so one serves unless a rule asks.
        let attributes = product((0..).zip(info.attributes).map(|(index, &values)| {
            let first = if values == Scope::NAMES && !asks(Dimension::Attribute(index)) { values.len() - 1 } else { 0 };
            (first as u8..values.len() as u8).collect()
        }));
        let spaces = product((0..info.accesses).map(|_| (0..tables.spaces.len() as u8).collect()));
        let alignments = if asks(Dimension::Aligned) { &[Some(true), Some(false)][..] } else { &[None] };
        let mut assignments = product(info.variables.iter().map(|&(_, kind)| types_of(tables, kind, true)));
        assignments.sort_by_key(|types| types.iter().map(|ty| ty.bits()).sum::<u32>());

        for types in &assignments {
            let rare = types.iter().any(|ty| RARE_WIDTHS.contains(&ty.width()) || RARE_VECTORS.contains(ty));
            for (attributes, spaces) in
                attributes.iter().flat_map(|first| spaces.iter().map(move |second| (first, second)))
            {
                for &aligned in alignments {
                    let case = case_of(tables, op, types, attributes, aligned == Some(true), spaces);
                    let mut add = |rule, when, unless, earlier| {
                        let (types, attributes, spaces) = (types.clone(), attributes.clone(), spaces.clone());
                        roots.entry(rule).or_default()[usize::from(rare)].push(Root {
                            op,
                            types,
                            attributes,
                            aligned,
                            spaces,
                            when,
                            unless,
                            earlier,
                        });
                    };
                    for (index, candidate) in case.combines.iter().enumerate() {
                        add(RuleId::Combine(candidate.rule), candidate.when, vec![], &case.combines[..index]);
                    }
                    case.patterns
                        .iter()
                        .for_each(|candidate| add(RuleId::Pattern(candidate.rule), candidate.when, vec![], &[]));
                    for (index, &(when, lowering)) in case.lowering.iter().enumerate() {
                        if let Lowering::Rewrite(rule) = lowering {
                            add(
                                RuleId::Legalization(rule),
                                when,
                                case.lowering[..index].iter().map(|&(other, _)| other).collect(),
                                &[],
                            );
                        }
                    }
                }
            }
        }
    }
    roots
}
