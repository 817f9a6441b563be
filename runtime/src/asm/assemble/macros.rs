//! Macros and repeats, which are expanded as text.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Assembler;
use super::cursor::is_name_byte;
use super::passages::MOST_EXPANDED;
use crate::asm::quoted;
use crate::{Error, Place, Result};

const REPEATS: [&[u8]; 3] = [b".rept", b".irp", b".irpc"];

/// The macros that the text has defined.
#[derive(Default)]
pub(super) struct Macros<'a> {
    by_name: FxHashMap<&'a [u8], Rc<Macro<'a>>>,
    /// How many have been expanded, which is what `\@` stands for.
    count: u32,
    /// How many are being expanded.
    open: u32,
    /// Whether an `.exitm` is ending the innermost.
    pub is_leaving: bool,
    /// Whether `.altmacro` is on: a parameter needs no `\`, and an argument may be `%expression` or `<text>`.
    is_alternate: bool,
}

struct Macro<'a> {
    parameters: Vec<Parameter<'a>>,
    body: &'a [u8],
}

struct Parameter<'a> {
    name: &'a [u8],
    /// Its value where it is given none, unless it has to be given one.
    default: Option<&'a [u8]>,
    /// Whether it takes all the arguments that are left.
    is_variadic: bool,
}

impl<'a> Assembler<'a> {
    /// Reads a directive about macros or repeats, if this is one.
    pub(super) fn macro_directive(&mut self, directive: &str, place: Place) -> Option<Result<()>> {
        Some(match directive {
            ".macro" => self.define_macro(place),
            ".purgem" => (self.macros.by_name.remove(self.cursor.word()).map(drop))
                .ok_or_else(|| Error::at(place, "there is no such macro")),
            ".exitm" if self.macros.open > 0 => {
                self.macros.is_leaving = true;
                Ok(())
            }
            ".altmacro" | ".noaltmacro" => {
                self.macros.is_alternate = directive == ".altmacro";
                Ok(())
            }
            ".rept" => self.number().and_then(|count| {
                let body = self.body(&REPEATS, ".endr", place)?;
                self.read_expansion(body, count, place)
            }),
            ".irp" | ".irpc" => self.repeat_for_each(directive == ".irpc", place),
            ".endm" | ".endr" | ".exitm" => Err(Error::at(place, format!("nothing is open for `{directive}` to end"))),
            _ => return None,
        })
    }

    /// Reads the statements up to the one that ends the current one, and gives their text.
    fn body(&mut self, openers: &[&[u8]], closer: &str, place: Place) -> Result<&'a [u8]> {
        self.cursor.end()?;
        let (start, mut depth) = (self.cursor, 0u32);
        while self.cursor.next_statement() {
            self.cursor.skip_labels();
            let (end, word) = (self.cursor, self.cursor.word());
            if word == closer.as_bytes() || (word, closer) == (b".endmacro", ".endm") {
                let Some(outer) = depth.checked_sub(1) else { return Ok(start.until(end)) };
                depth = outer;
            }
            depth += u32::from(openers.contains(&word));
            self.cursor.rest_of_statement();
        }
        Err(Error::at(place, format!("this has no `{closer}`")))
    }

    fn define_macro(&mut self, place: Place) -> Result<()> {
        let (name, mut parameters) = (self.required_word()?, vec![]);
        while self.cursor.eat(",") || self.cursor.peek().is_some() {
            let name = self.required_word()?;
            let (is_required, is_variadic) = (self.cursor.eat_word(":req"), self.cursor.eat_word(":vararg"));
            let default = if self.cursor.eat("=") { self.cursor.argument() } else { b"" };
            parameters.push(Parameter { name, default: (!is_required).then_some(default), is_variadic });
        }
        let body = self.body(&[b".macro"], ".endm", place)?;
        match self.macros.by_name.insert(name, Rc::new(Macro { parameters, body })) {
            Some(_) => Err(Error::at(place, format!("the macro {} is already defined", quoted(name)))),
            None => Ok(()),
        }
    }

    fn required_word(&mut self) -> Result<&'a [u8]> {
        Some(self.cursor.word()).filter(|word| !word.is_empty()).ok_or_else(|| self.cursor.expected("a name"))
    }

    /// Expands the macro that the statement names, if it names one.
    pub(super) fn invoke_macro(&mut self) -> Result<bool> {
        if self.macros.by_name.is_empty() {
            return Ok(false);
        }
        let (place, mut ahead) = (self.cursor.place(), self.cursor);
        let Some(called) = self.macros.by_name.get(ahead.word()).cloned() else { return Ok(false) };
        self.cursor = ahead;
        let given = self.arguments(&called.parameters)?;
        let mut values = vec![];
        for (parameter, value) in called.parameters.iter().zip(given) {
            let missing = || Error::at(place, format!("this needs a value for {}", quoted(parameter.name)));
            values
                .push((parameter.name, if value.is_empty() { parameter.default.ok_or_else(missing)? } else { value }));
        }
        let (text, conditions) = (self.macros.substitute(called.body, &values), self.conditions.len());
        self.macros.count += 1;
        self.macros.open += 1;
        self.read_expansion(&text, 1, place)?;
        self.macros.open -= 1;
        if std::mem::take(&mut self.macros.is_leaving) {
            self.conditions.truncate(conditions);
        }
        Ok(true)
    }

    /// Reads a value for each parameter, by its position or as `name=value`. It is empty where none is given.
    fn arguments(&mut self, parameters: &[Parameter]) -> Result<Vec<&'a [u8]>> {
        let (mut values, mut next) = (vec![&b""[..]; parameters.len()], 0);
        while self.cursor.peek().is_some() {
            let mut ahead = self.cursor;
            let word = ahead.word();
            if let Some(named) = parameters.iter().position(|parameter| parameter.name == word)
                && ahead.eat("=")
                && ahead.peek() != Some(b'=')
            {
                (self.cursor, next) = (ahead, named);
            }
            let parameter = parameters.get(next).ok_or_else(|| self.cursor.error("the macro takes no more values"))?;
            values[next] = if parameter.is_variadic { self.cursor.rest_of_statement() } else { self.argument()? };
            self.cursor.eat(",");
            next += 1;
        }
        Ok(values)
    }

    fn argument(&mut self) -> Result<&'a [u8]> {
        if self.macros.is_alternate && self.cursor.eat("%") {
            let digits = self.number::<i64>()?.to_string();
            return Ok(self.workspace.texts.alloc_extend(digits.bytes()));
        }
        if self.macros.is_alternate && self.cursor.eat("<") {
            let text = self.cursor.take_while(|byte| !matches!(byte, b'>' | b'\n'));
            return self.cursor.expect(">").map(|()| text);
        }
        Ok(self.cursor.argument())
    }

    fn repeat_for_each(&mut self, by_character: bool, place: Place) -> Result<()> {
        let (name, mut values) = (self.required_word()?, vec![]);
        while self.cursor.eat(",") || self.cursor.peek().is_some() {
            let value = self.argument()?;
            if by_character { values.extend(value.chunks(1)) } else { values.push(value) }
        }
        values.resize(values.len().max(1), b"");
        let body = self.body(&REPEATS, ".endr", place)?;
        for value in values {
            self.read_expansion(&self.macros.substitute(body, &[(name, value)]), 1, place)?;
        }
        Ok(())
    }
}

impl Macros<'_> {
    /// A body with values in place of `\name`, a number in place of `\@`, and nothing in place of `\()`. It is cut
    /// short once it is too long to be read.
    fn substitute(&self, mut body: &[u8], values: &[(&[u8], &[u8])]) -> Vec<u8> {
        let mut text = Vec::with_capacity(body.len());
        while let Some(start) = body.iter().position(|&byte| byte == b'\\' || self.is_alternate && is_name_byte(byte))
            && text.len() as u64 <= MOST_EXPANDED
        {
            let is_escaped = body[start] == b'\\';
            text.extend_from_slice(&body[..start]);
            body = &body[start + usize::from(is_escaped)..];
            let name = &body[..body.iter().take_while(|&&byte| is_name_byte(byte)).count()];
            if let Some((_, value)) = values.iter().find(|(known, _)| *known == name) {
                text.extend_from_slice(value);
                body = &body[name.len()..];
                body = body.strip_prefix(b"&").filter(|_| self.is_alternate).unwrap_or(body);
            } else if let Some(rest) = body.strip_prefix(b"@") {
                text.extend_from_slice(self.count.to_string().as_bytes());
                body = rest;
            } else if let Some(rest) = body.strip_prefix(b"()") {
                body = rest;
            } else {
                text.extend(is_escaped.then_some(b'\\').iter().chain(name));
                body = &body[name.len()..];
            }
        }
        text.extend_from_slice(body);
        text
    }
}
