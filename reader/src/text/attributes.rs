//! Attributes and calling conventions.

use girih_runtime::Result;

use super::Parser;
use super::cursor::Cursor;
use crate::attributes::{Argument, ParamAttributes, Requests};
use crate::policy::{self, CONVENTIONS, Keyword, Meaning};
use crate::types::Pool;
use crate::{locate, lossy};

impl<'m, H: AsMut<Pool<'m>>> Parser<'_, '_, H> {
    /// The attribute that comes next, if one does.
    #[inline]
    fn keyword(&mut self) -> Result<Option<(Keyword, Argument)>> {
        let word = self.at.peek_word();
        let Some(keyword) = Keyword::named(word).filter(|_| self.at.ahead(word.len()) != b':') else { return Ok(None) };
        self.at.advance(word.len());
        let argument = match (keyword.meaning, self.at.peek()) {
            (Meaning::ByValue | Meaning::ByReference, b'(') => Argument::Type(self.enclosed(Self::ty)?),
            (Meaning::Align | Meaning::StackAlign, b'(') => {
                Argument::Number(self.enclosed(|parser| parser.at.number())?)
            }
            (_, b'(') => self.at.skip_group().map(|()| Argument::None)?,
            (_, b'=') | (Meaning::Align, _) => {
                self.at.eat(b'=');
                Argument::Number(self.at.number()?)
            }
            _ => Argument::None,
        };
        Ok(Some((keyword, argument)))
    }

    fn string_attribute(&mut self, requests: &mut Requests) -> Result<()> {
        let name = self.at.string()?;
        let value = if self.at.eat(b'=') { self.at.string()? } else { Default::default() };
        requests.add_string(&name, &value);
        Ok(())
    }

    #[inline]
    pub(super) fn param_attributes(&mut self) -> Result<ParamAttributes> {
        let (mut attributes, start) = (ParamAttributes::default(), self.at.offset());
        loop {
            let place = self.at.place();
            match self.at.peek() {
                b'"' => {
                    attributes.add_string(&self.at.string()?);
                    if self.at.eat(b'=') {
                        self.at.string()?;
                    }
                }
                _ if self.at.may_be_keyword() => match self.keyword()? {
                    // Before LLVM 9, a pointer's type said what is copied.
                    Some((keyword, Argument::None))
                        if keyword.meaning == Meaning::ByValue && self.pointee.1 == start =>
                    {
                        attributes.add(keyword, Argument::Type(self.pointee.0))?
                    }
                    Some((keyword, argument)) => attributes.add(keyword, argument).map_err(|it| locate(it, place))?,
                    None => return Ok(attributes),
                },
                _ => return Ok(attributes),
            }
        }
    }

    /// Reads the attributes of a function, call or variable, and gives each group that they name to `group`.
    #[inline]
    pub(super) fn attributes(&mut self, requests: &mut Requests, group: fn(&mut Requests, &Requests)) -> Result<()> {
        loop {
            match self.at.peek() {
                b'#' if self.at.ahead(1).is_ascii_digit() => {
                    self.at.pass(1);
                    // As in LLVM, a group that is never defined is empty.
                    if let Some(members) = self.scope.attribute_groups.get(&self.at.number()?) {
                        group(requests, members);
                    }
                }
                b'"' if !self.at.is_at_label() => self.string_attribute(requests)?,
                b'd' if self.at.eat_word("denormal_fpenv") => self.denormal_modes(requests)?,
                _ if !self.at.may_be_keyword() => return Ok(()),
                _ => match self.keyword()? {
                    Some((keyword, argument)) => requests.add(keyword, argument)?,
                    None => return Ok(()),
                },
            }
        }
    }

    /// Reads `(output|input, float: output|input)` as the strings that said the same before LLVM 23.
    fn denormal_modes(&mut self, requests: &mut Requests) -> Result<()> {
        self.at.expect(b'(')?;
        self.list(b')', |Parser { at, .. }| {
            let is_single = at.eat_among(&["float"]).is_some();
            if is_single {
                at.expect(b':')?;
            }
            let mode = |at: &mut Cursor| match at.eat_among(&["ieee", "preservesign", "positivezero", "dynamic"]) {
                Some(index) => Ok(["ieee", "preserve-sign", "positive-zero", "dynamic"][index]),
                None => Err(at.expected("a mode for denormal numbers")),
            };
            let output = mode(at)?;
            let input = if at.eat(b'|') { mode(at)? } else { output };
            let name = if is_single { "denormal-fp-math-f32" } else { "denormal-fp-math" };
            requests.add_string(name.as_bytes(), format!("{output},{input}").as_bytes());
            Ok(())
        })
    }

    #[inline]
    pub(super) fn convention(&mut self) -> Result<&'static str> {
        if !self.at.may_be_keyword() {
            return Ok("ccc");
        }
        let word = self.at.peek_word();
        if let Some(digits) = word.strip_prefix(b"cc").filter(|rest| rest.iter().all(u8::is_ascii_digit)) {
            self.at.pass(2);
            if digits.is_empty() {
                self.at.advance(0);
            }
            return policy::convention(self.at.number()?);
        }
        if !word.ends_with(b"cc") && !word.contains(&b'_') {
            return Ok("ccc");
        }
        match self.at.eat_among(CONVENTIONS.iter().map(|entry| &entry.0)) {
            Some(index) => Ok(CONVENTIONS[index].0),
            None if word.ends_with(b"cc") => fail!("the calling convention `{}` is not supported", lossy(word)),
            None => Ok("ccc"),
        }
    }
}
