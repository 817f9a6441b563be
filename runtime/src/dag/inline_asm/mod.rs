//! Inline assembly: a statement becomes one instruction, whose operands are the registers that it reads and writes.

mod choose;
mod constraints;
mod template;

use cranelift_entity::EntityRef;
use girih_tables::{Op, Role, Type};

use self::choose::{Choice, Constant, Seats, Subject};
use self::constraints::{Code, Constraints, Wish};
use self::template::Shown;
use super::Builder;
use super::abi::binding;
use super::builder::Values;
use crate::ir::{AsmPurpose, Block, Call, CallId, Detour, Extension, Node, Value};
use crate::mir::{AsmPiece, Constraint, Operand};

/// The most registers that a statement's operands may take, so that a tie can name any of them.
const MOST_REGISTERS: usize = u8::MAX as usize;

/// How many additions of constants may lie between an operand and its symbol.
const DEEPEST_OFFSET: usize = 16;

/// What the call gives to an operand, or takes from it.
#[derive(Clone, Copy)]
enum Party {
    /// This value of the input, which is an address if the operand is indirect.
    Argument(Value),
    /// This value of the input, which the operand defines.
    Result(Value),
}

/// The operands of a statement's instruction, apart from its index.
#[derive(Default)]
struct Statement {
    registers: Vec<(Value, Role, Constraint)>,
    clobbers: Vec<Operand>,
}

impl Statement {
    /// Adds an operand, and gives its index in the instruction.
    fn add(&mut self, value: Value, role: Role, constraint: Constraint) -> u16 {
        self.registers.push((value, role, constraint));
        self.registers.len() as u16
    }

    fn inputs(&self) -> impl Iterator<Item = Value> {
        self.registers.iter().filter(|(_, role, _)| *role == Role::Use).map(|&(value, ..)| value)
    }
}

impl Builder<'_> {
    /// Translates a statement, and says whether that ended the block, as an `asm goto` does.
    pub(super) fn inline_asm(&mut self, value: Value) -> bool {
        let body = self.body;
        let call = &body.calls[CallId::from_u32(body.graph[value].payload())];
        let exits = (call.detour == Detour::Jumps).then(|| self.plan_exits());
        if let Err(complaint) = self.lower_asm(value, call, exits.as_ref().map_or(&[], |exits| &exits.labels)) {
            let is_written = call.asm.is_some_and(|index| body.asms[index as usize].purpose == AsmPurpose::Written);
            self.refuse(if is_written { format!("in inline assembly, {complaint}") } else { complaint });
            for (index, part) in body.parts_of(&call.signature.result).iter().enumerate() {
                let nothing = self.constant(part.ty, 0);
                self.define(Value::new(value.index() + index), nothing);
            }
        }
        exits.map(|exits| self.take_exits(&exits)).is_some()
    }

    fn lower_asm(&mut self, value: Value, call: &Call, labels: &[Block]) -> Result<(), String> {
        let asm = &self.body.asms[call.asm.expect("an `inline_asm` node has a statement") as usize];
        let constraints = Constraints::parse(self.tables, &asm.constraints)?;
        if constraints.labels != labels.len() {
            let (given, wanted) = (labels.len(), constraints.labels);
            return Err(format!("the number of labels is {given}, but the constraints are for {wanted}"));
        }
        let wishes = &constraints.operands;
        self.function.needs.saves_all |= asm.purpose == AsmPurpose::SaveAll;
        if let (AsmPurpose::RegisterVariable, [wish]) = (asm.purpose, &wishes[..]) {
            self.check_register_variable(wish)?;
        }
        let parties = self.parties(value, call, wishes)?;
        let subjects: Vec<_> = wishes.iter().zip(&parties).map(|(wish, &party)| self.subject(wish, party)).collect();
        let choices = choose::choose(self.subtarget, &constraints, &subjects)?;

        let mut statement = Statement::default();
        let mut shown = self.bind_inputs(&mut statement, wishes, &parties, &choices);
        let outputs = self.bind_outputs(&mut statement, wishes, &choices, &mut shown);
        if statement.registers.len() > MOST_REGISTERS {
            return Err(format!("the operands take more than {MOST_REGISTERS} registers"));
        }
        let clobbers = constraints.clobbers.iter().filter(|&&register| !self.tables.register(register).zero);
        statement.clobbers = clobbers.map(|&register| Operand::Register(register, Role::Def)).collect();
        let shown = shown.into_iter().map(|shown| shown.expect("an operand is an input or an output"));
        let shown: Vec<_> = shown.chain(labels.iter().copied().map(Shown::Label)).collect();
        let pieces = template::expand_statement(self.tables, &asm.text, wishes, &choices, shown)?;
        self.place_statement(&statement, pieces);
        let block = self.block;

        for (index, words) in outputs {
            let tied_type = || tied_to(&choices, index).and_then(|input| subjects[input].ty);
            let ty = subjects[index].ty.or_else(tied_type).expect("an output in registers has a type");
            let output = self.unseat(words, ty);
            match parties[index] {
                Party::Result(result) => self.define(result, output),
                Party::Argument(address) => {
                    let address = self.operand(address);
                    self.store_in(0, output, address, 0);
                }
            }
        }
        if self.block != block && !labels.is_empty() {
            return Err("an output of `asm goto` has to be of a type that its registers can hold".into());
        }
        Ok(())
    }

    fn check_register_variable(&mut self, wish: &Wish) -> Result<(), String> {
        let &[Code::Named(name)] = wish.codes(0) else {
            return Err("a register variable has to name a register".into());
        };
        match constraints::register_named(self.tables, name) {
            Some(register) if self.subtarget.is_reserved(register) => {}
            Some(register) if register == self.tables.frame.frame_pointer => self.function.needs.frame_pointer = true,
            Some(_) => return Err(format!("the register `{name}` is used as a variable, but is not reserved")),
            None => return Err(format!("{} has no register `{}`", self.tables.name, name.escape_debug())),
        }
        Ok(())
    }

    /// Pairs the operands with the call's arguments and results.
    fn parties(&self, value: Value, call: &Call, wishes: &[Wish]) -> Result<Vec<Party>, String> {
        let (body, is_result) = (self.body, |wish: &Wish| wish.is_output && !wish.is_indirect);
        if wishes.len() > MOST_REGISTERS {
            return Err(format!("there are more than {MOST_REGISTERS} operands"));
        }
        if body.params_of(&call.signature).iter().any(|param| param.parts.len() != 1) {
            return Err("an operand cannot be an aggregate".into());
        }
        let arguments = body.graph.operands(&body.graph[value]);
        let wanted = wishes.iter().filter(|wish| is_result(wish)).count();
        for (what, wanted, given) in [
            ("results", wanted, call.signature.result.parts.len()),
            ("arguments", wishes.len() - wanted, arguments.len()),
        ] {
            if wanted != given {
                return Err(format!("the number of {what} is {given}, but the constraints are for {wanted}"));
            }
        }
        let mut arguments = arguments.iter().map(|&argument| Party::Argument(argument));
        let mut results = (value.index()..).map(|index| Party::Result(Value::new(index)));
        let parties = wishes.iter().filter_map(|wish| if is_result(wish) { results.next() } else { arguments.next() });
        let parties: Vec<_> = parties.collect();
        for (wish, party) in wishes.iter().zip(&parties) {
            if wish.is_indirect
                && matches!(*party, Party::Argument(it) if body.graph[it].ty != self.subtarget.pointer(0))
            {
                return Err(format!("the argument for `{}` has to be a pointer", wish.text));
            }
        }
        Ok(parties)
    }

    fn subject(&mut self, wish: &Wish, party: Party) -> Subject {
        match party {
            _ if wish.is_indirect => Subject { ty: None, constant: None },
            Party::Result(result) => Subject { ty: Some(self.body.graph[result].ty), constant: None },
            Party::Argument(argument) => {
                Subject { ty: Some(self.body.graph[argument].ty), constant: self.as_constant(argument) }
            }
        }
    }

    /// What a value of the input is, if an assembler can compute it.
    fn as_constant(&mut self, value: Value) -> Option<Constant> {
        let graph = &self.body.graph;
        let (mut base, mut offset) = (&graph[value], 0i64);
        for _ in 0..DEEPEST_OFFSET {
            let (Op::ADD, &[left, right]) = (base.op, graph.operands(base)) else { break };
            if graph[right].op != Op::CONST {
                break;
            }
            (base, offset) = (&graph[left], offset.wrapping_add(graph[right].number()));
        }
        if base.op == Op::SYMBOL {
            return Some(Constant::Symbol(base.reference(), offset.wrapping_add(base.number())));
        }
        let (ty, value) = (graph[value].ty, self.operand(value));
        let number = self.dag.constant(value).filter(|_| ty.is_scalar_int())?;
        Some(Constant::Number(if ty == Type::I1 { number & 1 } else { number }))
    }

    /// Binds the registers that the statement reads, and says how the operands that are not outputs appear.
    fn bind_inputs(
        &mut self,
        statement: &mut Statement,
        wishes: &[Wish],
        parties: &[Party],
        choices: &[Choice],
    ) -> Vec<Option<Shown>> {
        let mut shown = vec![];
        for ((wish, &party), choice) in wishes.iter().zip(parties).zip(choices) {
            let choice = if let Choice::Tied(output) = *choice { &choices[output] } else { choice };
            shown.push(match (choice, party) {
                (&Choice::Constant(constant), _) => Some(Shown::Constant(constant)),
                (&Choice::Memory(before, after), Party::Argument(argument)) => {
                    let value = self.operand(argument);
                    let address = if wish.is_indirect { value } else { self.copy_in_memory(value) };
                    let class = self.subtarget.class_of(self.dag.ty(address)).expect("a pointer is legal");
                    Some(Shown::Memory(statement.add(address, Role::Use, Constraint::Class(class)), before, after))
                }
                (Choice::Registers(seats), Party::Argument(argument)) if !wish.is_output => {
                    let (value, first) = (self.operand(argument), statement.registers.len() as u16 + 1);
                    for (word, &seat) in self.seat(value, seats).into_iter().zip(&seats.each) {
                        statement.add(word, Role::Use, seat);
                    }
                    Some(Shown::Register(first))
                }
                _ => None,
            });
        }
        shown
    }

    /// Binds the registers that the statement writes. Gives each output's number, and the values that arrive for it.
    fn bind_outputs(
        &mut self,
        statement: &mut Statement,
        wishes: &[Wish],
        choices: &[Choice],
        shown: &mut [Option<Shown>],
    ) -> Vec<(usize, Values)> {
        let mut outputs = vec![];
        for (index, (wish, choice)) in wishes.iter().zip(choices).enumerate() {
            let (true, Choice::Registers(seats)) = (wish.is_output, choice) else { continue };
            let tie = tied_to(choices, index).and_then(|input| shown[input]);
            shown[index] = Some(Shown::Register(statement.registers.len() as u16 + 1));
            let mut words = Values::new();
            for (position, &seat) in (0..).zip(&seats.each) {
                let role = match tie {
                    Some(Shown::Register(first)) => {
                        if wish.is_early {
                            self.set_apart(statement, usize::from(first + position) - 1);
                        }
                        Role::TiedDef((first + position) as u8)
                    }
                    _ if wish.is_early => Role::EarlyDef,
                    _ => Role::Def,
                };
                let word = self.arriving(seats.carrier);
                statement.add(word, role, seat);
                words.push(word);
            }
            outputs.push((index, words));
        }
        outputs
    }

    /// Makes sure that no other input shares a register with this one, by passing it through an empty statement.
    fn set_apart(&mut self, statement: &mut Statement, input: usize) {
        let (value, _, constraint) = statement.registers[input];
        if statement.inputs().nth(1).is_some() {
            let (copy, mut copying) = (self.arriving(self.dag.ty(value)), Statement::default());
            let original = copying.add(value, Role::Use, constraint);
            copying.add(copy, Role::TiedDef(original as u8), constraint);
            self.place_statement(&copying, vec![]);
            statement.registers[input].0 = copy;
        }
    }

    fn place_statement(&mut self, statement: &Statement, pieces: Vec<AsmPiece>) {
        let index = Operand::Immediate(self.function.asms.len() as i64);
        self.function.asms.push(pieces);
        let registers = statement.registers.iter().map(|&(value, role, constraint)| binding(value, role, constraint));
        let site = self.new_site([index].into_iter().chain(registers).chain(statement.clobbers.iter().copied()));
        let node =
            self.dag.graph.with_list(Node::new(Op::INLINE_ASM, Type::NONE).with_payload(site), statement.inputs());
        self.place_new(node);
        for &(value, role, _) in &statement.registers {
            if role != Role::Use {
                self.append(value);
            }
        }
    }

    /// The address of a new copy of a value.
    fn copy_in_memory(&mut self, value: Value) -> Value {
        let address = self.temporary(self.dag.ty(value).bytes().into());
        self.store_to(value, address, 0);
        address
    }

    /// What each of an input's registers holds.
    fn seat(&mut self, value: Value, seats: &Seats) -> Values {
        let (ty, carrier) = (self.dag.ty(value), seats.carrier);
        if ty == carrier && seats.each.len() == 1 {
            return Values::from_slice(&[value]);
        }
        if ty.is_float() && carrier.is_float() && !ty.is_vector() && ty.bits() < carrier.bits() {
            return Values::from_slice(&[self.apply(Op::TO_CARRIER, carrier, &[value])]);
        }
        let bits = self.apply(Op::BITCAST, Type::int(ty.bits()), &[value]);
        // Assembly is written to expect what the convention gives a routine.
        let convention = self.convention();
        let extend = match ty {
            Type::I1 => Op::ZEXT,
            _ if Some(ty) == convention.routines_extend => Op::SEXT,
            _ => Op::ANYEXT,
        };
        let whole = self.apply(extend, Type::int(carrier.bits() * seats.each.len() as u32), &[bits]);
        let words = self.words_of(whole, Type::int(carrier.bits()), Extension::Any);
        words.into_iter().map(|word| self.apply(Op::BITCAST, carrier, &[word])).collect()
    }

    /// An output of type `ty`, from what its registers hold.
    fn unseat(&mut self, words: Values, ty: Type) -> Value {
        let carrier = self.dag.ty(words[0]);
        if ty == carrier && words.len() == 1 {
            return words[0];
        }
        let words = words.into_iter().map(|word| self.apply(Op::BITCAST, Type::int(carrier.bits()), &[word])).collect();
        let bits = self.join_words(Type::int(ty.bits()), words);
        self.apply(Op::BITCAST, ty, &[bits])
    }
}

/// The input that is tied to an output.
fn tied_to(choices: &[Choice], output: usize) -> Option<usize> {
    choices.iter().position(|choice| matches!(*choice, Choice::Tied(to) if to == output))
}
