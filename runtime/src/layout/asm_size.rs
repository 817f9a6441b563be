//! Estimates the size of inline assembly from above, without assembling it.

use crate::mir::AsmPiece;

/// The estimate for text that could be any size. Only a far jump crosses it.
const UNKNOWN: u64 = 1 << 31;

/// At least as many bytes as a statement of inline assembly takes, if an instruction takes at most `longest`.
pub(super) fn estimate(pieces: &[AsmPiece], longest: u8) -> u64 {
    let mut text = String::new();
    for piece in pieces {
        match piece {
            AsmPiece::Text(bytes) => text += &String::from_utf8_lossy(bytes),
            _ => text += "operand",
        }
    }
    let sizes = text.split(['\n', ';']).map(|statement| statement_size(statement, longest.into()).unwrap_or(UNKNOWN));
    sizes.fold(0, u64::saturating_add).min(UNKNOWN)
}

fn statement_size(mut statement: &str, longest: u64) -> Option<u64> {
    while let Some((label, rest)) = statement.split_once(':')
        && !label.trim().contains(char::is_whitespace)
    {
        statement = rest;
    }
    let statement = statement.trim();
    let (word, arguments) = statement.split_once(char::is_whitespace).unwrap_or((statement, ""));
    let argument = |index| number(arguments.split(',').nth(index)?.trim());
    match word.to_ascii_lowercase().as_str() {
        "" => Some(0),
        ".space" | ".skip" | ".zero" | ".nops" | ".balign" => argument(0),
        ".align" | ".p2align" => 1u64.checked_shl(argument(0)?.try_into().ok()?),
        ".fill" => argument(0)?.checked_mul(8),
        ".rept" | ".irp" | ".irpc" | ".macro" | ".org" | ".incbin" | ".include" => None,
        // Data takes at most 16 bytes for a digit and a comma. A string may have been cut at a semicolon.
        _ if word.starts_with('.') || statement.contains('"') => Some(longest.max(8 * statement.len() as u64)),
        _ => Some(longest),
    }
}

fn number(text: &str) -> Option<u64> {
    text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn size(text: &str) -> u64 {
        estimate(&[AsmPiece::Text(text.into())], 4)
    }

    #[test]
    fn counts_statements_and_reserved_space() {
        assert_eq!(size(""), 0);
        assert_eq!(size("nop; nop\r\n\tnop\n1:"), 12);
        assert_eq!(size("jump 1f, t1\n.space 1100000\n1:"), 1_100_004);
        assert_eq!(size("a: b:\t.ZERO 0x100, 1"), 256);
        assert_eq!(size(".p2align 6"), 64);
        let pieces = [AsmPiece::Text(".skip ".into()), AsmPiece::Text("5000".into())];
        assert_eq!(estimate(&pieces, 4), 5000);
    }

    #[test]
    fn assumes_the_worst_of_what_it_cannot_count() {
        for text in [".space 1 << 20", ".rept 9\nnop\n.endr", ".p2align 99", ".fill 9999999999999999999"] {
            assert_eq!(size(text), UNKNOWN, "{text}");
        }
    }
}
