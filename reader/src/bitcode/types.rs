//! The table of types.

use girih_runtime::Result;
use girih_tables::Type;

use super::codes::types;
use super::stream::{Record, Span, Stream};
use super::{entry, undefined};
use crate::locate;
use crate::types::{FunctionType, Pool, Refusal, Shape, Ty};

/// A module's types, by their numbers.
#[derive(Default)]
pub struct Types {
    list: Vec<Ty>,
    functions: Vec<Option<Box<FunctionType>>>,
}

impl Types {
    #[inline]
    pub fn get(&self, number: u64) -> Result<Ty> {
        entry(&self.list, number, "type").copied()
    }

    #[inline]
    pub fn function(&self, number: u64) -> Result<&FunctionType> {
        entry(&self.functions, number, "type")?.as_deref().ok_or_else(|| undefined("function type", number))
    }

    fn all<C: FromIterator<Ty>>(&self, numbers: &[u64]) -> Result<C> {
        numbers.iter().map(|&number| self.get(number)).collect()
    }

    /// Reads each type after those that it contains. With typed pointers, those may come later in the table.
    pub fn read(stream: &Stream, span: Span, pool: &mut Pool) -> Result<Types> {
        let (mut fields, mut records) = (vec![], vec![]);
        stream.records(span, &mut vec![], |record| {
            if !matches!(record.code, types::COUNT | types::NAME) {
                records.push((record.code, fields.len()..fields.len() + record.fields.len(), record.position));
                fields.extend_from_slice(record.fields);
            }
            Ok(())
        })?;
        // A type that contains itself is still opaque when it is needed, and so has no size.
        let mut all =
            Types { list: vec![Ty::Refused(Refusal::Opaque); records.len()], functions: vec![None; records.len()] };
        let mut stages = vec![Stage::Unseen; records.len()];
        let mut pending: Vec<usize> = (0..records.len()).rev().collect();
        while let Some(&number) = pending.last() {
            let (code, ref extent, position) = records[number];
            let record = Record { code, fields: &fields[extent.clone()], blob: &[], position };
            match std::mem::replace(&mut stages[number], Stage::Read) {
                Stage::Unseen => {
                    stages[number] = Stage::Waiting;
                    let parts = parts(record).iter().map(|&part| part as usize);
                    pending.extend(parts.filter(|&part| stages.get(part) == Some(&Stage::Unseen)));
                    continue;
                }
                Stage::Waiting => all.define(number, record, pool).map_err(|error| locate(error, record.place()))?,
                Stage::Read => {}
            }
            pending.pop();
        }
        Ok(all)
    }

    fn define(&mut self, number: usize, mut record: Record, pool: &mut Pool) -> Result<()> {
        self.list[number] = match record.code {
            types::VOID => Ty::Void,
            types::LABEL => Ty::Label,
            types::METADATA => Ty::Metadata,
            types::TOKEN => Ty::Token,
            types::HALF => Ty::Value(Type::F16),
            types::BFLOAT => Ty::Value(Type::BF16),
            types::FLOAT => Ty::Value(Type::F32),
            types::DOUBLE => Ty::Value(Type::F64),
            types::FP128 => Ty::Value(Type::F128),
            types::OPAQUE => Ty::Refused(Refusal::Opaque),
            types::X86_FP80 | types::PPC_FP128 => Ty::Refused(Refusal::LongDouble),
            types::X86_MMX | types::X86_AMX | types::TARGET => Ty::Refused(Refusal::Target),
            types::INTEGER => Ty::int(record.take()?)?,
            types::POINTER => pool.layout.pointer_into(record.take()?),
            types::TYPED_POINTER => pool.layout.pointer_into(record.padded::<2>()[1]),
            types::ARRAY => pool.aggregate(Shape::Array { count: record.take()?, element: self.get(record.take()?)? }),
            types::VECTOR => match record.padded() {
                [lanes, lane, 0] => Ty::vector(self.get(lane)?, lanes)?,
                _ => Ty::Refused(Refusal::Scalable),
            },
            types::STRUCT | types::NAMED_STRUCT => {
                pool.aggregate(Shape::Struct { packed: record.take()? != 0, fields: self.all(record.fields)? })
            }
            types::FUNCTION => {
                let (variadic, result) = (record.take()? != 0, self.get(record.take()?)?);
                self.functions[number] =
                    Some(Box::new(FunctionType { result, params: self.all(record.fields)?, variadic }));
                Ty::Function
            }
            code => fail!("a type has the unknown code {code}; it may come from a newer LLVM than 22"),
        };
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Unseen,
    /// Its parts are being read.
    Waiting,
    Read,
}

/// The numbers of the types that a type is made of. A pointer does not depend on what it points to.
fn parts<'f>(record: Record<'_, 'f>) -> &'f [u64] {
    let parts = match record.code {
        types::ARRAY | types::VECTOR => record.fields.get(1..2),
        types::STRUCT | types::NAMED_STRUCT | types::FUNCTION => record.fields.get(1..),
        _ => None,
    };
    parts.unwrap_or_default()
}
