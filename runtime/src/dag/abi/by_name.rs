//! Parameters, calls and returns in a virtual instruction set, where each argument is a variable with a name.

use cranelift_entity::EntityRef;
use girih_tables::{Op, Type};

use super::pieces::{Pieces, Spot};
use crate::dag::builder::Values;
use crate::dag::{Builder, Facts};
use crate::ir::{
    Access, Call, Extension, Interface, Node, Param, ParamRole, Port, Reference, Shape, Signature, SlotData, Tail,
    Value,
};
use crate::mir::Operand;

/// The most bytes of a `byval` argument, whose every word takes two instructions.
const LARGEST_COPY: u64 = 1 << 20;

/// The start of a parameter or result.
fn start(port: Port, index: usize, shape: Shape) -> Spot {
    let align_log2 = match shape {
        Shape::Scalar(bytes) | Shape::Pointer { bytes, .. } => bytes.ilog2() as u8,
        Shape::Bytes(data) => data.align_log2,
    };
    Spot { port: Reference::Port(port, index as u32), offset: 0, align_log2 }
}

impl Builder<'_> {
    fn interface(&self, convention: u8, signature: &Signature) -> Interface {
        let params = self.body.params_of(signature);
        let fixed = &params[..signature.fixed.map_or(params.len(), |fixed| fixed as usize)];
        Interface::new(self.subtarget, convention, &signature.result, fixed, signature.fixed.is_some())
    }

    /// Begins the entry block.
    pub(super) fn receive_by_name(&mut self) {
        let (body, signature) = (self.body, &self.body.signature);
        let interface = self.interface(self.function.needs.convention, signature);
        if interface.is_kernel && (interface.result.is_some() || signature.fixed.is_some()) {
            self.refuse("a kernel cannot have a result or variadic arguments");
        }
        self.incoming.entry = Some(self.place_new(Node::new(Op::PARAM, Type::NONE)));
        for (index, (param, &shape)) in body.params_of(signature).iter().zip(&interface.params).enumerate() {
            let spot = start(Port::Parameter, index, shape);
            // The parameters are the first nodes, so each has the number of its part.
            let mut nodes = param.parts.clone().map(Value::from_u32);
            if let ParamRole::ByValue(_) = param.role {
                if nodes.any(|node| body.graph[node].op == Op::PARAM) {
                    self.refuse("a `byval` parameter has to point into the default address space");
                }
            } else {
                nodes.zip(self.read_parameter(param, shape, spot)).for_each(|(node, value)| self.define(node, value));
            }
        }
        if let Some(index) = signature.fixed.map(|fixed| fixed as usize) {
            let spot = start(Port::Parameter, index, interface.params[index]);
            self.incoming.variadic_buffer = Some(self.gather_at(self.subtarget.pointer(0), spot));
        }
    }

    /// Translates a load from a `byval` parameter that has become a `receive`, of any type.
    pub(in crate::dag) fn receive_part_of(&mut self, node: &Node) -> Value {
        let from = &self.body.graph[self.body.graph.operands(node)[0]];
        let spot =
            Spot { port: from.reference(), offset: from.number() as u32, align_log2: node.accesses[0].align_log2 };
        self.gather_at(node.ty, spot)
    }

    /// Makes the node that returns these values.
    pub(super) fn give_back_by_name(&mut self, values: &[Value]) {
        let result = &self.body.signature.result;
        if let Some(shape) = Interface::new(self.subtarget, self.function.needs.convention, result, &[], false).result {
            let mut pieces = Pieces::new();
            self.cut_parameter(values, result, shape, start(Port::Result, 0, shape), &mut pieces);
            self.send_pieces(&pieces);
        }
        self.place_with(Op::RET, None, []);
    }

    /// Translates a call of the input.
    pub(super) fn call_by_name(&mut self, value: Value, call: &Call) {
        let (body, signature) = (self.body, &call.signature);
        let (&target, arguments) = body.graph.operands(&body.graph[value]).split_first().expect("a call has a callee");
        let convention = self.convention_named(signature.convention);
        let interface = self.interface(convention, signature);
        let (op, callee) = self.callee(target, &interface);
        if call.tail == Tail::Must {
            self.refuse(format!("`musttail` calls are not supported on {}", self.tables.name));
        }

        let (mut pieces, mut rest) = (Pieces::new(), arguments);
        let fixed = interface.params.len() - usize::from(signature.fixed.is_some());
        for (index, (param, &shape)) in body.params_of(signature).iter().zip(&interface.params[..fixed]).enumerate() {
            let values = self.operands(rest.split_off(..param.parts.len()).unwrap_or_default());
            self.cut_parameter(&values, param, shape, start(Port::Argument, index, shape), &mut pieces);
        }
        if let Some(buffer) = self.pack_variadics(convention, signature, arguments) {
            pieces.push((buffer, start(Port::Argument, fixed, interface.params[fixed])));
        }

        self.place_with(Op::CALL_SCOPE, None, [Operand::Immediate(self.function.calls.len() as i64)]);
        self.send_pieces(&pieces);
        self.place_with(op, Some(callee), []);
        if let Some(shape) = interface.result {
            let results = self.read_parameter(&signature.result, shape, start(Port::Returned, 0, shape));
            (value.index()..).zip(results).for_each(|(index, result)| self.define(Value::new(index), result));
        }
        self.place_with(Op::CALL_SCOPE, None, []);
        self.function.calls.push(interface);
    }

    /// A function is called by name only with the interface that it is declared with, and otherwise by its address.
    fn callee(&mut self, target: Value, interface: &Interface) -> (Op, Value) {
        let node = &self.body.graph[target];
        let declared = match (node.op == Op::SYMBOL && node.number() == 0).then(|| node.reference()) {
            Some(Reference::Global(function)) => Interface::of(self.subtarget, self.context.module, function),
            _ => None,
        };
        if interface.is_kernel || declared.as_ref().is_some_and(|declared| declared.is_kernel) {
            self.refuse("a kernel cannot be called");
        }
        if declared.as_ref() == Some(interface) {
            return (Op::CALL, self.symbol(node.reference(), 0));
        }
        let address = self.operand(target);
        let address = self.apply(Op::ZEXT, self.subtarget.pointer(0), &[address]);
        (Op::CALL_INDIRECT, self.defined(address))
    }

    fn place_with(&mut self, op: Op, operand: Option<Value>, bindings: impl IntoIterator<Item = Operand>) {
        let node = Node::new(op, Type::NONE).with_payload(self.new_site(bindings));
        let node = self.dag.graph.with_list(node, operand);
        self.place_new(node);
    }

    /// Takes apart the values of an argument or a result.
    fn cut_parameter(&mut self, values: &[Value], param: &Param, shape: Shape, spot: Spot, pieces: &mut Pieces) {
        match (shape, param.role) {
            (_, ParamRole::ByValue(copy)) => self.load_pieces(values[0], param.layout.space(), copy, spot, pieces),
            (Shape::Scalar(bytes) | Shape::Pointer { bytes, .. }, _) => {
                let ty = self.dag.ty(values[0]);
                let extend = match param.extension {
                    Extension::Sign => Op::SEXT,
                    Extension::Any if ty != Type::I1 => Op::ANYEXT,
                    _ => Op::ZEXT,
                };
                let bits = self.apply(Op::BITCAST, ty.to_int(), values);
                pieces.push((self.apply(extend, Type::int(8 * u32::from(bytes)), &[bits]), spot));
            }
            (Shape::Bytes(_), _) => {
                for (&value, part) in values.iter().zip(self.body.parts_of(param)) {
                    if self.dag.graph[value].op != Op::POISON {
                        self.cut(value, spot.after(part.offset), pieces);
                    }
                }
            }
        }
    }

    /// Reads the memory that a `byval` argument points to.
    fn load_pieces(&mut self, base: Value, space: u8, copy: SlotData, mut spot: Spot, pieces: &mut Pieces) {
        if copy.size > LARGEST_COPY {
            return self.refuse(format!("a `byval` argument can have at most {LARGEST_COPY} bytes"));
        }
        while let left @ 1.. = copy.size as u32 - spot.offset {
            let ty = Type::int(8 * self.room_at(spot).min(1 << left.ilog2()));
            let accesses =
                [Access { align_log2: copy.align_log2.min(ty.bytes().ilog2() as u8), space }, Access::default()];
            let address = self.apply_constant(Op::ADD, base, spot.offset.into());
            pieces.push((self.make(Node { memory: ty, accesses, ..Node::new(Op::LOAD, ty) }, &[address]), spot));
            spot = spot.after(ty.bytes());
        }
    }

    /// Reads the values of a parameter or of what a call returns.
    fn read_parameter(&mut self, param: &Param, shape: Shape, spot: Spot) -> Values {
        let parts = self.body.parts_of(param);
        let (Shape::Scalar(bytes) | Shape::Pointer { bytes, .. }) = shape else {
            return parts.iter().map(|part| self.gather_at(part.ty, spot.after(part.offset))).collect();
        };
        let (ty, width) = (parts[0].ty, 8 * u32::from(bytes));
        let whole = self.gather_at(Type::int(width), spot);
        // The host may leave anything in the rest of a kernel's parameter.
        let is_trusted = spot.port == Reference::Port(Port::Returned, 0) || !self.convention().is_kernel;
        if is_trusted && ty.width() < width && self.dag.graph[whole].op == Op::RECEIVE {
            self.dag.notes[whole].facts = Facts::extended(param.extension, width, ty.width());
        }
        let bits = self.apply(Op::TRUNC, ty.to_int(), &[whole]);
        Values::from_slice(&[self.apply(Op::BITCAST, ty, &[bits])])
    }
}
