//! Ops on memory, as one thread sees them.

use girih_tables::Type;
use smallvec::smallvec;

use super::integer::overflows;
use super::vector::scalars;
use super::{Block, Lane, Node, Value, Values};
use crate::word::Word;

impl<W: Word> Node<'_, W> {
    pub(super) fn memory(&mut self, name: &str, operands: &[Value<W>]) -> Option<Values<W>> {
        let (ty, always) = (self.ty, W::truth(true));
        let narrow = name.strip_prefix("narrow_");
        let resized = |x: &Value<W>, ty: Type, signed| Value::splat(ty, x.lane().map(|x| x.resize(ty.width(), signed)));
        Some(match (name, operands) {
            ("load" | "atomic_load", [p]) => smallvec![self.load(&always, 0, p.lane(), ty)],
            ("zload" | "sload", [p]) => {
                smallvec![resized(&self.load(&always, 0, p.lane(), self.memory), ty, name == "sload")]
            }
            ("store" | "atomic_store", [x, p]) => self.store(&always, p.lane(), x),
            ("truncstore", [x, p]) => self.store(&always, p.lane(), &resized(x, self.memory, false)),
            ("load_relative", [base, offset]) => {
                let at =
                    base.lane().map(|base| base.add(&offset.bits().sext(ty.width()))).poisoned(&offset.lane().poison);
                self.undefined(&at.bits.zext(2).is(0).not(), "a distance that is not aligned");
                let distance = self.load(&always, 0, &at, Type::I32);
                smallvec![Value::splat(ty, distance.lane().map(|distance| base.bits().add(&distance.sext(ty.width()))))]
            }
            ("fence", []) => smallvec![],
            ("cmpxchg", [p, expected, new]) => {
                let found = self.load(&always, 0, p.lane(), ty);
                self.undefined(&found.lane().poison.or(&expected.lane().poison), "an exchange that depends on poison");
                self.store(&found.bits().equals(expected.bits()), p.lane(), new);
                smallvec![found]
            }
            ("memcpy" | "memcpy_inline" | "memmove" | "memset" | "memset_inline", [to, from, size, ..]) => {
                self.block(name, to.lane(), from.lane(), size.lane())
            }
            ("masked_load" | "expand_load" | "gather", [p, mask, fallback]) => {
                let places = self.places(name == "expand_load", p, mask, ty);
                let lanes = places.iter().zip(&fallback.lanes).map(|((when, address), fallback)| {
                    Lane::choose(when, self.load(when, 0, address, ty.scalar()).lane(), fallback)
                });
                smallvec![Value::new(ty, lanes)]
            }
            ("masked_store" | "compress_store" | "scatter", [vector, p, mask]) => {
                for ((when, address), x) in
                    self.places(name == "compress_store", p, mask, vector.ty).iter().zip(scalars(vector))
                {
                    self.store(when, address, &x);
                }
                smallvec![]
            }
            (_, [p, rest @ ..]) if narrow.is_some() => {
                let low = rest.iter().map(|x| resized(x, self.memory, false));
                let found = self.part(narrow?, self.memory, &[p.clone()].into_iter().chain(low).collect::<Vec<_>>())?;
                smallvec![Value::splat(ty, found.lane().map(|found| self.any_extend(found, ty.width())))]
            }
            (_, [p, x]) => {
                let update = name.strip_prefix("atomic_")?;
                let found = self.load(&always, 0, p.lane(), ty);
                let new = self.updated(update, &found, x)?;
                self.store(&always, p.lane(), &new);
                smallvec![found]
            }
            _ => return None,
        })
    }

    pub(super) fn load(&mut self, when: &W, access: u8, address: &Lane<W>, ty: Type) -> Value<W> {
        self.undefined(&when.and(&address.poison), "a load from a poison address");
        let bytes = self.environment.load(when, access, &address.bits, ty.bytes());
        Value::from_bytes(ty, &bytes, self.environment.big_endian())
    }

    /// Stores through the first access, and gives a store's results, which are none.
    pub(super) fn store(&mut self, when: &W, address: &Lane<W>, value: &Value<W>) -> Values<W> {
        self.undefined(&when.and(&address.poison), "a store to a poison address");
        let bytes = value.to_bytes(self.environment.big_endian());
        self.environment.store(when, 0, &address.bits, &bytes);
        smallvec![]
    }

    /// What an atomic update stores.
    fn updated(&mut self, update: &str, found: &Value<W>, operand: &Value<W>) -> Option<Value<W>> {
        let (old, x) = (found.bits(), operand.bits());
        let bits = match update {
            "xchg" => return Some(operand.clone()),
            "nand" => old.and(x).not(),
            "uinc_wrap" => old.below(x).choose(&old.add(&old.like(1)), &old.like(0)),
            "udec_wrap" => old.is(0).or(&x.below(old)).choose(x, &old.sub(&old.like(1))),
            "usub_cond" => old.below(x).choose(old, &old.sub(x)),
            _ => {
                let renamed = [("max", "smax"), ("min", "smin"), ("fmax", "fmaxnum"), ("fmin", "fminnum")];
                let op = renamed.iter().find(|(name, _)| *name == update).map_or(update, |(_, op)| op);
                return self.part(op, found.ty, &[found.clone(), operand.clone()]);
            }
        };
        Some(Value::splat(found.ty, Lane { bits, poison: found.lane().poison.or(&operand.lane().poison) }))
    }

    /// For each lane of a masked access, whether it happens and where.
    fn places(&mut self, packed: bool, p: &Value<W>, mask: &Value<W>, ty: Type) -> Vec<(W, Lane<W>)> {
        let size = p.bits().like(ty.scalar().bytes().into());
        let mut next = p.lane().clone();
        let place = |(index, set): (usize, &Lane<W>)| {
            self.undefined(&set.poison, "a mask that is poison");
            let address = if p.ty.is_vector() { p.lanes[index].clone() } else { next.clone() };
            next.bits = next.bits.add(&set.bits.or(&W::truth(!packed)).choose(&size, &size.like(0)));
            (set.bits.clone(), address)
        };
        mask.lanes.iter().enumerate().map(place).collect()
    }

    /// Copies or fills a block of memory.
    fn block(&mut self, name: &str, to: &Lane<W>, from: &Lane<W>, size: &Lane<W>) -> Values<W> {
        let (width, is_copy) = (to.bits.width(), !name.starts_with("memset"));
        let poison = to.poison.or(&from.poison.and(&W::truth(is_copy))).and(&size.bits.is(0).not());
        self.undefined(&poison.or(&size.poison), "a block of memory whose place or size is poison");
        self.undefined(&overflows(&size.bits, width - 1, false), "a block that is larger than any object");
        let size = size.bits.zext(width);
        if name.starts_with("memcpy") && from.bits.width() == width {
            let apart = to.bits.sub(&from.bits);
            let overlap = apart.is(0).not().and(&apart.below(&size).or(&apart.neg().below(&size)));
            self.undefined(&overlap, "a copy between blocks that overlap");
        }
        if name == "memmove" {
            let wraps = |start: &W| start.add(&size.zext(start.width())).below(start);
            self.undefined(&wraps(&to.bits).or(&wraps(&from.bits)), "a block that passes the end of its address space");
        }
        let block =
            if is_copy { Block::Copied(from.bits.clone()) } else { Block::Filled(from.map(|byte| byte.zext(8))) };
        self.environment.block(&to.bits, &size, block);
        smallvec![]
    }
}
