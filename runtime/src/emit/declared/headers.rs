//! The headers of functions, and the declarations of parameters.

use girih_tables::{Directive, Phrase};

use super::output::Output;
use crate::Result;
use crate::emit::symbol_error;
use crate::emit::text::spell::Spell;
use crate::ir::{FunctionAttributes, Interface, Port, Shape, SymbolId};

impl Output<'_> {
    /// Declares a parameter or a result. In a prototype it has no name.
    pub fn parameter(&mut self, shape: Shape, is_kernel: bool, name: Option<(Port, u32)>) -> &mut Self {
        let (phrase, size, align_log2, space) = match shape {
            Shape::Scalar(bytes) => (if is_kernel { Phrase::KernelScalar } else { Phrase::Scalar }, bytes.into(), 0, 0),
            Shape::Pointer { bytes, space, align_log2 } => (Phrase::KernelPointer, bytes.into(), align_log2, space),
            Shape::Bytes(data) => (Phrase::Bytes, data.size, data.align_log2, 0),
        };
        self.phrase(phrase, |out, hole| {
            match (hole, name) {
                ("bits", _) => out.number(8 * size),
                ("size", _) => out.number(size),
                ("alignment", _) => out.number(1u64 << align_log2),
                ("space", _) => out.put(out.names.syntax.spaces[usize::from(space)]),
                (_, Some((port, index))) => out.port(port, index),
                (_, None) => out.put("_"),
            };
        })
    }

    /// Fills the `result` or the `parameters` of a header or a prototype.
    pub fn interface(&mut self, interface: &Interface, hole: &str, is_named: bool) {
        if hole == "parameters" {
            self.list((0..).zip(&interface.params), if is_named { ",\n\t" } else { ", " }, |out, (index, &shape)| {
                out.parameter(shape, interface.is_kernel, is_named.then_some((Port::Parameter, index)));
            });
        } else if let Some(shape) = interface.result {
            self.phrase(Phrase::Result, |out, _| {
                _ = out.parameter(shape, false, is_named.then_some((Port::Result, 0)))
            });
        }
    }

    /// Writes the header of a function, or of an alias of one.
    pub fn function_header(&mut self, id: SymbolId) -> Result<()> {
        let module = self.module;
        let (Some(interface), Some(attributes)) =
            (Interface::of(self.subtarget, module, id), module.attributes_of(module.resolve(id).0))
        else {
            return Err(symbol_error(module, id, "has a type or a calling convention that this target cannot declare"));
        };
        let directives = if interface.is_kernel { self.directives(id, attributes)? } else { vec![] };
        self.phrase(if interface.is_kernel { Phrase::Kernel } else { Phrase::Function }, |out, hole| match hole {
            "linkage" => out.linkage(id),
            "name" => _ = out.name(id),
            "directives" if !interface.is_kernel && attributes.no_return && interface.result.is_none() => {
                out.word(Phrase::NoReturn);
            }
            "directives" => {
                for &(text, value) in &directives {
                    out.put("\n").fill(text, |out, _| _ = out.put(value));
                }
            }
            _ => out.interface(&interface, hole, true),
        });
        Ok(())
    }

    /// The text that each of a kernel's attributes asks for, and the attribute's value.
    fn directives<'f>(&self, id: SymbolId, attributes: &'f FunctionAttributes) -> Result<Vec<(&'static str, &'f str)>> {
        let (mut found, mut done) = (vec![], vec![]);
        for &Directive { when, attribute, text } in self.names.syntax.directives {
            let Some(value) = attributes.strings.matching(attribute) else { continue };
            if !self.subtarget.holds(when) || done.contains(&attribute.name) {
                continue;
            }
            let is_number = |part: &str| part.trim_matches(' ').parse::<u32>().is_ok() && !part.contains('+');
            if text.contains("{value}") && !(value.split(',').all(is_number) && value.split(',').count() <= 3) {
                let complaint =
                    format!("has the attribute \"{}\", whose value is not one to three numbers", attribute.name);
                return Err(symbol_error(self.module, id, &complaint));
            }
            done.push(attribute.name);
            found.push((text, value));
        }
        Ok(found)
    }
}
