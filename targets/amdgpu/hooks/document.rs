//! A tree of values, which assembly text holds as YAML and an object as MessagePack.

use std::collections::BTreeMap;

use rmp::encode::{self, ByteBuf};

pub(super) enum Node {
    Flag(bool),
    Number(u64),
    /// One of the format's own words.
    Word(&'static str),
    /// Any text.
    Text(String),
    List(Vec<Node>),
    Map(Map),
}

/// Its keys are sorted, as an assembler leaves them.
pub(super) type Map = BTreeMap<&'static str, Node>;

impl Node {
    pub fn pack(&self, out: &mut ByteBuf) {
        // Writing to memory cannot fail.
        match self {
            Node::Flag(flag) => _ = encode::write_bool(out, *flag),
            Node::Number(number) => _ = encode::write_uint(out, *number),
            Node::Word(word) => _ = encode::write_str(out, word),
            Node::Text(text) => _ = encode::write_str(out, text),
            Node::List(items) => {
                _ = encode::write_array_len(out, items.len() as u32);
                items.iter().for_each(|item| item.pack(out));
            }
            Node::Map(map) => {
                _ = encode::write_map_len(out, map.len() as u32);
                for (key, value) in map {
                    _ = encode::write_str(out, key);
                    value.pack(out);
                }
            }
        }
    }

    /// Writes what follows a key or a dash. Lines after the first are indented by `depth`.
    pub fn print(&self, depth: usize, out: &mut String) {
        let new_line = |out: &mut String| out.extend(["\n"].into_iter().chain(std::iter::repeat_n("  ", depth)));
        match self {
            Node::Flag(flag) => *out += &format!(" {flag}"),
            Node::Number(number) => *out += &format!(" {number}"),
            Node::Word(word) => out.extend([" ", word]),
            // Without the tag, a name such as `n` or `1` would be read as something else.
            Node::Text(text) => {
                let escape = |c: char| match c {
                    _ if c.is_ascii_alphanumeric() || "_.-$".contains(c) => c.to_string(),
                    _ => format!("\\U{:08x}", u32::from(c)),
                };
                *out += &format!(" !str \"{}\"", text.chars().map(escape).collect::<String>());
            }
            Node::List(items) if items.is_empty() => *out += " []",
            Node::List(items) => {
                for item in items {
                    new_line(out);
                    out.push('-');
                    item.print(depth + 1, out);
                }
            }
            Node::Map(map) => {
                for (key, value) in map {
                    if out.ends_with(" -") {
                        out.push(' ')
                    } else {
                        new_line(out)
                    }
                    out.extend([key, ":"]);
                    value.print(depth + 1, out);
                }
            }
        }
    }
}
