//! The words in which errors speak of types, cases and features.

use girih_tables::{Type, TypeAction};

use super::cases::Key;
use super::size::{Shape, Size, UNBOUNDED};
use super::universe::Universe;
use super::world::World;
use crate::bdd::Bdd;
use crate::context::{Context, type_name};
use crate::rules::form::{Bracket, Input};
use crate::syntax::Layer;
use crate::{Diagnostic, Span};

/// Adds the features under which an error happens, unless it always does.
pub fn under(error: Diagnostic, cx: &Context, when: Bdd) -> Diagnostic {
    match cx.describe(when) {
        features if features.is_empty() => error,
        features => error.note(format!("this happens {features}")),
    }
}

/// `a, b and c`.
pub fn list(items: impl IntoIterator<Item = String>, conjunction: &str) -> String {
    let mut items: Vec<String> = items.into_iter().collect();
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} {conjunction} {last}", items.join(", ")),
        last => last.unwrap_or_default(),
    }
}

/// A class of types, as `i17..31` or `vec(2|4|…, f32)`.
fn class_name(shape: Shape) -> String {
    let size = |size: Size| match size.max {
        UNBOUNDED if size.power => format!("{}|{}|…", size.min, 2 * size.min),
        UNBOUNDED => format!("{}|{}|…", size.min, size.min + 1 + u32::from((size.min + 1).is_power_of_two())),
        max if max == size.min => max.to_string(),
        max => format!("{}..{max}", size.min),
    };
    let lane = match shape.float {
        Some(float) => type_name(float),
        None => format!("i{}", size(shape.width)),
    };
    if shape.is_vector() { format!("vec({}, {lane})", size(shape.lanes)) } else { lane }
}

impl Universe<'_> {
    /// The classes of a case's type variables.
    pub fn shapes(&self, key: Key) -> impl Iterator<Item = Shape> {
        key.types.into_iter().take(self.op(key.op).variables.len()).map(|class| self.classes.shape(class))
    }

    /// A case, as `` `setcc<i1, i32>[ule]` ``.
    pub fn name(&self, key: Key) -> String {
        format!("`{}{}{}`", self.op(key.op).info.name, self.types(key), self.brackets(key))
    }

    /// What sets a case apart from another of its op.
    pub fn difference(&self, key: Key, other: Key) -> String {
        format!("`{}{}`", if key.types == other.types { String::new() } else { self.types(key) }, self.brackets(key))
    }

    fn types(&self, key: Key) -> String {
        let names: Vec<String> = self.shapes(key).map(class_name).collect();
        if names.is_empty() { String::new() } else { format!("<{}>", names.join(", ")) }
    }

    fn brackets(&self, key: Key) -> String {
        let op = self.op(key.op);
        let words = op.brackets.iter().map(|&(_, bracket)| match bracket {
            Bracket::Attribute(index) if self.is_decisive(key.op, index.into()) => {
                self.attribute(key, index).to_owned()
            }
            Bracket::Attribute(_) => "_".to_owned(),
            Bracket::Access(index) => {
                let alignment =
                    (index == 0 && op.has_memory_type()).then_some(if key.aligned { "aligned" } else { "unaligned" });
                let space = self
                    .book
                    .spaces
                    .get(usize::from(key.spaces[usize::from(index)]))
                    .filter(|_| self.book.spaces.len() > 1);
                let words: Vec<&str> = alignment.into_iter().chain(space.map(|space| space.name)).collect();
                if words.is_empty() { "_".to_owned() } else { words.join(" ") }
            }
        });
        if op.brackets.is_empty() { String::new() } else { format!("[{}]", words.collect::<Vec<_>>().join(", ")) }
    }

    /// The value of one of a case's attributes.
    pub fn attribute(&self, key: Key, index: u8) -> &'static str {
        self.op(key.op).info.attributes[usize::from(index)][usize::from(key.attributes[usize::from(index)])]
    }

    /// How a case's types are held under some of these features.
    pub fn actions(&self, key: Key, when: Bdd) -> String {
        let mut held: Vec<String> = (self.shapes(key))
            .filter_map(|shape| {
                let (_, holding) =
                    self.classes.holdings(shape).iter().find(|(own, _)| self.bdds.overlap(*own, when))?;
                let action = match holding.action {
                    TypeAction::Legal => "legal",
                    TypeAction::Promote => "promoted",
                    TypeAction::Expand => "expanded",
                    TypeAction::Soften => "softened",
                    TypeAction::SoftPromote => "soft-promoted",
                    TypeAction::Scalarize => "scalarized",
                    TypeAction::Widen => "widened",
                    TypeAction::Split => "split",
                };
                Some(format!("{} is {action}", class_name(shape)))
            })
            .collect();
        held.dedup();
        if held.is_empty() {
            "no rule applies".to_owned()
        } else {
            format!("no rule applies where {}", list(held, "and"))
        }
    }

    /// Input that contains a case.
    pub fn example(&self, key: Key) -> Option<String> {
        let op = self.op(key.op);
        let mut world = World::new(self);
        world.on_witnesses = true;
        let mut found = None;
        world.explore(|world| {
            if found.is_none() && world.enter(key) {
                let input = op.inputs.iter().find(|input| world.number(&input.condition).may_hold());
                found = input.map(|input| (input, world.variables, world.shape(&op.info.memory).least()));
            }
        });
        let (input, types, memory) = found?;
        Some(self.spell(input, key, &types.map(Shape::least), memory))
    }

    /// Fills in the braces of an op's example, for these types of its variables and in memory.
    pub fn spell(&self, input: &Input, key: Key, types: &[Type], memory: Type) -> String {
        let (op, mut text) = (self.op(key.op), input.example.clone());
        for (name, ty) in op.variables.iter().zip(types) {
            text = text.replace(&format!("{{{name}}}"), &ty.to_string());
            text = text.replace(&format!("{{lane({name})}}"), &ty.scalar().to_string());
        }
        for &(name, bracket) in &op.brackets {
            let value = match bracket {
                Bracket::Attribute(index) => self.attribute(key, index).to_owned(),
                Bracket::Access(_) => if key.aligned { memory.bytes().next_power_of_two() } else { 1 }.to_string(),
            };
            text = text.replace(&format!("{{{name}}}"), &value);
        }
        text
    }

    /// The latest layer that has a rule in a file.
    pub fn layer_at(&self, span: Span) -> Option<Layer> {
        self.book.rules.iter().filter(|rule| rule.span.file == span.file).map(|rule| rule.layer).max()
    }
}
