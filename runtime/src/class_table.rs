//! The classes of common types, tabulated: every node asks for one or two.

use girih_tables::{Type, TypeClasses};

const WIDTHS: usize = 256;
const LANES: usize = 64;

/// A type's class is that of its lane, plus a term for their number.
#[derive(Clone, Debug)]
pub(crate) struct ClassTable {
    /// By [`Type::kind`] and width.
    scalars: [[u8; WIDTHS]; 4],
    lanes: [u16; LANES],
}

impl ClassTable {
    pub fn new(classes: &TypeClasses) -> ClassTable {
        let mut scalars = [[classes.of(Type::NONE) as u8; WIDTHS]; 4];
        for ty in (0..WIDTHS as u32).map(Type::int).chain(Type::FLOATS) {
            scalars[ty.kind()][ty.width() as usize] = classes.of(ty) as u8;
        }
        let term = |lanes| (classes.of(Type::I8.with_lanes(lanes as u32)) - classes.of(Type::I8)) as u16;
        ClassTable { scalars, lanes: std::array::from_fn(term) }
    }

    /// The class of a type, unless it is wide or long.
    #[inline(always)]
    pub fn get(&self, ty: Type) -> Option<usize> {
        let (scalar, lanes) = (self.scalars[ty.kind()].get(ty.width() as usize)?, self.lanes.get(ty.lanes() as usize)?);
        Some(usize::from(*scalar) + usize::from(*lanes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_plan() {
        let classes = TypeClasses { widest: 64, longest: 4, actions: &[] };
        let table = ClassTable::new(&classes);
        for lane in (1..WIDTHS as u32).map(Type::int).chain(Type::FLOATS) {
            for ty in (0..LANES as u32).map(|lanes| lane.with_lanes(lanes)) {
                assert_eq!(table.get(ty), Some(classes.of(ty)), "{ty}");
            }
        }
    }
}
