//! The tables of attributes.

use girih_runtime::Result;
use rustc_hash::FxHashMap;

use super::codes::attribute;
use super::stream::{Record, Span, Stream, bytes_of};
use super::types::Types;
use super::undefined;
use crate::attributes::{Argument, CallAttributes, ParamAttributes, Requests};
use crate::limits;
use crate::policy::Keyword;

/// The attributes of a function or call, its result and its parameters.
#[derive(Clone, Default)]
pub struct AttributeList {
    pub call: CallAttributes,
    pub requests: Requests,
}

/// The attributes of one thing in a list.
enum Group {
    Function(Requests),
    Result(ParamAttributes),
    Param(usize, ParamAttributes),
}

/// Reads the lists of attributes, by their numbers. The first is empty.
pub fn attribute_lists(
    stream: &Stream,
    groups: Option<Span>,
    lists: Option<Span>,
    types: &Types,
) -> Result<Vec<AttributeList>> {
    let (mut by_number, mut all) = (FxHashMap::default(), vec![AttributeList::default()]);
    let (Some(groups), Some(lists)) = (groups, lists) else { return Ok(all) };
    stream.records(groups, &mut vec![], |mut record| {
        by_number.insert(record.take()?, group(record, types)?);
        Ok(())
    })?;
    let mut params_left = limits::expansion(stream.bytes.len());
    stream.records(lists, &mut vec![], |record| {
        let mut list = AttributeList::default();
        for number in record.fields {
            match *by_number.get(number).ok_or_else(|| undefined("attribute group", *number))? {
                Group::Function(ref requests) => list.requests.extend(requests),
                Group::Result(attributes) => list.call.result = attributes,
                Group::Param(index, attributes) => {
                    let params = &mut list.call.params;
                    let added = (index + 1).saturating_sub(params.len());
                    params_left =
                        params_left.checked_sub(added as u64).ok_or_else(|| undefined("parameter", index as u64))?;
                    params.resize(params.len() + added, ParamAttributes::default());
                    params[index] = attributes;
                }
            }
        }
        list.call.returns_twice = list.requests.returns_twice;
        all.push(list);
        Ok(())
    })?;
    Ok(all)
}

fn group(mut record: Record, types: &Types) -> Result<Group> {
    let mut group = match record.take()? as u32 {
        u32::MAX => Group::Function(Requests::default()),
        0 => Group::Result(ParamAttributes::default()),
        position => Group::Param(position as usize - 1, ParamAttributes::default()),
    };
    while let Some(form) = record.optional() {
        if let attribute::STRING | attribute::STRING_PAIR = form {
            let name = terminated(&mut record)?;
            let value = if form == attribute::STRING_PAIR { terminated(&mut record)? } else { vec![] };
            match &mut group {
                Group::Function(requests) => requests.add_string(&name, &value),
                Group::Result(attributes) | Group::Param(_, attributes) => attributes.add_string(&name),
            }
            continue;
        }
        let code = record.take()?;
        let Some(keyword) = Keyword::numbered(code) else {
            fail!("attribute number {code} is unknown; it may come from a newer LLVM than 22");
        };
        let argument = match form {
            attribute::KEYWORD | attribute::NO_TYPE => Argument::None,
            attribute::NUMBER => Argument::Number(record.take()?),
            attribute::TYPE => Argument::Type(types.get(record.take()?)?),
            attribute::RANGE => skip_ranges(&mut record, 1).map(|()| Argument::None)?,
            attribute::RANGES => {
                record.take().and_then(|count| skip_ranges(&mut record, count)).map(|()| Argument::None)?
            }
            _ => fail!("an attribute has the unknown form {form}"),
        };
        match &mut group {
            Group::Function(requests) => requests.add(keyword, argument)?,
            Group::Result(attributes) | Group::Param(_, attributes) => attributes.add(keyword, argument)?,
        }
    }
    Ok(group)
}

/// Takes a string that ends at a zero.
fn terminated(record: &mut Record) -> Result<Vec<u8>> {
    let length = record.fields.iter().position(|&field| field == 0).unwrap_or(record.fields.len());
    Ok(bytes_of(&record.take_many(length as u64 + 1)?[..length]))
}

/// Passes over a width, and ranges of integers that have it.
pub fn skip_ranges(record: &mut Record, count: u64) -> Result<()> {
    let width = record.take()?;
    for _ in 0..count {
        let words = if width > 64 { record.take().map(|both| (both & 0xffff_ffff) + (both >> 32))? } else { 2 };
        record.take_many(words)?;
    }
    Ok(())
}
