//! Expressions, whose values are numbers or simple sums of symbols.

use super::Assembler;
use crate::emit::elf::file::Home;
use crate::{Error, Place, Result};

/// How deeply an expression may nest.
const DEEPEST: u32 = 100;

/// The binary operators, by how tightly they bind.
const OPERATORS: [&[&str]; 6] = [
    &["||"],
    &["&&"],
    &["==", "!=", "<>", "<=", ">=", "<", ">"],
    &["+", "-"],
    &["|", "&", "^"],
    &["*", "/", "%", "<<", ">>"],
];

/// The value of an expression: `symbol - base + number`.
#[derive(Clone, Copy, Default)]
pub(super) struct Sum {
    pub symbol: Option<u32>,
    pub base: Option<u32>,
    pub number: i64,
    pub place: Place,
}

impl Sum {
    fn negated(self) -> Sum {
        Sum { symbol: self.base, base: self.symbol, number: self.number.wrapping_neg(), ..self }
    }
}

impl Assembler<'_> {
    pub(super) fn expression(&mut self) -> Result<Sum> {
        self.operation(0, 0)
    }

    /// Reads an expression whose value has to be known here, and to be of this type.
    pub(super) fn number<T: TryFrom<i64>>(&mut self) -> Result<T> {
        let sum = self.expression()?;
        let number = self.constant(sum)?;
        number.try_into().map_err(|_| Error::at(sum.place, format!("{number} is out of range here")))
    }

    /// A sum without the symbols that stand for numbers, or whose distance is known.
    pub(super) fn folded(&self, mut sum: Sum) -> Sum {
        let symbols = &self.object.file.symbols;
        let home = |symbol: Option<u32>| symbol.map(|symbol| symbols[symbol as usize].home);
        let value = |symbol: Option<u32>| symbol.map_or(0, |symbol| symbols[symbol as usize].value);
        let cancel = home(sum.symbol) == home(sum.base)
            && matches!(home(sum.symbol), Some(Home::Section(section))
                if self.object.file.sections[section].is_rigid(value(sum.symbol), value(sum.base)));
        for (term, sign) in [(&mut sum.symbol, 1), (&mut sum.base, -1)] {
            if let Some(symbol) = term.take_if(|&mut symbol| cancel || home(Some(symbol)) == Some(Home::Absolute)) {
                sum.number = sum.number.wrapping_add((symbols[symbol as usize].value as i64).wrapping_mul(sign));
            }
        }
        sum
    }

    pub(super) fn constant(&self, sum: Sum) -> Result<i64> {
        match self.folded(sum) {
            Sum { symbol: None, base: None, number, .. } => Ok(number),
            _ => Err(Error::at(sum.place, "this has to be a number that is known here")),
        }
    }

    /// The size of what lies between two labels, which the linker corrects if it relaxes that.
    pub(super) fn extent(&self, sum: Sum) -> Result<i64> {
        let place = |symbol: Option<u32>| symbol.map(|symbol| &self.object.file.symbols[symbol as usize]);
        match (place(sum.symbol), place(sum.base)) {
            (Some(end), Some(start)) if end.home == start.home && matches!(end.home, Home::Section(_)) => {
                Ok(sum.number.wrapping_add(end.value.wrapping_sub(start.value) as i64))
            }
            _ => self.constant(sum),
        }
    }

    /// Reads the longest operator that comes next, if it is one of these.
    fn operator(&mut self, operators: &[&'static str]) -> Option<&'static str> {
        let first = self.cursor.peek().filter(|first| b"|&=!<>+-^*/%".contains(first))?;
        let all = OPERATORS.iter().copied().flatten().filter(|operator| operator.as_bytes()[0] == first);
        let longest =
            all.filter(|operator| { self.cursor }.eat_exactly(operator)).max_by_key(|operator| operator.len())?;
        (operators.contains(longest) && self.cursor.eat_exactly(longest)).then_some(*longest)
    }

    fn operation(&mut self, level: usize, depth: u32) -> Result<Sum> {
        let Some(operators) = OPERATORS.get(level) else { return self.term(depth) };
        let mut left = self.operation(level + 1, depth)?;
        while let Some(operator) = self.operator(operators) {
            let right = self.operation(level + 1, depth)?;
            left = match operator {
                "+" => self.add(left, right)?,
                "-" => self.add(left, right.negated())?,
                _ => Sum { number: self.calculate(operator, left, right)?, place: left.place, ..Sum::default() },
            };
        }
        Ok(left)
    }

    fn add(&self, left: Sum, right: Sum) -> Result<Sum> {
        let join = |left: Sum, right: Sum| {
            let clash = left.symbol.and(right.symbol).or(left.base.and(right.base));
            let (symbol, base) = (left.symbol.or(right.symbol), left.base.or(right.base));
            clash.is_none().then_some(Sum { symbol, base, number: left.number.wrapping_add(right.number), ..left })
        };
        (join(left, right).or_else(|| join(self.folded(left), self.folded(right))))
            .ok_or_else(|| Error::at(right.place, "an expression can add only one symbol, and subtract only one"))
    }

    fn calculate(&self, operator: &str, left: Sum, right: Sum) -> Result<i64> {
        let (x, y) = (self.constant(left)?, self.constant(right)?);
        // A comparison that holds has all bits set.
        let truth = |holds: bool| -i64::from(holds);
        Ok(match operator {
            "||" => (x != 0 || y != 0).into(),
            "&&" => (x != 0 && y != 0).into(),
            "==" => truth(x == y),
            "!=" | "<>" => truth(x != y),
            "<" => truth(x < y),
            "<=" => truth(x <= y),
            ">" => truth(x > y),
            ">=" => truth(x >= y),
            "|" => x | y,
            "&" => x & y,
            "^" => x ^ y,
            "*" => x.wrapping_mul(y),
            "/" | "%" if y == 0 => return Err(Error::at(right.place, "this divides by zero")),
            "/" => x.wrapping_div(y),
            "%" => x.wrapping_rem(y),
            _ if !(0..64).contains(&y) => return Err(Error::at(right.place, "a shift has to be by 0 to 63 bits")),
            "<<" => x << y,
            _ => (x as u64 >> y) as i64,
        })
    }

    pub(super) fn term(&mut self, depth: u32) -> Result<Sum> {
        let blank = Sum { place: self.cursor.place(), ..Sum::default() };
        if depth == DEEPEST {
            return Err(self.cursor.error("this expression nests too deeply"));
        }
        let sum = match ["(", "+", "-", "~", "!", "'"].into_iter().find(|sign| self.cursor.eat_exactly(sign)) {
            Some("(") => self.operation(0, depth + 1).and_then(|sum| self.cursor.expect(")").map(|()| sum))?,
            Some("+") => self.term(depth + 1)?,
            Some("-") => self.term(depth + 1)?.negated(),
            Some("~") => Sum { number: !self.term(depth + 1).and_then(|sum| self.constant(sum))?, ..blank },
            Some("!") => {
                Sum { number: (self.term(depth + 1).and_then(|sum| self.constant(sum))? == 0).into(), ..blank }
            }
            Some(_) => {
                let byte = self.cursor.character()?.ok_or_else(|| self.cursor.expected("a character"))?;
                self.cursor.expect("'").map(|()| Sum { number: byte.into(), ..blank })?
            }
            None if self.cursor.peek().is_some_and(|first| first.is_ascii_digit()) => self.numeral(blank)?,
            None if self.cursor.eat_word(".") => Sum { symbol: Some(self.here()), ..blank },
            None => {
                let name = self.cursor.name().map_err(|_| Error::at(blank.place, "expected an expression"))?;
                let symbol = Some(self.symbol(name));
                self.folded(Sum { symbol, ..blank })
            }
        };
        Ok(Sum { place: blank.place, ..sum })
    }

    /// Reads a number, or a reference such as `1f` to a numeric label.
    fn numeral(&mut self, blank: Sum) -> Result<Sum> {
        let (digits, radix) = match self.cursor.word() {
            [label @ .., way @ (b'b' | b'f')] if label.iter().all(u8::is_ascii_digit) => {
                let symbol = self.numeric_label(label, *way == b'f', blank.place)?;
                return Ok(Sum { symbol: Some(symbol), ..blank });
            }
            [b'0', b'x' | b'X', digits @ ..] => (digits, 16),
            [b'0', b'b' | b'B', digits @ ..] => (digits, 2),
            digits @ [b'0', ..] => (digits, 8),
            digits => (digits, 10),
        };
        let number = u64::from_str_radix(&String::from_utf8_lossy(digits), radix);
        let number = number.map_err(|_| Error::at(blank.place, "this is not a number of at most 64 bits"))?;
        Ok(Sum { number: number as i64, ..blank })
    }
}
