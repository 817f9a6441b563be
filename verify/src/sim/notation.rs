//! Types, values and memory as a person writes them on a command line. An error says what was expected.

use girih_dsl::context::type_name;
use girih_tables::Type;
use num_bigint::BigInt;

use crate::semantics::{Lane, Value};
use crate::word::{Bits, Word, ieee};

/// The most bytes that `zeros=` may ask for.
const MAX_ZEROS: usize = 1 << 28;

/// Reads `void`, `i32`, `f64` or `4xi8`.
pub fn parse_type(text: &str) -> Result<Type, String> {
    let within = |digits: &str, most| digits.parse().ok().filter(|number| (1..=most).contains(number));
    let scalar = |text: &str| {
        let float = Type::FLOATS.into_iter().find(|&float| type_name(float) == text);
        float.or_else(|| within(text.strip_prefix('i')?, Type::MAX_BITS).map(Type::int))
    };
    let ty = match text.split_once('x') {
        Some((lanes, lane)) => {
            scalar(lane).zip(within(lanes, Type::MAX_LANES)).map(|(lane, lanes)| lane.with_lanes(lanes))
        }
        None if text == "void" => Some(Type::NONE),
        None => scalar(text),
    };
    ty.filter(|ty| ty.bits() <= Type::MAX_BITS)
        .ok_or_else(|| "expected a type such as i32, f64, 4xi8 or void".to_owned())
}

/// Reads a number for each lane, with commas between them. A float in hexadecimal is its bits.
pub fn parse_value(ty: Type, text: &str) -> Result<Value<Bits>, String> {
    let lane = |text: &str| match ty.is_float() && !text.starts_with("0x") {
        true => ieee::parse(ty.scalar(), text),
        false => parse_integer(ty.width(), text),
    };
    let lanes: Option<Vec<_>> = text.split(',').map(|text| lane(text.trim()).map(Lane::new)).collect();
    let lanes = lanes.filter(|lanes| ty != Type::NONE && lanes.len() == ty.lanes().max(1) as usize);
    lanes
        .map(|lanes| Value::new(ty, lanes))
        .ok_or_else(|| format!("`{}` is not a value of type {ty}", text.escape_debug()))
}

/// Reads a number that fits in a width, as signed or as unsigned.
fn parse_integer(width: u32, text: &str) -> Option<Bits> {
    let (is_negative, size) = text.strip_prefix('-').map_or((false, text), |size| (true, size));
    let (radix, digits) = size.strip_prefix("0x").map_or((10, size), |digits| (16, digits));
    let size =
        BigInt::parse_bytes(digits.as_bytes(), radix).filter(|_| !digits.starts_with(['-', '+']) && width > 0)?;
    let number = if is_negative { -size } else { size };
    let bits = Bits::from_big(width, number.clone());
    (bits.signed() == number || BigInt::from(bits.unsigned()) == number).then_some(bits)
}

/// The bytes that `bytes=HEX`, `text=TEXT` or `zeros=COUNT` stands for, if it is one of these. Text ends in a zero.
pub fn parse_buffer(text: &str) -> Result<Option<Vec<u8>>, String> {
    let bytes = match text.split_once('=') {
        Some(("text", text)) => [text.as_bytes(), &[0]].concat(),
        Some(("zeros", count)) => {
            let count = count.parse().ok().filter(|&count| count <= MAX_ZEROS);
            vec![0; count.ok_or_else(|| format!("expected a count of at most {MAX_ZEROS}"))?]
        }
        Some(("bytes", digits)) => {
            let digit = |digit: u8| char::from(digit).to_digit(16);
            let byte = |pair: &[u8]| Some((digit(pair[0])? << 4 | digit(*pair.get(1)?)?) as u8);
            let bytes: Option<_> = digits.as_bytes().chunks(2).map(byte).collect();
            bytes.ok_or("expected pairs of hexadecimal digits")?
        }
        _ => return Ok(None),
    };
    Ok(Some(bytes))
}

/// Writes a value as its type, its lanes as numbers, and then their bits: `i8 -1 (0xff)`.
pub fn show(value: &Value<Bits>) -> String {
    let number = |bits: &Bits| match bits.width() {
        _ if value.ty.is_float() => ieee::show(value.ty.scalar(), bits),
        1 => bits.unsigned().to_string(),
        _ => bits.signed().to_string(),
    };
    let each =
        |show: &dyn Fn(&Bits) -> String| value.lanes.iter().map(|lane| show(&lane.bits)).collect::<Vec<_>>().join(",");
    format!("{} {} ({})", value.ty, each(&number), each(&Bits::to_string))
}

/// Writes bytes in hexadecimal, with `??` for one that was never written.
pub fn show_buffer(bytes: &[Option<u8>]) -> String {
    let digit = |digit: Option<u8>| digit.and_then(|digit| char::from_digit(digit.into(), 16)).unwrap_or('?');
    bytes.iter().flat_map(|byte| [digit(byte.map(|byte| byte >> 4)), digit(byte.map(|byte| byte & 15))]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(ty: &str, text: &str) -> Result<String, String> {
        parse_value(parse_type(ty)?, text).map(|value| show(&value))
    }

    #[test]
    fn values_are_read_exactly_or_not_at_all() {
        assert_eq!(read("2xi8", "255, -128").unwrap(), "<2 x i8> -1,-128 (0xff,0x80)");
        assert_eq!(read("i200", "-0x10").unwrap(), format!("i200 -16 (0x{}0)", "f".repeat(49)));
        assert_eq!(read("f16", "-1.5").unwrap(), "half -1.5 (0xbe00)");
        assert_eq!(read("f32", "0x3fc00000").unwrap(), "float 1.5 (0x3fc00000)");
        let wrong = [
            ("i8", "256"),
            ("i8", "-129"),
            ("i8", "--1"),
            ("i8", ""),
            ("2xi8", "1"),
            ("f32", "one"),
            ("f32", ""),
            ("void", "0"),
            ("i0", "0"),
            ("0xi8", "0"),
            ("2048xi65536", "0"),
        ];
        for (ty, text) in wrong {
            assert!(read(ty, text).is_err(), "{ty}:{text}");
        }
        assert_eq!(parse_buffer("bytes=00Ff"), Ok(Some(vec![0, 255])));
        assert!(["bytes=0", "bytes=é", "zeros=-1", "zeros=99999999999"].iter().all(|text| parse_buffer(text).is_err()));
    }
}
