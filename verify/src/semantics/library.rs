//! What the routines of libgcc, libatomic and the C library compute, by their symbols.

use girih_tables::{FloatCond, Type};
use smallvec::smallvec;

use super::{Lane, Node, Value, Values};
use crate::word::Word;

/// The start of the name of a routine of libgcc, and the op that it computes on integers and on floats.
const LIBGCC: &[(&str, &str, &str)] = &[
    ("add", "add", "fadd"),
    ("sub", "sub", "fsub"),
    ("mul", "mul", "fmul"),
    ("div", "sdiv", "fdiv"),
    ("udiv", "udiv", ""),
    ("mod", "srem", ""),
    ("umod", "urem", ""),
    ("powi", "", "fpowi"),
    ("floatun", "uitofp", ""),
    ("float", "sitofp", ""),
    ("fixuns", "", "fptoui"),
    ("fix", "", "fptosi"),
    ("extend", "", "fpext"),
    ("trunc", "", "fptrunc"),
];

impl<W: Word> Node<'_, W> {
    pub(super) fn routine(&mut self, symbol: &str, operands: &[Value<W>]) -> Option<Values<W>> {
        if let Some(name) = symbol.strip_prefix("__atomic_") {
            return self.libatomic(name, operands);
        }
        let first = operands.first()?.ty;
        if let Some(name) = symbol.strip_prefix("__") {
            return match LIBGCC.iter().find(|(start, ..)| name.starts_with(start)) {
                Some(&(_, int, float)) => self.evaluate(if first.is_float() { float } else { int }, operands),
                None => Some(smallvec![self.comparison(name.get(..name.len().checked_sub(3)?)?, operands)?]),
            };
        }
        let name = match first {
            Type::F32 => symbol.strip_suffix('f')?,
            Type::F128 => symbol.strip_suffix('l')?,
            _ => symbol,
        };
        match (name, operands) {
            ("memcpy" | "memmove" | "memset", _) | ("fma", _) => self.evaluate(name, operands),
            ("fmod", _) => self.evaluate("frem", operands),
            ("frexp", [x, p]) => {
                self.memory = Type::I32;
                let mut results = self.evaluate("ffrexp", std::slice::from_ref(x))?;
                self.store(&W::truth(true), p.lane(), &results.pop()?);
                Some(results)
            }
            _ => self.evaluate(&format!("f{name}"), operands),
        }
    }

    /// A number whose sign tells how two floats compare. Unordered operands give one.
    fn comparison(&mut self, name: &str, operands: &[Value<W>]) -> Option<Value<W>> {
        let mut holds = |cond: FloatCond| {
            let mut node = Node { environment: self.environment, attributes: &[cond as u8], ..*self };
            node.evaluate("fcmp", operands)?.pop()
        };
        match name {
            "unord" => holds(FloatCond::Uno),
            "eq" | "ne" | "lt" | "le" => {
                let (above, below) = (holds(FloatCond::Ugt)?, holds(FloatCond::Olt)?);
                Some(Value::splat(above.ty, above.lane().map(|above| above.sub(below.bits()))))
            }
            _ => None,
        }
    }

    /// A name ends in the size of its operands, or else that comes first and they are in memory.
    fn libatomic(&mut self, name: &str, operands: &[Value<W>]) -> Option<Values<W>> {
        let always = W::truth(true);
        let sized = name.rsplit_once('_').filter(|(_, size)| size.parse::<u32>().is_ok());
        let (name, size, operands) = match sized {
            Some((name, size)) => (name, size.parse().ok()?, operands),
            None => (name, u32::try_from(operands.first()?.bits().known()?.to_u64()).ok()?, &operands[1..]),
        };
        let ty = Type::int(8 * size);
        let mut fetch = |p: &Value<W>| self.load(&always, 0, p.lane(), ty);
        match (name, operands) {
            ("load", [p, _]) => Some(smallvec![fetch(p)]),
            ("load", [from, to, _]) | ("store", [to, from, _]) => {
                let value = if sized.is_some() { from.clone() } else { fetch(from) };
                Some(self.store(&always, to.lane(), &value))
            }
            ("compare_exchange", [p, place, new, _, _]) => {
                let operands = [p.clone(), fetch(place), if sized.is_some() { new.clone() } else { fetch(new) }];
                let found = self.part("cmpxchg", ty, &operands)?;
                self.store(&always, place.lane(), &found);
                let succeeded = Lane::new(found.bits().equals(operands[1].bits()).zext(self.ty.width().max(1)));
                Some((self.ty != Type::NONE).then(|| Value::splat(self.ty, succeeded)).into_iter().collect())
            }
            ("exchange", [_, _, _]) => self.memory("atomic_xchg", &operands[..2]),
            (_, [_, _, _]) => self.memory(&format!("atomic_{}", name.strip_prefix("fetch_")?), &operands[..2]),
            _ => None,
        }
    }
}
