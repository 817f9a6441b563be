//! Calls, to functions and to library routines.

use cranelift_entity::EntityRef;
use girih_tables::{IntCond, Launch, Op, Reach, Role, Type};
use smallvec::SmallVec;

use super::route::Router;
use super::transfer::Outgoing;
use super::{InRegisters, fixed};
use crate::dag::Builder;
use crate::dag::builder::Values;
use crate::ir::{
    Access, Block, CallId, Detour, Extension, Node, Param, ParamRole, Part, Reference, SlotData, SymbolId, Tail, Value,
};
use crate::links::is_kernel;
use crate::mir::{Operand, Slot};

/// One part of one argument.
#[derive(Clone, Copy)]
struct Argument<'a> {
    value: Value,
    param: &'a Param,
    is_variadic: bool,
}

/// A call whose operands are translated.
#[derive(Clone, Copy)]
struct Request<'a> {
    /// The function of the module that it calls, if that is known.
    symbol: Option<SymbolId>,
    convention: u8,
    is_variadic: bool,
    /// A `symbol` node, or an address.
    callee: Value,
    arguments: &'a [Argument<'a>],
    result: &'a [Part],
    result_extension: Extension,
    tail: Tail,
    /// Whether it ends its block, with an edge to a landing pad.
    unwinds: bool,
}

impl Builder<'_> {
    /// Translates a call of the input. Says whether that ended the block, as a tail call or an `invoke` does.
    pub(in crate::dag) fn call(&mut self, block: Block, value: Value) -> bool {
        let body = self.body;
        let (node, operands) = (&body.graph[value], body.graph.operands(&body.graph[value]));
        let call = &body.calls[CallId::from_u32(node.payload())];
        let signature = &call.signature;
        let symbol = self.symbol_named_by(operands[0]);
        if let Some(callee) = symbol {
            self.note_if_forbidden(callee);
        }
        if self.convention().by_name.is_some() {
            self.call_by_name(value, call);
            return false;
        }
        let target = &body.graph[operands[0]];
        let is_direct = target.op == Op::SYMBOL && target.number() == 0 && self.reaches_directly(symbol);
        let callee = if is_direct { self.symbol(target.reference(), 0) } else { self.operand(operands[0]) };
        let callee = self.defined(callee);

        let convention = self.convention_named(signature.convention);
        let buffer = self.pack_variadics(convention, signature, &operands[1..]);
        let (mut values, plain) = (operands[1..].iter(), Param::default());
        let mut arguments = SmallVec::<[Argument; 8]>::new();
        for (index, param) in (0..).zip(body.params_of(signature)) {
            let is_variadic = signature.fixed.is_some_and(|fixed| index >= fixed);
            if is_variadic && buffer.is_some() {
                break;
            }
            for &part in values.by_ref().take(param.parts.len()) {
                arguments.push(Argument { value: self.operand(part), param, is_variadic });
            }
        }
        if let Some(value) = buffer {
            arguments.push(Argument { value, param: &plain, is_variadic: false });
        }
        let result = body.parts_of(&signature.result);
        let may_be_absent = is_direct
            && matches!(target.reference(), Reference::Global(symbol) if self.context.module.symbols[symbol].may_be_absent());
        let is_eligible = call.tail == Tail::May
            && self.context.options.optimize
            && !(self.attributes.no_tail_calls || call.returns_twice || may_be_absent || buffer.is_some())
            && !self.subtarget.has_reserved_scratch()
            && !self.has_ending_extras()
            && convention == self.function.needs.convention
            && self.only_return_follows(block, value, &signature.result);
        let tail = if is_eligible || call.tail == Tail::Must { call.tail } else { Tail::No };
        self.function.needs.returns_twice |= call.returns_twice;
        if tail == Tail::Must {
            self.end_extras();
        }

        let result_extension = signature.result.extension;
        let unwinds = call.detour == Detour::Unwinds && self.tables.object.exception_registers.is_some();
        let request = Request {
            symbol,
            convention,
            is_variadic: signature.fixed.is_some(),
            callee,
            arguments: &arguments,
            result,
            result_extension,
            tail,
            unwinds,
        };
        let Some(results) = (match &self.tables.launch {
            Some(launch) => self.call_in_wave(launch, &request),
            None => self.lower_call(&request),
        }) else {
            self.close([]);
            self.abandon_rest(block, value);
            return true;
        };
        for (index, result) in results.into_iter().enumerate() {
            self.define(Value::new(value.index() + index), result);
        }
        if unwinds {
            self.return_from_invoke(value, result.len());
        }
        unwinds
    }

    /// Whether nothing is left to do after a call but to return what it gives, here or in the next block.
    fn only_return_follows(&self, block: Block, call: Value, result: &Param) -> bool {
        let graph = &self.body.graph;
        let placed =
            |block| graph.values(block).filter(|&value| !graph[value].floats() && graph[value].op != Op::RESULT);
        let Some(mut next) = placed(block).next_back().filter(|_| placed(block).nth_back(1) == Some(call)) else {
            return false;
        };
        let mut last_block = block;
        if graph[next].op == Op::BR {
            last_block = graph.edges(block)[0].to;
            next = placed(last_block).take(4).find(|&value| graph[value].op != Op::PHI).unwrap_or(next);
        }
        let is_from_call = |(index, &returned): (usize, &Value)| {
            let given = Value::new(call.index() + index);
            let is_joined = last_block != block
                && graph[returned].op == Op::PHI
                && self.scratch.survey.of(returned).block == last_block;
            if is_joined { self.scratch.phis.sends(block, given, returned) } else { returned == given }
        };
        let (returned, own) = (graph.operands(&graph[next]), &self.body.signature.result);
        let is_as_promised = own.extension == Extension::Any || own.extension == result.extension;
        graph[next].op == Op::RET
            && (returned.is_empty() || (returned.len() == result.parts.len() && is_as_promised))
            && returned.iter().enumerate().all(is_from_call)
    }

    /// Gives the results of a tail call values, for the blocks that it has left unreachable.
    fn abandon_rest(&mut self, block: Block, call: Value) {
        for value in self.body.graph.values(block).filter(|&value| value >= call) {
            let node = &self.body.graph[value];
            if !node.floats() && node.ty != Type::NONE {
                let nothing = self.constant(node.ty, 0);
                self.define(value, nothing);
            }
        }
    }

    /// Lowers a node whose op is a library routine.
    pub(in crate::dag) fn call_routine(&mut self, root: Value) -> Value {
        let Node { op, ty, .. } = self.dag.graph[root];
        let convention = self.convention_named("ccc");
        let router = Router::for_arguments(self.subtarget, convention);
        let extension = |ty| router.routine_extension(ty);
        let operands = self.dag.operands(root).iter();
        let param = |&value| Param { extension: extension(self.dag.ty(value)), ..Param::default() };
        let params: SmallVec<[Param; 4]> = operands.clone().map(param).collect();
        let arguments: SmallVec<[Argument; 4]> =
            operands.zip(&params).map(|(&value, param)| Argument { value, param, is_variadic: false }).collect();
        let result = [Part { ty, offset: 0 }];
        let request = Request {
            symbol: None,
            convention,
            is_variadic: false,
            callee: self.symbol(Reference::Routine(op), 0),
            arguments: &arguments,
            result: if ty == Type::NONE { &[] } else { &result },
            result_extension: if extension(ty) == Extension::Sign { Extension::Sign } else { Extension::Any },
            tail: Tail::No,
            unwinds: false,
        };
        self.lower_call(&request).and_then(|results| results.first().copied()).unwrap_or(root)
    }

    /// Calls a C function that gives nothing.
    pub(in crate::dag) fn call_symbol(&mut self, symbol: SymbolId, values: &[Value]) {
        let param = &Param::default();
        let argument = |&value: &Value| Argument { value, param, is_variadic: false };
        let request = Request {
            symbol: Some(symbol),
            convention: self.convention_named("ccc"),
            is_variadic: false,
            callee: self.symbol(Reference::Global(symbol), 0),
            arguments: &values.iter().map(argument).collect::<Vec<_>>(),
            result: &[],
            result_extension: Extension::Any,
            tail: Tail::No,
            unwinds: false,
        };
        self.lower_call(&request);
    }

    /// Whether a call can name a symbol. A launcher has no stubs through which to call one that may be replaced.
    fn reaches_directly(&self, symbol: Option<SymbolId>) -> bool {
        self.tables.launch.is_none()
            || symbol.is_none_or(|id| self.reach_of(&self.context.module.symbols[id]) != Reach::Got)
    }

    /// Makes a call where the lanes of a wave run together. If they name different functions, each is called in turn.
    fn call_in_wave(&mut self, launch: &Launch, request: &Request) -> Option<Values> {
        let module = self.context.module;
        if self.tables.conventions[usize::from(request.convention)].is_kernel
            || request.symbol.is_some_and(|id| is_kernel(self.subtarget, module, id))
        {
            self.refuse("only the host can call a kernel");
        }
        self.function.usage.callees.extend(request.symbol);
        self.function.usage.calls_indirectly |= request.symbol.is_none();
        if request.symbol.is_some() || request.tail == Tail::Must {
            return self.lower_call(request);
        }
        let mut results = Values::new();
        self.repeat(&[], |builder, _| {
            let word = Router::for_arguments(builder.subtarget, request.convention).word;
            let words = builder.words_of(request.callee, word, Extension::Any);
            let first = words.into_iter().map(|own| builder.apply(launch.read_first_lane, word, &[own])).collect();
            let callee = builder.join_words(builder.dag.ty(request.callee), first);
            let waits = builder.compare(IntCond::Ne, callee, request.callee);
            results = builder.choose(waits, |builder, waits| match waits {
                true => request.result.iter().map(|part| builder.apply(Op::POISON, part.ty, &[])).collect(),
                false => builder.lower_call(&Request { callee, tail: Tail::No, ..*request }).unwrap_or_default(),
            });
            Values::from_slice(&[waits])
        });
        Some(results)
    }

    /// Adds what a call changes beside its results: what its callee was seen to, or else all that its convention allows.
    fn add_clobbers(&mut self, request: &Request, results: &InRegisters) {
        let seen = self
            .function
            .symbol
            .zip(request.symbol)
            .and_then(|(caller, callee)| self.context.links.changes(caller, callee));
        let Some(registers) = seen else { return self.extend_site([Operand::Clobbers(request.convention)]) };
        let others = registers.iter().filter(|&&register| results.iter().all(|&(_, result)| result != register));
        self.extend_site(others.map(|&register| Operand::Register(register, Role::Def)));
    }

    /// Makes a call and gives its results, or nothing if it is a tail call.
    fn lower_call(&mut self, request: &Request) -> Option<Values> {
        let mut router = Router::for_signature(self.subtarget, request.convention, request.is_variadic);
        let mut out = Outgoing::new(router.word);
        let is_forced = request.tail == Tail::Must;
        let result_routes = router.route_result(request.result);
        let result_address = result_routes.is_none().then(|| {
            let size = request.result.iter().map(|part| part.offset + part.ty.bytes()).max().unwrap_or(0);
            let address =
                self.incoming.result_address.filter(|_| is_forced).unwrap_or_else(|| self.temporary(size.into()));
            self.send(&mut out, address, &router.route(self.dag.ty(address), false), Extension::Any, None);
            address
        });
        let borrows_frame = self.send_arguments(request, &mut router, &mut out) || result_address.is_some();

        if let Some(launch) = &self.tables.launch {
            self.pass_inputs(launch, request.symbol, &mut out.registers);
        }
        if is_forced {
            out.registers.extend_from_slice(&self.incoming.variadic);
        }

        let is_direct = self.dag.graph[request.callee].op == Op::SYMBOL;
        let tail_op = if is_direct { Op::TAIL_CALL } else { Op::TAIL_CALL_INDIRECT };
        let is_tail = match request.tail {
            Tail::No => false,
            // The epilogue would put the caller's values back in the registers of the arguments.
            _ if router.convention.preserves_arguments() => false,
            Tail::May if borrows_frame || router.stack_bytes > 0 => false,
            Tail::May | Tail::Must => self.matcher().is_native(tail_op, |_| Type::NONE, |_| 0),
        };
        if is_forced && !is_tail {
            self.refuse(format!("`musttail` calls are not supported on {}", self.tables.name));
        }
        for &(word, offset) in &out.stack {
            let address = self.new_slot(if is_tail { Slot::Incoming(offset as i32) } else { Slot::Outgoing(offset) });
            self.store_to(word, address, 0);
        }

        self.function.needs.tail_calls |= is_tail;
        let mut arrivals = InRegisters::new();
        if !is_tail {
            result_routes.iter().flatten().for_each(|route| self.expect(route, router.word, &mut arrivals));
            let needs = &mut self.function.needs;
            needs.calls = true;
            needs.outgoing_bytes =
                needs.outgoing_bytes.max(router.stack_bytes.next_multiple_of(router.convention.stack_alignment.into()));
        }
        let site = self.new_site(fixed(&out.registers, Role::Use));
        if !is_tail {
            self.extend_site(fixed(&arrivals, Role::Def));
            self.add_clobbers(request, &arrivals);
        }
        let op = if is_tail {
            tail_op
        } else if is_direct {
            Op::CALL
        } else {
            Op::CALL_INDIRECT
        };
        let operands = [request.callee].into_iter().chain(out.registers.iter().map(|&(value, _)| value));
        let node = self.dag.graph.with_list(Node::new(op, Type::NONE).with_payload(site), operands);
        self.place_new(node);
        if is_tail {
            return None;
        }
        if request.unwinds {
            self.unwind_from_call();
        }

        arrivals.iter().for_each(|&(value, _)| self.append(value));
        let mut arrived = arrivals.iter().map(|&(value, _)| value);
        let results = request.result.iter().enumerate().map(|(index, part)| match (&result_routes, result_address) {
            (Some(routes), _) => {
                self.receive(&mut arrived, &routes[index], (part.ty, request.result_extension), router.word).0
            }
            (None, address) => {
                self.load_from(part.ty, address.expect("a result in memory has an address"), part.offset)
            }
        });
        Some(results.collect())
    }

    /// Sends every argument, and says whether any points into this frame. A forced tail call gives up the frame,
    /// so it uses the memory that its own caller lent for the parameter in the same position.
    fn send_arguments(&mut self, request: &Request, router: &mut Router, out: &mut Outgoing) -> bool {
        // Every `byval` argument is read before any lent memory is written.
        let mut copies = Values::new();
        for argument in request.arguments {
            if let ParamRole::ByValue(data) = argument.param.role {
                // A copy that goes on the stack is read in whole words.
                let unit = if router.convention.byval_by_pointer { 1 } else { router.word.bytes() };
                let size = data.size.next_multiple_of(unit.into());
                let copy =
                    self.new_slot(Slot::Local(SlotData { size, align_log2: data.align_log2.max(unit.ilog2() as u8) }));
                self.copy_memory(copy, argument.value, argument.param.layout.space(), data);
                copies.push(copy);
            }
        }
        let (mut borrows_frame, mut copies) = (!copies.is_empty(), copies.iter().copied());
        for (index, argument) in request.arguments.iter().enumerate() {
            let copy = if let ParamRole::ByValue(_) = argument.param.role { copies.next() } else { None };
            let mut value = copy.unwrap_or(argument.value);
            let lent = self.incoming.lent.get(index).copied().flatten().filter(|_| request.tail == Tail::Must);
            if let (ParamRole::ByValue(data), Some(lent)) = (argument.param.role, lent) {
                self.copy_memory(lent, value, self.tables.stack_space(), data);
                value = lent;
            }
            match (router.route_argument(argument.param, self.dag.ty(value), argument.is_variadic), argument.param.role)
            {
                (Ok(route), _) => {
                    borrows_frame |= !route.is_in_registers();
                    self.send(out, value, &route, argument.param.extension, lent);
                }
                (Err(offset), ParamRole::ByValue(data)) if lent.is_none() => {
                    for at in (0..data.size as u32).step_by(router.word.bytes() as usize) {
                        out.stack.push((self.load_from(router.word, value, at), offset + at));
                    }
                }
                (Err(_), _) => {}
            }
        }
        borrows_frame
    }

    /// Copies memory in some space to the stack.
    pub(super) fn copy_memory(&mut self, to: Value, from: Value, space: u8, data: SlotData) {
        let accesses = [self.tables.stack_space(), space].map(|space| Access { align_log2: data.align_log2, space });
        let (size, is_volatile) = (self.constant(self.dag.ty(to), data.size.into()), self.constant(Type::I1, 0));
        self.make(Node { accesses, ..Node::new(Op::MEMCPY, Type::NONE) }, &[to, from, size, is_volatile]);
    }
}
