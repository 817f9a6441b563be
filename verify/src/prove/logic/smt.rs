//! Writes a circuit in SMT-LIB. The gate at position `n` is `tn`, and if it computes a float, also `fn`.

use std::fmt::Write;

use girih_tables::Type;

use super::Circuit;
use super::term::Term;
use crate::word::{FloatPrimitive, Primitive, Rounding, Word};

/// How much the solver is told about the primitives that are costly for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// Products, quotients and float arithmetic are just functions. What is proved so holds all the more.
    Abstract,
    /// Only the C library's functions are.
    Exact,
}

impl Precision {
    fn hides(self, term: &Term) -> bool {
        use Primitive::*;
        match term.application() {
            Some((Float(FloatPrimitive::Library(_), ..), _)) => true,
            Some((Float(..), _)) => self == Precision::Abstract,
            Some((Mul | UDiv | URem | SDiv | SRem, _)) => self == Precision::Abstract && term.width() > 8,
            _ => false,
        }
    }
}

impl Circuit {
    /// Whether the two precisions give different formulas.
    pub fn can_abstract(&self) -> bool {
        self.gates.iter().any(|(term, _)| Precision::Abstract.hides(term) != Precision::Exact.hides(term))
    }

    /// Whether it multiplies or divides integers that are too wide for the solver to go through.
    pub fn has_products(&self) -> bool {
        let is_float = |term: &Term| matches!(term.application(), Some((Primitive::Float(..), _)));
        self.gates.iter().any(|(term, _)| Precision::Abstract.hides(term) && !is_float(term))
    }

    /// Whether the formula mentions floats.
    pub(super) fn has_floats(&self, precision: Precision) -> bool {
        self.gates
            .iter()
            .any(|(term, _)| matches!(term.application(), Some((Primitive::Float(..), _))) && !precision.hides(term))
    }

    /// Commands that assert that the term, a truth value, holds.
    pub(super) fn to_smt(&self, precision: Precision) -> String {
        let (mut declarations, mut bindings, mut facts) = (String::new(), String::new(), String::new());
        let mut depth = 0;
        let mut bind = |name: char, at: usize, value: String| {
            _ = writeln!(bindings, "(let (({name}{at} {value}))");
            depth += 1;
        };
        for (at, (term, operands)) in self.gates.iter().enumerate() {
            match (term.known(), term.application()) {
                (Some(bits), _) => bind('t', at, format!("(_ bv{} {})", bits.unsigned(), bits.width())),
                (_, Some((Primitive::Float(function, ty, rounding), _))) if !precision.hides(term) => {
                    bind('f', at, self.float(function, ty, rounding, operands, precision));
                    let nan = crate::semantics::Float::<crate::word::Bits>::nan(ty).bits.unsigned();
                    bind('t', at, format!("(ite (fp.isNaN f{at}) (_ bv{nan} {}) (fp.to_ieee_bv f{at}))", ty.width()));
                }
                (_, Some((primitive, _))) if !precision.hides(term) => bind('t', at, self.integer(primitive, operands)),
                _ => {
                    _ = writeln!(declarations, "(declare-const t{at} (_ BitVec {}))", term.width());
                    self.congruences(at, &mut facts);
                    self.across_widths(at, &mut facts);
                    self.distributes(at, &mut facts);
                }
            }
        }
        format!(
            "{declarations}(assert {bindings}(and (= t{} #b1) {facts}){})\n",
            self.gates.len() - 1,
            ")".repeat(depth)
        )
    }

    /// Says that a hidden function gives equal results for equal operands.
    fn congruences(&self, at: usize, facts: &mut String) {
        let signature = |at: usize| {
            let (term, operands) = &self.gates[at];
            Some((term.application()?.0, self.gates[operands[0]].0.width()))
        };
        let Some(own @ (primitive, _)) = signature(at) else { return };
        for earlier in (0..at).filter(|&earlier| signature(earlier) == Some(own)) {
            let mut operands = self.gates[at].1.clone();
            for _ in 0..=u8::from(primitive.is_commutative()) {
                let same: String =
                    operands.iter().zip(&self.gates[earlier].1).map(|(x, y)| format!("(= t{x} t{y})")).collect();
                _ = writeln!(facts, "(=> (and {same}) (= t{at} t{earlier}))");
                let second = 1.min(operands.len() - 1);
                operands.swap(0, second);
            }
        }
    }

    /// Says how a hidden product or unsigned quotient agrees with those that are narrower.
    fn across_widths(&self, at: usize, facts: &mut String) {
        use Primitive::*;
        let (term, operands) = &self.gates[at];
        let Some((primitive @ (Mul | UDiv | URem), _)) = term.application() else { return };
        for (other, (narrow, parts)) in self.gates.iter().enumerate() {
            let width = narrow.width();
            if width >= term.width() || narrow.application().is_none_or(|(same, _)| same != primitive) {
                continue;
            }
            let agree = |wide: usize, narrow: usize| match primitive {
                Mul => format!("(= ((_ extract {} 0) t{wide}) t{narrow})", width - 1),
                _ => format!("(= t{wide} ((_ zero_extend {}) t{narrow}))", term.width() - width),
            };
            let (x, y, result) = (operands[0], operands[1], agree(at, other));
            let otherwise = match primitive {
                Mul => format!("(=> (and {} {}) {result})", agree(x, parts[1]), agree(y, parts[0])),
                _ => "true".into(),
            };
            let divides = format!("(distinct t{} (_ bv0 {width}))", parts[1]);
            let divides = if primitive == UDiv { &divides } else { "" };
            _ = writeln!(
                facts,
                "(=> (and {} {} {divides}) {result}) {otherwise}",
                agree(x, parts[0]),
                agree(y, parts[1])
            );
        }
    }

    /// Says that a hidden product is the sum of two others with the same factor, if its other factor is their sum.
    fn distributes(&self, at: usize, facts: &mut String) {
        let factors = |at: usize| match (self.gates[at].0.application(), &self.gates[at].1[..]) {
            (Some((Primitive::Mul, _)), &[x, y]) => vec![(x, y), (y, x)],
            _ => vec![],
        };
        for (shared, whole) in factors(at) {
            let others = (0..self.size()).filter(|&other| other != at);
            let with_factor = |other| Some((other, factors(other).into_iter().find(|&(x, _)| x == shared)?.1));
            if let [(first, x), (second, y)] = others.filter_map(with_factor).collect::<Vec<_>>()[..] {
                _ = writeln!(facts, "(=> (= t{whole} (bvadd t{x} t{y})) (= t{at} (bvadd t{first} t{second})))");
            }
        }
    }

    fn integer(&self, primitive: Primitive, operands: &[usize]) -> String {
        let list: String = operands.iter().map(|at| format!(" t{at}")).collect();
        let name = match primitive {
            Primitive::Equal => return format!("(ite (={list}) #b1 #b0)"),
            Primitive::Below => return format!("(ite (bvult{list}) #b1 #b0)"),
            Primitive::Less => return format!("(ite (bvslt{list}) #b1 #b0)"),
            Primitive::Choose => return format!("(ite (= t{} #b1) t{} t{})", operands[0], operands[1], operands[2]),
            Primitive::Extract { low, width } => format!("(_ extract {} {low})", low + width - 1),
            Primitive::SignExtend { width } => format!("(_ sign_extend {})", width - self.gates[operands[0]].0.width()),
            Primitive::Concat => "concat".into(),
            // The rest are named as in SMT-LIB.
            _ => format!("bv{primitive:?}").to_lowercase(),
        };
        format!("({name}{list})")
    }

    fn float(
        &self,
        function: FloatPrimitive,
        ty: Type,
        rounding: Rounding,
        operands: &[usize],
        precision: Precision,
    ) -> String {
        let to_fp = |ty: Type| format!("(_ to_fp {})", format_of(ty));
        let operand = |index: usize, ty: Type| match (operands[index], &self.gates[operands[index]].0) {
            (at, term)
                if matches!(term.application(), Some((Primitive::Float(_, own, _), _)) if own == ty)
                    && !precision.hides(term) =>
            {
                format!("f{at}")
            }
            (at, _) => format!("({} t{at})", to_fp(ty)),
        };
        let mode = match rounding {
            Rounding::NearestEven => "RNE",
            Rounding::TowardZero => "RTZ",
            Rounding::Down => "RTN",
            Rounding::Up => "RTP",
            Rounding::NearestAway => "RNA",
        };
        let name = match function {
            FloatPrimitive::Convert(from) => return format!("({} {mode} {})", to_fp(ty), operand(0, from)),
            FloatPrimitive::FromInt { signed: true } => return format!("({} {mode} t{})", to_fp(ty), operands[0]),
            FloatPrimitive::FromInt { signed: false } => {
                return format!("((_ to_fp_unsigned {}) {mode} t{})", format_of(ty), operands[0]);
            }
            // With 20 bits of exponent, the product is exact.
            FloatPrimitive::Scale => {
                let (digits, n) = (ty.fraction_bits(), operands[1]);
                let power = format!("(fp #b0 (bvadd ((_ sign_extend 2) t{n}) #x7ffff) (_ bv0 {digits}))");
                let wide = format!("((_ to_fp 20 {}) RNE {})", digits + 1, operand(0, ty));
                return format!("({} {mode} (fp.mul RNE {wide} {power}))", to_fp(ty));
            }

            _ => format!("{function:?}").to_lowercase(),
        };
        format!(
            "(fp.{name} {mode} {})",
            (0..operands.len()).map(|index| operand(index, ty)).collect::<Vec<_>>().join(" ")
        )
    }
}

/// The bits of the exponent and of the significand.
fn format_of(ty: Type) -> String {
    format!("{} {}", ty.width() - ty.fraction_bits() - 1, ty.fraction_bits() + 1)
}
