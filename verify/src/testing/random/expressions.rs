//! Draws expressions. None gives poison, and none shows the bits of a NaN, so every run proves something.

use girih_tables::{FloatCond, IntCond, Type};

use super::generate::Generator;
use super::{Expression, MEMORY_BYTES, Operand};
use crate::semantics::Value;
use crate::testing::program::{alignment, literal};

/// How deeply expressions nest. The limit also keeps their lines and operands few enough to name.
const MAX_DEPTH: u32 = 2;

impl Expression {
    /// Appends an instruction, and gives the name of its value.
    fn line(&mut self, text: String) -> String {
        self.lines.push(text);
        format!("${}", char::from(b'a' + self.lines.len() as u8 - 1))
    }

    fn operand(&mut self, operand: Operand) -> String {
        match operand {
            Operand::Constant(text) => text,
            variable => {
                self.operands.push(variable);
                format!("${}", self.operands.len() - 1)
            }
        }
    }
}

fn number(ty: Type, value: i128) -> String {
    literal(&Value::number(ty, value))
}

/// A type as it stands in the name of an intrinsic.
fn suffix(ty: Type) -> String {
    let lanes = if ty.is_vector() { format!("v{}", ty.lanes()) } else { String::new() };
    format!("{lanes}{}{}", if ty.is_float() { "f" } else { "i" }, ty.width())
}

impl Generator<'_> {
    pub fn expression(&mut self, ty: Type) -> Expression {
        let mut e = Expression::default();
        self.compute(&mut e, ty, 1);
        e
    }

    pub fn store(&mut self) -> Expression {
        let mut e = Expression::default();
        let ty = self.some_type(|ty| ty.is_int() && ty.bits().is_multiple_of(8));
        let (value, place) = (self.value(&mut e, ty, 1), self.place(&mut e, ty));
        e.line(format!("store {ty} {value}, {place}"));
        e
    }

    /// The type of a variable, if one fits, or else `i32`.
    fn some_type(&mut self, fits: impl Fn(Type) -> bool) -> Type {
        let fitting: Vec<Type> = self.variables.iter().copied().filter(|&ty| fits(ty)).collect();
        self.rng.choice(fitting).unwrap_or(Type::I32)
    }

    fn value(&mut self, e: &mut Expression, ty: Type, depth: u32) -> String {
        if depth < MAX_DEPTH && self.rng.u32(..3) == 0 {
            self.compute(e, ty, depth + 1)
        } else {
            e.operand(self.operand(ty))
        }
    }

    fn compute(&mut self, e: &mut Expression, ty: Type, depth: u32) -> String {
        let text = match self.rng.u32(..16) {
            0..12 if ty == Type::I1 => self.comparison(e, depth),
            12 => {
                let [test, x, y] = [Type::I1, ty, ty].map(|ty| self.value(e, ty, depth));
                format!("select i1 {test}, {ty} {x}, {ty} {y}")
            }
            0 if ty.is_int() && ty.bits().is_multiple_of(8) => format!("load {ty}, {}", self.place(e, ty)),
            1..4 => self.conversion(e, ty, depth),
            _ if ty.is_float() => self.float(e, ty, depth),
            _ => self.integer(e, ty, depth),
        };
        e.line(text)
    }

    /// An address within the shared memory or the function's own, and its alignment.
    fn place(&mut self, e: &mut Expression, ty: Type) -> String {
        let align = if self.rng.u32(..4) == 0 { 1 } else { alignment(ty) };
        let index = e.operand(self.operand(Type::I32));
        let offset = e.line(format!("and i32 {index}, {}", MEMORY_BYTES / 2 - align));
        let address = e.line(format!("getelementptr i8, ptr %{}, i32 {offset}", self.pick(&["shared", "own"])));
        let field = e.line(format!("getelementptr i8, ptr {address}, i32 {}", self.pick(&[0, 16])));
        format!("ptr {field}, align {align}")
    }

    fn comparison(&mut self, e: &mut Expression, depth: u32) -> String {
        let ty = self.some_type(|ty| !ty.is_vector());
        let (x, y) = (self.value(e, ty, depth), self.value(e, ty, depth));
        match ty.is_float() {
            true => format!("fcmp {} {ty} {x}, {y}", self.pick(FloatCond::NAMES)),
            false => format!("icmp {} {ty} {x}, {y}", self.pick(IntCond::NAMES)),
        }
    }

    fn conversion(&mut self, e: &mut Expression, to: Type, depth: u32) -> String {
        let from = self.some_type(|from| from != to && (from.lanes() == to.lanes() || from.scalar() == to));
        if to.is_vector() && from.lanes() != to.lanes() {
            let (vector, lane) = (self.value(e, to, depth), e.operand(self.operand(to.scalar())));
            return format!("insertelement {to} {vector}, {} {lane}, i32 {}", to.scalar(), self.rng.u32(..to.lanes()));
        }
        let x = self.value(e, from, depth);
        if from.lanes() != to.lanes() {
            return format!("extractelement {from} {x}, i32 {}", self.rng.u32(..from.lanes()));
        }
        let cast = match (from.is_float(), to.is_float(), from.width() < to.width()) {
            _ if from == to => "bitcast",
            (true, false, _) => {
                let name = format!("{}.sat.{}", self.pick(&["fptosi", "fptoui"]), suffix(to));
                return self.intrinsic(&name, to, from, &[x], "");
            }
            (false, true, _) => self.pick(&["sitofp", "uitofp"]),
            (true, true, true) => "fpext",
            (true, true, false) => "fptrunc",
            (false, false, true) => self.pick(&["sext", "zext"]),
            (false, false, false) => "trunc",
        };
        format!("{cast} {from} {x} to {to}")
    }

    fn integer(&mut self, e: &mut Expression, ty: Type, depth: u32) -> String {
        let (x, y) = (self.value(e, ty, depth), self.value(e, ty, depth));
        match self.rng.u32(..16) {
            0..3 => {
                let count = match self.rng.bool() {
                    true => number(ty, self.rng.u32(..ty.width()).into()),
                    false => e.line(format!("and {ty} {y}, {}", number(ty, (1 << ty.width().ilog2()) - 1))),
                };
                format!("{} {ty} {x}, {count}", self.pick(&["shl", "lshr", "ashr"]))
            }
            // A divisor is neither 0 nor -1.
            3 if ty.width() > 2 => {
                let divisor = match self.rng.bool() {
                    true => number(ty, self.pick(&[2, 3, 4, 7, 10, 16, 100, -2, -5, -8])),
                    false => {
                        let even = e.line(format!("and {ty} {y}, {}", number(ty, -2)));
                        e.line(format!("or {ty} {even}, {}", number(ty, 2)))
                    }
                };
                format!("{} {ty} {x}, {divisor}", self.pick(&["udiv", "sdiv", "urem", "srem"]))
            }
            4 | 5 => {
                let name = self.pick(&["smin", "smax", "umin", "umax", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"]);
                self.intrinsic(name, ty, ty, &[x, y], "")
            }
            6 => match self.pick(&["abs", "ctlz", "cttz", "ctpop", "fshl", "fshr"]) {
                "ctpop" => self.intrinsic("ctpop", ty, ty, &[x], ""),
                name @ ("fshl" | "fshr") => {
                    let (low, count) = (if self.rng.bool() { x.clone() } else { y }, e.operand(self.operand(ty)));
                    self.intrinsic(name, ty, ty, &[x, low, count], "")
                }
                name => self.intrinsic(name, ty, ty, &[x], ", i1"),
            },
            _ => format!("{} {ty} {x}, {y}", self.pick(&["add", "add", "sub", "mul", "and", "or", "xor"])),
        }
    }

    fn float(&mut self, e: &mut Expression, ty: Type, depth: u32) -> String {
        let x = self.value(e, ty, depth);
        match self.pick(&["fadd", "fadd", "fsub", "fmul", "fmul", "fdiv", "fneg", "fabs", "floor"]) {
            "fneg" => format!("fneg {ty} {x}"),
            name @ ("fabs" | "floor") => self.intrinsic(name, ty, ty, &[x], ""),
            name => format!("{name} {ty} {x}, {}", self.value(e, ty, depth)),
        }
    }

    /// A call whose arguments all have one type, but for a last one of the type in `flag`, which is false.
    fn intrinsic(&mut self, name: &str, result: Type, ty: Type, arguments: &[String], flag: &str) -> String {
        let name = format!("@llvm.{name}.{}(", suffix(ty));
        let types = vec![ty.to_string(); arguments.len()].join(", ");
        self.sketch.intrinsics.insert(name.clone(), format!("declare {result} {name}{types}{flag})\n"));
        let arguments: Vec<String> = arguments.iter().map(|argument| format!("{ty} {argument}")).collect();
        format!("call {result} {name}{}{flag}{})", arguments.join(", "), if flag.is_empty() { "" } else { " false" })
    }
}
