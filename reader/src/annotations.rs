//! `!nvvm.annotations`, the older way to say what conventions and attributes do now.

use girih_runtime::Result;
use girih_runtime::ir::{FunctionAttributes, SymbolId, SymbolKind};

use crate::attributes::{CallAttributes, ParamAttributes};
use crate::globals::{ModuleBuilder, Prototype};
use crate::layout::align_log2;
use crate::lossy;

/// The name of the list. Each entry has a symbol, and then pairs of a key and its numbers.
pub const LIST: &str = "nvvm.annotations";

impl ModuleBuilder {
    /// Applies one pair of an entry to a symbol that is already defined.
    pub fn annotate(&mut self, id: SymbolId, key: &[u8], numbers: &[i64]) -> Result<()> {
        let key = lossy(key);
        match (&*key, numbers, self.module.attributes_of(id).cloned()) {
            ("texture" | "surface" | "sampler", ..) => fail!("a variable that is a {key} is not supported"),
            ("managed", [1], None) => self.module.managed.push(id),
            (.., Some(mut attributes)) => {
                let Some(prototype) = self.prototype_mut(id) else { return Ok(()) };
                annotate_function(prototype, &mut attributes, &key, numbers)?;
                let index = self.attribute_set(attributes);
                if let SymbolKind::Function { attributes, .. } = &mut self.module.symbols[id].kind {
                    *attributes = index;
                }
            }
            _ => {}
        }
        Ok(())
    }
}

fn annotate_function(
    prototype: &mut Prototype,
    attributes: &mut FunctionAttributes,
    key: &str,
    numbers: &[i64],
) -> Result<()> {
    let count = prototype.ty.params.len();
    match (key, numbers) {
        ("kernel", [1]) => (prototype.convention, attributes.convention) = ("ptx_kernel", "ptx_kernel"),
        ("align", &[packed]) => {
            at_position(&mut prototype.attributes, packed >> 16, count)?.passed_align_log2 =
                Some(align_log2(packed as u64 & 0xffff)?)
        }
        ("grid_constant", _) => {
            for &position in numbers {
                at_position(&mut prototype.attributes, position, count)?.only_reads = true;
            }
        }
        ("minctasm" | "maxnreg" | "maxclusterrank", [number]) => {
            attributes.strings.set(&format!("nvvm.{key}"), &number.to_string())
        }
        ("cluster_max_blocks", [number]) => attributes.strings.set("nvvm.maxclusterrank", &number.to_string()),
        (_, [number]) if let Some((stem @ ("maxntid" | "reqntid" | "cluster_dim_"), axis)) = split_axis(key) => {
            let name = format!("nvvm.{}", stem.trim_end_matches('_'));
            let mut sizes: Vec<String> =
                attributes.strings.get(&name).iter().flat_map(|it| it.split(',')).map(String::from).collect();
            sizes.resize(sizes.len().max(axis + 1), "1".into());
            sizes[axis] = number.to_string();
            attributes.strings.set(&name, &sizes.join(","));
        }
        _ if key.ends_with("image") => fail!("a parameter that is an image is not supported"),
        _ => {}
    }
    Ok(())
}

fn split_axis(key: &str) -> Option<(&str, usize)> {
    ["x", "y", "z"].iter().enumerate().find_map(|(axis, letter)| Some((key.strip_suffix(letter)?, axis)))
}

/// The result at zero, and the parameters from one on.
fn at_position(attributes: &mut CallAttributes, position: i64, count: usize) -> Result<&mut ParamAttributes> {
    attributes.params.resize(attributes.params.len().max(count), ParamAttributes::default());
    match usize::try_from(position) {
        Ok(0) => Ok(&mut attributes.result),
        Ok(position) if position <= count => Ok(&mut attributes.params[position - 1]),
        _ => fail!("an annotation names parameter {position} of a function that has {count}"),
    }
}
