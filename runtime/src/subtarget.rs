//! A target under one set of features.

use std::sync::Arc;

use girih_tables::{
    ClassId, Condition, Convention, Dimension, Expr, Holding, Lowering, Register, Tables, Type, TypeAction, TypeExpr,
};

use crate::class_table::ClassTable;
use crate::ir::Node;
use crate::peephole::Sieve;
use crate::wave::Banks;

/// A target's tables with every condition on features decided.
#[derive(Clone, Debug)]
pub struct Subtarget {
    /// The target.
    pub tables: &'static Tables,
    /// Whether each feature is on, by `FeatureId`.
    pub features: Vec<bool>,
    /// The number of units that its registers have among them.
    pub unit_count: usize,
    pub(crate) sieve: Sieve,
    pub(crate) banks: Banks,
    conditions: Vec<bool>,
    aliases: Vec<Type>,
    holdings: Vec<Holding>,
    type_classes: ClassTable,
    /// By case.
    lowerings: Vec<Option<Lowering>>,
    reserved: Arc<[bool]>,
    /// The registers that are reserved only because the user asked.
    withheld: Vec<Register>,
    has_reserved_scratch: bool,
    homes: Vec<(Type, ClassId)>,
}

impl Subtarget {
    /// Decides the tables for these features, with some registers reserved beyond those that always are.
    pub fn new(tables: &'static Tables, features: Vec<bool>, reserved: &[Register]) -> Subtarget {
        let mut conditions = vec![false, true];
        for decision in tables.features.decisions.iter().skip(2) {
            let answer = if features[decision.feature.index()] { decision.on } else { decision.off };
            conditions.push(conditions[answer.index()]);
        }
        let mut subtarget = Subtarget {
            tables,
            features,
            unit_count: tables.registers.iter().map(|register| register.units().end).max().unwrap_or(0),
            sieve: Sieve::default(),
            banks: Banks::default(),
            conditions,
            aliases: vec![],
            holdings: vec![],
            type_classes: ClassTable::new(&tables.plan.classes),
            lowerings: vec![],
            reserved: Arc::default(),
            withheld: vec![],
            has_reserved_scratch: false,
            homes: vec![],
        };
        subtarget.sieve = Sieve::new(&subtarget);
        let unheld = Holding { action: TypeAction::Legal, inner: Type::NONE };
        subtarget.aliases =
            tables.aliases.iter().map(|choices| subtarget.choose(choices).unwrap_or_default()).collect();
        subtarget.holdings =
            tables.plan.classes.actions.iter().map(|choices| subtarget.choose(choices).unwrap_or(unheld)).collect();
        subtarget.lowerings = tables.plan.cases.iter().map(|case| subtarget.choose(case.lowering)).collect();
        let mut is_reserved: Vec<_> =
            tables.registers.iter().map(|register| subtarget.holds(register.reserved)).collect();
        for &register in reserved {
            if !std::mem::replace(&mut is_reserved[register.index()], true) {
                subtarget.withheld.push(register);
                subtarget.has_reserved_scratch |=
                    tables.instructions.iter().any(|instruction| instruction.implicit_defs.contains(&register));
            }
        }
        subtarget.reserved = is_reserved.into();
        subtarget.homes = (tables.classes.iter().enumerate())
            .filter(|(index, class)| class.root.index() == *index && subtarget.holds(class.when))
            .flat_map(|(_, class)| class.types.iter().map(|ty| (subtarget.fixed_type(ty), class.root)))
            .collect();
        // Where several banks hold a type, its own is the one that any value can be in.
        subtarget.homes.sort_by_key(|&(_, class)| (!tables.class(class).lane_mask, tables.class(class).per_wave));
        subtarget.banks = Banks::new(&subtarget, &subtarget.homes);
        subtarget
    }

    /// What assemblers and linkers call its features.
    pub fn variant_name(&self) -> String {
        let pieces = self.tables.object.variant.iter();
        pieces.filter(|(condition, _)| self.holds(*condition)).map(|&(_, piece)| piece).collect()
    }

    /// The subtarget that is like this one, but for the features that a variant's name spells. Parts that
    /// the target does not know are skipped.
    pub fn with_variant(&self, name: &str) -> Option<Subtarget> {
        let (mut features, pieces) = (self.features.clone(), self.tables.object.variant);
        for &(mut condition, piece) in pieces {
            let unwanted = if name.contains(piece) { Condition::NEVER } else { Condition::ALWAYS };
            while condition > Condition::ALWAYS {
                let decision = self.tables.features.decisions[condition.index()];
                let on = &mut features[decision.feature.index()];
                *on = decision.off == unwanted || *on && decision.on != unwanted;
                condition = if *on { decision.on } else { decision.off };
            }
        }
        let variant = Subtarget::new(self.tables, features, &[]);
        let agrees = pieces.iter().all(|&(condition, piece)| variant.holds(condition) == name.contains(piece));
        (agrees && variant.pointer(0) == self.pointer(0)).then_some(variant)
    }

    /// The `e_flags` of its objects.
    pub fn elf_flags(&self) -> u32 {
        let flags = self.tables.object.elf.iter().flat_map(|elf| elf.flags);
        flags.filter(|(condition, _)| self.holds(*condition)).fold(0, |all, (_, flag)| all | flag)
    }

    /// Whether its code is marked for a linker that may shorten it.
    pub fn relaxes(&self) -> bool {
        let relaxation = self.tables.object.elf.as_ref().and_then(|elf| elf.relaxation);
        relaxation.is_some_and(|relaxation| self.features[relaxation.feature.index()])
    }

    /// The shortest instruction that does nothing, if it has one.
    pub fn shortest_padding(&self) -> Option<girih_tables::Opcode> {
        let mut all = self.tables.object.assembly.padding.iter().copied();
        all.rfind(|&opcode| self.holds(self.tables.instruction(opcode).when))
    }

    /// Whether a condition on features holds.
    #[inline]
    pub fn holds(&self, condition: Condition) -> bool {
        self.conditions[condition.index()]
    }

    /// The first choice whose condition holds.
    #[inline]
    pub fn choose<T: Copy>(&self, choices: &[(Condition, T)]) -> Option<T> {
        choices.iter().find(|(condition, _)| self.holds(*condition)).map(|&(_, choice)| choice)
    }

    /// The index of a type's class in the plan.
    #[inline(always)]
    pub fn type_class(&self, ty: Type) -> usize {
        self.type_classes.get(ty).unwrap_or_else(|| self.tables.plan.classes.of(ty))
    }

    /// How values of a type are held.
    #[inline]
    pub fn holding(&self, ty: Type) -> Holding {
        self.holdings[self.type_class(ty)]
    }

    /// The class of the registers that hold a legal type.
    #[inline]
    pub fn class_of(&self, ty: Type) -> Option<ClassId> {
        self.homes.iter().find(|(held, _)| *held == ty).map(|&(_, class)| class)
    }

    /// The size in bytes of a register of this class.
    pub fn class_bytes(&self, class: ClassId) -> u32 {
        self.fixed_type(&self.tables.class(self.tables.class(class).root).types[0]).bytes().max(self.banks.word_bytes)
    }

    /// The least alignment in bytes of code.
    pub fn code_alignment(&self) -> u32 {
        self.choose(self.tables.object.code_alignment).unwrap_or(1)
    }

    /// Whether the allocator has to leave a register alone.
    #[inline]
    pub fn is_reserved(&self, register: Register) -> bool {
        self.reserved[register.index()]
    }

    /// The registers that are reserved only because the user asked, and that no code of the compiler's may change.
    pub fn withheld(&self) -> &[Register] {
        &self.withheld
    }

    /// Whether some instruction always changes one of those, as a tail call may.
    pub fn has_reserved_scratch(&self) -> bool {
        self.has_reserved_scratch
    }

    /// Whether each register is reserved, by index. Only the clones of a subtarget share this, so it tells them apart.
    pub(crate) fn reservations(&self) -> &Arc<[bool]> {
        &self.reserved
    }

    /// What the plan does with the case that has this index.
    #[inline]
    pub(crate) fn lowering_of(&self, case: u16) -> &Option<Lowering> {
        &self.lowerings[usize::from(case)]
    }

    /// Whether the target has code for a node whose operands have these types.
    pub(crate) fn lowers(&self, node: &Node, operand_type: impl Fn(usize) -> Type) -> bool {
        !matches!(self.lowering(node, operand_type), None | Some(Lowering::Refuse(_)))
    }

    /// What the plan does with such a node.
    pub(crate) fn lowering(&self, node: &Node, operand_type: impl Fn(usize) -> Type) -> Option<Lowering> {
        *self.lowering_of(self.case_of(node, operand_type))
    }

    /// The index of such a node's case.
    #[inline(always)]
    pub(crate) fn case_of(&self, node: &Node, operand_type: impl Fn(usize) -> Type) -> u16 {
        let (info, plan) = (self.tables.op(node.op), &self.tables.plan);
        if let ([Dimension::Type(0)], [(TypeExpr::Of(0), _), ..]) = (info.dimensions, info.variables) {
            return plan.trie[info.root as usize + self.type_class(node.ty)] as u16;
        }
        plan.case_index(
            info,
            #[inline(always)]
            |dimension| match dimension {
                Dimension::Type(variable) => self.type_class(match info.variables[usize::from(variable)].0 {
                    TypeExpr::Of(0) => node.ty,
                    TypeExpr::Of(slot) => operand_type(usize::from(slot) - 1),
                    _ => node.memory,
                }),
                Dimension::Attribute(index) => node.attributes[usize::from(index)].into(),
                Dimension::Aligned => node.is_aligned().into(),
                Dimension::Space(index) => node.accesses[usize::from(index)].space.into(),
            },
        )
    }

    /// The index of the calling convention with this name.
    #[inline]
    pub fn convention_named(&self, name: &str) -> Option<u8> {
        let fits = |convention: &Convention| self.holds(convention.when) && convention.names.contains(&name);
        self.tables.conventions.iter().position(fits).map(|index| index as u8)
    }

    /// The integer type of addresses in the space with this index.
    pub fn pointer(&self, space: u8) -> Type {
        self.fixed_type(&self.tables.spaces[usize::from(space)].pointer)
    }

    /// The value of an expression over machine operands, with `slot` giving the number that each holds.
    #[inline]
    pub fn evaluate(&self, expr: &Expr, slot: impl Fn(u8) -> i64) -> i128 {
        expr.evaluate(&|leaf| match *leaf {
            Expr::Value(at) => slot(at).into(),
            Expr::Holds(condition) => self.holds(condition).into(),
            Expr::Measure(measure, ty) => measure.of(self.fixed_type(&ty)).into(),
            Expr::SameType(first, second) => (self.fixed_type(&first) == self.fixed_type(&second)).into(),
            _ => unreachable!("a machine rule asks nothing about nodes"),
        })
    }

    /// The value of a type expression that mentions no node.
    #[inline]
    pub fn fixed_type(&self, expr: &TypeExpr) -> Type {
        self.evaluate_type(expr, &|_| Type::NONE)
    }

    /// The value of a type expression, with `of_node` answering for the nodes that it mentions.
    #[inline(always)]
    pub fn evaluate_type(&self, expr: &TypeExpr, of_node: &impl Fn(&TypeExpr) -> Type) -> Type {
        match *expr {
            TypeExpr::Fixed(ty) => ty,
            TypeExpr::Of(_) | TypeExpr::MemoryOf(_) => of_node(expr),
            TypeExpr::Alias(alias) => self.aliases[usize::from(alias)],
            _ => self.derive_type(expr, of_node),
        }
    }

    /// The recursive part of that, apart so that a leaf costs no call.
    fn derive_type(&self, expr: &TypeExpr, of_node: &impl Fn(&TypeExpr) -> Type) -> Type {
        match *expr {
            TypeExpr::Fixed(_) | TypeExpr::Of(_) | TypeExpr::MemoryOf(_) | TypeExpr::Alias(_) => {
                self.evaluate_type(expr, of_node)
            }
            TypeExpr::Apply(function, ty) => {
                function.apply(self.evaluate_type(ty, of_node), |ty| self.holding(ty).inner_of(ty))
            }
            TypeExpr::Like(lane, shape) => {
                self.evaluate_type(lane, of_node).with_lanes(self.evaluate_type(shape, of_node).lanes())
            }
        }
    }
}
