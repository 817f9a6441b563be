//! A function's own parameters, variadic arguments and result.

use cranelift_entity::EntityRef;
use girih_tables::{Op, Role, Type};
use smallvec::SmallVec;

use super::route::{Location, Route, Router};
use super::transfer::Outgoing;
use super::{InRegisters, fixed};
use crate::dag::survey::Survey;
use crate::dag::{Builder, NO_VALUE};
use crate::debug::{FrameAddress, Home};
use crate::ir::{Block, Node, Param, ParamRole, Part, Tail, Value};
use crate::mir::Slot;

/// What a function keeps from its entry.
#[derive(Default)]
pub(in crate::dag) struct Incoming {
    /// The node that stands for the entry, and the values that it defines.
    pub(super) entry: Option<Value>,
    pub(super) arrivals: InRegisters,
    /// The inputs of a kernel's row that it reads, by their indices.
    pub(super) row: SmallVec<[(u8, Value); 4]>,
    /// Where the result goes, if it does not fit in registers.
    pub(super) result_address: Option<Value>,
    /// For each part of each parameter, the memory that the caller lent for it.
    pub(super) lent: SmallVec<[Option<Value>; 8]>,
    /// The registers that variadic arguments may have arrived in.
    pub(super) variadic: InRegisters,
    /// The offset of the first variadic argument from the stack pointer at entry.
    variadic_offset: i32,
    /// The address of the first variadic argument, if they travel in a buffer.
    pub(super) variadic_buffer: Option<Value>,
    return_address: Option<Value>,
}

impl Router<'_> {
    /// The routes of a result's parts, or nothing if it travels through memory.
    pub fn route_result(&self, parts: &[Part]) -> Option<SmallVec<[Route; 2]>> {
        let mut router = self.for_results();
        let mut left = usize::from(self.convention.direct_words);
        let routes = parts.iter().map(|part| {
            let route = Some(router.route(part.ty, false)).filter(Route::is_in_registers)?;
            left = left.checked_sub(route.places())?;
            Some(route)
        });
        routes.collect()
    }

    /// The route of a part of an argument, or the offset of its copy if that lies on the stack.
    pub fn route_argument(&mut self, param: &Param, ty: Type, is_variadic: bool) -> Result<Route, u32> {
        match (param.role, self.convention.nest) {
            (ParamRole::ByValue(data), _) if !self.convention.byval_by_pointer => Err(self.reserve_stack(data)),
            (ParamRole::Nest, Some(register)) => Ok(Route::Bank(register, ty)),
            _ => {
                self.is_uniform = param.is_uniform;
                let route = self.route(ty, is_variadic);
                self.is_uniform = false;
                Ok(route)
            }
        }
    }
}

/// Where a debugger finds a value that has arrived by a route, or as a copy on the stack.
fn home(route: &Result<Route, u32>, keeps_stack: bool, is_padded_first: bool) -> Option<Home> {
    match route {
        Ok(Route::Bank(register, _)) => Some(Home::Register(*register)),
        Ok(Route::Words(words)) => match words[..] {
            [Location::Register(register)] => Some(Home::Register(register)),
            [Location::Stack(offset), ..] if keeps_stack && !is_padded_first => {
                Some(Home::Stored(FrameAddress::at(offset.into())))
            }
            _ => None,
        },
        Err(offset) if keeps_stack => Some(Home::Address(FrameAddress::at((*offset).into()))),
        _ => None,
    }
}

impl Builder<'_> {
    /// Begins the entry block.
    pub(in crate::dag) fn receive_parameters(&mut self) {
        let body = self.body;
        self.function.needs.convention = self.convention_named(body.signature.convention);
        if self.convention().by_name.is_some() {
            return self.receive_by_name();
        }
        let mut router =
            Router::for_signature(self.subtarget, self.function.needs.convention, body.signature.fixed.is_some());
        let (word, pointer) = (router.word, self.subtarget.pointer(self.tables.stack_space()));
        self.function.needs.is_kernel = router.convention.is_kernel;
        if let Some(launch) = self.tables.launch.as_ref().filter(|_| router.convention.is_kernel) {
            self.incoming.entry = Some(self.place_new(Node::new(Op::PARAM, Type::NONE)));
            return self.load_parameters(launch, word);
        }

        let result_route =
            router.route_result(body.parts_of(&body.signature.result)).is_none().then(|| router.route(pointer, false));
        let parts = body
            .params_of(&body.signature)
            .iter()
            .flat_map(|param| body.parts_of(param).iter().map(move |part| (param, part.ty)));
        let routes: SmallVec<[_; 8]> =
            parts.map(|(param, ty)| (param, ty, router.route_argument(param, ty, false))).collect();
        if !body.debug.records.is_empty() {
            // Such a call puts its own arguments where these are.
            let keeps_stack = body.calls.values().all(|call| call.tail != Tail::Must);
            let homes = routes.iter().map(|&(_, ty, ref route)| {
                home(route, keeps_stack, self.tables.big_endian && ty.bytes() < word.bytes())
            });
            self.function.arrivals.extend(homes);
        }
        let Survey { starts_va_list, forwards_variadics, .. } = self.scratch.survey;
        let has_buffer = body.signature.fixed.is_some() && self.convention().variadic_buffer.is_some();
        let buffer_route = has_buffer.then(|| router.route(self.subtarget.pointer(0), false));
        let spare = if !has_buffer && (starts_va_list || forwards_variadics) { router.spare_words() } else { &[] };
        let spare_route = Route::Words(spare.iter().map(|&register| Location::Register(register)).collect());

        let mut arrivals = InRegisters::new();
        let all_routes = result_route
            .iter()
            .chain(routes.iter().flat_map(|(.., route)| route))
            .chain(&buffer_route)
            .chain([&spare_route]);
        all_routes.for_each(|route| self.expect(route, word, &mut arrivals));
        self.incoming.entry = Some(self.place_new(Node::new(Op::PARAM, Type::NONE)));
        arrivals.iter().for_each(|&(value, _)| self.append(value));
        let mut arrived = arrivals.iter().map(|&(value, _)| value);

        if let Some(route) = result_route {
            self.incoming.result_address =
                Some(self.receive(&mut arrived, &route, (pointer, Default::default()), word).0);
        }
        let nodes = body.graph.values(Block::new(0)).filter(|&value| body.graph[value].op == Op::PARAM);
        for (node, (param, ty, route)) in nodes.zip(routes) {
            let (value, lent) = match route {
                Ok(route) => self.receive(&mut arrived, &route, (ty, param.extension), word),
                Err(offset) => (self.new_slot(Slot::Incoming(offset as i32)), None),
            };
            self.incoming.lent.push(if matches!(param.role, ParamRole::ByValue(_)) { Some(value) } else { lent });
            self.define(node, value);
        }

        if let Some(route) = buffer_route {
            let address = (self.subtarget.pointer(0), Default::default());
            self.incoming.variadic_buffer = Some(self.receive(&mut arrived, &route, address, word).0);
        }
        self.incoming.variadic = arrived.zip(spare.iter().copied()).collect();
        let saved = if starts_va_list { self.incoming.variadic.clone() } else { InRegisters::new() };

        // The spare registers are saved just below the arguments on the stack, so that all lie in one row.
        self.function.needs.incoming_bytes = router.stack_bytes;
        self.function.needs.variadic_bytes = saved.len() as u32 * word.bytes();
        self.incoming.variadic_offset = router.stack_bytes as i32 - self.function.needs.variadic_bytes as i32;
        if !saved.is_empty() {
            let area = self.new_slot(Slot::Incoming(self.incoming.variadic_offset));
            (0..).zip(saved).for_each(|(index, (value, _))| self.store_to(value, area, index * word.bytes()));
        }
        self.incoming.arrivals = arrivals;
    }

    /// Tells the entry which registers it defines, now that all are known.
    pub(in crate::dag) fn close_entry(&mut self) {
        if let Some(launch) = self.tables.launch.as_ref().filter(|_| self.function.needs.is_kernel) {
            self.close_row(launch);
        }
        let arrivals = std::mem::take(&mut self.incoming.arrivals);
        let site = self.new_site(fixed(&arrivals, Role::Def));
        let entry = self.incoming.entry.expect("the entry block is translated first");
        self.dag.graph[entry] = self.dag.graph[entry].with_payload(site);
    }

    /// Where the function returns to.
    pub(in crate::dag) fn return_address(&mut self, ty: Type) -> Value {
        if self.function.needs.is_kernel {
            return self.constant(ty, 0);
        }
        let Some(register) = self.tables.frame.return_address else {
            let pushed = self.new_slot(Slot::Incoming(-(ty.bytes() as i32)));
            return self.load_from(ty, pushed, 0);
        };
        self.incoming.return_address.unwrap_or_else(|| {
            let value = self.arriving_late(ty);
            self.incoming.arrivals.push((value, register));
            *self.incoming.return_address.insert(value)
        })
    }

    pub(in crate::dag) fn start_va_list(&mut self, list: Value) -> Value {
        let first = match self.incoming.variadic_buffer {
            Some(buffer) => buffer,
            None if self.convention().variadic_buffer.is_some() || self.convention().by_name.is_some() => {
                self.refuse("`llvm.va_start` needs a variadic function");
                return NO_VALUE;
            }
            None => self.new_slot(Slot::Incoming(self.incoming.variadic_offset)),
        };
        self.store_in(0, first, list, 0);
        NO_VALUE
    }

    /// Makes the node that returns these values.
    pub(in crate::dag) fn give_back(&mut self, values: &[Value]) {
        if self.convention().by_name.is_some() {
            return self.give_back_by_name(values);
        }
        let result = &self.body.signature.result;
        let parts = self.body.parts_of(result);
        let router = Router::for_arguments(self.subtarget, self.function.needs.convention);
        let mut out = Outgoing::new(router.word);
        if let Some(address) = self.incoming.result_address {
            values.iter().zip(parts).for_each(|(&value, part)| self.store_to(value, address, part.offset));
        } else {
            for (&value, route) in values.iter().zip(router.route_result(parts).unwrap_or_default()) {
                self.send(&mut out, value, &route, result.extension, None);
            }
        }
        let site = self.new_site(fixed(&out.registers, Role::Use));
        let node = Node::new(Op::RET, Type::NONE).with_payload(site);
        let node = self.dag.graph.with_list(node, out.registers.iter().map(|&(value, _)| value));
        self.place_new(node);
    }
}
