//! Address-space inference: what derives from a pointer into one specific space is computed and used in that space.

use cranelift_entity::EntityRef;
use girih_tables::{Flag, IntCond, Op};
use smallvec::SmallVec;

use super::by_value::{self, Home};
use super::origins::{Origins, UNKNOWN, sources};
use super::{Editor, access_through, object_of};
use crate::dag::NO_VALUE;
use crate::ir::{Flags, Node, ParamKind, ParamRole, Reference, SymbolKind, Value};

/// The two addresses of a value whose space is known. One that is not there yet is a cast of the other.
#[derive(Clone, Copy)]
struct Forms {
    specific: Value,
    generic: Value,
}

/// The buffers of the pass.
#[derive(Default)]
pub struct Inference {
    /// Labelled with the index of their space.
    roots: Vec<(Value, u32)>,
    forms: Vec<Forms>,
}

impl Inference {
    pub(super) fn run(&mut self, editor: &mut Editor, origins: &mut Origins) {
        let homes = by_value::settle(editor, origins);
        let values = editor.body.graph.nodes.keys();
        self.find_roots(editor);
        for Home { node, space, address } in homes.into_iter().filter(|home| home.space != 0) {
            self.add_root(node, space, Forms { specific: address, generic: NO_VALUE });
        }
        if !origins.trace(&editor.body.graph, &self.roots, false) {
            return;
        }
        let mut rewriter = Rewriter { editor, origins, forms: &mut self.forms };
        values.for_each(|value| rewriter.rewrite(value));
    }

    /// Finds the pointers of the default space that are known to point into another.
    fn find_roots(&mut self, editor: &mut Editor) {
        let (tables, symbols) = (editor.subtarget.tables, &editor.context.module.symbols);
        self.roots.clear();
        self.forms.clear();
        self.forms.resize(editor.body.graph.nodes.len(), Forms { specific: NO_VALUE, generic: NO_VALUE });
        for value in editor.body.graph.nodes.keys() {
            if !matches!(editor.body.graph[value].op, Op::ADDRSPACECAST | Op::SYMBOL) {
                continue;
            }
            let node = editor.body.graph[value];
            let [from, to] = node.accesses.map(|access| access.space);
            match node.op {
                Op::ADDRSPACECAST
                    if to == 0 && !node.ty.is_vector() && tables.spaces[usize::from(from)].within_default =>
                {
                    let specific = editor.body.graph.operands(&node)[0];
                    self.add_root(value, from, Forms { specific, generic: value });
                }
                Op::SYMBOL => {
                    let (Reference::Global(id), home @ 1..) = (node.reference(), tables.variable_space(0)) else {
                        continue;
                    };
                    let named = editor.context.module.resolve(id).0;
                    if symbols[named].space == 0 && matches!(symbols[named].kind, SymbolKind::Variable { .. }) {
                        let specific = editor.add(Node { ty: editor.subtarget.pointer(home), ..node }, &[], value);
                        self.add_root(value, home, Forms { specific, generic: NO_VALUE });
                    }
                }
                _ => {}
            }
        }
        if editor.convention.pointer_space != 0 {
            self.find_passed_pointers(editor, editor.convention.pointer_space);
        }
    }

    /// Finds the pointers of the default space that the caller passed, alone or within an aggregate. Types no longer
    /// tell them from integers, but their uses do.
    fn find_passed_pointers(&mut self, editor: &Editor, space: u8) {
        let (graph, forms) = (&editor.body.graph, |generic| Forms { specific: NO_VALUE, generic });
        let mut others = SmallVec::<[Value; 8]>::new();
        for (_, param, value) in editor.parameters() {
            match (param.role, param.layout.kind) {
                (ParamRole::Plain, ParamKind::Pointer { space: 0, .. }) => self.add_root(value, space, forms(value)),
                (_, ParamKind::Pointer { .. }) => others.push(value),
                _ => {}
            }
        }
        for node in graph.nodes.values().filter(|node| matches!(node.op, Op::LOAD | Op::STORE)) {
            let address = *graph.operands(node).last().expect("an access has an address");
            let origin = object_of(graph, address);
            let is_passed =
                matches!(graph[origin].op, Op::PARAM | Op::RECEIVE) && others.binary_search(&origin).is_err();
            if is_passed && node.accesses[0].space == 0 && self.forms[origin.index()].generic == NO_VALUE {
                self.add_root(origin, space, forms(origin));
            }
        }
    }

    fn add_root(&mut self, value: Value, space: u8, forms: Forms) {
        self.roots.push((value, space.into()));
        self.forms[value.index()] = forms;
    }
}

struct Rewriter<'a, 'e> {
    editor: &'a mut Editor<'e>,
    origins: &'a Origins,
    forms: &'a mut [Forms],
}

impl Rewriter<'_, '_> {
    fn space_of(&self, value: Value) -> u8 {
        self.origins[value] as u8
    }

    /// A derived pointer is changed in place, so it is its own specific form.
    fn forms_of(&mut self, value: Value) -> &mut Forms {
        let forms = &mut self.forms[value.index()];
        if forms.specific == NO_VALUE && forms.generic == NO_VALUE {
            forms.specific = value;
        }
        forms
    }

    fn specific(&mut self, value: Value, space: u8) -> Value {
        if self.origins[value] == UNKNOWN {
            // Only poison can join a pointer and leave its space known.
            return self.editor.add(Node::new(Op::POISON, self.editor.subtarget.pointer(space)), &[], value);
        }
        if self.forms_of(value).specific == NO_VALUE {
            self.forms_of(value).specific = self.editor.cast(value, 0, space);
        }
        self.forms_of(value).specific
    }

    fn generic(&mut self, value: Value) -> Value {
        let Forms { specific, generic } = *self.forms_of(value);
        if generic == NO_VALUE {
            self.forms_of(value).generic = self.editor.cast(specific, self.space_of(value), 0);
        }
        self.forms_of(value).generic
    }

    fn operand(&self, user: Value, index: usize) -> Value {
        let graph = &self.editor.body.graph;
        graph.operands(&graph[user])[index]
    }

    fn rewrite(&mut self, value: Value) {
        let graph = &self.editor.body.graph;
        let (node, space) = (graph[value], self.space_of(value));
        let derived = if space == 0 { 0..0 } else { sources(graph, &node) };
        let compares_alike = node.op == Op::SETCC
            && node.attributes[0] < IntCond::Sgt as u8
            && self.space_of(self.operand(value, 0)) == self.space_of(self.operand(value, 1));
        for index in 0..graph.operands(&node).len() {
            let operand = self.operand(value, index);
            let replacement = match self.space_of(operand) {
                _ if derived.contains(&index) => self.specific(operand, space),
                0 => continue,
                known if compares_alike || self.adopts(value, index, known) => self.specific(operand, known),
                _ => self.generic(operand),
            };
            self.editor.body.graph.operands_mut(value)[index] = replacement;
        }
        let ty = self.editor.subtarget.pointer(space);
        if !derived.is_empty() && ty != node.ty {
            if node.op == Op::ADD {
                let step = self.operand(value, 1);
                self.editor.body.graph.operands_mut(value)[1] = match self.editor.body.graph[step] {
                    constant @ Node { op: Op::CONST, .. } => {
                        self.editor.add(Node::constant(ty, constant.number()), &[], value)
                    }
                    _ => self.editor.add(Node::new(Op::TRUNC, ty), &[step], value),
                };
            }
            let node = &mut self.editor.body.graph[value];
            (node.ty, node.flags) = (ty, Flags(node.flags.0 & Flags::default().with(Flag::Displaces).0));
        }
    }

    /// Changes a node to take one of its operands in a specific space, if it can.
    fn adopts(&mut self, user: Value, index: usize, space: u8) -> bool {
        let mut node = self.editor.body.graph[user];
        if node.op == Op::ADDRSPACECAST && node.accesses[1].space == space {
            self.editor.body.graph[user] = Node { op: Op::BITCAST, accesses: Default::default(), ..node };
            return true;
        }
        if let Some(argument) = self.editor.copied_argument(&node, index) {
            let ParamKind::Pointer { space: source, .. } = &mut self.editor.body.params[argument].layout.kind else {
                return false;
            };
            *source = space;
            return true;
        }
        let Some(access) = access_through(self.editor.subtarget.tables, &node, index) else { return false };
        let was_generic = std::mem::replace(&mut node.accesses[access].space, space) == 0;
        // An operand that has yet to be rewritten stands for a pointer of the default space.
        let operand_type = |index| match self.operand(user, index) {
            operand if self.space_of(operand) != 0 => self.editor.subtarget.pointer(0),
            operand => self.editor.body.graph[operand].ty,
        };
        let adopts = was_generic && self.editor.subtarget.lowers(&node, operand_type);
        if adopts {
            self.editor.body.graph[user] = node;
        }
        adopts
    }
}
