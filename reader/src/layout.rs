//! The data layout: the widths of pointers, and the alignments of scalars and vectors.

use girih_runtime::{Result, Subtarget};
use girih_tables::{AddressSpace, Tables, Type, TypeExpr};

use crate::matches;
use crate::types::{Refusal, Ty};

/// The logarithms of the alignment in bytes that a type needs, and of the one that its variables get.
#[derive(Clone, Copy, Debug, Default)]
pub struct Alignment {
    pub abi: u8,
    pub preferred: u8,
}

impl Alignment {
    fn natural(bytes: u32) -> Alignment {
        let log2 = bytes.next_power_of_two().ilog2() as u8;
        Alignment { abi: log2, preferred: log2 }
    }
}

/// A module's data layout, checked against the target.
pub struct Layout {
    pub tables: &'static Tables,
    /// The type of a pointer into the default address space.
    pub pointer: Ty,
    /// The type of a pointer into the space that the target's stack lies in.
    pub stack_pointer: Ty,
    /// The least alignment of a struct that is not packed.
    pub structs: Alignment,
    /// The numbers of the address spaces of allocas and of functions that name none.
    pub stack_space: u64,
    pub program_space: u64,
    pointer_bits: u32,
    /// Alignments by width; those of integers are sorted.
    ints: Vec<(u32, Alignment)>,
    floats: Vec<(u32, Alignment)>,
    vectors: Vec<(u32, Alignment)>,
    pointers: Vec<(u32, Alignment)>,
    /// The widths of a pointer and of an offset from it, by the number of its address space.
    widths: Vec<(u32, (u32, u32))>,
}

fn get<T: Copy>(entries: &[(u32, T)], key: u32) -> Option<T> {
    entries.iter().find(|entry| entry.0 == key).map(|entry| entry.1)
}

fn set<T>(entries: &mut Vec<(u32, T)>, key: u32, value: T) {
    entries.retain(|entry| entry.0 != key);
    entries.insert(entries.partition_point(|entry| entry.0 < key), (key, value));
}

/// The logarithm of an alignment in bytes.
pub fn align_log2(bytes: u64) -> Result<u8> {
    if !bytes.is_power_of_two() || bytes > 1 << 32 {
        fail!("an alignment must be a power of two up to 2^32, not {bytes}");
    }
    Ok(bytes.ilog2() as u8)
}

impl Layout {
    /// Reads a module's layout string. The target's stands for whatever that leaves unsaid.
    pub fn new(text: &str, subtarget: &Subtarget) -> Result<Layout> {
        let stated = subtarget.tables.layouts.iter().find(|layout| subtarget.holds(layout.when));
        let Some(stated) = stated else { return Layout::read(&[text], subtarget) };
        let target = Layout::read(&[stated.text], subtarget)?;
        let is_replaced = stated.replaces.iter().any(|pattern| matches(pattern, text));
        if text.is_empty() || text == stated.text || is_replaced {
            return Ok(target);
        }
        let merged = Layout::read(&[stated.text, text], subtarget)?;
        merged.check(&target, &[Type::int(128), Type::F128, Type::F16], stated.text)?;
        // A string with a byte order is a front end's whole layout, so even its silence says something.
        let is_whole = text.split('-').any(|entry| matches!(entry, "e" | "E"));
        let alone = is_whole.then(|| Layout::read(&[text], subtarget)).transpose()?;
        let common = [Type::I8, Type::int(16), Type::I32, Type::I64, Type::F32, Type::F64];
        alone.as_ref().unwrap_or(&merged).check(&target, &common, stated.text)?;
        Ok(merged)
    }

    /// Fails unless these types are aligned as the target aligns them.
    fn check(&self, target: &Layout, types: &[Type], spelled: &str) -> Result<()> {
        match types.iter().find(|&&ty| self.alignment(ty).abi != target.alignment(ty).abi) {
            Some(ty) => {
                fail!("the module's data layout aligns {ty} otherwise than the target's, which is \"{spelled}\"")
            }
            None => Ok(()),
        }
    }

    /// Applies layout strings in turn. With only an empty one, integers are aligned to their size, up to that of
    /// two pointers.
    fn read(texts: &[&str], subtarget: &Subtarget) -> Result<Layout> {
        let (tables, pointer_bits) = (subtarget.tables, subtarget.pointer(0).bits());
        let mut layout = Layout {
            tables,
            pointer: Ty::Void,
            stack_pointer: Ty::Void,
            structs: Alignment { abi: 0, preferred: 3 },
            stack_space: 0,
            program_space: 0,
            pointer_bits,
            ints: [8, 16, 32, 64, 128].map(|bits| (bits, Alignment::natural(bits.min(2 * pointer_bits) / 8))).to_vec(),
            floats: vec![],
            vectors: vec![],
            pointers: vec![],
            widths: vec![],
        };
        if texts != [""] {
            layout.ints = [8, 16, 32].map(|bits| (bits, Alignment::natural(bits / 8))).to_vec();
            layout.ints.push((64, Alignment { abi: 2, preferred: 3 }));
            let entries = texts.iter().flat_map(|text| text.split('-'));
            if (entries.clone().rfind(|&entry| matches!(entry, "e" | "E")) == Some("E")) != tables.big_endian {
                fail!("the module's data layout and the target disagree on the byte order");
            }
            for (index, entry) in entries.enumerate() {
                if index > 255 || layout.apply(entry).is_none() {
                    fail!("cannot read `{}` in the data layout", entry.escape_debug());
                }
            }
            // Pointers have 64 bits unless the layout says otherwise.
            if get(&layout.widths, 0).is_none() {
                set(&mut layout.widths, 0, (64, 64));
            }
        }
        layout.pointer = layout.pointer_into(0);
        let stack = tables.spaces.get(usize::from(tables.stack_space()));
        layout.stack_pointer = layout.pointer_into(stack.map_or(0, |space| space.number.into()));
        if layout.pointer.machine() != Some(Type::int(pointer_bits)) {
            fail!("the module's data layout is for another target: this one has pointers of {pointer_bits} bits");
        }
        Ok(layout)
    }

    fn apply(&mut self, entry: &str) -> Option<()> {
        let (letter, rest) = entry.split_at_checked(1)?;
        if "eEmnSFG".contains(letter) {
            return Some(());
        }
        let numbers = rest.split(':').map(|number| if number.is_empty() { Some(0) } else { number.parse().ok() });
        let numbers: Vec<u32> = numbers.collect::<Option<_>>()?;
        let alignment = |first: usize| {
            let log2 = |bits: &u32| align_log2(u64::from(bits / 8).max(1)).ok();
            let abi = log2(numbers.get(first)?)?;
            Some(Alignment { abi, preferred: numbers.get(first + 1).map_or(Some(abi), log2)?.max(abi) })
        };
        match letter {
            "i" => set(&mut self.ints, numbers[0], alignment(1)?),
            "f" => set(&mut self.floats, numbers[0], alignment(1)?),
            "v" => set(&mut self.vectors, numbers[0], alignment(1)?),
            "a" | "s" => self.structs = alignment(1)?,
            "A" => self.stack_space = numbers[0].into(),
            "P" => self.program_space = numbers[0].into(),
            "p" => {
                let alignment = alignment(2)?;
                set(&mut self.widths, numbers[0], (numbers[1], *numbers.get(4).unwrap_or(&numbers[1])));
                if let Some(index) = self.tables.spaces.iter().position(|space| space.number == numbers[0]) {
                    set(&mut self.pointers, index as u32, alignment);
                }
            }
            _ => return None,
        }
        Some(())
    }

    /// The type of a pointer into the address space with this number.
    pub fn pointer_into(&self, number: u64) -> Ty {
        let spaces = self.tables.spaces;
        let known = spaces.iter().position(|space| u64::from(space.number) == number);
        let Some(index) = known.or((spaces.len() <= 1).then_some(0)) else {
            return Ty::Refused(Refusal::Space);
        };
        let given = u32::try_from(number).ok().and_then(|number| get(&self.widths, number));
        let width = match spaces.get(index).map(|space| space.pointer) {
            Some(TypeExpr::Fixed(ty)) => ty.width(),
            Some(pointer) if pointer != spaces[0].pointer => self.chosen_width(pointer),
            _ => self.pointer_bits,
        };
        let is_fixed = spaces.get(index).is_some_and(|space| matches!(space.pointer, TypeExpr::Fixed(_)));
        // A pointer of more than 64 bits describes memory, and only a part of it is an address.
        let differs = |(whole, offset)| whole != width || offset != width && width <= 64;
        if given.map_or(!is_fixed && width != self.pointer_bits, differs) {
            return Ty::Refused(Refusal::Space);
        }
        Ty::Pointer { ty: Type::int(width), space: index as u8 }
    }

    /// The width of a type of pointer that depends on features, as the first space that has it and a width says.
    fn chosen_width(&self, pointer: TypeExpr) -> u32 {
        let alike = self.tables.spaces.iter().filter(|space| space.pointer == pointer);
        let mut given = alike.filter_map(|space| get(&self.widths, space.number)).map(|(width, _)| width);
        given.find(|width| (8..=64).contains(width)).unwrap_or(self.pointer_bits)
    }

    /// The index of each space whose pointers can be read, and their type.
    pub fn pointers(&self) -> Vec<(u8, Type)> {
        let pointer =
            |(index, space): (u8, &AddressSpace)| Some((index, self.pointer_into(space.number.into()).machine()?));
        (0..).zip(self.tables.spaces).filter_map(pointer).collect()
    }

    /// The alignment of a pointer into the address space with this index.
    pub fn pointer_alignment(&self, ty: Type, space: u8) -> Alignment {
        get(&self.pointers, space.into()).unwrap_or(Alignment::natural(ty.bytes()))
    }

    /// The alignment of a scalar or vector.
    #[inline]
    pub fn alignment(&self, ty: Type) -> Alignment {
        if ty.is_scalar_int() {
            let widest = &self.ints[self.ints.len() - 1];
            return self.ints.iter().find(|entry| entry.0 >= ty.width()).unwrap_or(widest).1;
        }
        let entries = if ty.is_vector() { &self.vectors } else { &self.floats };
        get(entries, ty.bits()).unwrap_or(Alignment::natural(ty.bytes()))
    }
}
